// Lists of indices that are long enough for the quick ways through them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { range } from '../../dist/core/shape.js';
import { temporaryArray } from '../../dist/core/temporaries.js';
import { fromNumbers, listOf, vector } from '../../dist/core/values.js';
import { executeOp, ones, ops, Tensor, tensor } from '../../dist/index.js';
import { checkedIndices } from '../../dist/ops/array/indices.js';
import { seededRandom } from '../support/random.js';
import { assertFails } from '../support/status.js';

const int64s = (values) => Tensor.wrap('int64', [values.length], BigInt64Array.from(values, BigInt));

test('an int64 index is checked in both its words', () => {
  const good = range(30);
  assert.deepEqual([...checkedIndices(int64s(good), 30)], good);
  assert.deepEqual([...checkedIndices(int64s(good.with(7, 2 ** 31)), 2 ** 32)], good.with(7, 2 ** 31));
  for (const bad of [30, -1, 2 ** 31, 2 ** 32 + 3, -(2 ** 32)])
    assertFails(() => checkedIndices(int64s(good.with(29, bad)), 30), 'INVALID_ARGUMENT', /indices\[29\]/);
  assertFails(() => checkedIndices(int64s(good.map(() => 0)), 0), 'INVALID_ARGUMENT');
});

test('temporary arrays start as zeros, and do not overlap', () => {
  const random = seededRandom(1);
  const arrays = range(300).map((i) => {
    const array = temporaryArray(random.pick([Uint8Array, Int32Array, Float64Array]), random.int(0, 3000));
    assert.ok(array.every((value) => value === 0));
    return array.fill(1 + (i % 250));
  });
  arrays.forEach((array, i) => assert.ok(array.every((value) => value === 1 + (i % 250))));
});

test('Where finds every byte that is not zero', () => {
  const random = seededRandom(2);
  for (const size of [3, 65, 1001]) {
    const bytes = range(size).map(() => random.pick([0, 0, 1, 0x7f, 0x80, 0xff]));
    const expected = range(size).filter((i) => bytes[i]);
    assert.deepEqual(listOf(executeOp('Where', [vector('uint8', bytes)])[0]), expected);
  }
});

test('bags of any width are summed, and their ids are checked', () => {
  const random = seededRandom(3);
  const [rows, ids] = [range(40).map(() => random.int(0, 8)), range(40).map((i) => 2 * Math.floor(i / 7))];
  for (const width of [1, 7, 8, 21]) {
    const table = fromNumbers('float32', [9, width], range(9 * width));
    const sumOf = (bag, column) => rows.reduce((sum, row, i) => sum + (ids[i] === bag ? row * width + column : 0), 0);
    const expected = range(11).flatMap((bag) => range(width).map((column) => sumOf(bag, column)));
    assert.deepEqual(listOf(executeOp('SparseSegmentSum', [table, int64s(rows), int64s(ids)])[0]), expected);
    const inputs = (given, count) => [table, int64s(rows), int64s(given), fromNumbers('int32', [], [count])];
    for (const faulty of [inputs(ids, 10), inputs(ids.with(0, -1), 11)])
      assertFails(() => executeOp('SparseSegmentSumWithNumSegments', faulty), 'INVALID_ARGUMENT', /segment_ids/);
  }
});

test('a mask that keeps every row gives them all back, and only where it has one entry for each', () => {
  const everyOf = (count) => ops.reshape(ops.where(ones([count], { dtype: 'bool' })), [-1]);
  const square = tensor(Array.from({ length: 20 }, (_, row) => Array.from({ length: 20 }, (_, i) => 20 * row + i)));
  assert.deepEqual(ops.gatherV2(square, everyOf(20), 0).toJS(), square.toJS());
  assert.deepEqual(ops.gatherV2(square, everyOf(19), 0).toJS(), square.toJS().slice(0, 19));
  assert.deepEqual(ops.gatherV2(square, ops.reshape(everyOf(20), [4, 5]), 0).shape, [4, 5, 20]);
  assert.deepEqual(ops.gatherV2(square, everyOf(20), 1).toJS(), square.toJS());
  assert.throws(() => ops.gatherV2(square, everyOf(21), 0), { code: 'INVALID_ARGUMENT' });
});
