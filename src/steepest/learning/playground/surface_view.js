// The map of the loss over two of the weights, with the path of the descent.
import { dot } from "./algebra.js";
import { blend, thinned } from "./chart.js";

const BANDS = 14;

function destination({ problem, path }) {
  const goal = problem.goal();
  if (problem.model.curvature) return goal;
  // The perceptron's weights stay about as large as a few of its steps.
  const step = problem.settings.rate * Math.max(...problem.rows.map(({ x }) => Math.hypot(...x)));
  const size = Math.max(2 * step, Math.hypot(...path[0])) / Math.hypot(...goal);
  return goal.map((value) => value * size);
}

/**
 * Frames the path and its destination. Only equal axes show the true shape of the surface, so one is
 * stretched only if the columns are unscaled and the path would otherwise be too thin to see.
 */
export function surfaceFrame(chart, run, axes) {
  const goal = destination(run);
  const tame = thinned(run.path.filter((_, k) => !run.canBlowUp || run.losses[k] <= run.losses[0]), 200);
  const ends = axes.map((j) => {
    const values = [0, run.path[0][j], goal[j], ...tame.map((weights) => weights[j])].filter(Number.isFinite);
    return [Math.min(...values), Math.max(...values)];
  });
  const [wide, tall] = ends.map(([low, high]) => high - low || 1);
  const isStretched = !run.problem.settings.scale && (wide > 6 * tall || tall > 6 * wide);
  chart.measure();
  const unitsInPixel = Math.max(wide / chart.width, tall / chart.height);
  const sizes = isStretched ? [wide, tall] : [unitsInPixel * chart.width, unitsInPixel * chart.height];
  const ranges = ends.map(([low, high], k) => [-0.85, 0.85].map((side) => (low + high) / 2 + side * sizes[k]));
  return { ranges, isStretched };
}

function shadeLosses(chart, { problem, weights }, [a, b]) {
  const others = weights.with(a, 0).with(b, 0);
  const rest = problem.rows.map(({ x }) => dot(others, x));
  const losses = chart.grid((first, second) => {
    let sum = 0;
    problem.rows.forEach(({ x, y }, i) => (sum += problem.model.loss(rest[i] + first * x[a] + second * x[b], y)));
    return sum / rest.length + problem.penalty(others.with(a, first).with(b, second));
  });
  const [low, high] = [Math.min(...losses.flat()), Math.max(...losses.flat())];
  if (!(Number.isFinite(high) && low < high)) return;
  const [paper, deep] = [chart.colour("paper"), chart.colour("deep")];
  const depths = Array.from({ length: BANDS + 1 }, (_, k) => blend(paper, deep, k / BANDS));
  // The square root spaces the contours of a bowl evenly.
  const bands = losses.map((row) => row.map((loss) => BANDS * Math.sqrt((loss - low) / (high - low))));
  const contour = { width: 0.6, colour: paper, distance: (band) => Math.abs(band - Math.round(band)) };
  chart.shade(bands, (band) => depths[Math.floor(band)], [contour]);
}

export function drawSurface(chart, { run, plainRun, axes, frame }) {
  const { problem, weights } = run;
  const title = (j) => (j === weights.length - 1 ? "intercept" : `weight of ${problem.termName(j)}`);
  chart.begin(...axes.map((j, k) => ({ range: frame.ranges[k], title: title(j) })));
  shadeLosses(chart, run, axes);
  const place = (allWeights) => axes.map((j) => allWeights[j]);
  chart.line(thinned(run.path, 1200).map(place), "path");
  for (const visited of run.path.slice(0, 60)) chart.dot(place(visited), 2.5, "visited");
  if (plainRun) {
    chart.line(thinned(plainRun.path, 1200).map(place), "plain");
    chart.dot(place(plainRun.weights), 6, "here-plain");
  }
  chart.line([weights, run.step(run.steps).next].map(place), "next");
  chart.dot(place(weights), 7, "here");
}
