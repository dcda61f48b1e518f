// One step worked out in numbers, in the words of `steepest explain`.
import { byId, element } from "./dom.js";
import { shortened, shown } from "./format.js";

const [ROWS_SHOWN, TERMS_SHOWN] = [5, 2];

/** The title of a number has all its digits. */
const numberCell = (value, ...more) => element("td", { title: String(value) }, shown(value), ...more);
const heading = (text, scope) => element("th", { scope, title: text }, shortened(text, 32));

/** Only the table's rows are replaced, so that its box keeps its focus and its scroll. */
function showPart(id, words, headings, rows) {
  byId(`${id}-words`).textContent = words;
  byId(id).replaceChildren(
    element("tr", {}, ...headings.map((text) => heading(text, "col"))),
    ...rows.map(([name, ...cells]) => element("tr", {}, heading(name, "row"), ...cells)),
  );
}

/** In a large batch, the first rows may all be right already and explain nothing. */
function tellingRows(rows) {
  const largest = rows.toSorted((a, b) => Math.abs(b.slope) - Math.abs(a.slope)).slice(0, ROWS_SHOWN);
  return rows.filter((row) => largest.includes(row));
}

function showForwards({ model }, step, rows, loss) {
  const selection = ` These are the ${rows.length} of its ${step.rows.length} rows with the largest errors.`;
  showPart(
    "forwards",
    `The score is z = w·x + b, the activation is ${model.words.activation}, and a row's loss is ` +
      `${model.words.loss}. The loss of the batch is ${loss}.${step.rows.length > rows.length ? selection : ""}`,
    ["row", "score z", "activation h", "y", "loss"],
    rows.map(({ index, z, h, y }) => [String(index + 1), ...[z, h, y, model.loss(z, y)].map((value) => numberCell(value))]),
  );
}

function showBackwards(problem, rows) {
  const terms = [...problem.powers.keys()].slice(0, TERMS_SHOWN);
  // Two terms leave no room for columns of x on a phone, so x then goes beneath its product.
  const isRoomy = terms.length === 1;
  const share = (slope, x) =>
    isRoomy ? [numberCell(x), numberCell(slope * x)] : [numberCell(slope * x, element("small", {}, `x = ${shown(x)}`))];
  const headings = isRoomy ? [problem.termName(0), "slope·x"] : terms.map((j) => `slope × ${problem.termName(j)}`);
  showPart(
    "backwards",
    `By the chain rule, ${problem.model.words.slope}. That gives the slope, h − y, and each row's share of ` +
      "the gradient is slope·x.",
    ["row", "slope", ...headings],
    rows.map(({ index, slope, x }) => [String(index + 1), numberCell(slope), ...terms.flatMap((j) => share(slope, x[j]))]),
  );
}

function showTerms(id, words, problem, columns) {
  const row = (j) => [problem.termName(j), ...Object.values(columns).map((values) => numberCell(values[j]))];
  showPart(id, words, ["term", ...Object.keys(columns)], [...problem.names.keys()].map(row));
}

export function showWorkings(run) {
  const { problem, stepOnShow: step } = run;
  const { weights, gradient, working, change, next } = step;
  const epoch = Math.floor(step.number / problem.stepsInEpoch) + 1;
  byId("which").textContent = `step ${step.number + 1}, ${run.steps ? "just taken" : "still to be taken"}, in epoch ${epoch}`;

  const rows = tellingRows(step.rows);
  const [before, after] = [weights, next].map((values) => shown(problem.loss(values, step.rows)));
  showForwards(problem, step, rows, before);
  showBackwards(problem, rows);
  const gradientWords = `The gradient is the mean of slope·x over the batch${problem.settings.penalty ? ", plus the penalty's" : ""}.`;
  const stepWords = `${problem.rule.words.step} The loss of the batch goes from ${before} to ${after}.`;
  byId("memory-part").hidden = !working;
  if (working) showTerms("memory", `${gradientWords} ${problem.rule.words.memory}`, problem, { gradient, ...working });
  const columns = { weight: weights, gradient, step: change, "new weight": next };
  showTerms("update", working ? stepWords : `${gradientWords} ${stepWords}`, problem, columns);
}
