import assert from 'node:assert/strict';
import { test } from 'node:test';
import { alignLabels } from '../../dist/numerics/ctc-alignment.js';
import { seededRandom } from '../support/random.js';

function logSum(terms) {
  const most = Math.max(...terms);
  return most === -Infinity ? most : most + Math.log(terms.reduce((sum, term) => sum + Math.exp(term - most), 0));
}

/** For each step and state, the logarithm of the paths that end there. */
function logForward(rows, states, merges) {
  let last = states.map((_, i) => (i ? -Infinity : 0));
  return rows.map((row) => {
    last = states.map((label, i) => {
      const stays = merges || i % 2 === 0;
      const skips = i % 2 === 1 && !(merges && label === states[i - 2]);
      const ways = [stays ? last[i] : undefined, last[i - 1], skips ? last[i - 2] : undefined];
      return Math.log(row[label]) + logSum(ways.map((way) => way ?? -Infinity));
    });
    return last;
  });
}

test('alignments are those in logarithms, however improbable their paths are', () => {
  const losses = [];
  for (let seed = 1; seed <= 60; seed++) {
    const { int, pick, float, chance } = seededRandom(seed);
    const [classes, length, spread, merges] = [int(2, 6), pick([1, 3, 12, 150]), pick([1, 30, 600]), chance(0.7)];
    const labels = Array.from({ length: int(0, pick([length, length >> 1])) }, () => int(0, classes - 2));
    const rows = Array.from({ length }, () => {
      const weights = Array.from({ length: classes }, (_, i) => (i && chance(0.02) ? 0 : Math.exp(float(-spread, 0))));
      return weights.map((weight) => weight / weights.reduce((a, b) => a + b));
    });
    const states = [...labels.flatMap((label) => [classes - 1, label]), classes - 1];
    const forward = logForward(rows, states, merges);
    const backward = logForward(rows.toReversed(), states.toReversed(), merges).toReversed();
    const expected = logSum(forward.at(-1).slice(-2));

    const steps = Float64Array.from(rows.flat());
    const actual = alignLabels(steps, classes, labels, merges);
    assert.ok(actual === expected || Math.abs(actual - expected) < 1e-9, `seed ${seed}: ${actual}, not ${expected}`);
    losses.push(-actual);
    rows.forEach((row, t) => {
      const rests = [...row];
      states.forEach((label, i) => {
        const through = forward[t][i] + backward[t].at(-1 - i);
        if (through > -Infinity) rests[label] -= Math.exp(through - Math.log(row[label]) - expected);
      });
      rests.forEach((rest, i) => assert.ok(Math.abs(steps[t * classes + i] - rest) < 1e-9, `seed ${seed}, step ${t}`));
    });
  }
  assert.ok(losses.includes(Infinity) && losses.some((loss) => loss > 1e4 && loss < Infinity));
});

test('one step of NaN spoils the whole sequence', () => {
  const steps = Float64Array.of(0.5, 0.5, NaN, NaN, 0.5, 0.5);
  assert.equal(alignLabels(steps, 2, [0], true), NaN);
  assert.ok(steps.every(Number.isNaN));
});
