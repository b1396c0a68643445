// What it takes to run the vector IR: memory, compiled kernels and threads.
import type { KernelCode, Target } from './ir.js';

/** Memory that kernels on every thread can address. It is 64-byte aligned, and holds anything at first. */
export interface Block {
  readonly address: number;
  readonly byteLength: number;
  /** A view for JavaScript. It must not be used after `free`. */
  readonly words: Int32Array;
  free(): void;
}

/** For a back end whose kernels can work on JavaScript's own arrays. */
export interface Lender {
  /** A smaller array is better copied. */
  readonly leastBytes: number;
  /** It holds for as long as the array lives. */
  addressOf(array: ArrayBufferView): number;
  /** Bytes that are 64-byte aligned, and hold anything. */
  allocate(byteLength: number): Uint8Array;
}

export interface CompiledKernel {
  free(): void;
}

/** A kernel, and what its table of arguments is to hold. */
export interface Link<Argument> {
  readonly kernel: CompiledKernel;
  readonly args: readonly Argument[];
}

export interface KernelCall {
  readonly kernel: CompiledKernel;
  readonly args: number;
}

export { MAX_STEPS as MAX_IN_TURN } from '../platform/lockstep.js';

/** Of each entry in a table of arguments. */
export const ARGUMENT_BYTES = 8;
/** The most tiles in one step. */
export const MAX_TILES = 0x7fff;

export interface Backend {
  readonly target: Target;
  readonly threads: number;
  /** Throws `RESOURCE_EXHAUSTED` where there is no room. */
  allocate(byteLength: number): Block;
  readonly lender?: Lender;
  compile(code: KernelCode): CompiledKernel;
  /** A kernel whose every tile runs that tile of each of `links` in turn, on one thread. It does not own them. */
  chain<Argument>(links: readonly Link<Argument>[]): Link<Argument | number>;
  /**
   * Runs `tiles` tiles from `first` on, each once, on whichever threads are free, and returns when all are done. One
   * tile runs on the calling thread. Gives false if a tile failed at `loadIndex`.
   */
  run(kernel: CompiledKernel, args: number, tiles: number, first?: number): boolean;
  /**
   * As `run` for each of up to `MAX_IN_TURN` calls in turn, which is quicker where they are short and have no more tiles
   * than there are threads. Those after one that fails may run too.
   */
  runInTurn(calls: readonly KernelCall[], tiles: number): boolean;
  /**
   * Says that the process will go on computing, so that what pays only over many runs is worth setting up. It does some
   * milliseconds of that, and gives true once nothing is left.
   */
  settle(): boolean;
}
