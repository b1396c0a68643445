// What the targets share: a back end made of one thread's way to run a tile, and a pool of threads.
import { internal } from '../core/status.js';
import { ThreadPool } from '../platform/thread-pool.js';
import type { RunTile } from '../platform/tile-board.js';
import { workerScript } from '../platform/worker-api.js';
import { ARGUMENT_BYTES, MAX_IN_TURN, MAX_TILES, type Backend, type Block, type CompiledKernel } from './backend.js';
import type { KernelCode, Target } from './ir.js';

/** What a worker needs to make its own `RunTile`. */
export type WorkerSetup =
  | { readonly kind: 'native'; readonly trampoline: number }
  | { readonly kind: 'wasm'; readonly memory: WebAssembly.Memory };

export interface Engine {
  readonly target: Target;
  readonly runTile: RunTile;
  /**
   * The handle of a kernel that runs others until one fails. For each, its table has a handle, the bytes from there to
   * the next handle, and that kernel's arguments. A zero ends it.
   */
  readonly chainRunner: number;
  readonly workerSetup: WorkerSetup;
  allocate(byteLength: number): Block;
  readonly lender?: Backend['lender'];
  settle?(): boolean;
  /** `handle` names the kernel to `RunTile` on every thread. */
  compile(code: KernelCode): { readonly handle: number; free(): void };
}

/** How many kernels have been freed. A chain's links need no second look until that changes. */
let freedCount = 0;

class Kernel implements CompiledKernel {
  #isFreed = false;
  #liveAt = -1;

  constructor(
    readonly engine: Engine,
    readonly handle: number,
    private readonly release: () => void,
    /** For a chain. */
    private readonly links: readonly Kernel[] = [],
  ) {}

  get isLive(): boolean {
    if (this.#liveAt !== freedCount && !this.#isFreed && this.links.every((link) => link.isLive))
      this.#liveAt = freedCount;
    return this.#liveAt === freedCount;
  }

  free(): void {
    if (!this.#isFreed) this.release();
    this.#isFreed = true;
    freedCount++;
  }
}

export function threadedBackend(threads: number, engine: Engine): Backend {
  const pool = new ThreadPool(threads, engine.runTile, workerScript('worker.js', import.meta.url), engine.workerSetup);
  function requireLive(kernel: CompiledKernel): Kernel {
    if (!(kernel instanceof Kernel) || kernel.engine !== engine || !kernel.isLive)
      throw internal('A kernel was run after it was freed, or on another back end');
    return kernel;
  }
  return {
    target: engine.target,
    threads,
    allocate: engine.allocate,
    lender: engine.lender,
    compile(code) {
      const { handle, free } = engine.compile(code);
      return new Kernel(engine, handle, free);
    },
    chain(links) {
      const kernels = links.map(({ kernel }) => requireLive(kernel));
      const table = links.flatMap(({ args }, i) => [kernels[i].handle, (2 + args.length) * ARGUMENT_BYTES, ...args]);
      return { kernel: new Kernel(engine, engine.chainRunner, () => {}, kernels), args: [...table, 0] };
    },
    run(kernel, args, tiles, first = 0) {
      if (!(tiles >= 0 && first + tiles <= MAX_TILES))
        throw internal(`A step has ${tiles} tiles, and may have ${MAX_TILES}`);
      return pool.run(requireLive(kernel).handle, args, tiles, first);
    },
    runInTurn(calls, tiles) {
      if (calls.length > MAX_IN_TURN) throw internal(`Up to ${MAX_IN_TURN} calls can be run in turn`);
      return pool.runInLockstep(
        calls.map(({ kernel, args }) => ({ kernel: requireLive(kernel).handle, args })),
        tiles,
      );
    },
    settle() {
      pool.expectMoreWork();
      return engine.settle?.() ?? true;
    },
  };
}
