// A model on some points. A row of weights ends with the intercept, and a row of features ends with 1.
import { dot, largestEigenvalue, mean, solve } from "./algebra.js";
import { shuffled } from "./random.js";
import { ruleOf } from "./rules.js";

const sigmoid = (z) => 1 / (1 + Math.exp(-z));

// In every model a row's slope is h − y. `curvature` is the most that its loss can bend.
const LEAST_SQUARES = {
  activation: (z) => z,
  loss: (z, y) => (z - y) ** 2 / 2,
  curvature: 1,
  threshold: 0.5,
  words: { activation: "h = z", loss: "(h − y)²/2", slope: "∂loss/∂h = h − y and ∂h/∂z = 1" },
};
export const MODELS = {
  linear: LEAST_SQUARES,
  adaline: LEAST_SQUARES,
  perceptron: {
    activation: (z) => (z >= 0 ? 1 : 0),
    loss: (z, y) => Math.max(0, (1 - 2 * y) * z),
    threshold: 0,
    words: {
      activation: "h = 1 if z ≥ 0, else 0",
      loss: "|z| if it is wrong, else 0",
      slope: "the perceptron takes ∂loss/∂h = h − y, and skips the threshold",
    },
  },
  logistic: {
    activation: sigmoid,
    loss: (z, y) => Math.max(0, (1 - 2 * y) * z) + Math.log1p(Math.exp(-Math.abs(z))),
    curvature: 0.25,
    threshold: 0,
    words: {
      activation: "h = 1/(1 + e⁻ᶻ)",
      loss: "−log(chance of the true class)",
      slope: "∂loss/∂h = (h − y)/(h·(1 − h)) and ∂h/∂z = h·(1 − h)",
    },
  },
};

/** Lists the powers of each input in each monomial, in rising degree. */
function monomials(inputs, degree) {
  const terms = [];
  for (let total = 1; total <= degree; total++) {
    for (let second = 0; second <= (inputs === 1 ? 0 : total); second++) {
      terms.push([total - second, second].slice(0, inputs));
    }
  }
  return terms;
}

/** A point is its inputs, followed by its target. */
export class Problem {
  constructor(settings, data) {
    this.settings = settings;
    this.model = MODELS[settings.model];
    this.rule = ruleOf(settings);
    this.powers = monomials(data.inputs.length, settings.degree);
    const raw = this.powers.map((powers) => data.points.map((point) => monomial(point, powers)));
    this.centres = raw.map((column) => (settings.scale ? mean(column) : 0));
    this.spreads = raw.map((column, j) => {
      // A constant column has a spread of rounding errors, which must not be magnified.
      if (!settings.scale || column.every((value) => value === column[0])) return 1;
      return Math.sqrt(mean(column.map((value) => (value - this.centres[j]) ** 2))) || 1;
    });
    this.names = [...this.powers.map((powers) => nameOf(powers, data.inputs)), "intercept"];
    this.rows = this.rowsOf(data.points);
    this.unseen = this.rowsOf(data.unseen ?? []);
    const size = { batch: Infinity, mini: 8, stochastic: 1 }[settings.descent];
    this.batchSize = Math.min(size, this.rows.length);
    this.stepsInEpoch = Math.ceil(this.rows.length / this.batchSize);
    this.stableRate = this.rule.stableRate(this.plainStableRate(), this.stepsInEpoch === 1);
  }

  /** Names a term so that a scaled column is not taken for the column as it was given. */
  termName(j) {
    const isScaled = this.settings.scale && j < this.powers.length;
    return isScaled ? `scaled ${this.names[j]}` : this.names[j];
  }

  /** Gives the weights that make the same scores from the columns as they were given. */
  unscaled(weights) {
    const slopes = this.spreads.map((spread, j) => weights[j] / spread);
    return [...slopes, weights.at(-1) - dot(slopes, this.centres)];
  }

  features(point) {
    const scaled = (powers, j) => (monomial(point, powers) - this.centres[j]) / this.spreads[j];
    return [...this.powers.map(scaled), 1];
  }

