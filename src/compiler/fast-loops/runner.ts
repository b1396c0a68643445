// Generates the kernel of a fast loop once that pays, and calls it on arrays that JavaScript owns.
import { ARGUMENT_BYTES, type Block, type CompiledKernel, type Lender } from '../../codegen/backend.js';
import { WORD_BYTES } from '../../codegen/fast-loops/pieces.js';
import type { KernelCode, Target } from '../../codegen/ir.js';
import type { Dimension } from '../../core/fast-loops.js';
import { temporaryArray } from '../../core/temporaries.js';
import { Spares } from '../program/spares.js';
import { writeAddress, type Workspace } from '../program/workspace.js';

/** Less work than moving this much is not worth another thread's while. */
const TILE_BYTES = 2 ** 17;
const TILES_PER_THREAD = 4;
/** Work is counted in bytes that are copied in the same time. Generating a kernel takes as long as so many least loans. */
const LOANS_TO_REPAY = 16;
export const WORK = { row: 256, element: 16, sample: 128, term: 4 };
const MOST_ARGUMENTS = 17;
const MOST_KEPT_SCRATCH = 2 ** 24;
/** Indices are words. */
export const MOST_SLOTS = 2 ** 29;

export type WordArray = ArrayBufferView & { readonly length: number; readonly BYTES_PER_ELEMENT: number };

export const holdsWords = (array: unknown): array is WordArray =>
  (array as WordArray).BYTES_PER_ELEMENT >= WORD_BYTES && (array as WordArray).length < MOST_SLOTS;

export function staysInside(
  { length }: WordArray,
  offset: number,
  dimensions: readonly Dimension[],
  side: number,
): boolean {
  let [first, last] = [offset, offset];
  for (const { size, steps } of dimensions) {
    first += Math.min(0, (size - 1) * steps[side]);
    last += Math.max(0, (size - 1) * steps[side]);
  }
  return first >= 0 && last < length;
}

export function asWords(list: ArrayLike<number>): Int32Array {
  if (list instanceof Int32Array) return list;
  const words = temporaryArray(Int32Array, list.length);
  words.set(list);
  return words;
}

export class LoopRunner {
  /** There are only so many, since sizes are arguments. They last as long as the workspace. */
  readonly #kernels = new Map<string, CompiledKernel | number>();
  #table: Block | undefined;
  #scratch: Int32Array = new Int32Array(0);
  /** The engine cannot see that machine code uses an array, so each is held here until that has ended. */
  readonly #lent: ArrayBufferView[] = [];
  readonly target: Target;
  readonly threads: number;
  protected readonly spares: Spares;

  constructor(
    private readonly workspace: Workspace,
    protected readonly lender: Lender,
  ) {
    this.target = workspace.backend.target;
    this.threads = workspace.backend.threads;
    this.spares = new Spares(lender);
  }

  /** Undefined until JavaScript has been left as much `work` of this kind as takes about as long as generating it. */
  kernel(name: string, work: number, write: (target: Target) => KernelCode): CompiledKernel | undefined {
    const known = this.#kernels.get(name) ?? 0;
    if (typeof known !== 'number') return known;
    const repays = known + work >= LOANS_TO_REPAY * this.lender.leastBytes;
    const lease = repays ? this.workspace.compiled(name, (target) => ({ code: write(target), tiles: 1 })) : undefined;
    this.#kernels.set(name, lease?.value.compiled ?? known + work);
    return lease?.value.compiled;
  }

  /** `arrays` come before the other arguments, and start at their `offsets`. */
  run(
    kernel: CompiledKernel | undefined,
    arrays: readonly WordArray[],
    offsets: readonly number[],
    sizes: readonly number[],
    tiles: number,
  ): boolean {
    if (!kernel) return false;
    const table = (this.#table ??= this.workspace.allocate(MOST_ARGUMENTS * ARGUMENT_BYTES).value);
    arrays.forEach((array, i) => {
      writeAddress(table, i, this.lender.addressOf(array) + (offsets[i] ?? 0) * array.BYTES_PER_ELEMENT);
      this.#lent.push(array);
    });
    sizes.forEach((size, i) => writeAddress(table, arrays.length + i, size));
    try {
      this.workspace.backend.run(kernel, table.address, tiles);
    } finally {
      this.#lent.length = 0;
    }
    return true;
  }

  /** It starts a cache line, holds anything, and is the caller's until a loop asks again. */
  scratch(bytes: number): Int32Array {
    const words = bytes / WORD_BYTES;
    const scratch = words > this.#scratch.length ? this.spares.take('int32', [words]).elements : this.#scratch;
    if (bytes <= MOST_KEPT_SCRATCH) this.#scratch = scratch;
    return scratch.subarray(0, words);
  }

  /** How many of `count` items a tile takes, where all of them together move `bytes`. */
  inTile(count: number, bytes: number, tilesPerThread = TILES_PER_THREAD): number {
    return Math.ceil(count / Math.min(Math.ceil(bytes / TILE_BYTES), tilesPerThread * this.threads));
  }
}
