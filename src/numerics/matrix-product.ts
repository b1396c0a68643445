// The plain matrix product, summed in float64.
import type { MatrixView } from '../core/fast-loops.js';
import { allocateArray } from '../core/meter.js';
import { multiplyQuickly } from './fast-product.js';

export interface ProductOptions {
  /** Adds the product to what the target holds. */
  readonly accumulate?: boolean;
  /** Multiplies the product. */
  readonly scale?: number;
  /** Called now and then, so that it can stop a long product by throwing. */
  readonly poll?: () => void;
}

export function rowMajor<Values>(values: Values, columns: number, offset = 0): MatrixView<Values> {
  return { values, offset, rowStride: columns, columnStride: 1 };
}

export function transposedView<Values>(view: MatrixView<Values>): MatrixView<Values> {
  return { values: view.values, offset: view.offset, rowStride: view.columnStride, columnStride: view.rowStride };
}

const TILE = 4;
/** Rows that share one packed panel of columns. */
const BLOCK_ROWS = 64;
/** Below this many multiplications, packing costs more than it gains. */
const MIN_PACKED_WORK = 4096;

const sums = new Float64Array(TILE * TILE);

/** Interleaves up to TILE rows, so that a tile reads them in order. Rows past `count` keep stale values. */
function pack(panel: Float64Array, at: number, source: MatrixView, row: number, count: number, depth: number): void {
  const { values, offset, rowStride, columnStride } = source;
  for (let p = 0; p < depth; p++) {
    const from = offset + row * rowStride + p * columnStride;
    for (let i = 0; i < count; i++) panel[at + p * TILE + i] = values[from + i * rowStride];
  }
}

// prettier-ignore
function sumTile(left: Float64Array, at: number, right: Float64Array): void {
  let s00 = 0, s01 = 0, s02 = 0, s03 = 0, s10 = 0, s11 = 0, s12 = 0, s13 = 0;
  let s20 = 0, s21 = 0, s22 = 0, s23 = 0, s30 = 0, s31 = 0, s32 = 0, s33 = 0;
  for (let p = 0; p < right.length; p += TILE, at += TILE) {
    const b0 = right[p], b1 = right[p + 1], b2 = right[p + 2], b3 = right[p + 3];
    const a0 = left[at], a1 = left[at + 1], a2 = left[at + 2], a3 = left[at + 3];
    s00 += a0 * b0; s01 += a0 * b1; s02 += a0 * b2; s03 += a0 * b3;
    s10 += a1 * b0; s11 += a1 * b1; s12 += a1 * b2; s13 += a1 * b3;
    s20 += a2 * b0; s21 += a2 * b1; s22 += a2 * b2; s23 += a2 * b3;
    s30 += a3 * b0; s31 += a3 * b1; s32 += a3 * b2; s33 += a3 * b3;
  }
  sums[0] = s00; sums[1] = s01; sums[2] = s02; sums[3] = s03;
  sums[4] = s10; sums[5] = s11; sums[6] = s12; sums[7] = s13;
  sums[8] = s20; sums[9] = s21; sums[10] = s22; sums[11] = s23;
  sums[12] = s30; sums[13] = s31; sums[14] = s32; sums[15] = s33;
}

/** One row of a tile, straight from the operands. Columns past `count` repeat the last. */
// prettier-ignore
function sumRow(a: MatrixView, row: number, b: MatrixView, column: number, count: number, depth: number): void {
  const left = a.values, right = b.values, leftStep = a.columnStride, rightStep = b.rowStride;
  const last = count - 1, stride = b.columnStride;
  const j1 = Math.min(1, last) * stride, j2 = Math.min(2, last) * stride, j3 = last * stride;
  let s0 = 0, s1 = 0, s2 = 0, s3 = 0;
  let i = a.offset + row * a.rowStride, j = b.offset + column * stride;
  for (let p = 0; p < depth; p++, i += leftStep, j += rightStep) {
    const x = left[i];
    s0 += x * right[j]; s1 += x * right[j + j1]; s2 += x * right[j + j2]; s3 += x * right[j + j3];
  }
  sums[0] = s0; sums[1] = s1; sums[2] = s2; sums[3] = s3;
}

/** Sets `target` (rows by columns) to `a` (rows by depth) times `b` (depth by columns). */
export function multiplyMatrices(
  rows: number,
  depth: number,
  columns: number,
  a: MatrixView,
  b: MatrixView,
  target: MatrixView,
  options: ProductOptions = {},
): void {
  if (multiplyQuickly(rows, depth, columns, a, b, target, options)) return;
  const { accumulate = false, scale = 1, poll } = options;
  const { values, offset, rowStride, columnStride } = target;
  const store = (row: number, height: number, column: number, width: number): void => {
    for (let i = 0; i < height; i++) {
      for (let j = 0; j < width; j++) {
        const at = offset + (row + i) * rowStride + (column + j) * columnStride;
        values[at] = scale * sums[i * TILE + j] + (accumulate ? values[at] : 0);
      }
    }
  };

  if (rows < TILE || rows * depth * columns < MIN_PACKED_WORK) {
    for (let column = 0; column < columns; column += TILE) {
      const width = Math.min(TILE, columns - column);
      for (let row = 0; row < rows; row++) {
        sumRow(a, row, b, column, width, depth);
        store(row, 1, column, width);
      }
    }
    return;
  }

  const left = allocateArray(Float64Array, Math.min(BLOCK_ROWS, Math.ceil(rows / TILE) * TILE) * depth);
  const right = allocateArray(Float64Array, TILE * depth);
  const bColumns = transposedView(b);
  for (let first = 0; first < rows; first += BLOCK_ROWS) {
    poll?.();
    const end = Math.min(rows, first + BLOCK_ROWS);
    for (let row = first; row < end; row += TILE) {
      pack(left, (row - first) * depth, a, row, Math.min(TILE, end - row), depth);
    }
    for (let column = 0; column < columns; column += TILE) {
      const width = Math.min(TILE, columns - column);
      pack(right, 0, bColumns, column, width, depth);
      for (let row = first; row < end; row += TILE) {
        sumTile(left, (row - first) * depth, right);
        store(row, Math.min(TILE, end - row), column, width);
      }
    }
  }
}
