import assert from 'node:assert/strict';
import { test } from 'node:test';
import { exp, tanh } from '../../dist/numerics/special/exponential.js';

const bitsOf = (x) => new BigInt64Array(Float64Array.of(x).buffer)[0];
const placesApart = (a, b) => Math.abs(Number(bitsOf(a) - bitsOf(b)));

function* samples() {
  for (let x = 0; x < 760; x += 0.0137) yield* [x, -x];
  for (let x = 1e-320; x < 30; x *= 1.05) yield* [x, -x];
}

test("the exponential is within a last place of the engine's, from underflow to overflow", () => {
  for (const x of samples()) assert.ok(placesApart(exp(x), Math.exp(x)) <= 1, `at ${x}`);
  assert.deepEqual([0, -0, 1, -Infinity, Infinity, NaN].map(exp), [1, 1, Math.E, 0, Infinity, NaN]);
  assert.deepEqual([-745.13, -745.14, 709.79].map(exp), [Number.MIN_VALUE, 0, Infinity]);
});

test("the hyperbolic tangent is within four last places of the engine's, and never passes 1", () => {
  for (const x of samples()) assert.ok(placesApart(tanh(x), Math.tanh(x)) <= 4 && Math.abs(tanh(x)) <= 1, `at ${x}`);
  assert.deepEqual([0, -0, 20, -Infinity, NaN].map(tanh), [0, -0, 1, -1, NaN]);
});
