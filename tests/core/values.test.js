import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toTensor } from '../../dist/core/literal.js';
import { byteString, compareBytes, concatBytes, decodeText, encodeText, fromByteString } from '../../dist/core/text.js';
import {
  fromNumbers,
  fromStrings,
  listOf,
  numberOf,
  scalar,
  stringOf,
  vector,
  vectorOf,
} from '../../dist/core/values.js';
import { status } from '../support/eager.js';

test('any numeric tensor reads as numbers', () => {
  assert.deepEqual(listOf(toTensor([-1n, -(2n ** 40n), 2n ** 53n - 1n])), [-1, -(2 ** 40), 2 ** 53 - 1]);
  assert.deepEqual(listOf(toTensor([2n ** 63n], 'uint64')), [2 ** 63]);
  assert.deepEqual(vectorOf(toTensor([-0.5], 'float16'), 'x'), [-0.5]);
  assert.throws(() => listOf(toTensor('1')), status('INVALID_ARGUMENT', /string/));
});

test('ranks are checked by name', () => {
  assert.equal(numberOf(toTensor(3n), 'k'), 3);
  assert.deepEqual(stringOf(fromStrings([], ['a']), 'name'), Uint8Array.of(97));
  assert.throws(() => numberOf(toTensor([3]), 'k'), status('INVALID_ARGUMENT', /k must be a scalar/));
  assert.throws(() => vectorOf(toTensor(3), 'sizes'), status('INVALID_ARGUMENT', /sizes must be a vector/));
});

test('numbers are rounded or wrapped into a dtype', () => {
  assert.deepEqual(vector('int64', [-1.5, 2 ** 40]).toJS(), [-1n, 2n ** 40n]);
  assert.deepEqual(vector('uint8', [256, -1]).toJS(), [0, 255]);
  assert.deepEqual([scalar('complex64', 2).toJS(), scalar('bfloat16', 257).toJS()], [{ re: 2, im: 0 }, 256]);
  assert.throws(() => fromNumbers('int32', [2], [1]), status('INTERNAL'));
});

test('text keeps a byte-order mark, and byte strings keep every byte', () => {
  assert.equal(decodeText(encodeText('\ufeffé')), '\ufeffé');
  const bytes = Uint8Array.from({ length: 10_000 }, (_, i) => i % 256);
  assert.deepEqual(fromByteString(byteString(bytes)), bytes);
  assert.deepEqual(['b', 'ab', 'é', '', 'a'].map(encodeText).sort(compareBytes).map(decodeText), [
    '',
    'a',
    'ab',
    'b',
    'é',
  ]);
  assert.equal(decodeText(concatBytes(['a', '', 'bc'].map(encodeText))), 'abc');
});
