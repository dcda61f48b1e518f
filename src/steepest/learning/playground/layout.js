// Which rows of a pasted table are its names, which are its data, and which are neither.
import { usualWidth } from "./cells.js";
import { quoted } from "./format.js";
import { isMissing, isNumeral, numeralIn } from "./numerals.js";

const SUMMARY = /^((grand |sub-?)?totals?|sum|mean|average|gesamt|summe):?$/i;

/** A few rows are enough to tell, for each place in a row, whether it holds numbers. */
function numericPlaces(rows, width) {
  const sample = rows.slice(0, 200).filter(({ cells }) => cells.length <= width && cells.some(isNumeral));
  return Array.from({ length: width }, (_, j) => {
    const filled = sample.map(({ cells }) => cells[j] ?? "").filter((cell) => !isMissing(cell));
    return filled.length > 0 && 2 * filled.filter(isNumeral).length >= filled.length;
  });
}

/** Names may look like numbers, as "2020" and "2020 sales" do, but then unlike the numbers below them. */
function holdsNames({ cells }, nextRow, isNumeric) {
  if (cells[0] === "" && cells.slice(1).every((cell, j) => cell === String(j))) return true; // pandas numbers its columns.
  const isYear = (cell) => /^(19|20)\d\d$/.test(cell);
  const hasWords = (cell) => /\p{L}{3}/u.test(numeralIn(cell)?.unit ?? "");
  const isName = (cell, j) => {
    const below = nextRow?.cells[j] ?? "";
    return !isNumeric[j] || !isNumeral(cell) || (isYear(cell) && !isYear(below)) || (hasWords(cell) && !hasWords(below));
  };
  return cells.every(isName) && cells.some((cell) => /\p{L}/u.test(cell) && !isMissing(cell));
}

function firstDataRow(rows, isNumeric) {
  const hasNumbers = ({ cells }) => cells.length > 1 && cells.some((cell, j) => isNumeric[j] && isNumeral(cell));
  const first = rows.findIndex(hasNumbers);
  const isAfterNames = first > 0 && rows[first - 1].cells.length >= isNumeric.length;
  if (first < 0 || isAfterNames || !holdsNames(rows[first], rows[first + 1], isNumeric)) return Math.max(first, 0);
  const second = rows.findIndex((row, i) => i > first && hasNumbers(row));
  return second < 0 ? first + 1 : second;
}

/** A title may stand above the names, and a row of units below them. */
function namesRow(above, width) {
  // There is a name for every two cells if decimal commas have split all the numbers.
  const fits = ({ cells }) => (cells.length >= width - 1 || 2 * cells.length === width) && cells.filter(Boolean).length > 1;
  const [last, earlier] = above.filter(fits).reverse();
  const isOverUnits = earlier?.line === last?.line - 1 && earlier.cells.length >= last.cells.length;
  return isOverUnits && earlier.cells.slice(1).every((cell) => cell && !isNumeral(cell)) ? earlier : last;
}

function tooManyCells(row, width, { isComma, isSpace }) {
  let cure = "Each row needs one cell for each column.";
  if (isComma) cure = 'A comma inside a number or a name splits it. Take it out, or use quotes, as in "1,250".';
  if (isSpace) cure = "A space inside a number or a name splits it. Put commas or tabs between the columns.";
  return new Error(`Line ${row.line} has ${row.cells.length} cells, but the table has ${width} columns. ${cure}`);
}

/** Gives a name, perhaps empty, for each column. pandas and R write none over their row numbers. */
function namesOf(header, data, isNumeric, separator) {
  const width = isNumeric.length;
  if (!header || (separator.isSpace && header.cells.length > width)) return isNumeric.map(() => "");
  const names = header.cells;
  if (names.length >= width) return names;
  const padded = isNumeric.map((_, j) => names[j] ?? "");
  if (!isNumeric.includes(true, names.length)) return padded;
  const countsRows = [0, 1].some((first) => data.every(({ cells }, i) => cells[0] === String(first + i)));
  const hasRowNames = countsRows || !isNumeric[0] || (separator.isSpace && header.isIndented);
  if (hasRowNames && !separator.isComma && names.length === width - 1) return ["", ...names];
  if (!separator.isComma && !separator.isSpace) return padded;
  throw tooManyCells(data.find(({ cells }) => cells.length > names.length), names.length, separator);
}

/** People also write a small table sideways, as in "x 1 2 3 4" over "y 2 4 5 4". */
function isSideways(rows) {
  if (rows.length < 2 || rows.length > 3) return false;
  const width = rows[0].cells.length;
  if (!rows.every(({ cells }) => cells.length === width && cells.slice(1).every(isNumeral))) return false;
  const isNamed = rows.every(({ cells }) => !isNumeral(cells[0]));
  return isNamed ? width > rows.length + 1 : rows.length === 2 && width > 3;
}

function upright(rows) {
  return rows[0].cells.map((_, j) => ({ line: j + 1, cells: rows.map(({ cells }) => cells[j]) }));
}

/** A word that labels several rows, as "average" may, is a class and not a summary. */
function summaryRows(data) {
  const label = ({ cells }) => cells.find(Boolean);
  const labelled = data.filter((row) => SUMMARY.test(label(row)));
  const isAlone = (row) => !labelled.some((other) => other !== row && label(other) === label(row));
  return new Set(labelled.filter((row) => /sub/i.test(label(row)) || isAlone(row)));
}

/** Says why a row's numbers may be in the wrong columns, if they may. */
function misalignment(row, names, isNumeric, separator) {
  const { cells } = row;
  if (cells.slice(names.length).some(isNumeral)) throw tooManyCells(row, names.length, separator);
  if (!separator.isComma && !separator.isSpace) return undefined;
  if (isNumeric.includes(true, cells.length)) return "has too few cells";
  // A number that was split pushes its end into the next column, which may be one of words.
  const isAstray = (cell, j) => !isNumeric[j] && isNumeric[j - 1] && isNumeral(cell);
  if (cells.length > names.length && cells.some(isAstray)) throw tooManyCells(row, names.length, separator);
  const isThousands = (cell, j) => isAstray(cell, j) && /^[1-9]\d?,\d{3}(\.\d+)?$/.test(`${cells[j - 1]},${cell}`);
  return cells.some(isThousands) ? "seems to have a number that was split at its thousands" : undefined;
}

/**
 * Gives the `names`, the `rows` of data, and in `leftOut` the line and the reason of each other row.
 * `hasNames` is the user's word on whether the data's first row names the columns.
 */
export function arrange({ rows: given, separator }, hasNames) {
  const rows = isSideways(given) ? upright(given) : given;
  const isNumeric = numericPlaces(rows, usualWidth(rows));
  let start = firstDataRow(rows, isNumeric);
  let header = namesRow(rows.slice(0, start), isNumeric.length);
  if (hasNames === true && !header) header = rows[start++];
  if (hasNames === false && header) [header, start] = [undefined, rows.indexOf(header)];
  const data = rows.slice(start).filter(({ cells }) => String(cells) !== String(header?.cells));
  const names = namesOf(header, data, isNumeric, separator);

  const summaries = summaryRows(data);
  const table = { names, hasNames: header !== undefined, rows: [], leftOut: [] };
  for (const row of data) {
    const reason = summaries.has(row)
      ? `is a ${quoted(row.cells.find(Boolean))}`
      : misalignment(row, names, isNumeric, separator);
    if (reason) table.leftOut.push({ line: row.line, reason });
    else table.rows.push(row);
  }
  return table;
}
