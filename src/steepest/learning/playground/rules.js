// The update rules, which turn a gradient into a step as `steepest.GradientDescent` does.
//
// `step` gives the change in the weights, the memory for the next step, and any columns of working.
// `stableRate` turns the limit of plain descent into the rule's own.
import { shown } from "./format.js";

function plainRule(rate) {
  return {
    isPlain: true,
    words: { step: `Go downhill: step = −${shown(rate)} × gradient.` },
    stableRate: (limit) => limit,
    step: (gradient) => ({ change: gradient.map((slope) => -rate * slope) }),
  };
}

function momentumRule(rate, momentum) {
  return {
    words: {
      memory: `Momentum keeps ${momentum} of the last step. The gradient adds a push of −${shown(rate)} × gradient.`,
      step: "The two add up: step = kept + push.",
    },
    // A noisy push is repeated for many steps, so on small batches momentum lowers the limit.
    stableRate: (limit, isBatch) => limit * (isBatch ? 1 + momentum : 1 - momentum),
    step(gradient, lastChange = gradient.map(() => 0)) {
      const kept = lastChange.map((value) => momentum * value);
      const push = gradient.map((slope) => -rate * slope);
      const change = kept.map((value, j) => value + push[j]);
      return { change, memory: change, working: { "last step": lastChange, kept, push } };
    },
  };
}

/** This is the rule of Kingma and Ba (2015), with their constants. */
function adamRule(rate) {
  const [beta1, beta2, epsilon] = [0.9, 0.999, 1e-8];
  return {
    words: {
      memory:
        "Adam keeps running means of the gradient, m, and of its square, v. They keep 0.9 and 0.999 of " +
        "their last values, and are corrected for having started at zero.",
      step: `Each weight gets a step of its own size: step = −${shown(rate)} × m/(√v + 1e-8).`,
    },
    stableRate: () => Infinity,
    step(gradient, last = { count: 0, means: gradient.map(() => 0), squares: gradient.map(() => 0) }) {
      const count = last.count + 1;
      const means = gradient.map((slope, j) => beta1 * last.means[j] + (1 - beta1) * slope);
      const squares = gradient.map((slope, j) => beta2 * last.squares[j] + (1 - beta2) * slope ** 2);
      const m = means.map((value) => value / (1 - beta1 ** count));
      const rootV = squares.map((value) => Math.sqrt(value / (1 - beta2 ** count)));
      const change = m.map((value, j) => (-rate * value) / (rootV[j] + epsilon));
      return { change, memory: { count, means, squares }, working: { m, "√v": rootV } };
    },
  };
}

export function ruleOf({ rule, rate, momentum }) {
  if (rule === "adam") return adamRule(rate);
  return momentum ? momentumRule(rate, momentum) : plainRule(rate);
}
