import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MAX_STEPS } from '../../dist/platform/lockstep.js';
import { ThreadPool } from '../../dist/platform/thread-pool.js';
import {
  COUNT,
  countingTile,
  DIE,
  FAIL,
  LANES,
  NAP,
  ON_WORKERS,
  OUT_OF_TURN,
  THROW,
} from '../support/lockstep-worker.js';
import { seededRandom } from '../support/random.js';

const WORKER = new URL('../support/lockstep-worker.js', import.meta.url);

function openPool(threads, lanes, script = WORKER) {
  const words = new Int32Array(new SharedArrayBuffer(4 * (LANES + lanes)));
  const pool = new ThreadPool(threads, countingTile(words), script, words);
  pool.expectMoreWork();
  function run(kernels) {
    words.fill(0);
    return pool.runInLockstep(
      kernels.map((kernel, step) => ({ kernel, args: step })),
      lanes,
    );
  }
  /** Gives whether a worker took part. */
  function runChecked(kernels) {
    assert.equal(run(kernels), true);
    assert.deepEqual([words[OUT_OF_TURN], ...words.subarray(LANES)], [0, ...new Array(lanes).fill(kernels.length)]);
    return words[ON_WORKERS] > 0;
  }
  return { run, runChecked };
}

function repeatUntil(isDone) {
  for (const deadline = Date.now() + 30_000; !isDone();) assert.ok(Date.now() < deadline, 'no worker took part');
}

const counting = (length) => new Array(length).fill(COUNT);

for (const [threads, lanes] of [
  [2, 2],
  [3, 2],
  [4, 4],
  [2, 3],
]) {
  test(`${threads} threads run each of ${lanes} lanes once in each step, in turn, though some fall behind`, () => {
    const [{ runChecked }, random] = [openPool(threads, lanes), seededRandom(1)];
    let shared = 0;
    repeatUntil(() => {
      const kernels = counting(random.int(1, MAX_STEPS)).map((kernel) => (random.chance(0.01) ? NAP : kernel));
      return (shared += runChecked(kernels)) >= 40;
    });
  });
}

test('the caller takes the lanes of workers that never start', () => {
  const { runChecked } = openPool(3, 3, new URL('missing.js', import.meta.url));
  assert.deepEqual([runChecked(counting(9)), runChecked(counting(MAX_STEPS))], [false, false]);
});

test('a tile that fails at an index fails its run, and not the next', () => {
  const { run, runChecked } = openPool(2, 2);
  let shared = 0;
  repeatUntil(() => {
    assert.equal(run(counting(20).with(7, FAIL)), false);
    return (shared += runChecked(counting(20).with(3, NAP))) >= 5;
  });
});

for (const [kernel, what, error] of [
  [THROW, 'throws', { code: 'INTERNAL', message: /on a worker thread/ }],
  [DIE, 'dies', { code: 'ABORTED', message: /worker thread stopped/ }],
]) {
  test(`a worker that ${what} fails the run instead of hanging it`, () => {
    const { run, runChecked } = openPool(2, 2);
    const helped = () => runChecked(counting(9).with(0, NAP));
    repeatUntil(helped);
    assert.throws(() => repeatUntil(() => !run([kernel, ...counting(8)])), error);
    repeatUntil(helped);
  });
}
