import type { Complex } from '../../core/tensor.js';
import { checkDeadline } from '../../core/meter.js';
import { temporaryArray } from '../../core/temporaries.js';
import * as complex from '../complex.js';
import { multiplyMatrices, rowMajor } from '../matrix-product.js';

const ROWS_PER_CHECK = 64;
/** Beside a matrix whose largest part is near 1, this is nothing, and its square is still a normal number. */
export const NEGLIGIBLE = 1e-140;

/** Called between the steps of a long computation, which it can stop by throwing. */
export type Poll = () => void;

function subtractRun(
  values: Float64Array,
  start: number,
  end: number,
  factor: number,
  other: Float64Array,
  shift: number,
): void {
  for (let i = start; i < end; i++) values[i] -= factor * other[i + shift];
}

function swapRuns(values: Float64Array, first: number, second: number, length: number): void {
  for (let i = first, j = second; i < first + length; i++, j++) {
    const value = values[i];
    values[i] = values[j];
    values[j] = value;
  }
}

/** In eight sums, as vectors take it. They are added so that it does not matter which of them has the first term. */
// prettier-ignore
function dotOfRuns(x: Float64Array, start: number, end: number, y: Float64Array, shift: number): number {
  let s0 = 0, s1 = 0, s2 = 0, s3 = 0, s4 = 0, s5 = 0, s6 = 0, s7 = 0;
  let i = start, j = start + shift;
  while (i + 8 <= end) {
    s0 += x[i++] * y[j++]; s1 += x[i++] * y[j++]; s2 += x[i++] * y[j++]; s3 += x[i++] * y[j++];
    s4 += x[i++] * y[j++]; s5 += x[i++] * y[j++]; s6 += x[i++] * y[j++]; s7 += x[i++] * y[j++];
  }
  while (i < end) {
    const sum = s0 + x[i++] * y[j++];
    s0 = s1; s1 = s2; s2 = s3; s3 = s4; s4 = s5; s5 = s6; s6 = s7; s7 = sum;
  }
  return s0 + s4 + (s2 + s6) + (s1 + s5 + (s3 + s7));
}

/**
 * A real or complex matrix in float64. Algorithms are written once, for complex numbers, in terms of the row
 * operations here, which skip the imaginary parts of a real matrix.
 */
export class Matrix {
  readonly re: Float64Array;
  readonly im: Float64Array | undefined;

  constructor(
    readonly rows: number,
    readonly columns: number,
    readonly isComplex: boolean,
  ) {
    this.re = temporaryArray(Float64Array, rows * columns);
    this.im = isComplex ? temporaryArray(Float64Array, rows * columns) : undefined;
  }

  /** A new matrix, complex if this one is. */
  build(rows: number, columns: number, entry: (row: number, column: number) => Complex): Matrix {
    const result = new Matrix(rows, columns, this.isComplex);
    for (let i = 0; columns && i < rows; i++) {
      if (i % ROWS_PER_CHECK === ROWS_PER_CHECK - 1) checkDeadline();
      for (let j = 0; j < columns; j++) result.set(i, j, entry(i, j));
    }
    return result;
  }

  identity(rows: number, columns = rows): Matrix {
    const result = new Matrix(rows, columns, this.isComplex);
    for (let i = 0; i < Math.min(rows, columns); i++) result.re[i * columns + i] = 1;
    return result;
  }

  filledWithNaN(): Matrix {
    return this.build(this.rows, this.columns, () => complex.of(NaN, NaN));
  }

  copy(): Matrix {
    const result = new Matrix(this.rows, this.columns, this.isComplex);
    result.re.set(this.re);
    result.im?.set(this.im!);
    return result;
  }

  adjoint(): Matrix {
    const { re, im, rows, columns } = this;
    const result = new Matrix(columns, rows, this.isComplex);
    const { re: newRe, im: newIm } = result;
    for (let i = 0, at = 0; at < re.length; i++, at += columns) {
      if (i % ROWS_PER_CHECK === ROWS_PER_CHECK - 1) checkDeadline();
      for (let j = 0, to = i; j < columns; j++, to += rows) newRe[to] = re[at + j];
      if (im) for (let j = 0, to = i; j < columns; j++, to += rows) newIm![to] = -im[at + j];
    }
    return result;
  }

  /** Row i of the result is row `order[i]`. */
  reordered(order: readonly number[]): Matrix {
    const { re, im, columns } = this;
    const result = new Matrix(order.length, columns, this.isComplex);
    for (let i = 0, at = 0; i < order.length; i++) {
      for (let from = order[i] * columns, end = from + columns; from < end; from++, at++) {
        result.re[at] = re[from];
        if (im) result.im![at] = im[from];
      }
    }
    return result;
  }

  get(row: number, column: number): Complex {
    const at = row * this.columns + column;
    return { re: this.re[at], im: this.im ? this.im[at] : 0 };
  }

  set(row: number, column: number, value: Complex): void {
    const at = row * this.columns + column;
    this.re[at] = value.re;
    if (this.im) this.im[at] = value.im;
  }

  /** The greatest magnitude of any real or imaginary part; NaN if there is one. */
  largestPart(): number {
    const { re, im } = this;
    let most = 0;
    for (let i = 0; i < re.length; i++) most = Math.max(most, Math.abs(re[i]), im ? Math.abs(im[i]) : 0);
    return most;
  }

