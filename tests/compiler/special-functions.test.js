// The relative error of the functions that lowerings build from others, over the whole range of floats.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, compiledSession, observedRun, plainOps, plainSession, Sketch } from '../support/fast-path.js';
import { repeat } from '../support/kernel-property.js';

const MAX_RELATIVE_ERROR = 12 * 2 ** -24;

const magnitudes = [
  Infinity,
  NaN,
  ...repeat(2400, (i) => 2 ** (i / 10 - 113)),
  ...repeat(2000, (i) => i / 1000),
  ...repeat(900, (i) => i / 10),
  ...repeat(23, (i) => [1 - 2 ** -(i + 1), 1 + 2 ** -(i + 1)]).flat(),
];
const points = Float32Array.from(magnitudes.flatMap((x) => [x, -x]));

/** A negative argument is reflected, and near a root two terms of up to about this size cancel. */
const REFLECTED_TERMS = { Lgamma: 8, Digamma: 8 };

for (const type of 'Tan Atan Asin Acos Sinh Cosh Asinh Acosh Atanh Lgamma Digamma Erfinv Ndtri'.split(' ')) {
  test(type, () => {
    const s = new Sketch();
    const { name } = s.op(type, [s.input([points.length], (_, i) => points[i])]);
    const request = { feeds: s.feeds, fetches: [name] };
    const builtIn = Math[type.toLowerCase()];
    const wanted = builtIn ? points.map((x) => builtIn(x)) : plainSession(s.graph).run(request)[0].data();
    for (const backend of BACKENDS) {
      const session = compiledSession(s.graph, backend);
      const { results, steps } = observedRun(session, request);
      session.close();
      assert.deepEqual(plainOps(steps), []);
      results[0].data().forEach((got, i) => {
        const want = wanted[i];
        const scale = Math.max(Math.abs(want), (points[i] < 0 && REFLECTED_TERMS[type]) || 0);
        const isClose = Number.isFinite(want) && Math.abs(got - want) <= MAX_RELATIVE_ERROR * scale;
        assert.ok(Object.is(got, want) || isClose, `${backend.target.name}: ${got} at ${points[i]}, not ${want}`);
      });
    }
  });
}
