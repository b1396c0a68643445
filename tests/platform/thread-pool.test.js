import assert from 'node:assert/strict';
import { mock, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { ThreadPool } from '../../dist/platform/thread-pool.js';

const FAILING_WORKER = new URL('../support/failing-worker.js', import.meta.url);

test('the caller does the share of a worker that never starts', async () => {
  for (const script of [FAILING_WORKER, new URL('missing.js', import.meta.url)]) {
    const ran = [];
    const pool = new ThreadPool(2, (kernel, args, tile) => ran.push(tile), script, 'start');
    pool.expectMoreWork();
    assert.ok(pool.run(0, 0, 6));
    await setTimeout(150);
    assert.ok(pool.run(0, 0, 3));
    assert.deepEqual(ran, [0, 1, 2, 5, 4, 3, 0, 1, 2]);
  }
});

test('a tile that throws on a worker fails the step instead of hanging it', () => {
  const pool = new ThreadPool(2, () => nap(5), FAILING_WORKER, 'tile');
  const runUntilWorkerStarts = () => {
    for (let step = 0; step < 3000; step++) pool.run(0, 0, 2);
  };
  assert.throws(runUntilWorkerStarts, { code: 'INTERNAL', message: /on a worker thread/ });
});

const nap = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

test('the caller works alone until that has taken as long as starting a worker, even within one step', () => {
  const counts = new Int32Array(new SharedArrayBuffer(4 * 4));
  const [ran, workersTiles] = [[], () => Atomics.load(counts, 2)];
  let isQuick = true;
  function ownTile(kernel, args, tile) {
    if (!isQuick && !workersTiles()) nap(20);
    return ran.push(tile);
  }
  const pool = new ThreadPool(2, ownTile, FAILING_WORKER, counts);
  // With a board, the caller would take the second half from its end.
  mock.method(performance, 'now', () => 0);
  assert.ok(pool.run(0, 0, 6, 10));
  mock.restoreAll();
  assert.deepEqual(ran.splice(0), [10, 11, 12, 13, 14, 15]);
  isQuick = false;
  assert.ok(pool.run(0, 0, 1000));
  assert.ok(workersTiles() > 0);
  assert.deepEqual([ran.length + workersTiles(), new Set(ran).size], [1000, ran.length]);
});

test('a worker that dies in a tile fails that step, once the others have left it, and is replaced', () => {
  const counts = new Int32Array(new SharedArrayBuffer(4 * 6));
  const [begun, ended] = [0, 1].map((word) => (thread) => Atomics.load(counts, 2 * thread + word));
  let mayGoOn = () => true;
  function ownTile() {
    do nap(2);
    while (!mayGoOn());
    return 1;
  }
  const pool = new ThreadPool(3, ownTile, FAILING_WORKER, counts);
  function runUntilBothHelp() {
    counts.fill(0);
    while (!ended(1) || !ended(2)) assert.ok(pool.run(0, 0, 3));
  }
  runUntilBothHelp();
  // The caller holds back, and thread 2 is slow, so that thread 1 gets a tile.
  counts.fill(0);
  mayGoOn = () => begun(1) && begun(2);
  assert.throws(() => pool.run(1, 0, 3), { code: 'ABORTED', message: /worker thread stopped/ });
  assert.deepEqual([ended(1), ended(2)], [0, begun(2)]);
  mayGoOn = () => true;
  runUntilBothHelp();
});
