import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after, before, test } from 'node:test';
import * as tf from 'millrace';
import { connectToCluster } from 'millrace/distribute';
import { counterGraph, valuesOf } from '../../support/remote-graphs.js';
import { planCluster } from './tasks.js';

const { spec, ps, worker } = await planCluster();
const [PS, WORKER] = ['ps', 'worker'].map((job) => `/job:${job}/replica:0/task:0/device:CPU:0`);
const { ops } = tf;
const onWorker = (action) => tf.withDevice('/job:worker', action);
const fetched = async (tensor) => (await tensor.toHost()).toJS();
let cluster;

before(async () => {
  await Promise.all([ps.start(), worker.start()]);
  cluster = await connectToCluster(spec);
});
after(async () => {
  cluster?.close();
  await Promise.all([ps.kill(), worker.kill()]);
});

test('results stay on their device until they are asked for', async () => {
  assert.deepEqual(tf.listDevices().slice(1), [PS, WORKER]);
  const x = tf
    .tensor([
      [1, 2],
      [3, 4],
    ])
    .copyTo(WORKER);
  const y = ops.matMul(x, x, { transposeB: true });
  assert.deepEqual([y.device, y.backingDevice, y.shape], [WORKER, WORKER, [2, 2]]);
  assert.throws(() => y.toJS(), { code: 'FAILED_PRECONDITION' });
  assert.deepEqual(await fetched(y), [
    [5, 11],
    [11, 25],
  ]);
});

test('every dtype goes there and back, empty too', async () => {
  const numeric = 'float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64'.split(' ');
  const tensors = [
    ...numeric.map((dtype) => tf.tensor([[1, 0, 100]], { dtype })),
    ...[[true, false], ['é', ''], 'one', [{ re: 1, im: -2 }], -0, []].map((value) => tf.tensor(value)),
  ];
  for (const tensor of tensors) {
    const back = await tensor.copyTo(WORKER).toHost();
    assert.deepEqual([back.dtype, back.shape, back.bytes()], [tensor.dtype, tensor.shape, tensor.bytes()]);
  }
});

test('a shape that depends on data comes with the answer', async () => {
  const { y } = onWorker(() => ops.unique([1, 1, 5]));
  assert.throws(() => y.shape, { code: 'FAILED_PRECONDITION' });
  assert.deepEqual(await fetched(ops.neg(y)), [-1, -5]);
  assert.deepEqual([y.shape, y.size], [[2], 2]);
});

test('ops that only TensorFlow has, lists and functions run there', async () => {
  const [fingerprint] = onWorker(() => tf.executeOp('Fingerprint', [tf.tensor([[1]]), 'farmhash64']));
  assert.deepEqual((await fingerprint.toHost()).shape, [1, 8]);
  const list = onWorker(() => ops.tensorListFromTensor([1, 2], tf.tensor([], { dtype: 'int32' })));
  assert.equal(await fetched(ops.tensorListLength(list)), 2);
  const graph = counterGraph(tf);
  const y = graph.operation('y');
  const f = graph.toFunction('Squared', { inputs: [y.inputs[0]], outputs: y.outputs, operations: [y] });
  for (const x of [3, 4]) {
    const [square] = onWorker(() => tf.executeOp('PartitionedCall', [tf.tensor(x)], { f, Tout: ['float32'] }));
    assert.equal(await fetched(square), x * x);
  }
});

test('a variable on one task is trained by gradients from another', async () => {
  const weights = tf.withDevice('/job:ps', () => new tf.Variable([[0], [0]]));
  const [x, wanted] = [
    [
      [1, 0],
      [0, 2],
    ],
    [[3], [-4]],
  ].map((values) => tf.tensor(values).copyTo(WORKER));
  for (let step = 0; step < 40; step++) {
    const tape = new tf.GradientTape();
    const loss = tape.record(() =>
      onWorker(() => ops.mean(ops.square(ops.sub(ops.matMul(x, weights), wanted)), [0, 1])),
    );
    const [gradient] = tape.gradient([loss], [weights]);
    ops.assignSubVariableOp(weights.handle, ops.mul(gradient, 0.4));
  }
  assert.equal(weights.read().device, PS);
  const [[first], [second]] = await fetched(weights.read());
  assert.ok(Math.abs(first - 3) + Math.abs(second + 2) < 1e-4, `${first}, ${second}`);
});

test('an error reaches what depends on it and nothing else, and no effect happens twice', async () => {
  const count = onWorker(() => new tf.Variable(0));
  ops.assignAddVariableOp(count.handle, 1);
  const [earlier, bad, later] = onWorker(() => [ops.neg(1), ops.gatherV2([1, 2], 5, 0), ops.neg(2)]);
  const failure = { code: 'INVALID_ARGUMENT', message: /GatherV2 on \/job:worker.*is not in \[0, 2\)/s };
  await assert.rejects(ops.neg(bad).toHost(), failure);
  assert.deepEqual(await Promise.all([earlier, later, count.read()].map(fetched)), [-1, -2, 1]);
  count.assign(bad);
  await assert.rejects(count.read().toHost(), failure);
  assert.equal(await fetched(count.read()), 1);
});

test('a named variable is shared with sessions, and outlasts the connection', async () => {
  const other = await connectToCluster({ again: spec.ps });
  const handle = tf.withDevice('/job:again', () =>
    ops.varHandleOp({ dtype: 'float32', shape: [], sharedName: 'both' }),
  );
  ops.assignVariableOp(handle, 5);
  await other.closeAsync();
  const session = new tf.Session(counterGraph(tf, { name: 'both', state: '/job:ps' }), { target: ps.target });
  assert.deepEqual(await valuesOf(session.runAsync({ fetches: ['count'] })), [5]);
  await session.closeAsync();
});

test('a 100 MB tensor goes there and back', async () => {
  const bytes = randomBytes(1e8);
  const back = await ops.invert(ops.invert(tf.Tensor.fromBytes('uint8', [1e8], bytes).copyTo(WORKER))).toHost();
  assert.ok(bytes.equals(back.bytes()));
});

test('dropped tensors and variables are released, without a forced collection', async (t) => {
  const [bytes, rounds, start] = [4e7, 40, worker.residentBytes];
  let peak = 0;
  for (let round = 0; round < rounds; round++) {
    const large = onWorker(() => new tf.Variable(tf.fill([bytes / 4], round)));
    assert.equal(await fetched(ops.max(large, 0)), round);
    peak = Math.max(peak, worker.residentBytes - start);
  }
  t.diagnostic(`the server grew by ${Math.round(peak / 1e6)} MB at most`);
  assert.ok(peak < (bytes * rounds) / 2, `the server grew by ${peak} bytes`);
});
