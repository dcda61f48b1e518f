// The curve of the loss after each step.
import { rangeOf, thinned } from "./chart.js";

const fromLog = (tick) => 10 ** tick;

/** An axis here also has a `place`, which says where on it a value goes. */
function lossAxis(losses) {
  const [least, most] = [losses.reduce((a, b) => Math.min(a, b)), losses.reduce((a, b) => Math.max(a, b))];
  if (!(least > 0 && most > 30 * least && Number.isFinite(most))) {
    return { title: "loss", range: [0, Math.min(1.08 * most, 1e300) || 1], place: (loss) => loss };
  }
  const range = rangeOf([least, most].map(Math.log10), 0.06);
  // Over a few powers of ten, there is room for ticks at 3, 30 and 300 too.
  const stride = range[1] - range[0] < 3 ? 0.5 : Math.ceil((range[1] - range[0]) / 6);
  const ticks = Array.from({ length: 8 }, (_, k) => Math.floor(range[0]) + k * stride)
    .map((tick) => (tick % 1 ? Math.floor(tick) + Math.log10(3) : tick))
    .filter((tick) => range[0] <= tick && tick <= range[1]);
  return { title: "loss, on a log scale", range, ticks, label: fromLog, place: Math.log10 };
}

/** A long run is drawn on a log scale, or its start would be squeezed against the axis. */
function stepAxis(steps) {
  if (steps <= 500) return { title: "step", range: rangeOf([0, Math.max(10, steps)], 0.03), place: (step) => step };
  const place = (step) => Math.log10(Math.max(step, 0.5));
  const ticks = [0, 1, 2, 3, 4].filter((tick) => tick <= place(steps));
  return { title: "step, on a log scale", range: rangeOf([0, steps].map(place), 0.03), ticks, label: fromLog, place };
}

export function drawCurve(chart, { run, plainRun }) {
  const curves = [["loss", run.losses]];
  if (run.problem.unseen.length) curves.push(["unseen", run.unseenLosses]);
  if (plainRun) curves.unshift(["plain", plainRun.losses]);
  const [across, up] = [stepAxis(run.steps), lossAxis(curves.flatMap(([, losses]) => losses))];
  chart.begin(across, up);
  for (const [style, losses] of curves) {
    chart.line(thinned(losses.map((loss, step) => [across.place(step), up.place(loss)]), 1200), style);
  }
  chart.dot([across.place(run.steps), up.place(run.losses.at(-1))], 6, "here");
}
