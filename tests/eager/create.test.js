import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { status } from '../support/eager.js';

const invalid = (message) => status('INVALID_ARGUMENT', message);

test('there is a scalar of every dtype, from a value and from its bytes', () => {
  const scalars = {
    int32: -(2 ** 31), int64: -(2n ** 63n), uint64: 2n ** 64n - 1n, float16: 0.5, bfloat16: -2, float32: 1.5,
    float64: 0.1, complex64: { re: 1, im: -2 }, complex128: { re: 0.1, im: 0.2 }, bool: true, string: 'né', int8: -128,
    int16: 300, uint8: 255, uint16: 65535, uint32: 2 ** 32 - 1, qint8: -3, quint8: 200, qint16: -300, quint16: 60000,
    qint32: 70000,
  }; // prettier-ignore
  for (const [dtype, value] of Object.entries(scalars)) {
    const scalar = tf.tensor(value, { dtype });
    for (const made of [scalar, tf.Tensor.fromBytes(dtype, [], scalar.bytes())]) {
      assert.deepEqual([made.dtype, made.shape, made.toJS()], [dtype, [], value]);
    }
  }
});

test('tensor copies its value and its shape', () => {
  const [values, shape] = [Float32Array.of(1, 2), [2, 1]];
  const x = tf.tensor(values, { shape });
  values[0] = shape[0] = 9;
  assert.deepEqual(x.toJS(), [[1], [2]]);
  assert.deepEqual(tf.tensor(x, { shape: [2] }).toJS(), [1, 2]);
  assert.deepEqual(tf.tensor(new tf.Variable([3])).toJS(), [3]);
});

test('tensor refuses what it would have to guess at', () => {
  assert.throws(() => tf.tensor([1, 2], { shape: [3] }), invalid(/2 elements do not make shape \[3\]/));
  assert.throws(() => tf.tensor([1, 2], { shape: [-1] }), invalid(/whole numbers/));
  assert.throws(() => tf.tensor(1, { shape: null }), invalid(/array of numbers/));
  assert.throws(() => tf.tensor(1, { dType: 'int32' }), invalid(/no option 'dType'/));
  assert.throws(() => tf.tensor([1, 2], [2, 1]), invalid(/options must be an object/));
  assert.throws(() => tf.tensor(1, { dtype: 3 }), invalid(/'dtype' must be of type string/));
  assert.throws(() => tf.tensor(1, { dtype: 'float' }), invalid(/unknown dtype "float"/));
  assert.throws(() => tf.tensor(), invalid(/undefined/));
});

test('zeros, ones and fill', () => {
  const typed = (tensor) => [tensor.dtype, tensor.toJS()];
  assert.deepEqual(typed(tf.zeros([2])), ['float32', [0, 0]]);
  assert.deepEqual(typed(tf.zeros([1], { dtype: 'string' })), ['string', ['']]);
  assert.deepEqual(typed(tf.zeros([], { dtype: 'bool' })), ['bool', false]);
  assert.deepEqual(typed(tf.ones([1], { dtype: 'bool' })), ['bool', [true]]);
  assert.deepEqual(typed(tf.ones([1], { dtype: 'complex64' })), ['complex64', [{ re: 1, im: 0 }]]);
  assert.deepEqual(typed(tf.ones([2, 0], { dtype: 'int64' })), ['int64', [[], []]]);
  assert.deepEqual(typed(tf.fill([2], 7n)), ['int64', [7n, 7n]]);
  assert.deepEqual(typed(tf.fill([1], 7, { dtype: 'float16' })), ['float16', [7]]);
  assert.deepEqual(typed(tf.fill([1], tf.tensor('a'))), ['string', ['a']]);
  assert.deepEqual(typed(tf.zerosLike(tf.tensor([[5n]]))), ['int64', [[0n]]]);
  assert.deepEqual(typed(tf.onesLike(new tf.Variable([5, 6]))), ['float32', [1, 1]]);
});

test('zeros, ones and fill refuse bad shapes, dtypes and layouts', () => {
  assert.throws(() => tf.zeros(3), invalid(/array of numbers/));
  assert.throws(() => tf.zeros([-1]), invalid(/whole numbers/));
  assert.throws(() => tf.zeros([2 ** 40]), status('RESOURCE_EXHAUSTED'));
  assert.throws(() => tf.zeros([1], { dtype: 'half' }), invalid(/unknown dtype/));
  assert.throws(() => tf.ones([1], { dtype: 'string' }), invalid(/no ones of dtype string/));
  assert.throws(() => tf.ones([1], { layout: ['batch'] }), invalid(/Mesh.layout/));
  assert.throws(() => tf.fill([2], [1, 2]), invalid(/scalar/));
  assert.throws(() => tf.zerosLike(1, { dtype: 'int32' }), invalid(/no option 'dtype'/));
});
