import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runInNewContext } from 'node:vm';
import { toTensor } from '../../dist/core/literal.js';
import { status } from '../support/eager.js';

const described = (...args) => {
  const tensor = toTensor(...args);
  return [tensor.dtype, tensor.shape, tensor.toJS()];
};
const refused = (message, ...args) => assert.throws(() => toTensor(...args), status('INVALID_ARGUMENT', message));

test('a literal has a dtype of its own where its place demands none', () => {
  assert.deepEqual(described(1), ['float32', [], 1]);
  assert.deepEqual(described([1n, 2]), ['int64', [2], [1n, 2n]]);
  assert.deepEqual(described([[true], [false]]), ['bool', [2, 1], [[true], [false]]]);
  assert.deepEqual(described(['é', '']), ['string', [2], ['é', '']]);
  assert.deepEqual(described([{ re: 1, im: 2 }, 3]), [
    'complex128',
    [2],
    [
      { re: 1, im: 2 },
      { re: 3, im: 0 },
    ],
  ]);
  assert.deepEqual(described([[], []]), ['float32', [2, 0], [[], []]]);
});

test('floats round to the dtype', () => {
  assert.deepEqual(toTensor([0.1, 65520, NaN, 2n], 'float16').toJS(), [0.0999755859375, Infinity, NaN, 2]);
  assert.equal(toTensor(0.1).toJS(), Math.fround(0.1));
  refused(/the value is "1", but for float32 it must be a number/, '1', 'float32');
  refused(/the value is true/, true, 'float32');
  refused(/a complex number/, { re: 1, im: 0 }, 'float64');
});

test('integers are exact, or refused', () => {
  assert.deepEqual(toTensor(['18446744073709551615', '+7', 2 ** 53 - 1], 'uint64').toJS(), [
    2n ** 64n - 1n,
    7n,
    2n ** 53n - 1n,
  ]);
  assert.deepEqual(toTensor([-128, '127', 5n], 'int8').toJS(), [-128, 127, 5]);
  refused(/element \[1\]\[0\] is 2.5.*whole number/, [[1], [2.5]], 'int32');
  refused(/is 128.*from -128 to 127/, 128, 'int8');
  refused(/is -1n.*from 0 to 255/, -1n, 'uint8');
  refused(/to 9223372036854775807/, '9223372036854775808', 'int64');
  refused(/lost digits/, 2 ** 53, 'int64');
  for (const value of ['', ' 1', '0x10', '1e3', '1.0', NaN, Infinity, null, true])
    refused(/whole number/, value, 'int32');
});

test('other kinds take only their own values', () => {
  refused(/true or false/, 1, 'bool');
  refused(/text or a Uint8Array/, ['a', 1]);
  refused(/a number or { re, im }/, { re: 1 }, 'complex64');
  refused(/the value is an object/, new Date());
  refused(/the value is a function/, () => 1);
  refused(/element \[0\] is a tensor/, [toTensor(1)]);
  refused(/no literal stands for a variant/, 1, 'variant');
  refused(/unknown dtype "constructor"/, 1, 'constructor');
});

test('nested arrays must be a full box', () => {
  refused(/element \[1\] is an array of 1, but shape \[2, 2\] needs an array of 2/, [[1, 2], [3]]);
  refused(/element \[1\] is 3/, [[1, 2], 3]);
  refused(/element \[1\] is an array of 1/, [1, [2]]);
  refused(/element \[0\] is undefined/, new Array(2));
  const circle = [];
  circle.push(circle);
  refused(/at most 254 dimensions/, circle);
});

test('typed arrays are vectors, copied and never cast', () => {
  const row = Int16Array.of(1, 2);
  const matrix = toTensor([row, [3, 4]]);
  row[0] = 9;
  assert.deepEqual(
    [matrix.dtype, matrix.toJS()],
    [
      'int16',
      [
        [1, 2],
        [3, 4],
      ],
    ],
  );
  assert.deepEqual(described(Uint8ClampedArray.of(1)), ['uint8', [1], [1]]);
  assert.deepEqual(described(runInNewContext('[new Float64Array(1)]')), ['float64', [1, 1], [[0]]]);
  refused(/typed array of float64, which is never cast, but float32/, new Float64Array(1), 'float32');
  refused(/typed array of uint16/, new Uint16Array(1), 'float16');
  refused(/element \[1\]/, [[[1]], new Float32Array(1)]);
});

test("a Uint8Array in a string's place is one string, and is copied", () => {
  const bytes = Buffer.from('ab');
  const strings = toTensor([bytes, 'c'], 'string');
  bytes[0] = 0;
  assert.deepEqual(strings.toJS(), ['ab', 'c']);
  assert.deepEqual(toTensor(bytes).shape, [2]);
});

test('a tensor passes through, if it has the dtype', () => {
  const tensor = toTensor(1);
  assert.equal(toTensor(tensor), tensor);
  assert.equal(toTensor(tensor, 'float32'), tensor);
  refused(/is float32, but int32 is needed/, tensor, 'int32');
});
