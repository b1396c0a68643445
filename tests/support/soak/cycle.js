// One turn of a server's life: a load that fails, a load that works, runs of every kind, and the model's end.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, mkdirSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import * as tf from '../../../dist/index.js';
import { watchGraph } from './footprint.js';

const WIDTH = 384;
const TEXT_MODEL = fileURLToPath(new URL('../../fixtures/models/tf2', import.meta.url));
/** Large enough for the threads to share. */
const x = tf.ones([32, WIDTH]);
const floats = (...shape) => ({ dtype: 'float32', shape });

async function saveModel(folder) {
  const [weights, total] = [tf.ones([WIDTH, WIDTH]), tf.zeros([256])].map((value) => new tf.Variable(value));
  await tf.saveSavedModel(folder, {
    predict: tf.trace({ x: floats(-1, WIDTH) }, ({ x }) => ({ y: tf.ops.matMul(x, weights) })),
    count: tf.trace({ by: floats(256) }, ({ by }) => {
      total.assign(tf.ops.addV2(total, by));
      return { total: total.read() };
    }),
    factor: tf.trace({ x: floats(-1, -1) }, ({ x }) => ({ values: tf.ops.svd(x).s })),
  });
  mkdirSync(join(folder, 'assets'), { recursive: true });
  writeFileSync(join(folder, 'assets/notes.txt'), 'held open');
}

/** Loads that fail at each stage, from before a file is open to when the model is whole. */
function failingLoads(root, whole) {
  function damaged(name, source, damage) {
    cpSync(source, join(root, name), { recursive: true });
    damage((file) => join(root, name, file));
    return join(root, name);
  }
  const shard = 'variables/variables.data-00000-of-00001';
  return [
    ['CANCELLED', whole, { signal: AbortSignal.abort() }],
    ['DATA_LOSS', damaged('graph', whole, (at) => truncateSync(at('saved_model.pb'), 500))],
    ['DATA_LOSS', damaged('index', whole, (at) => truncateSync(at('variables/variables.index'), 60))],
    ['NOT_FOUND', damaged('no-shard', whole, (at) => rmSync(at(shard)))],
    ['DATA_LOSS', damaged('short-shard', whole, (at) => truncateSync(at(shard), 100))],
    ['INVALID_ARGUMENT', damaged('words', TEXT_MODEL, (at) => writeFileSync(at('assets/words.txt'), 'a\n\nb\n'))],
    ['RESOURCE_EXHAUSTED', whole, { limits: { memoryBytes: 4 * WIDTH * WIDTH - 1 } }],
  ];
}

/** It is stopped while it reads weights, compiles or computes, or else it finishes. */
async function abortAfter(turns, predict) {
  const controller = new AbortController();
  const outcome = predict.runAsync({ x }, { signal: controller.signal }).then(
    () => 'finished',
    ({ code }) => code,
  );
  for (let turn = 0; turn < turns; turn++) await setImmediate();
  controller.abort();
  assert.match(await outcome, turns ? /^(CANCELLED|finished)$/ : /^CANCELLED$/);
}

/** Aborts an op that would take minutes, once a worker has it, and waits for that worker to end. */
async function abortInWorker(factor, matrix) {
  // A worker that the last run started is announced first.
  await setImmediate();
  const controller = new AbortController();
  const run = factor.runAsync({ x: matrix }, { signal: controller.signal });
  const [worker] = await once(process, 'worker');
  await once(worker, 'message');
  // The request leaves in one of the next turns.
  for (let turn = 0; turn < 3; turn++) await setImmediate();
  controller.abort();
  const ended = once(worker, 'exit');
  await assert.rejects(run, { code: 'CANCELLED' });
  await ended;
}

/** Gives the function that makes cycle number `n`. It calls `end` with each model that it has loaded. */
export async function prepareCycle(root, end) {
  const whole = join(root, 'whole');
  await saveModel(whole);
  const failures = failingLoads(root, whole);
  const [by, matrix] = [tf.ones([256]), tf.ops.statelessRandomUniform([700, 700], [1, 2])];
  // One signal outlives all the runs, as a server's does that is for shutting down.
  const { signal } = new AbortController();

  async function use(folder, work) {
    const model = await tf.loadSavedModel(folder);
    watchGraph(model.session.graph);
    await work(model.signatures);
    end(model);
  }

  return async (n) => {
    const [code, folder, options] = failures[n % failures.length];
    await assert.rejects(tf.loadSavedModel(folder, options), { code }, folder);
    await use(whole, async ({ predict, count, factor }) => {
      const ways = [(run, inputs) => run(inputs), (run, inputs) => run.runAsync(inputs, { signal, timeoutMs: 1e6 })];
      await abortAfter(n % 3, predict);
      for (const call of n % 2 ? ways : ways.toReversed()) {
        assert.equal((await call(predict, { x })).y.data().at(-1), WIDTH);
        if (n % 5 === 0) await call(count, { by });
      }
      if (n % 5 === 0) assert.equal(count({ by }).total.data()[0], 3);
      if (n % 100 === 0) await abortInWorker(factor, matrix);
    });
    if (n % 10 === 0)
      await use(TEXT_MODEL, async ({ lookup }) => assert.equal((await lookup.runAsync({ words: ['a'] })).ids.size, 1));
  };
}
