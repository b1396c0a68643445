// Ops on the last two dimensions.
import type { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { conj } from './arithmetic.js';
import { count, ints, minus, rank } from './sizes.js';

/** `adjoints` names the operands that are transposed and conjugated first. */
export const matMul = (a: Tensor, b: Tensor, adjoints: '' | 'a' | 'b' | 'ab' = ''): Tensor =>
  emit('BatchMatMulV2', [a, b], { adj_x: adjoints.includes('a'), adj_y: adjoints.includes('b') });

export function adjoint(x: Tensor): Tensor {
  const [rows, columns] = [minus(rank(x), 2), minus(rank(x), 1)];
  return emit('Transpose', [conj(x), ints(count(rows), columns, rows)]);
}

export const diagonalOf = (x: Tensor): Tensor => emit('MatrixDiagPart', [x]);
export const withDiagonal = (x: Tensor, diagonal: Tensor): Tensor => emit('MatrixSetDiag', [x, diagonal]);
export const triangle = (x: Tensor, lower: boolean): Tensor =>
  emit('MatrixBandPart', [x, lower ? -1 : 0, lower ? 0 : -1]);
