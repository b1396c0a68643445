import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { defineOp } from '../../dist/kernel.js';
import { BoundOp } from '../../dist/kernel/bound-op.js';
import { OpCost } from '../../dist/runtime/workers/cost.js';
import { opPool, OpPool } from '../../dist/runtime/workers/pool.js';
import { add, constant, failure, placeholder } from '../support/graphs.js';
import { runScript } from '../support/run-script.js';

const matrix = (side) => tf.ops.statelessRandomUniform([side, side], [1, 2]);

/** A session of one op, with the requests that run it on `input`. */
function single(type, dtype, attrs, ...constants) {
  const graph = new tf.Graph();
  const { outputs } = graph.addOperation(
    type,
    [placeholder(graph, 'x', dtype), ...constants.map((value) => constant(graph, value))],
    attrs,
  );
  return { session: new tf.Session(graph), on: (x, more) => ({ feeds: { x }, fetches: outputs, ...more }) };
}

const sentTypes = (compute) => compute.mock.calls.map(({ arguments: [op] }) => op.type);
const bytesOf = (tensors) => tensors.map((tensor) => [tensor.dtype, tensor.shape, tensor.bytes()]);

async function complete(task) {
  for (let next = task.next(); ; next = task.next()) {
    if (next.done) return next.value;
    await next.value;
  }
}

test('a long op is stopped by a timeout, an abort or a close, and the session stays usable', async (t) => {
  const compute = t.mock.method(opPool, 'compute');
  const { session, on } = single('Svd', 'float32');
  const endless = matrix(1500);
  await assert.rejects(session.runAsync(on(endless, { timeoutMs: 400 })), failure('DEADLINE_EXCEEDED'));
  await assert.rejects(session.runAsync(on(endless, { signal: AbortSignal.timeout(30) })), failure('CANCELLED'));
  assert.throws(() => session.run(on(endless, { timeoutMs: 20 })), failure('DEADLINE_EXCEEDED'));
  const small = on(matrix(60));
  assert.deepEqual(bytesOf(await session.runAsync(small)), bytesOf(session.run(small)));
  const last = session.runAsync(on(endless));
  setTimeout(() => session.close(), 30);
  await assert.rejects(last, failure('CANCELLED', /closed/));
  assert.ok(sentTypes(compute).includes('Svd'));
});

test('strings and numbers come back from a worker as the calling thread would make them', async (t) => {
  const compute = t.mock.method(opPool, 'compute');
  const words = tf.tensor(Array.from({ length: 9000 }, (_, i) => (i % 7 ? `wörd ${i} `.repeat(i % 9) : '')));
  const numbers = tf.tensor(Float64Array.from({ length: 300_000 }, (_, i) => Math.sin(i)));
  for (const [{ session, on }, x] of [
    [single('StringSplitV2', 'string', {}, tf.tensor(' ')), words],
    [single('Cast', 'float64', { DstT: 'bfloat16' }), numbers],
  ]) {
    const steps = [];
    const results = await session.runAsync(on(x, { observe: ({ kind }) => steps.push(kind) }));
    assert.deepEqual(bytesOf(results), bytesOf(session.run(on(x))));
    assert.equal(steps.at(-1), sentTypes(compute).at(-1));
  }
  assert.deepEqual(sentTypes(compute), ['StringSplitV2', 'Cast']);
});

test("a worker's error has its code, and names the node", async () => {
  const { session, on } = single('Cholesky', 'float64');
  const { session: other, on: onOther } = single('StringToNumber', 'string');
  const bad = onOther(tf.fill([30_000], 'oak'));
  await assert.rejects(other.runAsync(bad), failure('INVALID_ARGUMENT', /StringToNumber.*oak/));
  await assert.rejects(session.runAsync(on(tf.zeros([600, 601], { dtype: 'float64' }))), failure('INVALID_ARGUMENT'));
});

test('a long op on constants is folded by a worker', async (t) => {
  const compute = t.mock.method(opPool, 'compute');
  const graph = new tf.Graph();
  const inverse = add(graph, 'MatrixInverse', [constant(graph, matrix(380))]);
  const request = { feeds: { x: 2 }, fetches: [add(graph, 'Mul', [inverse, placeholder(graph, 'x')])] };
  const session = new tf.Session(graph);
  const [first, second] = [await session.runAsync(request), await session.runAsync(request)];
  assert.deepEqual(sentTypes(compute), ['MatrixInverse']);
  assert.deepEqual(bytesOf(first), bytesOf(second));
  assert.deepEqual(
    first[0].data(),
    tf.ops
      .matrixInverse(matrix(380))
      .data()
      .map((value) => 2 * value),
  );
});

test("ops with state, ops that read files and users' ops stay on the calling thread", () => {
  defineOp('Mine', { inputs: ['x: float'], outputs: ['y: float'], kernel: (_, inputs) => inputs });
  const stays = (...call) => OpCost.of(BoundOp.of(...call)) === null;
  assert.ok(stays('Mine', ['float32']));
  assert.ok(stays('ReadFile', ['string']) && stays('MatchingFiles', ['string']));
  assert.ok(stays('RandomShuffle', ['float32']) && stays('TensorArraySizeV2', ['string', 'float32']));
  assert.ok(!stays('DecodeJpeg', ['string']));
});

test('a worker that dies fails its own op, and not the next', async () => {
  const pool = new OpPool(async () => new URL('../support/dying-op-worker.js', import.meta.url));
  const compute = (type) => complete(pool.compute(BoundOp.of(type, ['float32']), [tf.tensor([-2])]));
  await assert.rejects(compute('Neg'), failure('ABORTED', /worker thread stopped.*3/));
  assert.deepEqual((await compute('Abs')).outputs[0].toJS(), [2]);
});

test('where no worker starts, the op is computed on the calling thread', async (t) => {
  const pool = new OpPool(async () => new URL('../support/no-such-worker.js', import.meta.url));
  t.mock.method(opPool, 'compute', (...call) => pool.compute(...call));
  const { session, on } = single('Neg', 'float64');
  const [y] = await session.runAsync(on(tf.ones([2 ** 18], { dtype: 'float64' })));
  assert.equal(y.data().at(-1), -1);
  assert.equal(opPool.compute.mock.callCount(), 1);
});

test("the bundle's workers keep the process alive during a run, and no longer", () => {
  const { stdout, stderr, status } = runScript(
    `
    import * as tf from 'millrace';
    const graph = new tf.Graph();
    const [x] = graph.addOperation('Placeholder', [], { dtype: 'string' }, { name: 'x' }).outputs;
    const { outputs } = graph.addOperation('StaticRegexFullMatch', [x], { pattern: 'o.*' });
    new tf.Session(graph)
      .runAsync({ feeds: { x: tf.fill([20000], 'oak') }, fetches: outputs })
      .then(([matches]) => console.log(matches.toJS().every(Boolean)));`,
    { env: { MILLRACE_DEBUG: '1' } },
  );
  assert.deepEqual([stdout, status], ['true\n', 0], stderr);
  assert.doesNotMatch(stderr, /worker thread/);
});
