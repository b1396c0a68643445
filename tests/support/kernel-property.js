// A property of a generated kernel: that it gives what the plain kernel does, on drawn graphs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EFFORT, SEED, Sketch } from './fast-path.js';
import { seededRandom } from './random.js';

export const SPECIAL = [NaN, Infinity, -Infinity, 0, -0];
export const repeat = (count, make) => Array.from({ length: count }, (_, i) => make(i));

/** `build` gives the outputs to check, or nothing to skip a draw. `expectedKind` shows that a rewrite took place. */
export function property(name, count, build, { expectedKind, tolerance } = {}) {
  test(name, () => {
    const random = seededRandom(SEED + name.length);
    const size = (most = 70) => (random.chance(0.4) ? random.int(1, Math.min(most, 5)) : random.int(1, most));
    const special = () => (random.chance(0.03) ? random.pick(SPECIAL) : random.float(-4, 4));
    for (let done = 0; done < count * EFFORT;) {
      const s = new Sketch(random);
      const outputs = build(s, { random, size, special });
      if (!outputs) continue;
      const steps = s.check([outputs].flat(), { tolerance });
      if (expectedKind) assert.match(steps.map((step) => step.kind).join('; '), expectedKind);
      done++;
    }
  });
}
