// Hands a whole batch to a fast loop. Going through float64 copies, a matrix at a time, takes longer than the arithmetic.
import { allocateToOverwrite, allocateZeros, fastLoops } from '../../core/fast-loops.js';
import type { Shape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { forEachBroadcastRun } from '../math/broadcast.js';
import { triangleOf } from './batch.js';

const suitsLoops = ({ dtype, size }: Tensor): boolean => size > 0 && (dtype === 'float32' || dtype === 'float64');

export function factorAll([matrices]: readonly Tensor[], shape: Shape): Tensor | undefined {
  if (!suitsLoops(matrices)) return undefined;
  const result = allocateZeros(matrices.dtype, shape);
  const [factors, size] = [floatsOf(result), shape.at(-1)!];
  if (!fastLoops()?.factorCholesky(factors, floatsOf(matrices), size)) return undefined;
  for (let last = factors.length - 1; last >= 0; last -= size * size) if (!(factors[last] > 0)) return undefined;
  return result;
}

export function solveAll(
  [matrices, rhs]: readonly Tensor[],
  shape: Shape,
  { lower, adjoint }: { readonly lower: boolean; readonly adjoint: boolean },
): Tensor | undefined {
  if (!suitsLoops(matrices) || !suitsLoops(rhs)) return undefined;
  const [[size, columns], pairs] = [shape.slice(-2), [] as number[]];
  const batches = [matrices, rhs].map((operand) => operand.shape.slice(0, -2));
  forEachBroadcastRun(shape.slice(0, -2), batches, (offsets, steps, length) => {
    for (let n = 0; n < length; n++) pairs.push(offsets[0] + n * steps[0], offsets[1] + n * steps[1]);
  });
  const result = allocateToOverwrite(rhs.dtype, shape);
  const systems = { size, columns, pairs, triangle: triangleOf(lower, adjoint), isTransposed: adjoint };
  return fastLoops()?.solveTriangular(floatsOf(result), floatsOf(rhs), floatsOf(matrices), systems)
    ? result
    : undefined;
}
