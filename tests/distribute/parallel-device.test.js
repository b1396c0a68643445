import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { ParallelDevice, pickUnusedPort } from '../../dist/distribute.js';
import * as tf from '../../dist/index.js';
import { assertRecorded, RECORDED, status } from '../support/eager.js';

tf.configure({ cpuDevices: 2 });

const pair = new ParallelDevice(['/device:CPU:0', '/device:CPU:1']);
const within = (action) => tf.withDevice(pair.name, action);
const values = (tensor) => pair.unpack(tensor).map((component) => component.toJS());
const [one, five] = [tf.tensor(1), tf.tensor(5)];
const packed = pair.pack([one, 2]);

test('each op runs once for each component, on its device', () => {
  const negated = within(() => tf.ops.neg(packed));
  assertRecorded('parallel neg', () => values(negated));
  assertRecorded('parallel component devices', () => pair.unpack(negated).map((component) => component.device));
  assert.equal(negated.device, pair.name);
  assert.deepEqual(values(tf.ops.mul(packed, 3)), [3, 6]);
  assert.deepEqual(tf.listDevices(), pair.devices);
});

test('TPUReplicatedInput packs, and TPUReplicatedOutput unpacks', () => {
  const [joined] = within(() => tf.executeOp('TPUReplicatedInput', [one, five]));
  const split = (count) => within(() => tf.executeOp('TPUReplicatedOutput', [joined], { num_replicas: count }));
  assert.deepEqual(
    split(2).map((component) => component.toJS()),
    [1, 5],
  );
  assertRecorded('parallel wrong output count', () => split(3));
  assertRecorded('parallel wrong count', () => within(() => tf.executeOp('TPUReplicatedInput', [one, one, one])));
  assertRecorded('parallel wrong count', () => pair.pack([one]));
  assertRecorded('parallel mixed dtypes', () => pair.pack([one, tf.tensor(1n)]));
});

test('ordinary operands are refused, but constants of the scope replicate', () => {
  assertRecorded('parallel ordinary operand', () => within(() => tf.ops.add(packed, one)));
  assertRecorded('parallel constant in scope', () => values(within(() => tf.ops.add(packed, tf.tensor(10)))));
  assert.deepEqual(values(within(() => tf.ones([1]))), [[1], [1]]);
  assert.deepEqual(values(within(() => pair.pack([tf.tensor(3), tf.ones([])]))), [3, 1]);
  const other = new ParallelDevice(pair.devices);
  assert.throws(() => tf.ops.add(packed, other.pack([1, 2])), status('INVALID_ARGUMENT', /input 1/));
  assert.throws(() => pair.unpack(one), status('INVALID_ARGUMENT'));
  assert.throws(() => pair.unpack([1, 2]), status('INVALID_ARGUMENT'));
});

test('a parallel tensor prints, but cannot be read or copied', async () => {
  assertRecorded('parallel read', () => packed.toJS());
  await assert.rejects(packed.toHost(), status('UNIMPLEMENTED', /unpack/));
  assert.throws(() => packed.copyTo('/cpu:0'), status('UNIMPLEMENTED'));
  assert.throws(() => one.copyTo(pair.name), status('UNIMPLEMENTED', /pack/));
  const summary = RECORDED['parallel summary'].value;
  assert.equal(String(packed), `TensorHandle(${summary}, shape=[], dtype=DT_FLOAT, device="${pair.name}")`);
});

test('differing dimensions are unknown, and differing ranks have no shape', () => {
  const ragged = pair.pack([tf.zeros([2, 3]), tf.zeros([2, 4])]);
  const mixed = pair.pack([tf.zeros([2]), tf.zeros([2, 4])]);
  assertRecorded('parallel differing dimensions', () => ragged.shape.map((size) => (size === -1 ? null : size)));
  assertRecorded('parallel differing ranks', () => mixed.shape);
  assertRecorded('parallel op on differing ranks', () => pair.unpack(tf.ops.neg(mixed)).map(({ shape }) => shape));
  assert.match(String(ragged), /shape=\[2,\?\]/);
  assert.match(String(mixed), /shape=<error computing shape>/);
});

test("a component's error fails the op", () => {
  const withNaN = pair.pack([1, NaN]);
  assertRecorded('parallel component error', () => tf.ops.checkNumerics(withNaN, { message: 'x' }));
  assert.throws(
    () => tf.ops.reshape(pair.pack([[1], [1, 2]]), [1]),
    status('INVALID_ARGUMENT', /^Reshape: on .*CPU:1/),
  );
});

test('a variable has a component on each device', () => {
  const variable = within(() => new tf.Variable(packed));
  tf.ops.assignAddVariableOp(variable, tf.ops.mul(packed, packed));
  assertRecorded('parallel variable', () => values(variable));
  variable.assign(7);
  assert.deepEqual(values(variable.read()), [7, 7]);
  assert.deepEqual(values(new tf.Variable(packed)), [1, 2]);

  const replicated = within(() => new tf.Variable(10));
  tf.ops.assignAddVariableOp(replicated, packed);
  assert.deepEqual(values(replicated), [11, 12]);
  tf.ops.destroyResourceOp(replicated);
  assert.deepEqual(values(tf.ops.varIsInitializedOp(replicated)), [false, false]);
});

test('deviceIds and scalars', () => {
  assertRecorded('parallel device ids', () => pair.unpack(pair.deviceIds()).map((id) => [id.dtype, id.toJS()]));
  assert.deepEqual(values(pair.scalars([1, 2], { dtype: 'int64' })), [1n, 2n]);
  assert.throws(() => pair.scalars([1]), status('INVALID_ARGUMENT', /2 components/));
  assert.throws(() => pair.scalars([1, [2]]), status('INVALID_ARGUMENT', /value 1 must be a scalar/));
});

test('its devices must exist', () => {
  for (const devices of [[], '/cpu:0', ['/cpu:0', '/cpu:2']]) {
    assert.throws(() => new ParallelDevice(devices), status('INVALID_ARGUMENT'));
  }
});

test('pickUnusedPort gives a port that can be listened on', async () => {
  const port = await pickUnusedPort();
  const server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
  assert.equal(server.address().port, port);
  server.close();
});
