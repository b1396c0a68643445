import assert from 'node:assert/strict';
import { test } from 'node:test';
import { bindOp } from '../../dist/eager/bind.js';
import * as tf from '../../dist/index.js';
import { ANONYMOUS_NAME } from '../../dist/kernel/resources.js';
import { assertRecorded, status } from '../support/eager.js';

const run = (...call) => tf.executeOp(...call)[0];
const typed = (tensor) => [tensor.dtype, tensor.toJS()];
const one = tf.tensor(1);

test("bad calls have TensorFlow's codes", () => {
  assertRecorded('unknown op', () => run('NoSuchOp', []));
  assertRecorded('unknown op', () => run('NoSuchOp', [1]));
  assertRecorded('mismatched dtypes', () => run('AddV2', [one, tf.tensor(1, { dtype: 'int32' })]));
  assertRecorded('too few inputs', () => run('AddV2', [one]));
  assertRecorded('too few inputs', () => run('AddV2', [1]));
});

test('errors name the op and the argument', () => {
  const refused = (message, ...call) => assert.throws(() => run(...call), status('INVALID_ARGUMENT', message));
  refused(/^AddV2: the inputs must be an array/, 'AddV2', one);
  refused(/^AddV2: the attrs must be an object/, 'AddV2', [one, one], null);
  refused(/^AddV2: expected 2 inputs, but got 3/, 'AddV2', [1, 2, 3]);
  refused(/^AddV2: input 1 \('y'\): the value is undefined/, 'AddV2', [one, undefined]);
  refused(/^AddV2: input 0 \('x'\): the value is undefined/, 'AddV2', new Array(2));
  refused(/^Reshape: input 1 \('shape'\): element \[1\] is 0.5/, 'Reshape', [one, [1, 0.5]]);
  refused(/no attr 'transposeB'.*transpose_b/, 'MatMul', [[[1]], [[1]]], { transposeB: true });
  refused(/attr 'N' must be of type int/, 'AddN', [1, 2], { N: 'two' });
  refused(/attr 'T' must be/, 'IdentityN', [1], { T: null });
  refused(/no literal stands for a resource/, 'ReadVariableOp', [1], { dtype: 'float32' });
});

test('an op that TensorFlow has and Millrace lacks is UNIMPLEMENTED', () => {
  assert.throws(() => run('TPUOrdinalSelector', []), status('UNIMPLEMENTED', /TPUOrdinalSelector/));
});

test('a literal takes the dtype of the other operand, of an attr or of its argument', () => {
  assert.deepEqual(typed(run('AddV2', [2, tf.tensor(2n ** 62n)])), ['int64', 2n ** 62n + 2n]);
  assert.deepEqual(typed(run('AddV2', [0.1, Float64Array.of(0)])), ['float64', [0.1]]);
  assert.deepEqual(typed(run('AddV2', ['9007199254740993', tf.tensor(0n)])), ['int64', 9007199254740993n]);
  assert.deepEqual(typed(run('AddV2', [1, 2], { T: 'uint8' })), ['uint8', 3]);
  assert.deepEqual(typed(run('AddV2', [1, 2n])), ['int64', 3n]);
  assert.deepEqual(typed(run('AddV2', [1, 2])), ['float32', 3]);
  assert.deepEqual(typed(run('Add', [tf.tensor('a'), Uint8Array.of(98)])), ['string', 'ab']);
  assert.deepEqual(typed(run('Split', [0, [1, 2]], { num_split: 2 })), ['float32', [1]]);
  assert.deepEqual(tf.executeOp('IdentityN', [1, 2], { T: ['int8', 'float64'] }).map(typed), [
    ['int8', 1],
    ['float64', 2],
  ]);
  assert.deepEqual(tf.executeOp('IdentityN', [1, 'a']).map(typed), [
    ['float32', 1],
    ['string', 'a'],
  ]);
});

test('numbers in the place of an index are integers', () => {
  assert.deepEqual(run('GatherV2', [[5, 6, 7], [2, 0], 0]).toJS(), [7, 5]);
  assert.deepEqual(run('GatherV2', [[5, 6, 7], [2n], '0']).toJS(), [7]);
  assert.deepEqual(run('ConcatV2', [[1.5], [2], -1]).toJS(), [1.5, 2]);
  assert.deepEqual(run('Sum', [[[1, 2]], []]).toJS(), [[1, 2]]);
  assert.deepEqual(typed(run('Range', [0, 3, 1])), ['int32', [0, 1, 2]]);
  assert.deepEqual(typed(run('Range', [0, 1, 0.5])), ['float32', [0, 0.5]]);
});

test('tensors and typed arrays are never cast', () => {
  assert.throws(() => run('AddV2', [one, Int32Array.of(1)]), status('INVALID_ARGUMENT', /never cast/));
  assert.throws(() => run('Neg', [one], { T: 'float64' }), status('INVALID_ARGUMENT', /must be float64/));
});

test('calls that differ in any attr or dtype get their own binding', () => {
  const attrs = { squeeze_dims: [0] };
  const x = tf.zeros([1, 2, 1]);
  assert.deepEqual(run('Squeeze', [x], attrs).shape, [2, 1]);
  attrs.squeeze_dims[0] = 2;
  assert.deepEqual(run('Squeeze', [x], attrs).shape, [1, 2]);
  assert.deepEqual(run('Squeeze', [x]).shape, [2]);
  assert.equal(run('Squeeze', [tf.tensor(1n)]).dtype, 'int64');
  assert.equal(run('LeakyRelu', [-1], { alpha: 0 }).toJS(), -0);
  assert.equal(run('LeakyRelu', [-1], { alpha: -0 }).toJS(), 0);
  for (const value of [1, 2])
    assert.equal(run('Const', [], { dtype: 'float32', value: tf.tensor(value) }).toJS(), value);
});

test('bindings are reused, and only those that hold state are kept for good', () => {
  const [plain, dims] = [bindOp('Neg', [one]), tf.tensor([1n])];
  const stateful = bindOp('RandomUniform', [dims], { dtype: 'float32', seed: 1 });
  assert.equal(bindOp('Neg', [one]), plain);
  const anonymous = { dtype: 'float32', shape: [], shared_name: ANONYMOUS_NAME, debug_name: 'v' };
  const handleOp = bindOp('VarHandleOp', [], anonymous);
  for (let alpha = 0; alpha < 21_000; alpha++) bindOp('LeakyRelu', [one], { alpha });
  assert.notEqual(bindOp('Neg', [one]), plain);
  assert.notEqual(bindOp('VarHandleOp', [], anonymous), handleOp);
  assert.equal(bindOp('RandomUniform', [dims], { seed: 1n, seed2: 0, dtype: 'float32' }), stateful);
});
