import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ScoreHeap } from '../../dist/numerics/score-heap.js';
import { seededRandom } from '../support/random.js';

test('gives what a search for the best gives, through all its stages, with ties and rescoring', () => {
  for (let seed = 0; seed < 30; seed++) {
    const { int, float, pick, chance } = seededRandom(seed);
    const draw = pick([() => float(-1, 1), () => int(0, 5) / 4, () => (chance(0.02) ? float(0, 1) : -1)]);
    const length = pick([int(0, 50), int(1025, 3000)]);
    const scores = Float32Array.from({ length }, () => (chance(0.01) ? pick([NaN, Infinity, -Infinity]) : draw()));
    const threshold = pick([-Infinity, -0.5, 0, 0.25]);
    const left = scores.slice();
    const heap = new ScoreHeap(scores, threshold);
    for (;;) {
      let best = -1;
      for (let i = 0; i < length; i++) if (left[i] > (left[best] ?? threshold)) best = i;
      assert.equal(heap.size ? heap.best : -1, best, `seed ${seed}`);
      if (best < 0) break;
      left[best] *= float(0, 1);
      if (chance(0.3) && left[best] > threshold) {
        heap.rescoreBest(left[best]);
      } else {
        left[best] = NaN;
        heap.dropBest();
      }
    }
  }
});
