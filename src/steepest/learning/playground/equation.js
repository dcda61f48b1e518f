// The model as an equation in the user's own units, whether or not descent sees scaled columns.
import { dot, mean } from "./algebra.js";
import { shown } from "./format.js";

/** Large terms that nearly cancel, as those of a column of years do, need more digits to be of use. */
function digitsNeeded(problem, weights, slopes) {
  const scores = problem.rows.map(({ x }) => Math.abs(dot(weights, x)));
  const cancelling = Math.max(...slopes.map((slope, j) => Math.abs(slope * problem.centres[j])), Math.abs(weights.at(-1)));
  return Math.min(15, 4 + Math.max(0, Math.ceil(Math.log10(cancelling / mean(scores) / 2) || 0)));
}

export function equationOf({ problem, weights }, data) {
  const unscaled = problem.unscaled(weights);
  if (!unscaled.every(Number.isFinite)) return "The weights are too large to write.";
  const digits = digitsNeeded(problem, weights, unscaled.slice(0, -1));
  const terms = unscaled.map((weight, j) => {
    const factor = j < unscaled.length - 1 ? `·${problem.names[j]}` : "";
    if (j === 0) return shown(weight, digits) + factor;
    return `${weight < 0 ? "−" : "+"}\u00a0${shown(Math.abs(weight), digits)}${factor}`;
  });
  if (!data.classes) return `${data.target} = ${terms.join(" ")}`;
  return `z = ${terms.join(" ")}, and it predicts ${data.classes[1]} where z\u00a0≥\u00a0${problem.model.threshold}`;
}