  swapRows(first: number, second: number): void {
    if (first === second) return;
    const { re, im, columns } = this;
    swapRuns(re, first * columns, second * columns, columns);
    if (im) swapRuns(im, first * columns, second * columns, columns);
  }

  /** From column `from` on. */
  divideRow(row: number, divisor: Complex, from = 0): void {
    const { re, im, columns } = this;
    if (im) for (let j = from; j < columns; j++) this.set(row, j, complex.div(this.get(row, j), divisor));
    else for (let i = row * columns + from, end = (row + 1) * columns, by = divisor.re; i < end; i++) re[i] /= by;
  }

  /** Subtracts `factor` times a row of `source`, from column `from` on. */
  subtractRow(row: number, factor: Complex, source: Matrix, sourceRow: number, from = 0): void {
    const { re, im, columns } = this;
    const { re: otherRe, im: otherIm } = source;
    const shift = (sourceRow - row) * columns;
    const [start, end] = [row * columns + from, (row + 1) * columns];
    subtractRun(re, start, end, factor.re, otherRe, shift);
    if (!im || !otherIm) return;
    subtractRun(re, start, end, -factor.im, otherIm, shift);
    subtractRun(im, start, end, factor.re, otherIm, shift);
    subtractRun(im, start, end, factor.im, otherRe, shift);
  }

  /** Subtracts the rows `from` up to `to`, each times the entry in that column of the same row of `factors`. */
  subtractRows(row: number, factors: Matrix, from: number, to: number): void {
    const { re, columns } = this;
    const [at, start] = [row * factors.columns, row * columns];
    let k = from;
    // Four at a time, so that the row is read and written a quarter as often.
    for (; !this.im && k + 4 <= to; k += 4) {
      const [a, b, c, d] = [factors.re[at + k], factors.re[at + k + 1], factors.re[at + k + 2], factors.re[at + k + 3]];
      for (let i = start, j = k * columns; i < start + columns; i++, j++)
        re[i] = re[i] - a * re[j] - b * re[j + columns] - c * re[j + 2 * columns] - d * re[j + 3 * columns];
    }
    for (; k < to; k++) this.subtractRow(row, factors.get(row, k), this, k);
  }

  /** The sum of a row times the conjugate of a row of `other`, over columns `from` up to `to`. */
  dot(row: number, other: Matrix, otherRow: number, from = 0, to = this.columns): Complex {
    const { re, im, columns } = this;
    const { re: otherRe, im: otherIm } = other;
    const shift = (otherRow - row) * columns;
    const [start, end] = [row * columns + from, row * columns + to];
    const real = dotOfRuns(re, start, end, otherRe, shift);
    if (!im || !otherIm) return { re: real, im: 0 };
    return {
      re: real + dotOfRuns(im, start, end, otherIm, shift),
      im: dotOfRuns(im, start, end, otherRe, shift) - dotOfRuns(re, start, end, otherIm, shift),
    };
  }

  /** Turns rows x and y into `cos x + sin y` and `cos y - conj(sin) x`. */
  rotateRows(first: number, second: number, cos: number, sin: Complex): void {
    this.rotateRuns(first * this.columns, second * this.columns, this.columns, 1, cos, sin);
  }

  /** The same for `count` entries that are `step` apart, from each of two offsets. */
  rotateRuns(first: number, second: number, count: number, step: number, cos: number, sin: Complex): void {
    const { re, im } = this;
    const { re: sine, im: sineIm } = sin;
    for (let i = first, j = second, end = i + count * step; i < end; i += step, j += step) {
      const x = re[i];
      const y = re[j];
      re[i] = cos * x + sine * y;
      re[j] = cos * y - sine * x;
      if (!im) continue;
      const xIm = im[i];
      const yIm = im[j];
      re[i] -= sineIm * yIm;
      re[j] -= sineIm * xIm;
      im[i] = cos * xIm + sine * yIm + sineIm * y;
      im[j] = cos * yIm - sine * xIm + sineIm * x;
    }
  }

  times(other: Matrix, poll: Poll): Matrix {
    const result = new Matrix(this.rows, other.columns, this.isComplex);
    const add = (a: Float64Array, b: Float64Array, sums: Float64Array, scale: number): void =>
      multiplyMatrices(
        this.rows,
        this.columns,
        other.columns,
        rowMajor(a, this.columns),
        rowMajor(b, other.columns),
        rowMajor(sums, other.columns),
        { accumulate: true, scale, poll },
      );
    add(this.re, other.re, result.re, 1);
    if (!this.im || !other.im) return result;
    add(this.im, other.im, result.re, -1);
    add(this.re, other.im, result.im!, 1);
    add(this.im, other.re, result.im!, 1);
    return result;
  }
}

/** A copy whose largest part is near 1, so that its squares neither overflow nor vanish, and the factor taken out. It has no -0. */
export function normalized(matrix: Matrix): [Matrix, number] {
  const largest = matrix.largestPart();
  const power = largest > 0 && largest < Infinity ? Math.floor(Math.log2(largest)) : 0;
  // The logarithm may have been rounded up.
  const factor = 2 ** (2 ** power > largest && largest ? power - 1 : power);
  const result = matrix.copy();
  for (const parts of [result.re, result.im])
    for (let i = 0; parts && i < parts.length; i++) parts[i] = parts[i] / factor + 0;
  return [result, factor];
}
