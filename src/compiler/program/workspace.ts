import type { Backend, Block, CompiledKernel } from '../../codegen/backend.js';
import type { Target } from '../../codegen/ir.js';
import { generateKernel, type GeneratedKernel } from '../../codegen/kernels/plan.js';
import type { Weights } from '../../codegen/kernels/prefetching.js';
import type { VectorizedNest } from '../../codegen/kernels/vectorize.js';
import { charge, currentMeter } from '../../core/meter.js';
import { Gate, type Task } from '../../core/task.js';
import type { VariableCell } from '../../kernel/variable-cell.js';
import { debugLog } from '../../platform/debug.js';
import type { Recipe } from './recipes.js';
import { Resident } from './resident.js';
import { SharedValues, type Lease } from './shared.js';

export interface Kernel {
  readonly compiled: CompiledKernel;
  readonly tiles: number;
  readonly weights?: Weights;
  free(): void;
}

export type Room = Pick<Block, 'address' | 'words'>;

export const LANE_BYTES = 4;
const SPARE_KERNELS = 64;
const MAX_OVERLAPPING_RUNS = 4;

export function writeAddress(table: Block, slot: number, address: number): void {
  table.words[2 * slot] = address % 2 ** 32;
  table.words[2 * slot + 1] = Math.floor(address / 2 ** 32);
}

/** All the memory and code that one session's programs share. It never holds on to the session. */
export class Workspace {
  readonly #kernels = new SharedValues<Kernel>(SPARE_KERNELS);
  readonly #blocks = new SharedValues<Block>();
  readonly #residents = new SharedValues<Resident>();
  readonly #keys = new WeakMap<object, string>();
  /** The scratch blocks that are not in use. */
  readonly #scratch: Block[] = [];
  /** Frees each block, among them those in the hands of a compilation that no run has finished. */
  readonly #unfreed = new Set<() => void>();
  #nextKey = 0;
  #arena: Block | undefined;
  readonly #arenaUsers = new WeakMap<Block, object | undefined>();
  /** The other arenas, while runs overlap. */
  readonly #spareArenas: Block[] = [];
  #borrowed = 0;
  /** Asynchronous runs pass these: each that is inside has an arena, and only one has variables in its hands. */
  readonly gates = { arenas: new Gate(MAX_OVERLAPPING_RUNS), variables: new Gate(1) };

  constructor(readonly backend: Backend) {}

  /** A block that counts against the memory limit until it is freed. */
  #allocate(byteLength: number): Block {
    const { value: block, release } = currentMeter().keep(() => {
      charge(byteLength);
      return this.backend.allocate(byteLength);
    });
    const free = (): void => {
      if (!this.#unfreed.delete(free)) return;
      release();
      block.free();
    };
    this.#unfreed.add(free);
    return {
      address: block.address,
      byteLength: block.byteLength,
      get words() {
        return block.words;
      },
      free,
    };
  }

  keyOf(owner: object): string {
    if (!this.#keys.has(owner)) this.#keys.set(owner, `${this.#nextKey++}`);
    return this.#keys.get(owner)!;
  }

  /** At least `size` lanes that every program runs in. Growing it moves it. */
  arena(size: number): Block {
    if (!this.#arena || this.#arena.byteLength < size * LANE_BYTES) {
      const grown = this.#allocate(Math.max(1, size) * LANE_BYTES);
      this.#arena?.free();
      this.#arena = grown;
    }
    return this.#arena;
  }

  /** As `arena`, for a run that may be left: until it is released, other runs have another. */
  borrowArena(size: number): Lease<Block> {
    const arena = this.arena(size);
    this.#arena = this.#spareArenas.pop();
    this.#borrowed++;
    const release = (): void => {
      if (this.#arena) this.#spareArenas.push(this.#arena);
      this.#arena = arena;
      if (!--this.#borrowed) for (const spare of this.#spareArenas.splice(0)) spare.free();
    };
    return { value: arena, release };
  }

  /** Who claimed the arena last. */
  userOf(arena: Block): object | undefined {
    return this.#arenaUsers.get(arena);
  }

  claimArena(arena: Block, user: object | undefined): void {
    this.#arenaUsers.set(arena, user);
  }

  /** Memory that is not shared. */
  allocate(byteLength: number): Lease<Block> {
    return this.#blocks.acquire(`${this.#nextKey++}`, () => this.#allocate(Math.max(1, byteLength)));
  }

  /** Room for `size` lanes while a constant is made. It is reused, since fresh pages cost more than filling them. */
  scratch(size: number): Lease<Room> {
    let block = this.#scratch.pop();
    if (!block || block.byteLength < size * LANE_BYTES) {
      block?.free();
      block = this.#allocate(size * LANE_BYTES);
    }
    return {
      value: { address: block.address, words: block.words.subarray(0, size) },
      release: () => this.#scratch.push(block),
    };
  }

  freeScratch(): void {
    for (const block of this.#scratch.splice(0)) block.free();
  }

  kernel(vectorized: VectorizedNest, threads: number, key = JSON.stringify(vectorized)): Lease<Kernel> {
    return this.compiled(`${threads} ${key}`, (target) => {
      const generated = generateKernel(vectorized, target, threads);
      debugLog(4, () => `kernel ${key} ${JSON.stringify(generated.schedule)}`);
      return generated;
    });
  }

  /** `write` is called unless the key is known. */
  compiled(key: string, write: (target: Target) => Omit<GeneratedKernel, 'schedule'>): Lease<Kernel> {
    return this.#kernels.acquire(key, () => {
      const { code, tiles, weights } = write(this.backend.target);
      const compiled = this.backend.compile(code);
      return { compiled, tiles, weights, free: () => compiled.free() };
    });
  }

  *constant({ key, size, fill }: Recipe): Task<Lease<Block>> {
    let block: Block | undefined;
    let lease: Lease<Block> | undefined;
    try {
      if (!this.#blocks.has(key)) yield* fill((block = this.#allocate(size * LANE_BYTES)));
      return (lease = this.#blocks.acquire(key, () => block!));
    } finally {
      // It was given up, or another program has made the same meanwhile.
      if (lease?.value !== block) block?.free();
    }
  }

  resident(cell: VariableCell): Lease<Resident> {
    const { size } = cell.peek();
    return this.#residents.acquire(
      `${this.keyOf(cell)} ${size}`,
      () => new Resident(cell, this.#allocate(size * LANE_BYTES)),
    );
  }

  close(): void {
    this.freeScratch();
    this.#kernels.clear();
    this.#blocks.clear();
    this.#residents.clear();
    for (const free of this.#unfreed) free();
    this.#arena = undefined;
  }
}
