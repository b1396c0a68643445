// What a parser may do with any input: answer, or refuse it in its own words, within small limits.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { inspect } from 'node:util';
import { chosenLimits, setDefaultLimits } from '../../../dist/core/limits.js';
import { scratch } from '../../support/model-files.js';
import { seededRandom } from '../../support/random.js';
import { isDeliberate } from '../ops/checks.js';

const LIMITS = { memoryBytes: 2 ** 26, timeoutMs: 500, fileBytes: 2 ** 24, imagePixels: 2 ** 20, callDepth: 200 };
/** Processor time, which a busy machine does not stretch. */
const MAX_SECONDS = 20;

/** How the engine words the slips of a program. */
const SLIP =
  /Cannot read propert|Cannot set propert|Cannot destructure|is not a function|is not iterable|Maximum call stack|Invalid (typed )?array length|Invalid string length|Cannot convert|cannot be converted to a BigInt|Cannot mix BigInt/;

const isRefusal = (error) => isDeliberate(error) && !SLIP.test(error.message);

/**
 * Makes a fuzz target's `runCase`. `exercise` gets a generator; `attempt`, which gives a function's result, or
 * undefined if it was refused; `note`, for what a finding should tell; and `folder`, which makes an empty one.
 */
export const parserTarget = (exercise) => async (seed) => {
  const [notes, folders] = [[], []];
  let [answers, refusals] = [0, 0];
  const attempt = async (action) => {
    try {
      const result = await action();
      answers++;
      return result;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      refusals++;
      return undefined;
    }
  };
  const note = (...facts) => notes.push(facts.map((fact) => inspect(fact, { breakLength: Infinity })).join(' '));
  const folder = () => folders[folders.push(scratch()) - 1];
  const [limits, started] = [chosenLimits(), process.cpuUsage()];
  setDefaultLimits(LIMITS);
  try {
    await exercise({ random: seededRandom(seed), attempt, note, folder });
    const { user, system } = process.cpuUsage(started);
    assert.ok(user + system < 1e6 * MAX_SECONDS, `it took ${(user + system) / 1e6} seconds`);
    assert.deepEqual([...Object.keys(Object.prototype), ...Object.keys(Object)], [], 'a built-in object was changed');
  } catch (cause) {
    throw new Error(`${cause.code ?? cause.name}: ${cause.message}\n${notes.join('\n').slice(0, 2000)}`, { cause });
  } finally {
    setDefaultLimits(limits);
    for (const path of folders) rmSync(path, { recursive: true, force: true });
  }
  return !refusals ? 'answered' : answers ? 'partly refused' : 'refused';
};

/** Makes something when it is first needed, and keeps it. */
export function once(make) {
  let made;
  return () => (made ??= make());
}
