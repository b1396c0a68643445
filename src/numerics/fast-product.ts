// The plain matrix product, and sums of float64, through a fast loop that adds the same terms in the same order.
import { fastLoops, type Doubles, type MatrixView } from '../core/fast-loops.js';
import { allocateArray } from '../core/meter.js';
import { dimensionsOf, layoutsIn } from '../core/movement.js';
import { temporaryArray } from '../core/temporaries.js';
import type { Tensor } from '../core/tensor.js';
import type { ProductOptions } from './matrix-product.js';

/** One call gives about so many sums, and takes about so many terms, unless its least rows have more. */
const [SUMS_IN_CALL, TERMS_IN_CALL, LEAST_ROWS_IN_CALL] = [2 ** 16, 2 ** 27, 16];

function copied({ values, offset, rowStride, columnStride }: MatrixView, rows: number, columns: number): Doubles {
  const copy = allocateArray(Float64Array, rows * columns);
  const box = [
    { size: rows, steps: [columns, rowStride] },
    { size: columns, steps: [1, columnStride] },
  ];
  if (!(values instanceof Float64Array && fastLoops()?.copyBox(copy, values, [0, offset], box))) {
    for (let i = 0, to = 0; i < rows; i++)
      for (let j = 0, from = offset + i * rowStride; j < columns; j++, from += columnStride) copy[to++] = values[from];
  }
  return { values: copy, offset: 0, rowStride: columns, columnStride: 1 };
}

const isDoubles = (view: MatrixView): view is Doubles => view.values instanceof Float64Array;

/** As `multiplyMatrices`. Gives false if it has done nothing. */
export function multiplyQuickly(
  rows: number,
  depth: number,
  columns: number,
  a: MatrixView,
  b: MatrixView,
  { values, offset, rowStride, columnStride }: MatrixView,
  { accumulate, scale = 1, poll }: ProductOptions,
): boolean {
  const isInPlace = isDoubles(b) && b.columnStride === 1;
  // Copying the right factor takes as long as multiplying a few rows by it.
  const multiply = (isInPlace || rows >= 4) && fastLoops()?.productFor(rows, depth, columns);
  if (!multiply) return false;
  const right = isInPlace ? b : copied(b, depth, columns);
  const isDense = rowStride === columns && columnStride === 1;
  const direct = values instanceof Float64Array && isDense && !accumulate && scale === 1 ? values : undefined;
  const inCall = Math.min(direct ? Infinity : SUMS_IN_CALL, TERMS_IN_CALL / depth);
  const calls = Math.ceil(rows / Math.max(LEAST_ROWS_IN_CALL, inCall / columns));
  const staged = direct ?? allocateArray(Float64Array, Math.ceil(rows / calls) * columns);
  for (let call = 0; call < calls; call++) {
    poll?.();
    const [first, end] = [call, call + 1].map((i) => Math.floor((i * rows) / calls));
    const some = { ...a, offset: a.offset + first * a.rowStride };
    const sums = direct?.subarray(offset + first * columns, offset + end * columns) ?? staged;
    multiply(sums, isDoubles(some) ? some : copied(some, end - first, depth), right, end - first);
    if (direct) continue;
    for (let i = first, from = 0; i < end; i++) {
      for (let j = 0, at = offset + i * rowStride; j < columns; j++, at += columnStride)
        values[at] = scale * sums[from++] + (accumulate ? values[at] : 0);
    }
  }
  return true;
}

/** Every row is the same two ones, since a fast product has at least two columns. */
const ONES: Doubles = { values: Float64Array.of(1, 1), offset: 0, rowStride: 0, columnStride: 1 };
const LEAST_SUMMED = 4096;

/** Sums `terms` into `totals` where the shape of that has a 1, as a product with ones. Gives false if it has done nothing. */
export function sumQuickly(totals: Tensor, terms: Tensor): boolean {
  const [sums, values] = [totals.elements, terms.elements];
  if (terms.dtype !== 'float64' || terms.size < LEAST_SUMMED) return false;
  const [inner, ...outer] = dimensionsOf(terms.shape, layoutsIn(terms.shape, [totals.shape, terms.shape])).reverse();
  if (outer.length > 1) return false;
  const [rows, columns] = [terms.size / inner.size, inner.size];
  const matrix = { values: values as Float64Array, offset: 0, rowStride: columns, columnStride: 1 };
  const sumsColumns = inner.steps[0] !== 0;
  const multiply = sumsColumns ? fastLoops()?.productFor(1, rows, columns) : fastLoops()?.productFor(rows, columns, 2);
  if (!multiply) return false;
  if (sumsColumns) {
    multiply(sums as Float64Array, { ...ONES, columnStride: 0 }, matrix, 1);
  } else {
    const pairs = temporaryArray(Float64Array, 2 * rows);
    multiply(pairs, matrix, ONES, rows);
    for (let row = 0; row < rows; row++) sums[row] = pairs[2 * row];
  }
  return true;
}
