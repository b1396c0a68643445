import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decay } from '../../dist/numerics/special/decay.js';

test('decay is the exponential of the negative, within a few last places', () => {
  for (let x = 0; x < 60; x += 0.00137) assert.ok(Math.abs(decay(x) / Math.exp(-x) - 1) < 2 ** -50, `at ${x}`);
  assert.deepEqual([0, 800, Infinity].map(decay), [1, 0, 0]);
});
