// The incomplete gamma and beta functions in float32, against the plain kernels' float64.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, compiledSession, observedRun, plainOps, plainSession, Sketch } from '../support/fast-path.js';
import { repeat } from '../support/kernel-property.js';

const RELATIVE_ERRORS = { Igamma: 1e-5, Igammac: 1e-5, Betainc: 4e-5 };

const parameters = [...repeat(29, (i) => 2 ** (i / 4 - 2)), 3, 3.999, 7, 15.5, 31];
const gammaPoints = (a) => [
  ...[0, 1, 1.000001, 2 ** 100, a, a * 1.000001],
  ...repeat(100, (i) => 2 ** (i - 100)),
  ...repeat(200, (i) => (i * (a + 10)) / 60),
];
const betaPoints = (a, b) => [
  ...[0.999999, 1.000001].map((factor) => (factor * (a + 1)) / (a + b + 2)),
  ...repeat(24, (i) => [2 ** (-4 * i - 4), 1 - 2 ** -(i + 1)]).flat(),
  ...repeat(41, (i) => i / 40),
];
const gammaRows = parameters.flatMap((a) => gammaPoints(a).map((x) => [a, x]));
const betaRows = parameters.flatMap((a) => parameters.flatMap((b) => betaPoints(a, b).map((x) => [a, b, x])));

/** The op's result is doubled, so that its cluster has more in it. */
function outcomes(type, rows) {
  const s = new Sketch();
  const inputs = rows[0].map((_, k) => s.input([rows.length], (_, i) => rows[i][k]));
  const y = s.op(type, inputs);
  const request = { feeds: s.feeds, fetches: [s.op('AddV2', [y, y]).name] };
  const wanted = plainSession(s.graph).run(request)[0].data();
  return BACKENDS.map((backend) => {
    const session = compiledSession(s.graph, backend);
    const { results, steps } = observedRun(session, request);
    session.close();
    return { name: backend.target.name, wanted, got: results[0].data(), plain: plainOps(steps) };
  });
}

for (const [type, rows] of Object.entries({ Igamma: gammaRows, Igammac: gammaRows, Betainc: betaRows })) {
  test(`${type} is compiled for moderate parameters`, () => {
    for (const { name, wanted, got, plain } of outcomes(type, rows)) {
      assert.deepEqual(plain, []);
      wanted.forEach((want, i) => {
        const isClose = Math.abs(got[i] - want) <= RELATIVE_ERRORS[type] * (want + 1e-30);
        if (!isClose) assert.fail(`${name}: ${got[i]} at ${rows[i]}, not ${want}`);
      });
    }
  });

  test(`${type} alone takes the plain path for any other value`, () => {
    const some = rows.slice(0, 5000);
    const last = some[0].length - 1;
    const strays = [
      ...repeat(last, (k) => [33, 1e4, 0.24, 0, -1, NaN, Infinity].map((a) => some[9].with(k, a))).flat(),
      ...[-1, 2 ** -110, NaN, Infinity].map((x) => some[9].with(last, x)),
    ];
    for (const stray of strays) {
      for (const { name, wanted, got, plain } of outcomes(type, some.with(77, stray))) {
        assert.deepEqual(plain, [type], `${name}: ${stray}`);
        const flushed = (values) => values.map((value) => (value < 1e-37 ? 0 : value));
        assert.deepEqual(flushed(got), flushed(wanted), `${name}: ${stray}`);
      }
    }
  });
}
