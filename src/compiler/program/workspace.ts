import type { Backend, Block, CompiledKernel } from '../../codegen/backend.js';
import type { Packing } from '../../codegen/kernels/packing.js';
import { generateKernel } from '../../codegen/kernels/plan.js';
import type { VectorizedNest } from '../../codegen/kernels/vectorize.js';
import type { Tensor } from '../../core/tensor.js';
import { debugLog } from '../../platform/settings.js';
import { LANE_BOUND, Lanes } from './lanes.js';
import { SharedValues, type Lease } from './shared.js';

export interface Kernel {
  readonly compiled: CompiledKernel;
  readonly tiles: number;
  free(): void;
}

export const LANE_BYTES = 4;
export const ARGUMENT_BYTES = 8;

export function writeAddress(table: Block, slot: number, address: number): void {
  table.words[2 * slot] = address % 2 ** 32;
  table.words[2 * slot + 1] = Math.floor(address / 2 ** 32);
}

/** All the memory and code that one session's programs share. It never holds on to the session. */
export class Workspace {
  readonly #kernels = new SharedValues<Kernel>();
  readonly #blocks = new SharedValues<Block>();
  readonly #tensorIds = new WeakMap<Tensor, number>();
  #nextId = 0;
  #arena: Block | undefined;

  constructor(readonly backend: Backend) {}

  /** At least `size` lanes that every program runs in. Growing it moves it. */
  arena(size: number): Block {
    if (!this.#arena || this.#arena.byteLength < size * LANE_BYTES) {
      const grown = this.backend.allocate(Math.max(1, size) * LANE_BYTES);
      this.#arena?.free();
      this.#arena = grown;
    }
    return this.#arena;
  }

  /** Memory of one program's own. */
  allocate(byteLength: number): Lease<Block> {
    return this.#blocks.acquire(`${this.#nextId++}`, () => this.backend.allocate(Math.max(1, byteLength)));
  }

  kernel(vectorized: VectorizedNest, key = JSON.stringify(vectorized)): Lease<Kernel> {
    return this.#kernels.acquire(key, () => {
      const { code, schedule, tiles } = generateKernel(vectorized, this.backend.target, this.backend.threads);
      debugLog(4, () => `kernel ${key} ${JSON.stringify(schedule)}`);
      const compiled = this.backend.compile(code);
      return { compiled, tiles, free: () => compiled.free() };
    });
  }

  #idOf(tensor: Tensor): number {
    if (!this.#tensorIds.has(tensor)) this.#tensorIds.set(tensor, this.#nextId++);
    return this.#tensorIds.get(tensor)!;
  }

  constant(tensor: Tensor): Lease<Block> {
    return this.#blocks.acquire(`${this.#idOf(tensor)}`, () =>
      this.#filled(tensor.size, (block) => new Lanes(block.words).write(tensor, LANE_BOUND)),
    );
  }

  /** The elements of `tensor` from `offset` on, as `packing` lays them out. */
  packedConstant(tensor: Tensor, offset: number, { size, copy }: Packing, kernel: () => Kernel): Lease<Block> {
    return this.#blocks.acquire(`${this.#idOf(tensor)}+${offset} ${JSON.stringify(copy.nest.axes)}`, () =>
      this.#filled(size, (block) => {
        // No program is running, so the arena is free: it holds the two arguments, and then the unpacked elements.
        const header = (2 * ARGUMENT_BYTES) / LANE_BYTES;
        const staging = this.arena(header + tensor.size);
        new Lanes(staging.words.subarray(header)).write(tensor, LANE_BOUND);
        writeAddress(staging, 0, staging.address + (header + offset) * LANE_BYTES);
        writeAddress(staging, 1, block.address);
        // Padding lanes are multiplied too, and a stray subnormal among them is slow in WebAssembly.
        if (copy.nest.axes.at(-1)!.size % this.backend.target.lanes) block.words.fill(0);
        const { compiled, tiles } = kernel();
        this.backend.run(compiled, staging.address, tiles);
      }),
    );
  }

  #filled(size: number, fill: (block: Block) => void): Block {
    const block = this.backend.allocate(size * LANE_BYTES);
    try {
      fill(block);
      return block;
    } catch (error) {
      block.free();
      throw error;
    }
  }

  close(): void {
    this.#kernels.clear();
    this.#blocks.clear();
    this.#arena?.free();
    this.#arena = undefined;
  }
}
