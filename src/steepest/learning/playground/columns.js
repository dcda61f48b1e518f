// From a table's cells to its columns of numbers and labels.
//
// A column has a `name`, the `labels` that its cells show, and `numbers` unless it is mostly words.
// A gap is null in both. A column that cannot be read with certainty has a `doubt`, which is a
// message for whoever chooses it. Its `remark` says how something unusual in it was read.
import { splitText } from "./cells.js";
import { quoted, shown } from "./format.js";
import { arrange } from "./layout.js";
import { isMissing, numeralIn } from "./numerals.js";

const otherMark = (mark) => (mark === "." ? "," : ".");
const needsMark = (numeral, mark) => !(otherMark(mark) in numeral.values);
const hasTwoValues = ({ values }) => "." in values && "," in values && values["."] !== values[","];
const marksIn = (numerals) => [".", ","].filter((mark) => numerals.some((numeral) => needsMark(numeral, mark)));
const isPlaceholder = (cell) => /^([-–—.:*]+|none)$/i.test(cell);

/** Gives the decimal mark under which cells such as 1,250 are to be read, if anything settles it. */
function evidentMark(numerals, tableMarks, separator) {
  const ownMarks = marksIn(numerals);
  if (ownMarks.length) return ownMarks.length === 1 ? ownMarks[0] : undefined;
  const doubtful = numerals.filter(hasTwoValues);
  const written = new Set(doubtful.map(({ digits }) => digits.at(-4)));
  if (written.size > 1) return undefined;
  const [mark] = written;
  // What writes a fraction as 1,250 would write 700 as 700,000. So beside 700, the mark is for thousands.
  const isBesideHundreds = numerals.some(({ digits }) => /^[1-9]\d\d$/.test(digits));
  const votes = new Set(tableMarks);
  if (isBesideHundreds && doubtful.some(({ digits }) => digits.endsWith("0"))) votes.add(otherMark(mark));
  if (separator.isComma && mark === ".") votes.add(".");
  return votes.size === 1 ? [...votes][0] : undefined;
}

/** A currency may be left off some cells. Any other unit, such as k or %, might change the number. */
function mixedUnits(numerals) {
  const unitOf = ({ unit }) => unit.toLowerCase();
  const marked = numerals.find(unitOf);
  if (!marked) return undefined;
  const mayBeBare = (numeral) => /^[A-Z]*\p{Sc}$/u.test(marked.unit) || numeral.values["."] === 0;
  const other = numerals.find((numeral) => (numeral.unit ? unitOf(numeral) !== unitOf(marked) : !mayBeBare(numeral)));
  return other && `has both ${quoted(other.cell)} and ${quoted(marked.cell)}. Write all its numbers in the same unit.`;
}

function withNumbers(column, cellNumerals, evident, askedMark) {
  const numerals = cellNumerals.filter(Boolean);
  const doubtful = numerals.find(hasTwoValues);
  const isSettled = marksIn(numerals).length === 1;
  const mark = doubtful && (isSettled ? evident : (askedMark ?? evident));
  const valueOf = ({ values }) => values[mark] ?? values["."] ?? values[","];
  const { unit } = numerals.find((numeral) => numeral.unit) ?? { unit: "" };
  const read = { ...column, numbers: cellNumerals.map((numeral) => numeral && valueOf(numeral)) };
  read.asksMark = doubtful !== undefined && !isSettled;
  read.doubt = mixedUnits(numerals);
  if (doubtful && !mark) {
    const [small, large] = Object.values(doubtful.values).sort((a, b) => Math.abs(a) - Math.abs(b));
    read.doubt ??= `has ${quoted(doubtful.cell)}, which could be ${shown(small, 6)} or ${shown(large, 6)}. Choose the decimal mark.`;
  }
  const example = doubtful && String(valueOf(doubtful)) !== String(Number(doubtful.cell)) ? doubtful : null;
  const unusual = example ?? (unit === "%" ? numerals.find((numeral) => numeral.unit) : null);
  if (unusual) read.remark = `${quoted(unusual.cell)} is read as ${shown(valueOf(unusual), 15)}.`;
  if (unit && unit !== "%" && !read.doubt && !column.name.includes(`(${unit})`)) read.name = `${column.name} (${unit})`;
  return read;
}

/** Labels that were typed as "Yes" and "yes" are one label, unless case is all that tells the rows apart. */
function labelsIn(cells) {
  const spellings = new Map(cells.toReversed().map((cell) => [cell.toLowerCase(), cell]));
  const keepsCase = [...spellings.keys()].filter((cell) => !isMissing(cell)).length < 2;
  return cells.map((cell) => {
    if (isMissing(cell)) return null;
    return keepsCase ? cell : spellings.get(cell.toLowerCase());
  });
}

function holdsNumbers(cells, cellNumerals) {
  const numerals = cellNumerals.filter(Boolean);
  const words = cells.filter((cell, i) => !cellNumerals[i] && !isMissing(cell) && !isPlaceholder(cell));
  const areOrdinals = numerals.every(({ unit }) => /^(st|nd|rd|th)$/.test(unit));
  return numerals.length > words.length && !areOrdinals;
}

/** Reads pasted text. The user may have said which mark is the `decimal` one, and whether it `hasNames`. */
export function tableInText(text, { decimal, hasNames } = {}) {
  const split = splitText(text);
  const layout = arrange(split, hasNames);
  if (!layout.rows.length) throw new Error("No row of the table has a cell for each of its columns.");
  const cells = layout.names.map((_, j) => layout.rows.map((row) => row.cells[j] ?? ""));
  const numerals = cells.map((column) => column.map(numeralIn));
  const isNumeric = cells.map((column, j) => holdsNumbers(column, numerals[j]));
  const tableMarks = marksIn(numerals.filter((_, j) => isNumeric[j]).flat().filter(Boolean));
  const columns = layout.names.map((name, j) => {
    const column = { name: name || `column${j + 1}`, isUnnamed: layout.hasNames && !name, labels: labelsIn(cells[j]) };
    if (!isNumeric[j]) return column;
    const evident = evidentMark(numerals[j].filter(Boolean), tableMarks, split.separator);
    return withNumbers(column, numerals[j], evident, decimal);
  });
  return {
    columns: columns.filter(({ labels }) => labels.some(Boolean)),
    lines: layout.rows.map(({ line }) => line),
    leftOut: layout.leftOut,
    hasNames: layout.hasNames,
  };
}

/** Takes the rows that `steepest play FILE` has already read, whose target is last. */
export function tableInExcerpt({ names, rows, total }) {
  const columns = names.map((name, j) => {
    const values = rows.map((row) => row[j]);
    const labels = values.map((value) => (value === null ? null : String(value)));
    return values.some((value) => typeof value === "string") ? { name, labels } : { name, labels, numbers: values };
  });
  return { columns, leftOut: [], target: names.length - 1, total };
}
