// The mathematics. A row of weights ends with the intercept, and a row of features ends with 1.

export const MOST_STEPS = 20000;

const sigmoid = (z) => 1 / (1 + Math.exp(-z));
export const dot = (a, b) => a.reduce((sum, value, j) => sum + value * b[j], 0);
export const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

// In every model a row's slope is h − y. `curvature` is the most that its loss can bend.
const LEAST_SQUARES = {
  activation: (z) => z,
  loss: (z, y) => (z - y) ** 2 / 2,
  curvature: 1,
  words: { activation: "h = z", loss: "(h − y)²/2", slope: "∂loss/∂h = h − y and ∂h/∂z = 1" },
};
export const MODELS = {
  linear: LEAST_SQUARES,
  adaline: { ...LEAST_SQUARES, threshold: 0.5 },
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

/** A repeatable stream of numbers from 0 to 1 (Park and Miller's). */
export function randomFrom(seed) {
  let state = (seed * 2654435761) % 2147483646 + 1;
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}

/** The powers of each input in each monomial, in rising degree. */
function monomials(inputs, degree) {
  const found = [];
  for (let total = 1; total <= degree; total++) {
    for (let second = 0; second <= (inputs === 1 ? 0 : total); second++) {
      found.push([total - second, second].slice(0, inputs));
    }
  }
  return found;
}

function largestEigenvalue(rows) {
  let direction = rows[0].map((_, j) => 1 + j / 7);
  let size = 0;
  for (let turn = 0; turn < 200; turn++) {
    const along = rows.map((row) => dot(row, direction));
    const image = direction.map((_, j) => mean(rows.map((row, i) => row[j] * along[i])));
    size = Math.hypot(...image);
    direction = image.map((value) => value / size);
  }
  return size;
}

/** Solves matrix · x = wanted, for a symmetric positive matrix. */
function solve(matrix, wanted) {
  const rows = matrix.map((row, i) => [...row, wanted[i]]);
  rows.forEach((pivot, k) => {
    for (const row of rows) {
      const factor = row === pivot ? 0 : row[k] / pivot[k];
      row.forEach((value, j) => (row[j] = value - factor * pivot[j]));
    }
  });
  return rows.map((row, k) => row.at(-1) / row[k]);
}

/** A model on some points. A point is its inputs, followed by its target. */
export class Problem {
  constructor(settings, data) {
    this.settings = settings;
    this.model = MODELS[settings.model];
    this.powers = monomials(data.inputs.length, settings.degree);
    const raw = this.powers.map((each) => data.points.map((point) => monomial(point, each)));
    this.centres = raw.map((column) => (settings.scale ? mean(column) : 0));
    this.spreads = raw.map((column, j) => {
      const spread = Math.sqrt(mean(column.map((value) => (value - this.centres[j]) ** 2)));
      return (settings.scale && spread) || 1;
    });
    this.names = [...this.powers.map((each) => nameOf(each, data.inputs)), "intercept"];
    this.rows = this.rowsOf(data.points);
    this.unseen = this.rowsOf(data.unseen ?? []);
    const size = { batch: Infinity, mini: 8, stochastic: 1 }[settings.descent];
    this.batchSize = Math.min(size, this.rows.length);
    this.stepsInEpoch = Math.ceil(this.rows.length / this.batchSize);
  }

  features(point) {
    const scaled = (each, j) => (monomial(point, each) - this.centres[j]) / this.spreads[j];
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
    const each = rows.map(({ x, y }) => this.model.loss(dot(weights, x), y));
    return mean(each) + this.penalty(weights);
  }

  mistakes(weights) {
    const isWrong = ({ x, y }) => dot(weights, x) >= this.model.threshold !== (y === 1);
    return this.rows.filter(isWrong).length;
  }

  /** The rows of the step with this number, counting from 0. */
  batch(step) {
    const epoch = Math.floor(step / this.stepsInEpoch);
    if (this.order?.epoch !== epoch) {
      const random = randomFrom(epoch + 1);
      const isShuffled = this.settings.shuffle && this.stepsInEpoch > 1;
      const keyed = this.rows.map((row) => [isShuffled ? random() : 0, row]);
      this.order = { epoch, rows: keyed.sort((a, b) => a[0] - b[0]).map(([, row]) => row) };
    }
    const start = (step % this.stepsInEpoch) * this.batchSize;
    return this.order.rows.slice(start, start + this.batchSize);
  }

  /** One update, with all its working. */
  step(weights, number) {
    const rows = this.batch(number).map((row) => {
      const z = dot(weights, row.x);
      const h = this.model.activation(z);
      return { ...row, z, h, slope: h - row.y };
    });
    const gradient = weights.map((weight, j) => {
      const pull = j < weights.length - 1 ? this.settings.penalty * weight : 0;
      return mean(rows.map(({ x, slope }) => slope * x[j])) + pull;
    });
    const next = weights.map((weight, j) => weight - this.settings.rate * gradient[j]);
    return { rows, gradient, next };
  }

  /** It is exact for batch descent on squared error, and otherwise errs on the safe side. */
  stableRate() {
    const { curvature } = this.model;
    if (!curvature) return Infinity;
    const xs = this.rows.map(({ x }) => x);
    const longest = Math.max(...xs.map((x) => dot(x, x)));
    const steepest = this.stepsInEpoch === 1 ? largestEigenvalue(xs) : longest;
    return 2 / (curvature * steepest + this.settings.penalty);
  }

  /** About where descent is heading, by Newton's method with a slight penalty. It frames the map. */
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

/** The weights and losses after each step so far. */
export class Run {
  constructor(problem, start) {
    this.problem = problem;
    this.path = [];
    this.losses = [];
    this.unseenLosses = [];
    this.record(start);
  }

  get steps() {
    return this.path.length - 1;
  }

  get weights() {
    return this.path.at(-1);
  }

  get hasBlownUp() {
    return !(this.losses.at(-1) <= 1e8 * Math.max(this.losses[0], 1)) && !!this.problem.model.curvature;
  }

  get canGoOn() {
    return this.steps < MOST_STEPS && !this.hasBlownUp;
  }

  record(weights) {
    const { problem } = this;
    this.path.push(weights);
    this.losses.push(problem.loss(weights));
    this.unseenLosses.push(problem.loss(weights, problem.unseen) - problem.penalty(weights));
  }

  goTo(steps) {
    for (const each of [this.path, this.losses, this.unseenLosses]) {
      each.length = Math.min(each.length, Math.max(steps, 0) + 1);
    }
    while (this.steps < steps && this.canGoOn) {
      this.record(this.problem.step(this.weights, this.steps).next);
    }
  }
}
