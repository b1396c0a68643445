// The most arithmetic that a back end can do on this machine: a loop of multiply-adds that touches no memory.
import type { Backend } from './backend.js';
import { at, Builder } from './builder.js';
import type { KernelCode, Target } from './ir.js';

const ROUNDS_IN_TILE = 20_000;
const TILES_FOR_THREAD = 8;
/** Enough independent sums to fill four pipes that take four cycles each, where the registers allow it. */
const MAX_SUMS = 16;
/** Long enough for the worker threads to start, and for an engine to optimise the loop. */
const MEASURING_MS = 300;

function multiplyAddLoop(target: Target, sumCount: number): KernelCode {
  const builder = new Builder(target);
  // These come from memory and the total goes there, so that no engine can fold the loop away.
  const factor = builder.load(at(builder.args));
  const sums = Array.from({ length: sumCount }, (_, i) => builder.binary('add', factor, builder.float(i)));
  builder.repeat(ROUNDS_IN_TILE, () => sums.forEach((sum) => builder.multiplyAdd(sum, factor, sum, sum)));
  const total = sums.reduce((a, b) => builder.binary('add', a, b));
  builder.store(at(builder.args), builder.binary('and', total, factor));
  return builder.finish();
}

/** In GFLOP/s, on all of the back end's threads: the best of many short runs. */
export function measurePeak(backend: Backend, milliseconds = MEASURING_MS): number {
  const { target, threads } = backend;
  const sumCount = Math.min(MAX_SUMS, target.vectorRegisters - 4);
  const tiles = TILES_FOR_THREAD * threads;
  const zeros = backend.allocate(4 * target.lanes);
  const kernel = backend.compile(multiplyAddLoop(target, sumCount));
  zeros.words.fill(0);
  backend.settle();
  let fastestMs = Infinity;
  const end = performance.now() + milliseconds;
  do {
    const start = performance.now();
    backend.run(kernel, zeros.address, tiles);
    fastestMs = Math.min(fastestMs, performance.now() - start);
  } while (performance.now() < end);
  kernel.free();
  zeros.free();
  return (2 * target.lanes * sumCount * ROUNDS_IN_TILE * tiles) / fastestMs / 1e6;
}

const peaks = new WeakMap<Backend, number>();

/** As `measurePeak`, but measured only once. */
export const peakOf = (backend: Backend): number =>
  peaks.get(backend) ?? peaks.set(backend, measurePeak(backend)).get(backend)!;
