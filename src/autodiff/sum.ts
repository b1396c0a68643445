import type { DType } from '../core/dtype.js';
import type { Tensor } from '../core/tensor.js';
import { emit, variableZeros, zerosLike } from '../kernel/builder.js';
import { IndexedSlices, toDense, type Gradient } from '../kernel/gradient.js';

function joinSlices(parts: readonly IndexedSlices[]): IndexedSlices {
  const isMixed = parts.some(({ indices }) => indices.dtype !== parts[0].indices.dtype);
  const indices = parts.map(({ indices }) => (isMixed ? emit('Cast', [indices], { DstT: 'int64' }) : indices));
  const join = (tensors: Tensor[]): Tensor => emit('ConcatV2', [...tensors, 0]);
  return new IndexedSlices(join(parts.map(({ values }) => values)), join(indices), parts[0].denseShape);
}

/** Slices stay slices, unless one of the terms is dense. */
export function sumGradients(terms: readonly Gradient[]): Gradient {
  if (terms.length === 1) return terms[0];
  if (terms.every((term) => term instanceof IndexedSlices)) return joinSlices(terms);
  return emit('AddN', terms.map(toDense));
}

/** A gradient of zeros for `tensor`. For a variable's handle it is like the value, which has `dtype`. */
export const zeroGradient = (tensor: Tensor, dtype: DType): Tensor =>
  tensor.dtype === 'resource' ? variableZeros(tensor, dtype) : zerosLike(tensor);