  rowsOf(points) {
    return points.map((point, index) => ({ x: this.features(point), y: point.at(-1), index }));
  }

  penalty(weights) {
    const own = weights.slice(0, -1);
    return (this.settings.penalty * dot(own, own)) / 2;
  }

  loss(weights, rows = this.rows) {
    const losses = rows.map(({ x, y }) => this.model.loss(dot(weights, x), y));
    return mean(losses) + this.penalty(weights);
  }

  mistakes(weights) {
    const isWrong = ({ x, y }) => dot(weights, x) >= this.model.threshold !== (y === 1);
    return this.rows.filter(isWrong).length;
  }

  /** Gives the rows of the step with this number, counting from 0. */
  batch(step) {
    const epoch = Math.floor(step / this.stepsInEpoch);
    if (this.order?.epoch !== epoch) {
      const isShuffled = this.settings.shuffle && this.stepsInEpoch > 1;
      this.order = { epoch, rows: isShuffled ? shuffled(this.rows, epoch + 1) : this.rows };
    }
    const start = (step % this.stepsInEpoch) * this.batchSize;
    return this.order.rows.slice(start, start + this.batchSize);
  }

  /** Makes one update, and keeps all its working. */
  step(weights, lastMemory, number) {
    const rows = this.batch(number).map(({ x, y, index }) => {
      const z = dot(weights, x);
      const h = this.model.activation(z);
      return { x, y, index, z, h, slope: h - y };
    });
    const gradient = weights.map((weight, j) => {
      const pull = j < weights.length - 1 ? this.settings.penalty * weight : 0;
      return mean(rows.map(({ x, slope }) => slope * x[j])) + pull;
    });
    const { change, memory, working } = this.rule.step(gradient, lastMemory);
    const next = weights.map((weight, j) => weight + change[j]);
    return { number, weights, rows, gradient, working, change, next, memory };
  }

  /** The limit is exact for batch descent on squared error, and otherwise errs on the safe side. */
  plainStableRate() {
    const { curvature } = this.model;
    if (!curvature) return Infinity;
    const xs = this.rows.map(({ x }) => x);
    const longest = Math.max(...xs.map((x) => dot(x, x)));
    const steepest = this.stepsInEpoch === 1 ? largestEigenvalue(xs) : longest;
    return 2 / (curvature * steepest + this.settings.penalty);
  }

  /** Finds about where descent is heading, by Newton's method with a slight penalty, to frame the map. */
  goal() {
    const model = this.model.curvature ? this.model : MODELS.logistic;
    let weights = this.names.map(() => 0);
    for (let turn = 0; turn < (model === MODELS.logistic ? 8 : 1); turn++) {
      const hs = this.rows.map(({ x }) => model.activation(dot(weights, x)));
      const bend = (h) => (model === MODELS.logistic ? h * (1 - h) : 1);
      const sum = (of) => mean(this.rows.map(({ x, y }, i) => of(x, y, hs[i])));
      const held = weights.map((_, j) => {
        const own = j < weights.length - 1 ? this.settings.penalty : 0;
        return own + 1e-12 + (model === MODELS.logistic ? 3e-3 : 1e-9) * sum((x) => x[j] ** 2);
      });
      const hessian = held.map((own, j) =>
        held.map((_, k) => sum((x, y, h) => bend(h) * x[j] * x[k]) + (j === k ? own : 0)),
      );
      const gradient = held.map((own, j) => sum((x, y, h) => (h - y) * x[j]) + own * weights[j]);
      const step = solve(hessian, gradient);
      weights = weights.map((weight, j) => weight - step[j]);
    }
    return weights;
  }
}

function monomial(point, powers) {
  return powers.reduce((product, power, j) => product * point[j] ** power, 1);
}

function nameOf(powers, inputs) {
  const parts = powers.map((power, j) => power && inputs[j] + (power > 1 ? "²³⁴⁵⁶⁷⁸⁹"[power - 2] : ""));
  return parts.filter(Boolean).join("·");
}
