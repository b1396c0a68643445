// Hands a whole batch to a fast loop. Going through float64 copies, a matrix at a time, takes longer than the arithmetic.
import {
  allocateToOverwrite,
  allocateZeros,
  fastLoops,
  type FastLoops,
  type MatrixTask,
} from '../../core/fast-loops.js';
import type { Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { triangleOf } from '../../numerics/linalg/elimination.js';
import type { Attrs } from '../../proto/op-def.js';
import { forEachBroadcastRun } from '../math/broadcast.js';

type BatchKernel = (
  loops: FastLoops,
  inputs: readonly Tensor[],
  shapes: readonly Shape[],
  attrs: Readonly<Record<string, boolean>>,
) => Tensor[] | undefined;

const cholesky: BatchKernel = (loops, [matrices], [shape]) => {
  const result = allocateZeros(matrices.dtype, shape);
  const [factors, size] = [floatsOf(result), shape.at(-1)!];
  if (!loops.factorCholesky(factors, floatsOf(matrices), size)) return undefined;
  for (let last = factors.length - 1; last >= 0; last -= size * size) if (!(factors[last] > 0)) return undefined;
  return [result];
};

const triangularSolve: BatchKernel = (loops, [matrices, rhs], [shape], { lower, adjoint }) => {
  const [[size, columns], pairs] = [shape.slice(-2), [] as number[]];
  const batches = [matrices, rhs].map((operand) => operand.shape.slice(0, -2));
  forEachBroadcastRun(shape.slice(0, -2), batches, (offsets, steps, length) => {
    for (let n = 0; n < length; n++) pairs.push(offsets[0] + n * steps[0], offsets[1] + n * steps[1]);
  });
  const result = allocateToOverwrite(rhs.dtype, shape);
  const systems = { size, columns, pairs, triangle: triangleOf(lower, adjoint), isTransposed: adjoint };
  return loops.solveTriangular(floatsOf(result), floatsOf(rhs), floatsOf(matrices), systems) ? [result] : undefined;
};

/** Outputs that the attrs turn off come last, and are empty. */
const factoring =
  (kind: MatrixTask['kind']): BatchKernel =>
  (loops, inputs, shapes, { adjoint, full_matrices, compute_uv, compute_v }) => {
    const task = { kind, isTransposed: adjoint, isFull: full_matrices, wantsVectors: compute_uv || compute_v };
    const factors = loops.factorEach(task, inputs);
    return factors && shapes.map((shape, i) => factors[i]?.reshaped(shape) ?? Tensor.allocate(inputs[0].dtype, shape));
  };

/** `outputsOf` gives a matrix's numbers from its determinant, which is `sign * exp(logAbs)`. */
const determinants =
  (outputsOf: (sign: number, logAbs: number) => number[]): BatchKernel =>
  (loops, [matrices], shapes) => {
    const found = loops.factorEach({ kind: 'pivots' }, [matrices]);
    if (!found) return undefined;
    const results = shapes.map((shape) => Tensor.allocate(matrices.dtype, shape));
    const [pivots, size, outputs] = [floatsOf(found[0]), matrices.shape.at(-1)!, results.map(floatsOf)];
    for (let matrix = 0, at = 0; at < pivots.length; matrix++) {
      let [sign, logAbs] = [1, 0];
      for (const end = at + size; at < end; at++) {
        sign *= Math.sign(pivots[at]);
        logAbs += Math.log(Math.abs(pivots[at]));
      }
      outputsOf(sign, logAbs).forEach((value, i) => (outputs[i][matrix] = value));
    }
    return results;
  };

const KERNELS: Readonly<Record<string, BatchKernel | undefined>> = {
  Cholesky: cholesky,
  MatrixTriangularSolve: triangularSolve,
  MatrixSolve: factoring('solve'),
  MatrixInverse: factoring('solve'),
  Qr: factoring('qr'),
  SelfAdjointEigV2: factoring('eigenvalues'),
  Svd: factoring('svd'),
  MatrixDeterminant: determinants((sign, logAbs) => [sign * Math.exp(logAbs)]),
  LogMatrixDeterminant: determinants((sign, logAbs) => [sign, logAbs]),
};

const suitsLoops = ({ dtype, size }: Tensor): boolean => size > 0 && (dtype === 'float32' || dtype === 'float64');

/** The outputs of an op, which have these shapes; or undefined, where it is to go a matrix at a time. */
export function computeAll(
  type: string,
  inputs: readonly Tensor[],
  shapes: readonly Shape[],
  attrs: Attrs,
): Tensor[] | undefined {
  const loops = fastLoops();
  if (!loops || !inputs.every(suitsLoops)) return undefined;
  return KERNELS[type]?.(loops, inputs, shapes, attrs as Record<string, boolean>);
}
