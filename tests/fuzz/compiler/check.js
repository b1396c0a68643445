// Makes the planned runs on one back end, and compares what they give.
import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { PlainReason } from '../../../dist/compiler/clusters/plain-reasons.js';
import { createOptimizer } from '../../../dist/compiler/index.js';
import { Session, StatusError } from '../../../dist/index.js';
import { boundsOf } from './bounds.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

function checkTensor(actual, estimate, label) {
  const { value } = estimate;
  assert.deepEqual([actual.dtype, actual.shape], [value.dtype, value.shape], label);
  const [got, want, bound] = [actual.elements, value.elements, boundsOf(estimate)];
  for (let i = 0; i < got.length; i++) {
    if (got[i] === want[i] || Object.is(got[i], want[i]) || bound[i] === Infinity) continue;
    if (!(value.dtype === 'float32' && Math.abs(got[i] - want[i]) <= bound[i]))
      assert.fail(`${label}: element ${i} of [${value.shape}] is ${got[i]}, and should be ${want[i]} ± ${bound[i]}`);
  }
}

function checkOutcome({ request, expected, failure, mayAnswer }, { results, error }, label) {
  if (error && !(failure && error instanceof StatusError && !['INTERNAL', 'UNKNOWN'].includes(error.code)))
    throw new Error(`${label} failed: ${error.message}`, { cause: error });
  if (failure) assert.ok(error || mayAnswer, `${label} should have failed: ${failure.message}`);
  else expected.forEach((estimate, i) => checkTensor(results[i], estimate, `${label}, ${request.fetches[i]}`));
}

/** `collects` forces garbage collections: between runs, between the steps of a run, and between its turns. */
async function perform(session, { request }, { random, collects, steps, isAsync }) {
  let collections = collects ? 2 : 0;
  const collectAtTimes = () => random.chance(0.3) && collections-- > 0 && collectGarbage();
  const observe = (step) => {
    steps.push(step);
    collectAtTimes();
  };
  try {
    if (!isAsync) return { results: session.run({ ...request, observe }) };
    let isOver = false;
    const running = session.runAsync({ ...request, observe }).finally(() => (isOver = true));
    const meddle = async () => {
      for (; collections > 0 && !isOver; await nextTurn()) collectAtTimes();
    };
    return { results: (await Promise.all([running, meddle()]))[0] };
  } catch (error) {
    return { error };
  }
}

/** Gives the outcome of each run, and the steps of them all. */
export async function checkRuns({ graph, runs, isStateless }, backend, random, collects) {
  const session = new Session(graph, { optimizer: (resolve) => createOptimizer(resolve, backend) });
  const steps = [];
  const start = (run, isAsync) => perform(session, run, { random, collects, steps, isAsync });
  const outcomes = [];
  if (isStateless && random.chance(0.25)) {
    const abandoned = session.runAsync({ ...runs[0].request, signal: AbortSignal.timeout(random.int(0, 5)) });
    outcomes.push(...(await Promise.all([...runs.map((run) => start(run, true)), abandoned.catch(() => {})])));
    outcomes.pop();
  } else {
    for (const run of runs) outcomes.push(await start(run, random.chance(0.3)));
  }
  // One that is left open is freed by a later collection, in the middle of another case.
  const isClosed = !(collects && random.chance(0.5));
  if (isClosed) session.close();
  runs.forEach((run, i) => checkOutcome(run, outcomes[i], `run ${i}`));
  if (isClosed) assert.equal(backend.alive.size, 0, 'blocks outlive their session');

  const mayFailChecks = runs.some(({ failure }) => failure);
  for (const { name, reason = '' } of steps) {
    const isWrong = reason.startsWith(PlainReason.fault) || (reason === PlainReason.failedCheck && !mayFailChecks);
    assert.ok(!isWrong, `${name} took the plain path: ${reason}`);
  }
  return { outcomes, steps };
}
