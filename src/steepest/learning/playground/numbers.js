// The next step worked out in numbers, in the words of `steepest explain`.
import { shown } from "./chart.js";

const [ROWS_SHOWN, TERMS_SHOWN] = [5, 2];

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function cell(value, k) {
  if (typeof value === "string") return element("th", { scope: k ? "col" : "row" }, value.slice(0, 24));
  return element("td", { title: String(value) }, shown(value)); // the title has every digit
}

function part(id, heading, words, rows) {
  const lines = rows.map((row) => element("tr", {}, ...row.map(cell)));
  const table = element("div", { className: "scroll", tabIndex: 0 }, element("table", { id }, ...lines));
  return element("div", {}, element("h3", {}, heading), element("p", {}, words), table);
}

export function workings(run) {
  const { problem, weights } = run;
  const { model, names, settings } = problem;
  const { rows, gradient, next } = problem.step(weights, run.steps);
  const few = rows.slice(0, ROWS_SHOWN);
  const terms = names.slice(0, -1).slice(0, TERMS_SHOWN);
  const [before, after] = [weights, next].map((each) => shown(problem.loss(each, rows)));
  const label = (row) => String(row.index + 1);
  return [
    part(
      "forwards",
      "1. Forwards",
      `The score is z = w·x + b, the activation is ${model.words.activation}, and a row's loss is ` +
        `${model.words.loss}. The loss of the batch is ${before}.` +
        (rows.length > few.length ? ` These are the first ${few.length} of its ${rows.length} rows.` : ""),
      [
        ["row", "score z", "activation h", "y", "error h − y", "loss"],
        ...few.map((row) => [label(row), row.z, row.h, row.y, row.slope, model.loss(row.z, row.y)]),
      ],
    ),
    part(
      "backwards",
      "2. Backwards",
      `By the chain rule, ${model.words.slope}. That gives the slope, h − y, and each row's share of ` +
        `the gradient is slope·x.${settings.scale ? " Here x is the scaled column." : ""}`,
      [
        ["row", "slope", ...terms.flatMap((name) => [name, `slope·${name}`])],
        ...few.map((row) => [label(row), row.slope, ...terms.flatMap((_, j) => [row.x[j], row.slope * row.x[j]])]),
      ],
    ),
    part(
      "update",
      "3. The gradient and the step",
      `The gradient is the mean of slope·x over the batch${settings.penalty ? ", plus the penalty's" : ""}. ` +
        `Go downhill: step = −${shown(settings.rate)} × gradient. The loss of the batch goes from ${before} to ${after}.`,
      [
        ["term", "weight", "gradient", "step", "new weight"],
        ...names.map((name, j) => [name, weights[j], gradient[j], next[j] - weights[j], next[j]]),
      ],
    ),
  ];
}
