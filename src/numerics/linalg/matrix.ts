import type { Complex } from '../../core/tensor.js';
import { allocateElements } from '../../core/elements.js';
import { checkDeadline } from '../../core/meter.js';
import * as complex from '../complex.js';

const ROWS_PER_CHECK = 64;

/** Called between the steps of a long computation, which it can stop by throwing. */
export type Poll = () => void;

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
    this.re = allocateElements('float64', rows * columns);
    this.im = isComplex ? allocateElements('float64', rows * columns) : undefined;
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
    return this.build(rows, columns, (i, j) => (i === j ? complex.ONE : complex.ZERO));
  }

  filledWithNaN(): Matrix {
    return this.build(this.rows, this.columns, () => complex.of(NaN, NaN));
  }

  copy(): Matrix {
    return this.build(this.rows, this.columns, (i, j) => this.get(i, j));
  }

  adjoint(): Matrix {
    return this.build(this.columns, this.rows, (i, j) => complex.conj(this.get(j, i)));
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
    const largest = (most: number, value: number): number => Math.max(most, Math.abs(value));
    return this.re.reduce(largest, this.im?.reduce(largest, 0) ?? 0);
  }

  swapRows(first: number, second: number): void {
    for (let j = 0; first !== second && j < this.columns; j++) {
      const value = this.get(first, j);
      this.set(first, j, this.get(second, j));
      this.set(second, j, value);
    }
  }

  divideRow(row: number, divisor: Complex): void {
    for (let j = 0; j < this.columns; j++) this.set(row, j, complex.div(this.get(row, j), divisor));
  }

  /** Subtracts `factor` times a row of `source`, from column `from` on. */
  subtractRow(row: number, factor: Complex, source: Matrix, sourceRow: number, from = 0): void {
    const { re, im, columns } = this;
    const { re: otherRe, im: otherIm } = source;
    const shift = (sourceRow - row) * columns;
    for (let i = row * columns + from, end = (row + 1) * columns; i < end; i++) {
      re[i] -= factor.re * otherRe[i + shift];
      if (!im || !otherIm) continue;
      re[i] += factor.im * otherIm[i + shift];
      im[i] -= factor.re * otherIm[i + shift] + factor.im * otherRe[i + shift];
    }
  }

  /** The sum of a row times the conjugate of a row of `other`, over columns `from` up to `to`. */
  dot(row: number, other: Matrix, otherRow: number, from = 0, to = this.columns): Complex {
    const { re, im, columns } = this;
    const { re: otherRe, im: otherIm } = other;
    const shift = (otherRow - row) * columns;
    let real = 0;
    let imaginary = 0;
    for (let i = row * columns + from, end = row * columns + to; i < end; i++) {
      real += re[i] * otherRe[i + shift];
      if (!im || !otherIm) continue;
      real += im[i] * otherIm[i + shift];
      imaginary += im[i] * otherRe[i + shift] - re[i] * otherIm[i + shift];
    }
    return { re: real, im: imaginary };
  }

  /** Turns rows x and y into `cos x + sin y` and `cos y - conj(sin) x`. */
  rotateRows(first: number, second: number, cos: number, sin: Complex): void {
    const { re, im, columns } = this;
    for (let i = first * columns, j = second * columns, end = i + columns; i < end; i++, j++) {
      const x = re[i];
      const y = re[j];
      re[i] = cos * x + sin.re * y;
      re[j] = cos * y - sin.re * x;
      if (!im) continue;
      const xIm = im[i];
      const yIm = im[j];
      re[i] -= sin.im * yIm;
      re[j] -= sin.im * xIm;
      im[i] = cos * xIm + sin.re * yIm + sin.im * y;
      im[j] = cos * yIm - sin.re * xIm + sin.im * x;
    }
  }

  times(other: Matrix, poll: Poll): Matrix {
    const result = new Matrix(this.rows, other.columns, this.isComplex);
    for (let i = 0; i < this.rows; i++) {
      poll();
      for (let k = 0; k < this.columns; k++) result.subtractRow(i, complex.neg(this.get(i, k)), other, k);
    }
    return result;
  }
}

/** A copy whose largest part is near 1, so that its squares neither overflow nor vanish, and the factor taken out. */
export function normalized(matrix: Matrix): [Matrix, number] {
  const largest = matrix.largestPart();
  const factor = largest > 0 && largest < Infinity ? 2 ** Math.min(1023, Math.floor(Math.log2(largest))) : 1;
  return [
    matrix.build(matrix.rows, matrix.columns, (i, j) => complex.div(matrix.get(i, j), complex.of(factor))),
    factor,
  ];
}
