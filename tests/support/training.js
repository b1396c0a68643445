import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import * as tf from '../../dist/index.js';

/** What scripts/fixtures/training.py recorded from Keras. */
export const keras = JSON.parse(readFileSync(new URL('../fixtures/training.json', import.meta.url), 'utf8'));

/** `got` is a tensor or a variable, and `want` its flat values. */
export function assertValues(got, want, what = 'the values') {
  const values = [...tf.tensor(got).data()];
  const isNear = (value, i) => Math.abs(value - want[i]) <= 1e-5 + 1e-4 * Math.abs(want[i]);
  assert.ok(values.length === want.length && values.every(isNear), `${what}: got ${values}, want ${want}`);
}

/** The two ways to run a step, each with the arguments and the result of `tf.trace`. */
export const MODES = { eager: (_, step) => step, traced: (specs, step) => tf.trace(specs, step) };
