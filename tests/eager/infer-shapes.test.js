import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { status } from '../support/eager.js';

const floats = (shape) => ({ dtype: 'float32', shape });

test('shapes come from partial shapes', () => {
  assert.deepEqual(tf.inferShapes('MatMul', [floats([-1, 2]), tf.zeros([2, 3])], {}), [[-1, 3]]);
  assert.deepEqual(tf.inferShapes('Neg', [floats(null)]), [null]);
  assert.deepEqual(tf.inferShapes('Unpack', [floats([2, -1])], { num: 2 }), [[-1], [-1]]);
});

test('constant inputs count', () => {
  assert.deepEqual(tf.inferShapes('Reshape', [floats([4, 3]), [-1, 2]]), [[6, 2]]);
  assert.deepEqual(tf.inferShapes('Reshape', [floats([4, 3]), { dtype: 'int32', shape: [2] }]), [[-1, -1]]);
  assert.deepEqual(tf.inferShapes('AddV2', [{ dtype: 'int64', shape: [-1, 1] }, [1, 2]]), [[-1, 2]]);
});

test('nothing is executed', () => {
  assert.deepEqual(tf.inferShapes('Fill', [[2 ** 30, 2 ** 20], 0]), [[2 ** 30, 2 ** 20]]);
  const v = new tf.Variable([1, 2]);
  assert.deepEqual(tf.inferShapes('AssignAddVariableOp', [v, [1, 1]]), []);
  assert.deepEqual(tf.inferShapes('ReadVariableOp', [v], { dtype: 'float32' }), [[2]]);
  assert.deepEqual(tf.inferShapes('Neg', [v]), [[2]]);
  assert.deepEqual(v.read().toJS(), [1, 2]);
});

test('contradictions and bad specs are refused', () => {
  const invalid = (message) => status('INVALID_ARGUMENT', message);
  assert.throws(() => tf.inferShapes('MatMul', [floats([-1, 2]), floats([3, -1])]), invalid(/^MatMul: /));
  assert.throws(() => tf.inferShapes('Neg', [floats([-2])]), invalid(/input 0/));
  assert.throws(() => tf.inferShapes('Neg', [{ dtype: 'float32' }]), invalid(/shape/));
  assert.throws(() => tf.inferShapes('Neg', [{ dtype: 'real', shape: [] }]), invalid(/unknown dtype 'real'/));
  assert.throws(() => tf.inferShapes('NoSuchOp', []), status('NOT_FOUND'));
});
