// What the targets share: a back end made of one thread's way to run a tile, and a pool of threads.
import { internal } from '../core/status.js';
import { ThreadPool } from '../platform/thread-pool.js';
import type { RunTile, Stages } from '../platform/tile-board.js';
import { workerScript } from '../platform/worker-api.js';
import { MAX_IN_TURN, MAX_LINKS, MAX_TILES, type Backend, type Block, type CompiledKernel } from './backend.js';
import type { KernelCode, Target } from './ir.js';

/** What a worker needs to make its own `RunTile`. */
export type WorkerSetup =
  | { readonly kind: 'native'; readonly trampoline: number }
  | { readonly kind: 'wasm'; readonly memory: WebAssembly.Memory };

export interface Engine {
  readonly target: Target;
  readonly runTile: RunTile;
  readonly workerSetup: WorkerSetup;
  allocate(byteLength: number): Block;
  readonly copyOut?: Backend['copyOut'];
  settle?(): boolean;
  /** `handle` names the kernel to `RunTile` on every thread. */
  compile(code: KernelCode): { readonly handle: number; free(): void };
}

class Kernel implements CompiledKernel {
  isFreed = false;

  constructor(
    readonly engine: Engine,
    readonly stages: Stages,
    private readonly release: () => void,
    /** For a chain. */
    readonly links: readonly Kernel[] = [],
  ) {}

  free(): void {
    if (!this.isFreed) this.release();
    this.isFreed = true;
  }
}

export function threadedBackend(threads: number, engine: Engine): Backend {
  const pool = new ThreadPool(threads, engine.runTile, workerScript('worker.js', import.meta.url), engine.workerSetup);
  function requireLive(kernel: CompiledKernel): Kernel {
    if (!(kernel instanceof Kernel) || kernel.engine !== engine || kernel.isFreed)
      throw internal('A kernel was run after it was freed, or on another back end');
    for (let i = 0; i < kernel.links.length; i++) requireLive(kernel.links[i]);
    return kernel;
  }
  return {
    target: engine.target,
    threads,
    allocate: engine.allocate,
    copyOut: engine.copyOut,
    compile(code) {
      const { handle, free } = engine.compile(code);
      return new Kernel(engine, [handle, 0], free);
    },
    chain(links) {
      const kernels = links.map(({ kernel }) => requireLive(kernel));
      if (kernels.length > MAX_LINKS || kernels.some((kernel) => kernel.links.length))
        throw internal(`A chain may have up to ${MAX_LINKS} single kernels`);
      const stages = kernels.flatMap((kernel, i) => [kernel.stages[0], links[i].argsOffset]);
      return new Kernel(engine, stages, () => {}, kernels);
    },
    run(kernel, args, tiles, first = 0) {
      if (!(tiles >= 0 && first + tiles <= MAX_TILES))
        throw internal(`A step has ${tiles} tiles, and may have ${MAX_TILES}`);
      return pool.run(requireLive(kernel).stages, args, tiles, first);
    },
    runInTurn(calls, tiles) {
      if (calls.length > MAX_IN_TURN) throw internal(`Up to ${MAX_IN_TURN} calls can be run in turn`);
      return pool.runInLockstep(
        calls.map(({ kernel, args }) => ({ stages: requireLive(kernel).stages, args })),
        tiles,
      );
    },
    settle() {
      pool.expectMoreWork();
      return engine.settle?.() ?? true;
    },
  };
}
