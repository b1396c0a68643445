// What a server asks of the built package: that any run can be stopped, that runs overlap, and that threads may die.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import * as tf from 'millrace';

tf.configure({ threads: 2 });

const workers = new Set();
process.on('worker', (worker) => workers.add(worker.once('exit', () => workers.delete(worker))));
const killWorkers = () => Promise.all([...workers].map((worker) => worker.terminate()));

const noise = (...shape) => tf.ops.statelessRandomUniform(shape, [1, 2]);
const codeOf = (promise) =>
  promise.then(
    () => 'OK',
    (error) => (error instanceof tf.StatusError ? error.code : error.stack),
  );

function functionOf(name, build) {
  const graph = new tf.Graph();
  const inputs = graph.addOperation('Placeholder', [], { dtype: 'float32' }).outputs;
  return graph.toFunction(name, { inputs, outputs: build(graph, inputs[0]).outputs });
}

/** Each way to run one op, as a function of its input and options. */
function callersOf(type, dtype, attrs) {
  const graph = new tf.Graph();
  const inputs = graph.addOperation('Placeholder', [], { dtype }, { name: 'x' }).outputs;
  const plan = { feeds: ['x'], fetches: graph.addOperation(type, inputs, attrs).outputs.slice(0, 1) };
  const session = new tf.Session(graph);
  const callable = session.makeCallable(plan);
  const signature = tf.trace({ x: { dtype, shape: null } }, ({ x }) => ({ y: tf.executeOp(type, [x], attrs)[0] }));
  return {
    session: (x, options) => session.runAsync({ ...plan, feeds: { x }, ...options }),
    callable: (x, options) => callable.runAsync([x], options),
    'partial run': (x, options) => session.partialRun(plan).runAsync({ ...plan, feeds: { x }, ...options }),
    signature: (x, options) => signature.runAsync({ x }, options).then(Object.values),
  };
}

const LOOP = {
  cond: functionOf('Holds', (graph, x) => graph.addOperation('IsFinite', [x])),
  body: functionOf('Flip', (graph, x) => graph.addOperation('Neg', [x])),
};

// An abort from a timer arrives only if the event loop is free, and neither would end before the test's timeout.
for (const [type, attrs, endless, short, expected] of [
  ['Svd', {}, noise(2000, 2000), tf.tensor([[3]]), [3]],
  ['While', LOOP, tf.tensor(1), tf.tensor(Infinity), Infinity],
]) {
  describe(`an endless ${type}`, { timeout: 120_000 }, () => {
    for (const [name, call] of Object.entries(callersOf(type, 'float32', attrs))) {
      test(`is stopped in a ${name}, which stays usable`, async () => {
        assert.equal(await codeOf(call(endless, { signal: AbortSignal.timeout(300) })), 'CANCELLED');
        assert.equal(await codeOf(call(endless, { timeoutMs: 100 })), 'DEADLINE_EXCEEDED');
        assert.deepEqual((await call(short))[0].toJS(), expected);
      });
    }
  });
}

test('a huge JPEG is decoded off the event loop, and does not outlive its timeout', async () => {
  const patch = tf.ops.cast(tf.ops.mul(noise(100, 100, 3), 255), { DstT: 'uint8' });
  const picture = tf.ops.encodeJpeg(tf.ops.tile(patch, [15, 15, 1]));
  const { signature: decode } = callersOf('DecodeJpeg', 'string', {});
  await killWorkers();
  assert.equal(await codeOf(decode(picture, { timeoutMs: 10 })), 'DEADLINE_EXCEEDED');
  assert.deepEqual((await decode(picture))[0].shape, [1500, 1500, 3]);
  assert.ok(workers.size > 0);
});

test("10,000 overlapping calls of a model's signature, some aborted or late, get their own answers", async () => {
  const model = await tf.loadSavedModel(new URL('../../../examples/digits/model', import.meta.url));
  const serve = model.signatures.serving_default;
  const requests = Array.from({ length: 101 }, (_, i) => {
    const shape = [1 + (i % 3), 28, 28, 1];
    const pixels = tf.ops.cast(tf.ops.mul(tf.ops.statelessRandomUniform(shape, [i, 0]), 255), { DstT: 'uint8' });
    return { inputs: { pixels }, expected: serve({ pixels }).probabilities.data() };
  });
  const optionsOf = (i) => [{ signal: AbortSignal.timeout(i % 500) }, { timeoutMs: 1 + (i % 500) }][i % 10];
  const counts = { OK: 0, CANCELLED: 0, DEADLINE_EXCEEDED: 0 };
  await Promise.all(
    Array.from({ length: 10_000 }, async (_, i) => {
      const { inputs, expected } = requests[i % requests.length];
      const answer = serve.runAsync(inputs, optionsOf(i));
      const code = await codeOf(answer);
      counts[code]++;
      if (code === 'OK') assert.deepEqual((await answer).probabilities.data(), expected);
      else assert.equal(code, ['CANCELLED', 'DEADLINE_EXCEEDED'][i % 10]);
    }),
  );
  assert.ok(counts.OK >= 8000 && counts.CANCELLED && counts.DEADLINE_EXCEEDED, JSON.stringify(counts));
  model.close();
});

test('killing the worker of an op fails that run, and not the next', async () => {
  const { signature: factor } = callersOf('Svd', 'float32', {});
  // Drawing it starts a compute thread, which is not the worker to wait for.
  const matrix = noise(700, 700);
  await killWorkers();
  const outcome = codeOf(factor(matrix));
  const [worker] = await once(process, 'worker');
  await once(worker, 'message');
  await setTimeout(50);
  await worker.terminate();
  assert.equal(await outcome, 'ABORTED');
  assert.deepEqual((await factor(noise(80, 80)))[0].shape, [80]);
});

test('killing compute threads under load gives no wrong answer, and they are replaced', async () => {
  const x = tf.ones([384, 384]);
  const square = tf.trace({ x: { dtype: 'float32', shape: x.shape } }, ({ x }) => ({ y: tf.ops.matMul(x, x) }));
  const check = ({ y }) => assert.ok(y.data().every((value) => value === 384));
  for (const run of [async () => check(square({ x })), () => square.runAsync({ x }).then(check)]) {
    for (let i = 0; i < 100; i++) await run();
    // The thread dies when it next looks, which may be in a tile of one of these runs.
    const killed = killWorkers();
    const codes = [await codeOf(run()), await codeOf(run())];
    assert.match(codes.join(), /^(OK,OK|ABORTED,OK|OK,ABORTED)$/);
    await killed;
    await run();
    await setTimeout(1);
    assert.equal(workers.size, 1);
  }
});
