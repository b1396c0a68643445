// Cuts a program's work into pieces of about a millisecond, so that a run can be left between them.
import type { Backend } from '../../codegen/backend.js';
import type { DType, TypedArray } from '../../core/dtype.js';
import type { Shape } from '../../core/shape.js';
import type { Task } from '../../core/task.js';
import { Tensor } from '../../core/tensor.js';
import type { Call } from './calls.js';
import type { Lanes } from './lanes.js';

const PIECE_MS = 1;
const PIECE_LANES = 2 ** 18;

/** The tiles of one call, and what they took when they last ran. */
export class Pace {
  #msPerTile = Infinity;

  constructor(
    private readonly backend: Backend,
    private readonly kernel: Call['kernel'],
  ) {}

  /** Infinite until it has run. */
  get expectedMs(): number {
    return this.kernel.tiles && this.#msPerTile * this.kernel.tiles;
  }

  /** Runs some tiles from `first` on, and gives the one after them; undefined if one failed at an index. */
  runPiece(args: number, first: number): number | undefined {
    const { backend, kernel } = this;
    const left = kernel.tiles - first;
    const fitting = backend.threads * Math.max(1, Math.floor(PIECE_MS / this.#msPerTile / backend.threads));
    const count = left < 2 * fitting ? left : fitting;
    const startMs = performance.now();
    if (!backend.run(kernel.compiled, args, count, first)) return undefined;
    this.#msPerTile = (performance.now() - startMs) / count;
    return first + count;
  }
}

/** As `Lanes.write`. */
export function* writeInPieces(lanes: Lanes, tensor: Tensor, bound: number): Task<boolean> {
  if (tensor.size <= PIECE_LANES) return lanes.write(tensor, bound);
  for (let start = 0; start < tensor.size; start += PIECE_LANES) {
    const piece = (tensor.elements as TypedArray).subarray(start, start + PIECE_LANES);
    if (!lanes.part(start, piece.length).write(Tensor.wrap(tensor.dtype, [piece.length], piece), bound)) return false;
    yield;
  }
  return true;
}

/** As `Lanes.read`. */
export function* readInPieces(lanes: Lanes, dtype: DType, shape: Shape): Task<Tensor> {
  if (lanes.length <= PIECE_LANES) return lanes.read(dtype, shape);
  const tensor = Tensor.allocate(dtype, shape);
  for (let start = 0; start < tensor.size; start += PIECE_LANES) {
    const count = Math.min(PIECE_LANES, tensor.size - start);
    (tensor.elements as Int32Array).set(lanes.part(start, count).read(dtype, [count]).elements as Int32Array, start);
    yield;
  }
  return tensor;
}
