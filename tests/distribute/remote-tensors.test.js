import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { connectToCluster } from '../../dist/distribute.js';
import * as tf from '../../dist/index.js';
import { shapeToProto } from '../../dist/proto/tensor-proto.js';
import { fakeTensorFlow, hang } from '../support/fake-tensorflow.js';
import { counterGraph, eventually } from '../support/remote-graphs.js';
import { assertFails } from '../support/status.js';

const { ops } = tf;
const [FIRST, SECOND] = [0, 1].map((task) => `/job:worker/replica:0/task:${task}/device:CPU:0`);
const there = (action) => tf.withDevice('/job:worker', action);
const fetched = async (tensor) => (await tensor.toHost()).toJS();

/** Two tasks, which are two contexts of one server. */
async function connect(t, options) {
  const server = await fakeTensorFlow(t);
  const cluster = await connectToCluster({ worker: [server.address, server.target] }, options);
  t.after(() => cluster[Symbol.dispose]());
  const opsSent = () =>
    server.requests('Eager_Enqueue').flatMap(({ queue }) => queue.map(({ item }) => item.value.name));
  return { server, cluster, opsSent };
}

test('devices are listed until the cluster closes', async (t) => {
  const local = tf.listDevices();
  const { server, cluster } = await connect(t);
  assert.deepEqual(
    [tf.listDevices(), cluster.devices],
    [
      [...local, FIRST, SECOND],
      [FIRST, SECOND],
    ],
  );
  await assert.rejects(connectToCluster({ ps: [server.address], worker: { 1: server.address } }), {
    code: 'ALREADY_EXISTS',
  });
  const x = tf.tensor(1).copyTo(FIRST);
  await cluster.closeAsync();
  assert.deepEqual(tf.listDevices(), local);
  await eventually(() => !server.state.size, 'the contexts are closed');
  assertFails(() => ops.neg(x), 'CANCELLED');
  await assert.rejects(x.toHost(), { code: 'CANCELLED' });
});

test('ops share a request, and their results stay until they are asked for', async (t) => {
  const { server } = await connect(t);
  const y = ops.neg(there(() => ops.mul([1, 2], 3)));
  assert.deepEqual([y.device, y.backingDevice, y.shape], [FIRST, FIRST, [2]]);
  assertFails(() => y.data(), 'FAILED_PRECONDITION', /toHost/);
  assert.match(String(y), /<error computing value>, shape=\[2\]/);
  assert.deepEqual(await fetched(y), [-3, -6]);
  assert.equal(server.requests('Eager_Enqueue').length, 1);
});

test('a shape that depends on data is known once its op has run', async (t) => {
  await connect(t);
  const { y } = there(() => ops.unique([1, 1, 5]));
  for (const property of ['shape', 'size']) assertFails(() => y[property], 'FAILED_PRECONDITION', /shape/);
  assert.deepEqual(await fetched(ops.neg(y)), [-1, -5]);
  assert.deepEqual([y.shape, y.size], [[2], 2]);
});

test('tensors pass between tasks in both directions, and resources do not', async (t) => {
  await connect(t);
  let x = tf.tensor(0);
  for (const device of [FIRST, SECOND, FIRST, SECOND]) x = tf.withDevice(device, () => ops.addV2(x, 1));
  assert.equal(await fetched(x), 4);
  await assert.rejects(
    there(() => ops.gatherV2([1], 1, 0))
      .copyTo(SECOND)
      .toHost(),
    { code: 'INVALID_ARGUMENT' },
  );
  assertFails(() => new tf.Variable(1).handle.copyTo(FIRST), 'INVALID_ARGUMENT', /resource/);
});

test('gradients and functions are computed there', async (t) => {
  const { server } = await connect(t);
  const v = there(() => new tf.Variable([1, 2]));
  const tape = new tf.GradientTape();
  const [gradient] = tape.gradient([tape.record(() => ops.sum(ops.mul(ops.square(v), 3), 0))], [v]);
  assert.deepEqual(await fetched(gradient), [6, 12]);
  const y = counterGraph(tf).operation('y');
  const f = y.graph.toFunction('Squared', { inputs: [y.inputs[0]], outputs: y.outputs, operations: [y] });
  const call = (x) => tf.executeOp('PartitionedCall', [x], { f, Tout: ['float32'] })[0];
  assert.deepEqual(await fetched(call(call(v.read()))), [1, 16]);
  const sent = server.requests('Eager_Enqueue').flatMap(({ queue }) => queue);
  assert.equal(sent.filter(({ item }) => item.case === 'registerFunction').length, 1);
});

