// The lessons' buttons, the settings and the buttons that step.
import { isRate } from "./address.js";
import { byId, element, fill, say, withChosen } from "./dom.js";
import { shortened, shown } from "./format.js";
import { LESSONS } from "./lessons.js";
import { numeralIn } from "./numerals.js";
import { SAMPLES } from "./samples.js";

const MOMENTA = [0, 0.5, 0.8, 0.9, 0.95, 0.99];
const settingsFields = byId("settings").elements;

export const mostDegree = (data) => (data.inputs.length === 1 ? 9 : 4);

function typedRate(text) {
  const { values, unit } = numeralIn(text) ?? { values: {} };
  return unit ? NaN : Math.min(...Object.values(values)); // A rate has no mark for thousands.
}

export function connectControls(playground) {
  const lessonButton = ([value, { title }]) =>
    element("button", { value, onclick: () => playground.openLesson(value) }, title);
  byId("lessons").append(...Object.entries(LESSONS).map(lessonButton));

  byId("settings").onsubmit = (event) => event.preventDefault();
  byId("settings").oninput = ({ target }) => {
    const { id, name, type, checked, value } = target;
    if (id === "rate") playground.setRate(Number((10 ** value).toPrecision(3)));
    else if (id === "rate-value" && isRate(typedRate(value))) playground.setRate(typedRate(value));
    else if (name === "model") playground.setModel(value);
    else if (name === "data") playground.setData(value);
    else if (type === "checkbox") playground.change({ [name]: checked });
    else if (["degree", "penalty", "momentum"].includes(name)) playground.change({ [name]: Number(value) });
    else if (name) playground.change({ [name]: value });
  };
  // The first characters of 0.001 are no rate, so there is no complaint until the typing is done.
  byId("rate-value").onchange = ({ target }) => {
    const complaint = `The rate must be a number above 0 and up to a million, so it is still ${shown(playground.state.rate)}.`;
    say(byId("rate-fault"), isRate(typedRate(target.value)) ? "" : complaint);
  };
  ["across", "up"].forEach((id, k) => {
    byId(id).oninput = ({ target }) =>
      playground.change({ axes: withChosen(playground.state.axes, k, Number(target.value)) });
  });

  byId("play").onclick = () => playground.setPlaying(!playground.isPlaying);
  byId("step").onclick = () => playground.stepBy(1);
  byId("back").onclick = () => playground.stepBy(-1);
  byId("rewind").onclick = () => playground.stepBy(-Infinity);
  byId("reset").onclick = () => playground.reset();
  // These are not links, because the address after the # holds the state.
  byId("to-table").onclick = () => {
    byId("own").scrollIntoView();
    byId("pasted").focus({ preventScroll: true });
  };
  byId("to-charts").onclick = () => {
    byId("settings").scrollIntoView();
    byId("play").focus({ preventScroll: true });
  };
}

function limitInWords({ stableRate, stepsInEpoch, model, settings }) {
  if (!model.curvature) return "the perceptron cannot blow up";
  if (settings.rule === "adam") return "a step is at most about the rate";
  const isExact = stepsInEpoch === 1 && model.curvature === 1;
  return `${isExact ? "largest stable rate" : "stable below about"} ${shown(stableRate, 3)}`;
}

function showRate(problem) {
  const { rate } = problem.settings;
  const [slider, box, limit] = [byId("rate"), byId("rate-value"), Math.log10(problem.stableRate)];
  // The slider's ends hold still while it is in use, or it would slip from under the pointer.
  if (document.activeElement !== slider) {
    slider.min = Math.max(-300, Math.floor(Math.min(-5, limit - 1.5 || 0, Math.log10(rate))));
    slider.max = Math.ceil(Math.max(problem.settings.rule === "adam" ? 2 : 1, Math.log10(rate)));
  }
  slider.value = Math.log10(rate);
  slider.ariaValueText = shown(rate);
  if (typedRate(box.value) !== rate) box.value = rate;
  say(byId("rate-fault"), "");
  const share = Math.min(100, (100 * (limit - slider.min)) / (slider.max - slider.min));
  byId("unstable").hidden = share === 100;
  byId("unstable").style.left = `${share}%`;
  Object.assign(byId("limit").style, { left: `${share}%`, transform: `translateX(-${share}%)` });
  byId("limit").textContent = limitInWords(problem);
}

function showLesson(lesson) {
  const row = byId("lessons");
  for (const button of row.children) button.ariaPressed = String(button.value === lesson);
  const pressed = row.querySelector("[aria-pressed=true]");
  // On a phone the row scrolls sideways, and a link's lesson may be out of sight.
  if (pressed) row.scrollLeft = pressed.offsetLeft - (row.clientWidth - pressed.offsetWidth) / 2;
  say(byId("advice"), LESSONS[lesson]?.advice ?? "Press Step or Play, or choose a lesson.");
}

export function showControls(state, { data, run }) {
  const dataSets = Object.entries(SAMPLES).map(([name, { title }]) => [name, title]);
  if (state.own) dataSets.push(["own", "Your own"]);
  if (state.edited) dataSets.push(["edited", "Edited points"]);
  fill(settingsFields.data, dataSets, state.data);
  fill(settingsFields.degree, Array.from({ length: mostDegree(data) }, (_, k) => [k + 1, String(k + 1)]), state.degree);
  const momenta = [...new Set([...MOMENTA, state.momentum])].map((share) => [share, share ? String(share) : "None"]);
  fill(settingsFields.momentum, momenta, state.rule === "adam" ? 0 : state.momentum);
  for (const name of ["model", "descent", "rule", "penalty"]) settingsFields[name].value = state[name];
  for (const name of ["scale", "shuffle"]) settingsFields[name].checked = state[name];
  settingsFields.shuffle.disabled = state.descent === "batch";
  settingsFields.momentum.disabled = state.rule === "adam";
  showLesson(state.lesson);
  showRate(run.problem);

  const marks = data.classes?.map((name, k) => `${"●▲"[k]} ${shortened(name, 20)}`) ?? [];
  byId("key").replaceChildren(...marks.map((mark) => element("span", {}, mark)));
  byId("adding").hidden = data.inputs.length === 1;
  fill(byId("new-class"), [...marks.entries()], byId("new-class").value || 1);
  const { names } = run.problem;
  byId("axes").hidden = names.length === 2;
  ["across", "up"].forEach((id, k) => fill(byId(id), [...names.entries()], state.axes[k]));
}
