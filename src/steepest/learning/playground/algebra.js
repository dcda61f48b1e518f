// The little linear algebra that the models need.

export const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);
export const mean = (values) => sumOf(values) / values.length;
export const dot = (a, b) => a.reduce((sum, value, j) => sum + value * b[j], 0);

/** Finds the largest eigenvalue of XᵀX/n by power iteration. */
export function largestEigenvalue(rows) {
  const products = rows[0].map((_, j) => rows[0].map((__, k) => mean(rows.map((row) => row[j] * row[k]))));
  let direction = products.map((_, j) => 1 + j / 7);
  let size = 0;
  for (let turn = 0; turn < 200; turn++) {
    const image = products.map((row) => dot(row, direction));
    size = Math.hypot(...image);
    direction = image.map((value) => value / size);
  }
  return size;
}

/** Solves matrix · x = wanted, for a symmetric positive matrix. */
export function solve(matrix, wanted) {
  const rows = matrix.map((row, i) => [...row, wanted[i]]);
  rows.forEach((pivot, k) => {
    for (const row of rows) {
      const factor = row === pivot ? 0 : row[k] / pivot[k];
      row.forEach((value, j) => (row[j] = value - factor * pivot[j]));
    }
  });
  return rows.map((row, k) => row.at(-1) / row[k]);
}
