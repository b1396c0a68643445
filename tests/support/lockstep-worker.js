// A pool's worker for the tests of lockstep, and the tile that it shares with the caller.
import { isMainThread } from 'node:worker_threads';
import { serveTiles } from '../../dist/platform/thread-pool.js';

/** The kernels. On a worker, the last three nap, throw or end the thread. */
export const [COUNT, FAIL, NAP, THROW, DIE] = [0, 1, 2, 3, 4];
/** The words that tiles share. Each lane has its count of steps. */
export const [OUT_OF_TURN, ON_WORKERS, LANES] = [0, 1, 2];

const nap = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** The arguments of a step are its number. Every lane must have done all the steps before, and none after. */
export const countingTile = (words) => (kernel, step, lane, thread) => {
  const counts = Array.from(words.subarray(LANES), (_, i) => Atomics.load(words, LANES + i));
  if (counts[lane] !== step || counts.some((count) => count < step || count > step + 1))
    Atomics.add(words, OUT_OF_TURN, 1);
  if (thread) {
    Atomics.add(words, ON_WORKERS, 1);
    if (kernel === NAP) nap(3);
    if (kernel === THROW) throw new Error('out of order');
    if (kernel === DIE) process.exit(3);
  } else if (kernel >= NAP) {
    nap(1);
  }
  Atomics.add(words, LANES + lane, 1);
  return kernel === FAIL && lane === 1 ? 0 : 1;
};

if (!isMainThread) serveTiles(countingTile);
