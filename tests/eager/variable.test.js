import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { findVariable } from '../../dist/kernel/resources.js';
import * as tf from '../../dist/index.js';
import { collectUntil, status } from '../support/eager.js';

test('a variable holds a value that can be replaced', () => {
  const v = new tf.Variable([1, 2], { name: 'v', trainable: false, dtype: 'int32' });
  assert.deepEqual([v.name, v.trainable, v.dtype, v.shape, v.handle.dtype], ['v', false, 'int32', [2], 'resource']);
  v.assign([3, 4]);
  assert.deepEqual(v.read().toJS(), [3, 4]);
  v.assign(new tf.Variable(Int32Array.of(5, 6)));
  assert.match(inspect(v), /^Variable\("v", TensorHandle\(\[5 6\]/);
  assert.equal(new tf.Variable(0).trainable, true);
});

test('as an input it is its value, or its handle where a resource is wanted', () => {
  const v = new tf.Variable([1n, 2n]);
  const before = v.read();
  tf.executeOp('AssignAddVariableOp', [v, tf.tensor([10n, 10n])]);
  assert.deepEqual(tf.ops.add(v, 1).toJS(), [12n, 13n]);
  assert.deepEqual(before.toJS(), [1n, 2n]);
});

test("a literal beside a variable's handle takes the variable's dtype", () => {
  const v = new tf.Variable([1, 2], { dtype: 'float64' });
  tf.ops.assignAddVariableOp(v, [0.1, 0.2]);
  tf.ops.resourceScatterUpdate(v.handle, [1], [7]);
  assert.deepEqual(v.read().toJS(), [1.1, 7]);
});

test('variables of one name are distinct, and do not change the tensor that they began with', () => {
  const start = tf.tensor(1);
  const [a, b] = [new tf.Variable(start, { name: 'w' }), new tf.Variable(start, { name: 'w' })];
  tf.ops.assignAddVariableOp(a, 1);
  assert.deepEqual([a.read().toJS(), b.read().toJS(), start.toJS()], [2, 1, 1]);
});

test('a value of another dtype or shape is refused, and changes nothing', () => {
  const v = new tf.Variable([1, 2], { name: 'v' });
  assert.throws(
    () => v.assign([1]),
    status('INVALID_ARGUMENT', /'v' is float32 \[2\], but the value is float32 \[1\]/),
  );
  assert.throws(() => v.assign(tf.tensor([1n, 2n])), status('INVALID_ARGUMENT', /variable 'v'.*int64/));
  assert.throws(() => new tf.Variable(1, { trainble: true }), status('INVALID_ARGUMENT', /trainble/));
  assert.deepEqual(v.read().toJS(), [1, 2]);
});

test('a destroyed variable cannot be read, but still prints', () => {
  const v = new tf.Variable(1);
  tf.ops.destroyResourceOp(v);
  assert.throws(() => v.read(), status('FAILED_PRECONDITION'));
  assert.equal(String(v), 'Variable("Variable", <error computing value>)');
});

test('a variable can wrap a handle, whose declared shape may be partial', () => {
  const spec = { dtype: 'float32', shape: [-1] };
  const handle = tf.ops.varHandleOp({ ...spec, sharedName: 'wrapped' });
  const v = tf.Variable.fromHandle(handle, spec, { name: 'wrapped' });
  assert.throws(() => v.shape, status('FAILED_PRECONDITION'));
  v.assign([1]);
  v.assign([1, 2, 3]);
  assert.deepEqual(v.shape, [3]);
  assert.deepEqual(tf.ops.readVariableOp(handle, { dtype: 'float32' }).toJS(), [1, 2, 3]);
  assert.throws(() => v.assign(1), status('INVALID_ARGUMENT'));
});

test('a dropped variable is collected, and a handle alone keeps one alive', async () => {
  const dropped = new WeakRef(findVariable(new tf.Variable([1, 2]).handle));
  const { handle } = new tf.Variable(5);
  await collectUntil(() => !dropped.deref());
  assert.equal(dropped.deref(), undefined);
  assert.equal(tf.ops.readVariableOp(handle, { dtype: 'float32' }).toJS(), 5);
});
