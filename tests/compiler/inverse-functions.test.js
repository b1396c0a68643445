// The relative error of the functions that lowerings build from others, over the whole range of floats.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, compiledSession, observedRun, plainOps, Sketch } from '../support/fast-path.js';
import { repeat } from '../support/kernel-property.js';

const MAX_RELATIVE_ERROR = 12 * 2 ** -24;

const magnitudes = [
  ...repeat(2400, (i) => 2 ** (i / 10 - 113)),
  ...repeat(2000, (i) => i / 1000),
  ...repeat(900, (i) => i / 10),
  ...repeat(23, (i) => [1 - 2 ** -(i + 1), 1 + 2 ** -(i + 1)]).flat(),
];
const points = Float32Array.from(magnitudes.flatMap((x) => [x, -x]));

for (const type of ['Atan', 'Asin', 'Acos', 'Sinh', 'Cosh', 'Asinh', 'Acosh', 'Atanh']) {
  test(type, () => {
    const s = new Sketch();
    const { name } = s.op(type, [s.input([points.length], (_, i) => points[i])]);
    for (const backend of BACKENDS) {
      const session = compiledSession(s.graph, backend);
      const { results, steps } = observedRun(session, { feeds: s.feeds, fetches: [name] });
      session.close();
      assert.deepEqual(plainOps(steps), []);
      results[0].data().forEach((got, i) => {
        const want = Math.fround(Math[type.toLowerCase()](points[i]));
        const isClose = Number.isFinite(want) && Math.abs(got - want) <= MAX_RELATIVE_ERROR * Math.abs(want);
        assert.ok(Object.is(got, want) || isClose, `${backend.target.name}: ${got} at ${points[i]}, not ${want}`);
      });
    }
  });
}
