// Runs an algorithm on each matrix of a batch.
import { isComplex, type DType } from '../../core/dtype.js';
import { broadcastShapes, formatShape, mergeDims, mergeShapes, withRankAtLeast } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument, unimplemented, type StatusError } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { widened } from '../../kernel/compose.js';
import type { OpImplementation } from '../../kernel/definition.js';
import { Matrix, type Poll } from '../../numerics/linalg/matrix.js';
import type { Attrs } from '../../proto/op-def.js';
import * as ops from '../algebra/index.js';
import { forEachBroadcastRun } from '../math/broadcast.js';
import { cast } from '../math/cast.js';
import { computeAll } from './whole-batches.js';

/** Rows and columns, which may be unknown. */
export type Dims = readonly [number, number];

export interface MatrixOp<A> {
  /** How many of the leading inputs are batches of matrices; one unless given. */
  readonly operands?: number;
  /** Whether the batch dimensions broadcast. Otherwise they must be equal. */
  readonly broadcasts?: boolean;
  /** The shape of each output for one matrix of the batch; null for an output that the attrs turn off. */
  dims(inputs: readonly Dims[], attrs: A): readonly (Shape | null)[];
  /** Each result is a matrix, or a list of real numbers. */
  compute(
    inputs: readonly Matrix[],
    attrs: A,
    poll: Poll,
    others: readonly Tensor[],
  ): readonly (Matrix | readonly number[])[];
}

export const notInvertible = (): StatusError => invalidArgument('the matrix is not invertible');

export const sideOf = ([rows, columns]: Dims): number => mergeDims(rows, columns, 'the sides of a square matrix');

export const sameSquare = ([matrix]: readonly Dims[]): Shape[] => [[sideOf(matrix), sideOf(matrix)]];

/** The spacing of floats near 1. */
export const epsilonOf = (dtype: DType): number =>
  dtype === 'float64' || dtype === 'complex128' ? 2 ** -52 : 2 ** -23;

function layoutOf<A>(op: MatrixOp<A>, shapes: readonly PartialShape[], attrs: A): [PartialShape, PartialShape[]] {
  const batches = shapes.map((shape, i) => withRankAtLeast(shape, 2, `input ${i}`)?.slice(0, -2) ?? null);
  const batch = (batches as PartialShape[]).reduce((a, b) =>
    op.broadcasts ? broadcastShapes(a, b) : mergeShapes(a, b, 'the batch dimensions'),
  );
  const dims = op.dims(
    shapes.map((shape) => [shape?.at(-2) ?? -1, shape?.at(-1) ?? -1]),
    attrs,
  );
  return [batch, dims.map((output) => (output ? batch && [...batch, ...output] : [0]))];
}

function readMatrix(tensor: Tensor, index: number): Matrix {
  const matrix = new Matrix(tensor.shape.at(-2)!, tensor.shape.at(-1)!, isComplex(tensor.dtype));
  const [values, { re, im }] = [floatsOf(tensor), matrix];
  if (!im) re.set(values.subarray(index * re.length, (index + 1) * re.length));
  for (let i = 0, at = 2 * index * re.length; im && i < re.length; i++, at += 2) {
    re[i] = values[at];
    im[i] = values[at + 1];
  }
  return matrix;
}

function write(tensor: Tensor, index: number, result: Matrix | readonly number[]): void {
  const { re, im } = result instanceof Matrix ? result : { re: result, im: undefined };
  const [values, step] = [floatsOf(tensor), isComplex(tensor.dtype) ? 2 : 1];
  if (step === 1) return values.set(re, index * re.length);
  for (let i = 0, at = index * re.length * step; i < re.length; i++, at += step) {
    values[at] = re[i];
    if (im) values[at + 1] = im[i];
  }
}

function checkScalars(inputs: readonly { readonly shape: PartialShape }[]): void {
  const other = inputs.find(({ shape }) => shape?.length);
  if (other) throw invalidArgument(`the last input must be a scalar, but has shape ${formatShape(other.shape)}`);
}

export function batched<A>(op: MatrixOp<A>): OpImplementation<A> {
  const { operands = 1 } = op;
  return {
    shape({ inputs, attrs }) {
      checkScalars(inputs.slice(operands));
      return layoutOf(
        op,
        inputs.slice(0, operands).map(({ shape }) => shape),
        attrs,
      )[1];
    },
    kernel({ attrs, environment, op: { type, outputTypes } }, inputs) {
      checkScalars(inputs.slice(operands));
      const [batch, shapes] = layoutOf(
        op,
        inputs.slice(0, operands).map(({ shape }) => shape),
        attrs,
      );
      const whole = computeAll(type, inputs, shapes as Shape[], attrs as Attrs);
      if (whole) return whole;
      const matrices = inputs.slice(0, operands).map(widened);
      const outputs = outputTypes.map((dtype, i) =>
        Tensor.allocate(isComplex(dtype) ? 'complex128' : 'float64', shapes[i]!),
      );
      const poll = (): void => environment.checkDeadline();
      const batches = [batch!, ...matrices.map(({ shape }) => shape.slice(0, -2))];
      if (outputs.some(({ size }) => size)) {
        forEachBroadcastRun(batch!, batches, (offsets, steps, length) => {
          for (let n = 0; n < length; n++) {
            poll();
            const given = matrices.map((tensor, i) => readMatrix(tensor, offsets[i + 1] + n * steps[i + 1]));
            op.compute(given, attrs, poll, inputs.slice(operands)).forEach((result, i) =>
              write(outputs[i], offsets[0] + n, result),
            );
          }
        });
      }
      return outputs.map((output, i) => cast(output, outputTypes[i]));
    },
  };
}

/** The rows and columns, for a gradient whose formula depends on which there are more of. */
export function sidesOf(matrices: Tensor): Shape {
  const sides = ops.knownInts(ops.dims(matrices, -2));
  if (!sides) throw unimplemented('the numbers of rows and columns must be known when the graph is built');
  return sides;
}
