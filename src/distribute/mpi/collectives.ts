// What moves between ranks that have agreed on a call. Each function gives every rank the same bits.
import { arrayClassOf, isComplex, isFloat, type FloatArray, type TypedArray } from '../../core/dtype.js';
import { bytesOf } from '../../core/elements.js';
import { Tensor } from '../../core/tensor.js';
import { concatBytes } from '../../core/text.js';
import { floatsOf, fromNumbers, fromStrings, stringsOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { OpenMpi } from '../../platform/open-mpi.js';

export type Reduction = 'sum' | 'mean' | 'min' | 'max' | 'prod';
export const REDUCTIONS = { sum: 'Sum', mean: 'Mean', min: 'Min', max: 'Max', prod: 'Prod' } as const;

const rawBytes = (tensor: Tensor): Uint8Array => bytesOf(tensor.elements as TypedArray);

/** The buffer of the last fused sum. A training step needs the same one again, and fresh pages are slow. */
let spare: FloatArray = new Float32Array(0);

/** A scale of 0 keeps NaNs out too, such as the mean of no examples. */
function copyScaled(from: FloatArray, to: FloatArray, scale: number): void {
  if (scale === 0) to.fill(0);
  else if (scale === 1) to.set(from);
  else for (let i = 0; i < from.length; i++) to[i] = from[i] * scale;
}

/** The sums over the ranks of `scale` times each tensor, through one buffer. */
export function fusedSum(mpi: OpenMpi, tensors: readonly Tensor[], scale: number): Tensor[] {
  const parts = tensors.map(floatsOf);
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const Floats = parts.some((part) => part instanceof Float64Array) ? Float64Array : Float32Array;
  if (!(spare instanceof Floats) || spare.length < length) spare = new Floats(length);
  const fused = spare.subarray(0, length);
  let end = 0;
  const places = parts.map((part) => fused.subarray(end, (end += part.length)));
  parts.forEach((part, i) => copyScaled(part, places[i], scale));
  mpi.sum(fused);
  return tensors.map(({ dtype, shape }, i) =>
    arrayClassOf(dtype) === Floats
      ? Tensor.wrap(dtype, shape, places[i].slice())
      : fromNumbers(dtype, shape, places[i]),
  );
}

/** Only sums of floats are left to MPI. Our own ops do the rest, so NaNs and overflows come out as in one process. */
export function reduce(mpi: OpenMpi, x: Tensor, reduction: Reduction): Tensor {
  if ((isFloat(x.dtype) || isComplex(x.dtype)) && (reduction === 'sum' || reduction === 'mean'))
    return fusedSum(mpi, [x], reduction === 'sum' ? 1 : 1 / mpi.size)[0];
  const all = Tensor.allocate(x.dtype, [mpi.size, x.size]);
  mpi.gather(rawBytes(x), rawBytes(all));
  const op = x.dtype !== 'bool' ? REDUCTIONS[reduction] : reduction === 'min' ? 'All' : 'Any';
  return emit(op, [all, 0]).reshaped(x.shape);
}

/** The strings of `root`. The other ranks pass as many. */
export function broadcastStrings(mpi: OpenMpi, strings: readonly Uint8Array[], root: number): Uint8Array[] {
  const lengths = Float64Array.from(strings, (string) => string.length);
  mpi.broadcast(bytesOf(lengths), root);
  const bytes = mpi.rank === root ? concatBytes(strings) : new Uint8Array(lengths.reduce((a, b) => a + b, 0));
  mpi.broadcast(bytes, root);
  let end = 0;
  return Array.from(lengths, (length) => bytes.subarray(end, (end += length)));
}

export function broadcast(mpi: OpenMpi, x: Tensor, root: number): Tensor {
  if (x.dtype === 'string') return fromStrings(x.shape, broadcastStrings(mpi, stringsOf(x), root));
  const result = mpi.rank === root ? x : Tensor.allocate(x.dtype, x.shape);
  mpi.broadcast(rawBytes(result), root);
  return result;
}
