// The three pictures: the data, the loss surface and the loss curve.
import { rangeOf } from "./chart.js";
import { dot } from "./model.js";

const [WHITE, BLUE, WARM, DEEP, INK] = [[255, 255, 255], [0, 114, 178], [213, 94, 0], [74, 128, 178], [28, 36, 48]];
const BANDS = 14;
const blend = (from, to, share) => from.map((value, c) => value + share * (to[c] - value));
const palette = (colour) => Array.from({ length: 101 }, (_, k) => blend(WHITE, colour, 0.003 * k));
const TINTS = [palette(BLUE), palette(WARM)];
const DEPTHS = Array.from({ length: BANDS + 1 }, (_, k) => blend([250, 253, 255], DEEP, k / BANDS));

/** With a single input, the picture has the target upwards, whether it is a number or a class. */
export function dataRanges(data) {
  const points = [...data.points, ...(data.unseen ?? [])];
  return [0, 1].map((j) => rangeOf(points.map((point) => point[j]), j && !data.classes ? 0.25 : 0.14));
}

export function drawData(chart, { data, ranges, run, picked }) {
  const { problem, weights } = run;
  const score = (...point) => dot(weights, problem.features(point));
  const titles = [data.inputs[0], data.inputs[1] ?? data.target ?? "class"];
  chart.begin(...ranges.map((range, j) => ({ range, title: titles[j] })));
  if (data.inputs.length === 1) {
    const predicted = (x) => [x, problem.model.activation(score(x))];
    for (const point of data.points.length > 60 ? [] : data.points) chart.line([point, predicted(point[0])], "miss");
    chart.line(Array.from({ length: 161 }, (_, k) => predicted(chart.valuesAt(k / 160, 0)[0])), "fit");
  } else {
    const { activation, threshold } = problem.model;
    const tint = (margin) => {
      const sureness = Math.min(1, Math.abs(2 * activation(margin + threshold) - 1)) || 0;
      return TINTS[Number(margin >= 0)][Math.round(sureness * (problem.model.curvature ? 100 : 45))];
    };
    const edge = { width: 1.7, colour: INK, distance: Math.abs };
    chart.shade(chart.grid((x, y) => score(x, y) - threshold), tint, edge);
  }
  for (const point of data.unseen ?? []) chart.dot(point, 3, "held");
  for (const point of data.points) {
    if (data.classes && point.at(-1)) chart.triangle(point, "point second");
    else chart.dot(point, 5, "point");
  }
  for (const { index } of problem.stepsInEpoch > 1 ? problem.batch(run.steps) : []) {
    chart.dot(data.points[index], 9, "ring");
  }
  if (data.points[picked]) chart.dot(data.points[picked], 12, "picked");
}

/** Around the path and the goal. If the two weights are of a like size, a bowl looks round. */
export function surfaceRanges(run, axes) {
  const { problem } = run;
  const goal = problem.goal();
  if (!problem.model.curvature) {
    // The perceptron's weights stay about as large as a few of its steps.
    const step = problem.settings.rate * Math.max(...problem.rows.map(({ x }) => Math.hypot(...x)));
    const size = Math.max(2 * step, Math.hypot(...run.path[0])) / Math.hypot(...goal);
    goal.forEach((value, j) => (goal[j] = value * size || 0));
  }
  const tame = thinned(run.path.filter((_, k) => !problem.model.curvature || run.losses[k] <= run.losses[0]), 200);
  const ends = axes.map((j) => [0, run.path[0][j], goal[j] || 0, ...tame.map((weights) => weights[j])]);
  const [wide, tall] = ends.map((each) => Math.max(...each) - Math.min(...each) || 1);
  const isAlike = wide < 6 * tall && tall < 6 * wide;
  const sizes = isAlike ? [1.35, 1].map((shape) => shape * Math.max(wide, tall)) : [wide, tall];
  return ends.map((each, k) => {
    const middle = (Math.max(...each) + Math.min(...each)) / 2;
    return [middle - 0.85 * sizes[k], middle + 0.85 * sizes[k]];
  });
}

function thinned(values, most) {
  const stride = Math.ceil(values.length / most);
  return values.filter((_, k) => k < most / 2 || k % stride === 0 || k === values.length - 1);
}

export function drawSurface(chart, { run, axes, frame }) {
  const { problem, weights } = run;
  const title = (j) => (j === weights.length - 1 ? "intercept" : `weight of ${problem.names[j]}`);
  chart.begin(...axes.map((j, k) => ({ range: frame[k], title: title(j) })));
  const [a, b] = axes;
  const others = weights.map((weight, j) => (axes.includes(j) ? 0 : weight));
  const rest = problem.rows.map(({ x }) => dot(others, x));
  const losses = chart.grid((first, second) => {
    let sum = 0;
    problem.rows.forEach(({ x, y }, i) => (sum += problem.model.loss(rest[i] + first * x[a] + second * x[b], y)));
    return sum / rest.length + problem.penalty(others.with(a, first).with(b, second));
  });
  const [low, high] = [Math.min(...losses.flat()), Math.max(...losses.flat())];
  if (Number.isFinite(high) && low < high) {
    // The square root spaces the contours of a bowl evenly.
    const bands = losses.map((row) => row.map((loss) => BANDS * Math.sqrt((loss - low) / (high - low))));
    const edge = { width: 0.6, colour: WHITE, distance: (band) => Math.abs(band - Math.round(band)) };
    chart.shade(bands, (band) => DEPTHS[Math.floor(band)], edge);
  }
  const place = (each) => [each[a], each[b]];
  chart.line(thinned(run.path, 1200).map(place), "path");
  for (const each of run.path.slice(0, 60)) chart.dot(place(each), 2.5, "visited");
  chart.line([weights, problem.step(weights, run.steps).next].map(place), "next");
  chart.dot(place(weights), 7, "here");
}

export function drawCurve(chart, { run }) {
  const series = [run.losses, ...(run.problem.unseen.length ? [run.unseenLosses] : [])];
  const [least, most] = [Math.min, Math.max].map((end) => end(...series.map((each) => end(...each))));
  const isLog = least > 0 && most > 30 * least && Number.isFinite(most);
  const height = isLog ? Math.log10 : (loss) => loss;
  const up = { title: isLog ? "loss, on a log scale" : "loss", range: [0, Math.min(1.08 * most, 1e300) || 1] };
  if (isLog) {
    up.range = rangeOf([least, most].map(height), 0.06);
    const [first, stride] = [Math.ceil(up.range[0]), Math.ceil((up.range[1] - up.range[0]) / 6)];
    up.ticks = Array.from({ length: 7 }, (_, k) => first + k * stride).filter((tick) => tick <= up.range[1]);
    up.label = (tick) => 10 ** tick;
  }
  const last = Math.max(10, run.steps);
  // A long run is drawn on a log scale, or its start would be squeezed against the axis.
  const along = last > 500 ? (step) => Math.log10(Math.max(step, 0.5)) : (step) => step;
  const across = { title: last > 500 ? "step, on a log scale" : "step", range: rangeOf([0, last].map(along), 0.03) };
  if (last > 500) Object.assign(across, { ticks: [0, 1, 2, 3, 4].filter((k) => k < along(last)), label: (k) => 10 ** k });
  chart.begin(across, up);
  series.forEach((losses, k) => {
    chart.line(thinned(losses.map((loss, step) => [along(step), height(loss)]), 1200), k ? "unseen" : "loss");
  });
  chart.dot([along(run.steps), height(run.losses.at(-1))], 6, "here");
}
