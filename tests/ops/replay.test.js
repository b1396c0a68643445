// The replay of recorded cases must notice each kind of difference.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { vector } from '../../dist/core/values.js';
import { tensorDifference } from '../support/compare.js';
import { kernelDifference, shapeDifference } from '../support/op-cases.js';

const floats = (...values) => vector('float32', values);
const negation = { op: 'Neg', attrs: {}, inputs: [floats(1, 2)], outputs: [floats(-1, -2)] };

test('tensors differ in dtype, shape, NaN, infinity and beyond their tolerance', () => {
  assert.equal(tensorDifference(floats(NaN, -0, 1.00001), floats(NaN, 0, 1)), null);
  for (const other of [vector('float64', [1]), floats(1, 1), floats(NaN), floats(Infinity), floats(1.0001)]) {
    assert.ok(tensorDifference(other, floats(1)));
    assert.ok(tensorDifference(floats(1), other));
  }
  assert.ok(tensorDifference(vector('int64', [2]), vector('int64', [1])));
});

test('a wrong value or error code is a difference', () => {
  assert.equal(kernelDifference(negation), null);
  assert.match(kernelDifference({ ...negation, outputs: [floats(-1, 2)] }), /element 1/);
  assert.match(kernelDifference({ ...negation, error: 'INVALID_ARGUMENT' }), /got OK/);
  assert.match(kernelDifference({ ...negation, inputs: [], error: 'INTERNAL' }), /got INVALID_ARGUMENT/);
});

test('a wrong, vague or lenient shape function is a difference', () => {
  assert.equal(shapeDifference(negation), null);
  assert.match(shapeDifference({ ...negation, outputs: [floats(1)] }), /but it is \[1\]/);
  assert.match(shapeDifference({ ...negation, shapes: [{ inputs: [[-1]], outputs: [[2]] }] }), /want \[2\]/);
  assert.match(shapeDifference({ ...negation, outputs: undefined, shapes: [{ inputs: [[2]] }] }), /refuses/);
});
