// Kernels that are written to reach the corners of a code generator.
import { Builder, at } from '../../dist/codegen/builder.js';
import { BINARY, UNARY } from './ir-interpreter.js';

/**
 * Has a branch, a loop and a failing exit that each cross more than the megabyte that a conditional jump spans on Arm.
 * `args` holds a number of rounds, an index that must be 0, and three counts of the rounds. Nine rounds count as none.
 */
export function longKernel(target) {
  const FAR = 0x1234560;
  const b = new Builder(target);
  const rounds = b.loadInt(at(b.args));
  const index = b.loadIndex(at(b.args, 4), 1);
  const base = b.int('subtract', b.args, FAR);
  b.branch(rounds, 'notEqual', 9, () =>
    b.repeat(rounds, () => {
      const counts = b.binary('addInt', b.load(at(b.args, 8), 3), b.words(1));
      for (let i = 0; i < 30_000; i++) b.store(at(base, FAR + 8, index), counts, 3);
    }),
  );
  return b.finish();
}

/** Has every instruction of the IR, in each of its forms. It is for reading, not for running. */
export function kernelOfEverything(target) {
  const b = new Builder(target);
  const base = b.argument(1);
  const [x, y] = [b.load(at(base, 32)), b.load(at(base, -4))];
  for (const kind of Object.keys(UNARY)) b.unary(kind, x);
  for (const kind of Object.keys(BINARY)) b.binary(kind, x, y);
  for (const bits of [23, -23]) b.shift(x, bits);
  for (const distance of [1, 2]) for (const half of ['low', 'high']) b.exchange(x, y, distance, half);
  b.select(b.binary('less', x, y), x, y);
  b.select(x, b.float(0), y);
  b.select(x, y, b.words(1, 2, 3, 4));
  b.multiplyAdd(b.broadcast(at(base, 8)), x, y, y);
  b.multiplyAdd(x, y, b.broadcast(at(base, 8, b.tile)));
  for (const count of [1, 2, 3, 4]) b.store(at(base, 0x12340), b.load(at(base, 0, b.tile), count), count);
  b.load(at(base), 4, -12);
  b.prefetch(at(base, -0x12345678));
  for (const kind of ['add', 'subtract', 'multiply', 'min']) b.int(kind, b.tile, b.thread);
  for (const kind of ['add', 'subtract', 'divide', 'remainder']) b.int(kind, b.tile, 5000);
  b.loadIndex(at(base, 4), 100_000);
  b.branch(b.firstLane(x), 'equal', 0, () => b.prefetch(at(base)));
  b.repeat(b.loadInt(at(base)), () => {
    for (const comparison of ['less', 'equal', 'greaterOrEqual'])
      b.branch(b.tile, comparison, 7, () => b.prefetch(at(base)));
    b.branch(
      b.tile,
      'notEqual',
      b.thread,
      () => b.store(at(base), x),
      () => b.store(at(base), y),
    );
  });
  return b.finish();
}
