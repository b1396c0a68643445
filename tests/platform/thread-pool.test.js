import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { ThreadPool } from '../../dist/platform/thread-pool.js';

const FAILING_WORKER = new URL('../support/failing-worker.js', import.meta.url);

test('the caller does the share of a worker that never starts', async () => {
  for (const script of [FAILING_WORKER, new URL('missing.js', import.meta.url)]) {
    const ran = [];
    const pool = new ThreadPool(2, (kernel, args, tile) => ran.push(tile), script, 'start');
    assert.ok(pool.run([0, 0], 0, 6));
    await setTimeout(150);
    assert.ok(pool.run([0, 0], 0, 3));
    assert.deepEqual(ran, [0, 1, 2, 5, 4, 3, 0, 1, 2]);
  }
});

test('a tile that throws on a worker fails the step instead of hanging it', () => {
  const nap = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  const pool = new ThreadPool(2, nap, FAILING_WORKER, 'tile');
  const runUntilWorkerStarts = () => {
    for (let step = 0; step < 3000; step++) pool.run([0, 0], 0, 2);
  };
  assert.throws(runUntilWorkerStarts, { code: 'INTERNAL', message: /on a worker thread/ });
});
