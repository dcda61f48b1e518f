// From pasted text to rows of cells. A row keeps the number of its line, for messages.
import { isNumeral, numeralIn } from "./numerals.js";

// Each separator has a pattern for the gap between two cells.
const SURE_SEPARATORS = [{ gap: "\\t" }, { gap: ";" }, { gap: "\\|" }];
// These also occur inside numbers, so the table has to show which of them divides it.
const DOUBTFUL_SEPARATORS = [
  { gap: ", ", isComma: true },
  { gap: ",", isComma: true },
  { gap: "(?: {2}| ?\\t)[ \\t]*", isSpace: true },
  { gap: "[ \\t]+", isSpace: true },
];
const ROWS_TRIED = 60;

/** Turns a line such as "x = [1, 2, 3]" into a name and its cells. */
function asCells(_, name, values) {
  return `${name}${values.includes(", ") ? ", " : (/[,;\t]/.exec(values)?.[0] ?? " ")}${values}`;
}

function tidied(text) {
  const lines = text
    .replace(/[\u200b-\u200f\u202a-\u202e\ufeff]/g, "")
    .replace(/([[(]-?[\d.]+, ?-?[\d.]+[\])]), ?(?=[[(])/g, "$1\n") // A list of points gets a line for each.
    .split(/\r\n|[\r\n\u2028]/);
  const tidyLine = (line) =>
    line
      .trimEnd()
      .replace(/^[-=+|: ]{3,}$/, "") // This is a rule drawn under the names, as in Markdown.
      .replace(/^# (?=\D)/, "")
      .replaceAll("，", ",")
      .replace(/^(\p{L}\w*) *[=:] *\[?(-?\d[-\d.,;\s]*)\]?$/u, asCells)
      .replace(/^ *\[?[[(]([^[\]()]+[,; ][^[\]()]+)[\])]\]?,?$/, "$1"); // This is a point such as (1, 2).
  return `${lines.map(tidyLine).join("\n")}\n`;
}

function rowsIn(text, { gap, isSpace }, most = Infinity) {
  const indent = isSpace ? "[ \\t]*" : " *";
  const cell = new RegExp(`(${indent})(?:"([^"]*(?:""[^"]*)*)" *?|([^\\n]*?))(${gap}|\\n)`, "y");
  const rows = [];
  let [line, row] = [1, null];
  while (cell.lastIndex < text.length && rows.length < most) {
    const [, spaces, inQuotes, bare, end] = cell.exec(text);
    row ??= { line, isIndented: spaces !== "", cells: [] };
    row.cells.push((inQuotes?.replaceAll('""', '"') ?? bare).trim());
    if (inQuotes) line += inQuotes.split("\n").length - 1;
    if (end !== "\n") continue;
    line += 1;
    if (row.cells.some(Boolean)) rows.push(row);
    row = null;
  }
  return rows;
}

const isMost = (values, test) => 2 * values.filter(test).length > values.length;

/** Gives the number of cells that most rows of numbers have, or the smaller of two that tie. */
export function usualWidth(rows) {
  const withNumbers = rows.slice(0, ROWS_TRIED).filter(({ cells }) => cells.some(isNumeral));
  const widths = withNumbers.map(({ cells }) => cells.length).sort((a, b) => a - b);
  const several = widths.filter((width) => width > 1);
  return 2 * several.length >= widths.length ? (several[(several.length - 1) >> 1] ?? 0) : 1;
}

/** Says how badly a separator fits. The wrong one leaves numbers stuck together, or rows of many widths. */
function misfit(text, separator) {
  const rows = rowsIn(text, separator, ROWS_TRIED);
  const width = usualWidth(rows);
  if (width < 2) return Infinity;
  const isSpaced = (cell) => /^[-+\d.,]+(\s+[-+\d.,]+)+$/.test(cell);
  const isStuck = (cell) => !isNumeral(cell) && (isSpaced(cell) || /^[-+\d.,]+$/.test(cell) && /,.*,|,$/.test(cell));
  if (isMost(rows, ({ cells }) => cells.some(isStuck))) return 4;
  if (SURE_SEPARATORS.includes(separator)) return 0;
  const isRagged = rows.some(({ cells }) => cells.length !== width);
  const mayBeStuck = rows.some(({ cells }) => cells.some((cell) => isSpaced(cell) || numeralIn(cell)?.unit.includes(" ")));
  return 2 * isRagged + mayBeStuck;
}

/** Splits text at the separator that fits it best. */
export function splitText(given) {
  const text = tidied(given);
  const separators = [...SURE_SEPARATORS, ...DOUBTFUL_SEPARATORS];
  const misfits = separators.map((separator) => misfit(text, separator));
  const least = Math.min(...misfits);
  if (least === Infinity) {
    throw new Error(
      "A table needs two columns or more, with numbers in one of them, and with commas, semicolons, " +
        "tabs or spaces between them.",
    );
  }
  const separator = separators[misfits.indexOf(least)];
  return { rows: rowsIn(text, separator), separator };
}
