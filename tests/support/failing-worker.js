// A pool's worker that throws as it starts, throws in every tile, or dies in the tiles of kernel 1.
import { serveTiles } from '../../dist/platform/thread-pool.js';

const fail = () => {
  throw new Error('out of order');
};

/** In kernel 1, thread 1 dies and any other is slow. `counts` has the tiles that each thread has begun, and ended. */
const mortal = (counts) => (kernel, args, tile, thread) => {
  Atomics.add(counts, 2 * thread, 1);
  if (kernel === 1 && thread === 1) process.exit(3);
  if (kernel === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1300);
  return Atomics.add(counts, 2 * thread + 1, 1) + 1;
};

serveTiles((when) => (when === 'start' ? fail() : when === 'tile' ? fail : mortal(when)));
