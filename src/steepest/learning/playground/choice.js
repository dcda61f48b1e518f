// Which columns and classes of a table to learn from, and the points that they make.
//
// A choice has the places of its `target` and `inputs`. If the target is classes, `classes` has the
// labels of class 0 and class 1, where null stands for all the other labels.
import { counted, quoted, shown } from "./format.js";
import { shuffled } from "./random.js";

export const MOST_POINTS = 500;
const FEWEST_OF_A_CLASS = 10;
const LARGEST_NUMBER = 1e100; // The square of a much larger number overflows.
const ROW_NUMBERS = /^(id|index|row|no\.?|nr\.?|#|unnamed: 0)$/i;
const COMMENTS = /^(comments?|notes?|remarks?)$/i;
const TIMES = /^\d{1,4}([-/.]\w{1,3}[-/.]\d|:\d\d)/;

/** Numbers are labelled by their value, so that 1 and 1.0 are one class. */
function classLabels({ labels, numbers, doubt }) {
  return numbers && !doubt ? numbers.map((value) => (value === null ? null : String(value))) : labels;
}

export function classesOf(column) {
  const labels = [...new Set(classLabels(column))].filter((label) => label !== null);
  return labels.sort((a, b) => (column.numbers && a - b) || (a < b ? -1 : 1));
}

const filledCount = ({ labels }) => labels.filter((label) => label !== null).length;

/** A column of comments is mostly empty, or never repeats itself. */
function isLikelyTarget(column) {
  const [filled, distinct] = [filledCount(column), classesOf(column).length];
  if (COMMENTS.test(column.name) || distinct < 2 || 2 * filled <= column.labels.length) return false;
  return column.numbers !== undefined || (distinct < filled && distinct <= Math.max(3, filled / 2));
}

/** Lists the columns that can be inputs, leaving any row numbers and constants until last. */
export function inputPlaces({ columns }, target) {
  const places = [...columns.keys()].filter((j) => j !== target && columns[j].numbers);
  const isDull = (j) => {
    const { isUnnamed, name, numbers } = columns[j];
    return (j === 0 && isUnnamed) || ROW_NUMBERS.test(name) || numbers.every((value) => value === numbers[0]);
  };
  return [...places.filter((j) => !isDull(j)), ...places.filter(isDull)];
}

function likelyTarget(table) {
  const places = [...table.columns.keys()];
  const hasInput = (j) => inputPlaces(table, j).length > 0;
  const likely = places.findLast((j) => isLikelyTarget(table.columns[j]) && hasInput(j));
  return table.target ?? likely ?? places.findLast((j) => table.columns[j].numbers && hasInput(j)) ?? places.at(-1);
}

/** Keeps what it can of the `wishes` for a target, for inputs and for whether it `classifies`. */
export function choiceFor(table, wishes = {}) {
  const target = wishes.target ?? likelyTarget(table);
  const column = table.columns[target];
  const labels = classesOf(column);
  const classifies = !column.numbers || (wishes.classifies ?? (labels.length === 2 && filledCount(column) > 3));
  const usable = inputPlaces(table, target);
  const inputs = [...new Set([...(wishes.inputs ?? []), ...usable])].filter((j) => usable.includes(j));
  if (!classifies) return { target, inputs: inputs.slice(0, 1), classes: null };
  return { target, inputs: inputs.slice(0, 2), classes: labels.length === 2 ? labels : [null, labels[0] ?? ""] };
}

/** Carries a choice over to a table that has been read again, whose classes may have changed. */
export function renewedChoice(table, { target, inputs, classes }) {
  const choice = choiceFor(table, { target, inputs, classifies: classes !== null });
  const labels = classesOf(table.columns[target]);
  return classes?.every((label) => label === null || labels.includes(label)) ? { ...choice, classes } : choice;
}

/** Draws rows at random, since every second row might be of one class, and keeps some of a rare class. */
function thinnedPoints(points, hasClasses) {
  if (points.length <= MOST_POINTS) return points;
  const order = shuffled([...points.keys()], 1);
  if (!hasClasses) return order.slice(0, MOST_POINTS).sort((a, b) => a - b).map((i) => points[i]);
  const [rare, common] = [0, 1]
    .map((label) => order.filter((i) => points[i].at(-1) === label))
    .sort((a, b) => a.length - b.length);
  const share = Math.round((MOST_POINTS * rare.length) / points.length);
  const kept = rare.slice(0, Math.max(share, FEWEST_OF_A_CLASS));
  return [...kept, ...common.slice(0, MOST_POINTS - kept.length)].sort((a, b) => a - b).map((i) => points[i]);
}

function requireReadable(column) {
  if (column.doubt) throw new Error(`The column ${quoted(column.name)} ${column.doubt}`);
  if (column.numbers.some((value) => Math.abs(value) > LARGEST_NUMBER)) {
    throw new Error(`The column ${quoted(column.name)} has a number that is too large to square.`);
  }
}

/** Text that never repeats itself, such as names or times, cannot be classes. */
function isFreeText(column) {
  const isTelling = filledCount(column) > 3 || TIMES.test(column.labels.find(Boolean));
  return !column.numbers && isTelling && classesOf(column).length === filledCount(column);
}

function lackOfNumbers(wordColumn, otherColumn) {
  const lack = "The playground needs a column of numbers or of classes to predict, and one of numbers to learn from.";
  if (!wordColumn || wordColumn === otherColumn) return new Error(`${lack} It finds only ${quoted(otherColumn.name)}.`);
  const example = wordColumn.labels.find(Boolean);
  const cure = TIMES.test(example) ? " Write dates and times as numbers, such as days or minutes from the first." : "";
  return new Error(`${lack} ${quoted(wordColumn.name)} has text such as ${quoted(example)}.${cure}`);
}

function leftOutNote(leftOut) {
  if (!leftOut.length) return "";
  const listed = leftOut.toSorted((a, b) => a.line - b.line).slice(0, 3);
  const reasons = listed.map(({ line, reason }) => `${line ? `line ${line}` : "a row"} ${reason}`);
  return `Left out ${leftOut.length}: ${[...new Set(reasons)].join("; ")}${leftOut.length > 3 ? "; and so on" : ""}.`;
}

function rangeNote({ name }, values) {
  const [low, high] = [Math.min(...values), Math.max(...values)].map((value) => shown(value, 10));
  return `${quoted(name)} runs from ${low} to ${high}.`;
}

/** Gives the chosen `data`, and a `note` from which the user can see that it was read rightly. */
export function dataOf(table, { target, inputs, classes }) {
  const targetColumn = table.columns[target];
  if (!inputs.length) throw lackOfNumbers(table.columns.find(({ numbers }) => !numbers), targetColumn);
  if (isFreeText(targetColumn)) throw lackOfNumbers(targetColumn, table.columns[inputs[0]]);
  const numeric = [...inputs, ...(classes ? [] : [target])].map((j) => table.columns[j]);
  numeric.forEach(requireReadable);

  const [whole, leftOut] = [[], [...table.leftOut]];
  classLabels(targetColumn).forEach((label, i) => {
    const faulty = numeric.find(({ numbers }) => numbers[i] === null) ?? (label === null ? targetColumn : null);
    if (faulty) {
      const cell = faulty.labels[i] === null ? "a gap" : quoted(faulty.labels[i]);
      leftOut.push({ line: table.lines?.[i], reason: `has ${cell} for ${quoted(faulty.name)}` });
    } else if (!classes || classes[0] === null || classes.includes(label)) {
      const values = numeric.map(({ numbers }) => numbers[i]);
      whole.push(classes ? [...values, Number(label === classes[1])] : values);
    }
  });
  if (whole.length < 2) throw new Error(`Fewer than two rows have a value in each chosen column. ${leftOutNote(leftOut)}`);
  if (classes && whole.every((point) => point.at(-1) === whole[0].at(-1))) {
    throw new Error(`All the usable rows are of one class of ${quoted(targetColumn.name)}. Choose another column or class.`);
  }

  const points = thinnedPoints(whole, classes !== null);
  const available = table.total > targetColumn.labels.length ? table.total : whole.length;
  const notes = [
    `Using ${counted(points.length, "row")}${available > points.length ? `, drawn at random from ${available}` : ""}.`,
    leftOutNote(leftOut),
    ...numeric.map(({ remark }) => remark),
    ...numeric.map((column, j) => rangeNote(column, points.map((point) => point[j]))),
  ];
  const data = {
    inputs: inputs.map((j) => table.columns[j].name),
    target: targetColumn.name,
    classes: classes && [classes[0] ?? "the rest", classes[1]],
    points,
  };
  return { data, note: [...new Set(notes)].filter(Boolean).join(" ") };
}

/** Lets a classifier learn from a target of numbers, by dividing the rows as nearly in half as ties allow. */
export function halved(data) {
  const sorted = data.points.map((point) => point.at(-1)).sort((a, b) => a - b);
  const median = sorted[(sorted.length - 1) >> 1];
  const limit = median < sorted.at(-1) ? median : (sorted.findLast((value) => value < median) ?? median);
  return {
    inputs: data.inputs,
    target: data.target,
    classes: [`up to ${shown(limit, 10)}`, `above ${shown(limit, 10)}`],
    points: data.points.map((point) => point.with(-1, Number(point.at(-1) > limit))),
  };
}
