// The arrays of intermediate results, for later ones to use again. Left to the engine, every 64 MB of them would cost a
// full collection, which takes a core away for longer than computing them does.
import type { Lender } from '../../codegen/backend.js';
import { arrayClassOf, slotsOf, type DType } from '../../core/dtype.js';
import { charge, currentLimits, noteFresh } from '../../core/meter.js';
import { sizeOf, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';

const [MOST_SPARES, MOST_BYTES, MOST_SHARE_OF_MEMORY] = [32, 2 ** 26, 1 / 16];
/** How much larger than asked for a spare may be. */
const MOST_SLACK = 1.25;
/** Following an array costs something. Each that is taken spends one, and each that comes back earns two. */
const [MOST_CREDIT, REFUSALS_TO_RETRY] = [16, 256];

const octaveOf = (bytes: number): number => Math.clz32(bytes);

export class Spares {
  /** The last was given back last, and is the likeliest to be in a cache. */
  readonly #free: Uint8Array[] = [];
  /** Where each buffer's bytes lie. A view of them would keep the buffer through every minor collection. */
  readonly #spans = new WeakMap<ArrayBufferLike, readonly [start: number, length: number]>();

  readonly #credits = new Float64Array(33).fill(MOST_CREDIT);

  constructor(private readonly lender: Lender) {}

  #bytes(length: number): Uint8Array {
    const at = this.#free.findLastIndex((spare) => spare.length >= length && spare.length <= MOST_SLACK * length);
    // DLPack hands out the whole buffer.
    if (at >= 0) return this.#free.splice(at, 1)[0].fill(0, length);
    const bytes = this.lender.allocate(length);
    this.#spans.set(bytes.buffer, [bytes.byteOffset, length]);
    return bytes;
  }

  /** Whether to take an array of this size: not if it is small, and such ones have seldom come back. */
  isWorthTaking(bytes: number): boolean {
    const hasCredit = this.#credits[octaveOf(bytes)] >= 1;
    this.#credits[octaveOf(bytes)] += hasCredit ? -1 : 1 / REFUSALS_TO_RETRY;
    return hasCredit || bytes >= this.lender.leastBytes;
  }

  /** A tensor of numbers that starts a cache line, and holds anything. */
  take<D extends DType>(dtype: D, shape: Shape): Tensor<D> {
    const ArrayClass = arrayClassOf(dtype) as typeof Int32Array;
    const length = sizeOf(shape) * slotsOf(dtype);
    charge(length * ArrayClass.BYTES_PER_ELEMENT);
    const { buffer, byteOffset } = this.#bytes(length * ArrayClass.BYTES_PER_ELEMENT);
    const array = new ArrayClass(buffer as ArrayBuffer, byteOffset, length);
    noteFresh(array);
    return Tensor.wrap(dtype, shape, array);
  }

  /** For the buffer of a tensor that `take` gave, and that nothing will read again. */
  giveBack(buffer: ArrayBufferLike): void {
    const free = this.#free;
    const span = this.#spans.get(buffer);
    if (!span) return;
    const spare = new Uint8Array(buffer, ...span);
    const octave = octaveOf(spare.length);
    this.#credits[octave] = Math.min(MOST_CREDIT, this.#credits[octave] + 2);
    free.push(spare);
    const room = Math.min(MOST_BYTES, MOST_SHARE_OF_MEMORY * currentLimits().memoryBytes);
    let held = free.reduce((sum, { length }) => sum + length, 0);
    while (free.length > MOST_SPARES || held > room) held -= free.shift()!.length;
  }
}
