// The words around the charts, which change with each step.
import { byId, say } from "./dom.js";
import { equationOf } from "./equation.js";
import { counted, quoted, shown } from "./format.js";

function progress({ run, data }) {
  const { problem, steps, weights } = run;
  if (run.hasBlownUp) return `It blew up by step ${steps}. Lower the rate${problem.settings.scale ? "" : ", or scale the columns"}.`;
  const words = [`After ${counted(steps, "step")} the loss is ${shown(run.losses.at(-1))}`];
  if (data.classes) words.push(`with ${problem.mistakes(weights)} of ${data.points.length} points wrong`);
  if (problem.unseen.length) words.push(`and ${shown(run.unseenLosses.at(-1))} on the unseen points`);
  return `${words.join(", ")}.${run.canGoOn ? "" : " That is as far as this page goes."}`;
}

/** Says how points were made to suit a model of the other kind. */
function adaptation({ run, data, isHalved }) {
  if (isHalved) return `This model needs classes, so the rows are split into ${quoted(data.target)} ${data.classes.join(" and ")}.`;
  const regressesClasses = data.classes && run.problem.settings.model === "linear";
  return regressesClasses ? "Linear regression takes the two classes as the numbers 0 and 1, which is what Adaline does." : "";
}

function comparison({ plainRun }) {
  if (!plainRun) return "";
  const { rate } = plainRun.problem.settings;
  return `Grey is plain descent at a rate of ${shown(rate)}, whose loss is now ${shown(plainRun.losses.at(-1))}.`;
}

export function showCaptions(view) {
  const { run, data, frame, picked } = view;
  byId("status").className = run.hasBlownUp ? "alarm" : "";
  say(byId("status"), progress(view));
  say(byId("equation"), equationOf(run, data));
  say(byId("adapted"), adaptation(view));
  say(byId("compared"), comparison(view));
  const cautions = [run.weights.length > 2 && "a slice at the other weights", frame.isStretched && "unequal axes"];
  say(byId("slice"), cautions.filter(Boolean).join("; "));
  say(byId("curves"), run.problem.unseen.length ? "dashed: on unseen points" : "");
  // A button that was truly disabled would drop the keyboard's focus.
  const isIdle = { back: run.steps === 0, rewind: run.steps === 0, step: !run.canGoOn, play: !run.canGoOn, remove: picked < 0 };
  for (const [id, isOff] of Object.entries(isIdle)) byId(id).ariaDisabled = String(isOff);
}