test('an error reaches only what depends on it, and a failed effect is never silent', async (t) => {
  const { cluster, opsSent } = await connect(t);
  const count = there(() => new tf.Variable(0));
  ops.assignAddVariableOp(count.handle, 1);
  const [earlier, bad, later] = there(() => [ops.neg(1), ops.gatherV2([1, 2], 5, 0), ops.neg(2)]);
  const failure = { code: 'INVALID_ARGUMENT', message: /^GatherV2 on \/job:worker/ };
  await assert.rejects(ops.neg(bad).toHost(), failure);
  assert.deepEqual(await Promise.all([earlier, later, count.read()].map(fetched)), [-1, -2, 1]);
  assert.equal(opsSent().filter((name) => name === 'AssignAddVariableOp').length, 1);
  count.assign(bad);
  await assert.rejects(count.read().toHost(), failure);
  assert.equal(await fetched(count.read()), 1);
  count.assign(bad);
  await assert.rejects(cluster.closeAsync(), failure);
});

test('a result of another shape than was inferred is an error', async (t) => {
  const { server } = await connect(t);
  const answer = server.methods.Eager_Enqueue;
  server.methods.Eager_Enqueue = (request) => ({
    queueResponse: answer(request).queueResponse.with(0, { shape: [shapeToProto([2, 1])] }),
  });
  await assert.rejects(there(() => ops.neg([[1, 2]])).toHost(), { code: 'INTERNAL', message: /inferred/ });
});

test('a lost op is not sent again, and fails what was queued behind it', async (t) => {
  const { server, opsSent } = await connect(t, { timeoutMs: 1e6 });
  const count = there(() => new tf.Variable(0));
  await count.read().toHost();
  hang(server, 'Eager_Enqueue').reached.then(server.hangUp);
  for (let i = 0; i < 3; i++) ops.assignAddVariableOp(count.handle, 1);
  await assert.rejects(count.read().toHost(), { code: 'UNAVAILABLE', message: /AssignAddVariableOp/ });
  assert.equal(await fetched(count.read()), 0);
  assert.equal(opsSent().filter((name) => name === 'AssignAddVariableOp').length, 1);
  server.state.clear();
  await assert.rejects(count.read().toHost(), { code: 'ABORTED' });
});

test('a stuck server ends in the deadline, or on closing', async (t) => {
  const { server, cluster } = await connect(t, { timeoutMs: 50 });
  t.mock.timers.enable({ apis: ['setTimeout'] });
  for (const [end, code] of [
    [() => t.mock.timers.tick(50), 'DEADLINE_EXCEEDED'],
    [() => cluster.close(), 'CANCELLED'],
  ]) {
    const { reached, cancelled } = hang(server, 'Eager_Enqueue');
    await Promise.all([assert.rejects(tf.tensor(1).copyTo(FIRST).toHost(), { code }), reached.then(end), cancelled]);
  }
});

test('dropped handles are released, and kept ones are not', async (t) => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const { server } = await connect(t);
  const kept = there(() => ops.neg(ops.neg(ops.neg(tf.ones([20_000])))));
  // This fails among ops that succeed, whose first results must not be left behind.
  there(() => ops.neg(ops.gatherV2([1], 1, 0)));
  await ops.max(kept, 0).toHost();
  const held = () => [...server.state.values()].reduce((sum, tensors) => sum + tensors.size, 0);
  await eventually(() => (collect(), held() <= 1), 'the others are released');
  assert.equal(await fetched(ops.max(kept, 0)), -1);
});

test('a cluster is added whole or not at all', async (t) => {
  const local = tf.listDevices();
  const [healthy, silent] = [await fakeTensorFlow(t), await fakeTensorFlow(t)];
  hang(silent, 'Eager_CreateContext');
  await assert.rejects(connectToCluster({ worker: [healthy.address, silent.address] }, { connectTimeoutMs: 100 }), {
    code: 'UNAVAILABLE',
  });
  assert.deepEqual(tf.listDevices(), local);
  const { address } = healthy;
  for (const spec of [
    null,
    {},
    [address],
    { worker: address },
    { worker: [] },
    { worker: { a: address } },
    { localhost: [address] },
  ])
    await assert.rejects(connectToCluster(spec), { code: 'INVALID_ARGUMENT' });
});
