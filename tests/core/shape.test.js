import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as shapes from '../../dist/core/shape.js';
import { status } from '../support/eager.js';

const invalid = (message) => status('INVALID_ARGUMENT', message);

test('sizes and strides', () => {
  assert.deepEqual([shapes.sizeOf([]), shapes.sizeOf([2, 3, 4], 1), shapes.sizeOf([2, 3, 4], 0, 2)], [1, 12, 6]);
  assert.deepEqual(shapes.stridesOf([2, 3, 4]), [12, 4, 1]);
  assert.deepEqual(shapes.broadcastStrides([3, 1, 2], 4), [0, 2, 0, 1]);
  assert.deepEqual([[2, -1], [0, -1], [2, 3], null].map(shapes.multiplyDims), [-1, 0, 6, -1]);
  assert.deepEqual([shapes.addDims(1, 2), shapes.addDims(1, -1)], [3, -1]);
});

test('a shape has whole, bounded dimensions', () => {
  assert.equal(shapes.checkedSize([2 ** 50, 0]), 0);
  for (const shape of [
    [-1],
    [0.5],
    [NaN],
    ['2'],
    [2n],
    [2 ** 53],
    new Array(1),
    new Array(255).fill(1),
    [2 ** 30, 2 ** 30],
  ]) {
    assert.throws(() => shapes.checkedSize(shape), invalid());
  }
});

test('axes count from either end', () => {
  assert.deepEqual(
    [-3, -1, 2].map((axis) => shapes.normalizeAxis(axis, 3)),
    [0, 2, 2],
  );
  for (const axis of [-4, 3, NaN])
    assert.throws(() => shapes.normalizeAxis(axis, 3, 'dim'), invalid(/dim .* is not in \[-3, 3\)/));
});

test('partial shapes merge and relax', () => {
  assert.deepEqual(shapes.mergeShapes([-1, 2], [4, -1]), [4, 2]);
  assert.deepEqual([shapes.mergeShapes(null, [1]), shapes.mergeShapes(null, null)], [[1], null]);
  assert.throws(() => shapes.mergeShapes([-1], [1, 1]), invalid(/\[\?\] and \[1, 1\]/));
  assert.deepEqual([shapes.mergeDims(-1, 0), shapes.mergeDims(3, -1)], [0, 3]);
  assert.throws(() => shapes.mergeDims(0, 1, 'depths'), invalid(/depths must be equal/));
  assert.deepEqual([shapes.relaxShapes([1, 2], [1, 3]), shapes.relaxShapes([1], [1, 1])], [[1, -1], null]);
});

test('ranks are demanded only of known shapes', () => {
  assert.deepEqual([shapes.withRank(null, 2, 'x'), shapes.withRankAtLeast(null, 2, 'x')], [[-1, -1], null]);
  assert.throws(() => shapes.withRank([1], 2, 'x'), invalid(/x must have rank 2, but has shape \[1\]/));
  assert.throws(() => shapes.withRankAtLeast([1], 2, 'x'), invalid(/rank 2 or more/));
});

test('broadcasting knows what an unknown dimension must be', () => {
  assert.deepEqual(shapes.broadcastShapes([5, 1, 1, -1, -1, -1], [0, -1, 3, 1, 0]), [5, 0, -1, 3, -1, 0]);
  assert.equal(shapes.broadcastShapes(null, []), null);
  assert.throws(() => shapes.broadcastShapes([2], [0]), invalid(/incompatible shapes/));
});
