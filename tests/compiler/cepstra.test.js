// Compiled Mfcc, against the plain kernel, which works in float64.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, compiledSession, EFFORT, SEED, Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

test('coefficients of spectra that span many orders of magnitude', () => {
  for (let seed = SEED; seed < SEED + 20 * EFFORT; seed++) {
    const s = new Sketch(seededRandom(seed));
    const { int, pick, float } = s.random;
    const [bands, rate, orders] = [int(1, 60), pick([8000, 16000, 44100]), pick([1, 10, 30])];
    const power = s.input([int(1, 3), int(1, 30), pick([33, 129, 257, 513])], () => 10 ** float(-orders, 4));
    const attrs = {
      lower_frequency_limit: pick([0, 20, 300]),
      upper_frequency_limit: pick([3000, 4000]),
      filterbank_channel_count: bands,
      dct_coefficient_count: int(1, bands),
    };
    s.check([s.op('Mfcc', [power, rate], attrs)], { tolerance: 2e-6 });
  }
});

test('silence has only a first coefficient, and what is outside the limits does not count', () => {
  const s = new Sketch(seededRandom(SEED));
  let bin = 0;
  const fetches = [s.op('Mfcc', [s.input([1, 1, 257], () => (bin++ > 200 ? NaN : 0)), 16000]).name];
  for (const backend of BACKENDS) {
    const session = compiledSession(s.graph, backend);
    const [first, ...others] = session.run({ feeds: s.feeds, fetches })[0].data();
    session.close();
    assert.ok(Math.abs(first - Math.sqrt(80) * Math.log(1e-12)) < 1e-4, `${first}`);
    assert.ok(
      others.every((value) => Math.abs(value) < 1e-9),
      `${others}`,
    );
  }
});
