// What passes between a run and the worker that computes one of its ops. Each tensor is a few buffers, which are
// handed over and not copied.
import { arrayClassOf, type DType, type TypedArray } from '../../core/dtype.js';
import { bytesOf } from '../../core/elements.js';
import type { Limits } from '../../core/limits.js';
import { allocateArray, charge } from '../../core/meter.js';
import type { Shape } from '../../core/shape.js';
import type { StatusCode } from '../../core/status.js';
import type { Task } from '../../core/task.js';
import { Tensor } from '../../core/tensor.js';
import { stringsOf } from '../../core/values.js';
import type { Attrs } from '../../proto/op-def.js';

export interface Parcel {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly bytes: ArrayBuffer;
  /** For strings, which lie end to end. */
  readonly lengths?: Uint32Array<ArrayBuffer>;
}

export interface OpRequest {
  readonly type: string;
  readonly attrs: Attrs;
  readonly inputs: readonly Parcel[];
  readonly limits: Limits;
  /** How much of `limits.memoryBytes` the session has taken. */
  readonly usedBytes: number;
}

export type OpReply =
  | { readonly outputs: readonly Parcel[]; readonly ms: number }
  | { readonly code: StatusCode; readonly message: string };

/** A worker's first message. */
export const READY = 'ready';

const PIECE_BYTES = 1 << 20;
const PIECE_STRINGS = 1 << 12;

export const buffersOf = (parcels: readonly Parcel[]): ArrayBuffer[] =>
  parcels.flatMap(({ bytes, lengths }) => (lengths ? [bytes, lengths.buffer] : [bytes]));

function* pack(tensor: Tensor): Task<Parcel> {
  const { dtype, shape } = tensor;
  const runs = dtype === 'string' ? stringsOf(tensor) : [bytesOf(tensor.elements as TypedArray)];
  const lengths = dtype === 'string' ? new Uint32Array(runs.length) : undefined;
  const bytes = allocateArray(
    Uint8Array,
    runs.reduce((sum, run) => sum + run.length, 0),
  );
  for (let i = 0, end = 0; i < runs.length; end += runs[i++].length) {
    const run = runs[i];
    if (lengths) lengths[i] = run.length;
    for (let start = 0; start < run.length; start += PIECE_BYTES) {
      bytes.set(run.length > PIECE_BYTES ? run.subarray(start, start + PIECE_BYTES) : run, end + start);
      if (run.length > PIECE_BYTES / PIECE_STRINGS) yield;
    }
    if (i % PIECE_STRINGS === 0) yield;
  }
  return { dtype, shape, bytes: bytes.buffer, lengths };
}

function* unpack({ dtype, shape, bytes, lengths }: Parcel): Task<Tensor> {
  charge(bytes.byteLength);
  if (!lengths) return Tensor.wrap(dtype, shape, new (arrayClassOf(dtype)!)(bytes));
  const tensor = Tensor.allocate('string', shape);
  for (let i = 0, end = 0; i < lengths.length; end += lengths[i++]) {
    tensor.elements[i] = new Uint8Array(bytes, end, lengths[i]);
    if (i % PIECE_STRINGS === 0) yield;
  }
  return tensor;
}

function* each<T, U>(items: readonly T[], convert: (item: T) => Task<U>): Task<U[]> {
  const results: U[] = [];
  for (const item of items) results.push(yield* convert(item));
  return results;
}

export const packAll = (tensors: readonly Tensor[]): Task<Parcel[]> => each(tensors, pack);
export const unpackAll = (parcels: readonly Parcel[]): Task<Tensor[]> => each(parcels, unpack);
