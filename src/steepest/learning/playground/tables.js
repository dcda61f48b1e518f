// The learner's own table: from text to cells, and from cells to points.

export const MOST_POINTS = 500;
const MISSING = /^(|na|n\/a|nan|null|\?|-)$/i;

function cellsIn(text, separator) {
  const ends = separator === " " ? " +" : separator;
  const cell = new RegExp(` *(?:"((?:[^"]|"")*)" *|([^${separator}\\n]*))(${ends}|\\n|$)`, "y");
  const rows = [[]];
  while (cell.lastIndex < text.length) {
    const [, quoted, bare, end] = cell.exec(text);
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? bare).trim());
    if (end === "\n") rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}

function usualWidth(rows) {
  const widths = rows.slice(0, 50).map((row) => row.length);
  return widths.sort((a, b) => a - b)[widths.length >> 1] ?? 0;
}

/** Gives names and rows, in which a cell is a number, a label or null. */
export function readTable(given) {
  const text = `${given.replace(/^\uFEFF/, "").replace(/ *\r\n?| +\n/g, "\n").trimEnd()}\n`;
  const splits = (mark) => usualWidth(cellsIn(text.slice(0, 20000), mark)) > 1;
  const separator = ["\t", ";", ",", " "].find(splits);
  if (!separator) throw new Error("A table needs two columns, with commas, semicolons or tabs between them.");
  const all = cellsIn(text, separator);
  const width = usualWidth(all);
  const top = all.findIndex((row) => row.length === width && row.filter(Boolean).length > 1);
  const rows = all.slice(top).filter((row) => row.length === width);
  const value = (cell) => {
    const number = Number(separator === "," ? cell : cell.replace(",", "."));
    return MISSING.test(cell) ? null : Number.isFinite(number) ? number : cell;
  };
  const cells = rows.map((row) => row.map(value));
  const isNumber = (row, j) => typeof row[j] === "number";
  const hasHeader = cells[0].some(
    (cell, j) => typeof cell === "string" && cells.slice(1, 20).some((row) => isNumber(row, j)),
  );
  return {
    names: rows[0].map((cell, j) => (hasHeader && cell) || `column${j + 1}`),
    rows: cells.slice(hasHeader ? 1 : 0),
    skipped: all.length - rows.length,
  };
}

/** The places of the columns that are mostly numbers. */
export function numericColumns({ names, rows }) {
  const count = (j, type) => rows.filter((row) => typeof row[j] === type).length;
  return names.map((_, j) => j).filter((j) => count(j, "number") > 3 * count(j, "string"));
}

export function labelsOf({ rows }, place) {
  const labels = new Set(rows.map((row) => row[place]).filter((cell) => cell !== null));
  return [...labels].sort((a, b) => (a < b ? -1 : 1)).map(String);
}

/** The last column is the target. It is classes if it has labels, or only two values. */
export function firstChoice(table, target = table.names.length - 1) {
  const numeric = numericColumns(table);
  const labels = labelsOf(table, target);
  const classifies = !numeric.includes(target) || labels.length === 2;
  const inputs = numeric.filter((j) => j !== target).slice(0, classifies ? 2 : 1);
  if (!inputs.length) throw new Error("The table needs a column of numbers besides its target.");
  return { target, inputs, positive: classifies ? labels[labels.length > 2 ? 0 : labels.length - 1] : null };
}

export function pointsOf(table, { target, inputs, positive }) {
  const needed = positive === null ? [...inputs, target] : inputs;
  const whole = table.rows.filter(
    (row) => row[target] !== null && needed.every((j) => typeof row[j] === "number"),
  );
  if (whole.length < 2) throw new Error("Fewer than two rows have a number in each chosen column.");
  const stride = Math.ceil(whole.length / MOST_POINTS);
  const points = whole
    .filter((_, i) => i % stride === 0)
    .map((row) => [
      ...inputs.map((j) => row[j]),
      positive === null ? row[target] : Number(String(row[target]) === positive),
    ]);
  const others = labelsOf(table, target).filter((label) => label !== positive);
  const left = table.rows.length - whole.length + (table.skipped ?? 0);
  return {
    inputs: inputs.map((j) => table.names[j]),
    target: table.names[target],
    classes: positive === null ? null : [others.length === 1 ? others[0] : "the rest", positive],
    points,
    note:
      `Using ${points.length} rows${stride > 1 ? `, evenly spaced among ${whole.length}` : ""}.` +
      (left ? ` Left out ${left} with a gap, a word among numbers, or another number of cells.` : ""),
  };
}
