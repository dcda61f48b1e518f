// The picture of the points, with the model's line or boundary.
import { dot, mean } from "./algebra.js";
import { blend, rangeOf } from "./chart.js";

const TINTS = 100;
const SCORE_AT_90_PERCENT = Math.log(9);

function predicted(problem, weights, x) {
  return [x, problem.model.activation(dot(weights, problem.features([x])))];
}

/** With a single input, the picture has the target upwards, whether it is a number or a class. */
export function dataRanges(data, run, corner) {
  const points = [...data.points, ...(data.unseen ?? []), ...(corner ? [corner] : [])];
  const [across, heights] = [0, 1].map((j) => points.map((point) => point[j]));
  if (data.classes) return [rangeOf(across, 0.14), rangeOf(heights, 0.14)];
  // The first line is kept in sight. If that squeezes the points, it is so only until the line reaches them.
  const [low, high] = rangeOf(heights, 0.25);
  const [first, latest] = [run.path[0], run.weights].map((weights) => predicted(run.problem, weights, mean(across))[1]);
  const isNear = Math.max(low - first, first - high) < 2 * (high - low);
  const hasArrived = low < latest && latest < high;
  const showsFirst = (first < low || first > high) && Number.isFinite(first) && (isNear || !hasArrived);
  return [rangeOf(across, 0.14), showsFirst ? rangeOf([...heights, first], 0.12) : [low, high]];
}

function drawLine(chart, data, run) {
  const { problem } = run;
  const curve = (weights) =>
    Array.from({ length: 161 }, (_, k) => predicted(problem, weights, chart.valuesAt(k / 160, 0)[0]));
  if (data.points.length <= 60) {
    for (const point of data.points) chart.line([point, predicted(problem, run.weights, point[0])], "miss");
  }
  if (run.steps > 0) chart.line(curve(run.path.at(-2)), "before");
  chart.line(curve(run.weights), "fit");
}

function drawBoundary(chart, { problem, weights }) {
  const { activation, threshold, curvature } = problem.model;
  const [paper, ink] = [chart.colour("paper"), chart.colour("ink")];
  const palettes = [chart.colour("blue"), chart.colour("warm")].map((colour) =>
    Array.from({ length: TINTS + 1 }, (_, k) => blend(paper, colour, (0.36 * k) / TINTS)),
  );
  const tint = (margin) => {
    const sureness = curvature ? Math.min(1, Math.abs(2 * activation(margin + threshold) - 1)) || 0 : 0.4;
    return palettes[Number(margin >= 0)][Math.round(sureness * TINTS)];
  };
  const edges = [{ width: 1.7, colour: ink, distance: Math.abs }];
  if (problem.settings.model === "logistic") {
    const distance = (margin) => Math.abs(Math.abs(margin) - SCORE_AT_90_PERCENT);
    edges.push({ width: 1, colour: blend(paper, ink, 0.5), distance });
  }
  chart.shade(chart.grid((x, y) => dot(weights, problem.features([x, y])) - threshold), tint, edges);
}

export function drawData(chart, { data, ranges, run, picked }) {
  const titles = [data.inputs[0], data.inputs[1] ?? (data.classes ? "class" : data.target)];
  chart.begin(...ranges.map((range, j) => ({ range, title: titles[j] })));
  if (data.inputs.length === 1) drawLine(chart, data, run);
  else drawBoundary(chart, run);
  for (const point of data.unseen ?? []) chart.dot(point, 3, "held");
  for (const point of data.points) {
    if (data.classes && point.at(-1)) chart.triangle(point, "point second");
    else chart.dot(point, 5, "point");
  }
  if (run.problem.stepsInEpoch > 1) {
    for (const { index } of run.stepOnShow.rows) chart.dot(data.points[index], 9, "ring");
  }
  if (data.points[picked]) chart.dot(data.points[picked], 12, "picked");
}
