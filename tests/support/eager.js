// For tests of eager ops and devices.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { runScript } from './run-script.js';

/** What TensorFlow did, by the name of the case: `{ value }`, `{ error }` with a code, or `{ refused }` by Python. */
export const RECORDED = JSON.parse(readFileSync(new URL('../fixtures/eager.json', import.meta.url), 'utf8'));

export const fullName = (device) => `/job:localhost/replica:0/task:0/device:${device}`;

/** A matcher for `assert.throws` and `assert.rejects`. */
export const status = (code, message = /./) => ({ name: 'StatusError', code, message });

/** Asserts that `action` gives or throws what TensorFlow did. What Python itself refused is a bad argument. */
export function assertRecorded(name, action) {
  const { value, error, refused } = RECORDED[name];
  if (error ?? refused) assert.throws(action, status(error ?? 'INVALID_ARGUMENT'), name);
  else assert.deepEqual(action(), value, name);
}

/** Runs a module in a process of its own, with `tf` imported, and parses the JSON that it prints. */
export function inFreshProcess(source) {
  const { stdout, stderr, status } = runScript(`import * as tf from 'millrace';\n${source}`);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

/** Collects garbage and lets finalizers run, until `isDone` or a number of rounds. */
export async function collectUntil(isDone) {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  for (let round = 0; round < 10; round++) {
    await setImmediate();
    collect();
    await setImmediate();
    if (isDone()) return;
  }
}
