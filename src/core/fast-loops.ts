// Machine code for the inner loops of plain kernels whose sizes come from the data. It gives the same bits as the loop
// that it stands in for, so nothing but time tells which of the two ran. Each gives false if it has done nothing.
import type { DType, Elements, FloatArray, TypedArray } from './dtype.js';
import { bytesOf } from './elements.js';
import { currentRun } from './meter.js';
import type { Shape } from './shape.js';
import { Tensor } from './tensor.js';

/** Segment s has `lengths[s]` rows, and comes after those before it. Its row i is `rows[i]` of the values, or else i. */
export interface Segments {
  readonly lengths: ArrayLike<number>;
  readonly rows?: ArrayLike<number>;
  readonly width: number;
}

/**
 * Row i of one side, which starts at its `offset`, is row `rows[i]` of the other. A negative row of the source
 * is zeros, and one of the target is passed over.
 */
export interface RowCopy {
  readonly indexed: 'source' | 'target';
  readonly rows: ArrayLike<number>;
  readonly width: number;
  readonly targetOffset: number;
  readonly sourceOffset: number;
}

/** `size` positions, which lie `steps` apart in each of several layouts. */
export interface Dimension {
  readonly size: number;
  readonly steps: readonly number[];
}

/** Of interleaved channels. A frame is multiplied by `window`, and padded with zeros to `length`, a power of two. */
export interface Framing {
  readonly channels: number;
  readonly frames: number;
  readonly stride: number;
  readonly window: Float64Array;
  readonly length: number;
}

/** Element (i, j) is `values[offset + i * rowStride + j * columnStride]`. Swapping the strides transposes it. */
export interface MatrixView<Values = FloatArray> {
  readonly values: Values;
  readonly offset: number;
  readonly rowStride: number;
  readonly columnStride: number;
}

export type Doubles = MatrixView<Float64Array>;

/** Fills `sums` for some rows: at least four, if the product has as many. The elements of a right row are adjacent. */
export type Product = (sums: Float64Array, left: Doubles, right: Doubles, rows: number) => void;

/** Which part of a square matrix is read. With 'unit-lower', the diagonal counts as ones. */
export type Triangle = 'lower' | 'unit-lower' | 'upper';

/** System i is the square matrix `pairs[2 * i]` of one batch, and the right side `pairs[2 * i + 1]` of another. */
export interface Systems {
  readonly size: number;
  readonly columns: number;
  readonly pairs: readonly number[];
  /** Of the matrix once it is transposed. */
  readonly triangle: Triangle;
  readonly isTransposed: boolean;
}

/** To `solve` with no right sides is to invert. `pivots` are in float64, and their product is the determinant. */
export interface MatrixTask {
  readonly kind: 'solve' | 'pivots' | 'qr' | 'eigenvalues' | 'svd';
  readonly isTransposed?: boolean;
  readonly isFull?: boolean;
  readonly wantsVectors?: boolean;
}

/** Sizes, offsets and steps count the slots of an array. */
export interface FastLoops {
  /** Undefined where clearing it would take no time. */
  allocateUncleared(dtype: DType, shape: Shape): Tensor | undefined;
  /** Takes back the buffer of such a tensor, which nothing may read again. */
  recycle(buffer: ArrayBufferLike): void;
  copyRows(target: Elements, source: Elements, copy: RowCopy): boolean;
  /** The target's offset and steps come first. */
  copyBox(target: Elements, source: Elements, offsets: readonly number[], dimensions: readonly Dimension[]): boolean;
  sumSegments(sums: FloatArray, values: FloatArray, segments: Segments, divisorOf: (length: number) => number): boolean;
  /** An element-wise op on float64, which broadcasts its inputs. Undefined where JavaScript is to do it. */
  mapDoubles(op: string, inputs: readonly Tensor[]): Tensor | undefined;
  /** As `mapDoubles` for two tensors of one size, of which the first takes the result. */
  updateDoubles(op: string, target: Tensor, updates: Tensor): boolean;
  /** Undefined where JavaScript is to do it. */
  productFor(rows: number, depth: number, columns: number): Product | undefined;
  solveTriangular(solutions: FloatArray, rhs: FloatArray, matrices: FloatArray, systems: Systems): boolean;
  /** Fills the lower triangles. One whose matrix is not positive definite ends in zero or NaN. */
  factorCholesky(factors: FloatArray, matrices: FloatArray, size: number): boolean;
  /** Undefined where JavaScript is to do it, as when a matrix is large, singular or not finite. */
  factorEach(task: MatrixTask, inputs: readonly Tensor[]): Tensor[] | undefined;
  /** For each row of `values`, the place of the first that no later one is greater than. */
  findGreatest(winners: Int32Array, values: FloatArray): boolean;
  /** Fills `[channel, frame, bin]` with magnitudes, or with their squares. */
  spectrogram(target: Float32Array, samples: Float32Array, framing: Framing, isSquared: boolean): boolean;
}

/** Those of the run that is going on. */
export const fastLoops = (): FastLoops | undefined => currentRun()?.loops;

export function allocateUncleared(dtype: DType, shape: Shape): Tensor | undefined {
  const run = currentRun();
  const tensor = run?.loops?.allocateUncleared(dtype, shape);
  if (tensor) run!.fresh?.push(tensor);
  return tensor;
}

/** A tensor whose every element the caller is going to write. */
export const allocateToOverwrite = (dtype: DType, shape: Shape): Tensor =>
  allocateUncleared(dtype, shape) ?? Tensor.allocate(dtype, shape);

/** As `Tensor.allocate`, for a kernel's result, whose array the run may use again. */
export function allocateZeros(dtype: DType, shape: Shape): Tensor {
  const tensor = allocateUncleared(dtype, shape);
  if (tensor) bytesOf(tensor.elements as TypedArray).fill(0);
  return tensor ?? Tensor.allocate(dtype, shape);
}
