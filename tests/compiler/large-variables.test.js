// A table that compiled code updates stays in the back end's memory, even where plain kernels work on its rows.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { Lanes } from '../../dist/compiler/program/lanes.js';
import { backend, runBoth, sketch, variable, withSession } from '../support/cluster-runs.js';
import { assertSameTensor, compiledSession, EFFORT, plainOps, plainSession, SEED } from '../support/fast-path.js';
import { repeat } from '../support/kernel-property.js';
import { seededRandom } from '../support/random.js';

const [ROWS, WIDTH] = [2000, 12];

/** A table, and requests that read or change it in each of the ways. */
function table(s) {
  const [v, slot] = ['table', 'slot'].map((name) => variable(s, [ROWS, WIDTH], name));
  const rows = s.fed(s.values([5], (_, i) => [7, 1999, 7, 0, 300][i], 'int32'));
  const updates = s.input([5, WIDTH]);
  const decay = ({ assign, read }) => assign(s.op('Abs', [s.op('Mul', [read(), s.input([], () => 0.9)])]));
  const rate = s.constant(s.values([], () => 0.1));
  return {
    v,
    rows,
    init: { targets: [v.init, slot.init] },
    dense: { targets: [decay(v), decay(slot)] },
    sparse: [
      { fetches: [s.op('ResourceGather', [v.handle, rows], { dtype: 'float32' })] },
      { targets: [s.ops('ResourceScatterAdd', [v.handle, rows, updates])] },
      { targets: [s.ops('ResourceScatterUpdate', [v.handle, rows, updates])] },
      { targets: [s.ops('ResourceSparseApplyMomentum', [v.handle, slot.handle, rate, updates, rows, rate])] },
    ],
    whole: { fetches: [v.read(), slot.read()] },
    copy: { targets: [slot.assign(v.read())] },
  };
}

const namesOf = (s, { fetches = [], targets = [] }) => ({
  feeds: s.feeds,
  fetches: fetches.map(({ name }) => name),
  targets: targets.map(({ name }) => name),
});

test('a gather from a table that its own cluster updates is compiled', () => {
  const s = sketch();
  const { v, rows, init, whole } = table(s);
  const taken = s.op('GatherV2', [v.read(), rows, 0]);
  const step = { targets: [v.assign(s.op('UnsortedSegmentSum', [taken, rows, ROWS]), 'AssignSubVariableOp')] };
  assert.deepEqual(runBoth(s, [init, step, step, whole]).slice(1, 3).map(plainOps), [[], []]);
});

test('work on a few rows copies the table neither out nor in', (t) => {
  const s = sketch();
  const { init, dense, sparse } = table(s);
  withSession(s, (session) => {
    for (const request of [init, dense]) session.run(namesOf(s, request));
    const copies = ['read', 'write'].map((name) => t.mock.method(Lanes.prototype, name));
    for (const request of sparse.slice(1).flatMap((change) => [change, dense])) session.run(namesOf(s, request));
    const sizes = copies.flatMap(({ mock }) => mock.calls.map((call) => call.this.length));
    assert.ok(sizes.length > 0 && !sizes.includes(ROWS * WIDTH), `copied ${sizes}`);
  });
});

test('in any order, they give what the plain path gives, and leave earlier results alone', () => {
  const random = seededRandom(SEED);
  for (let round = 0; round < 3 * EFFORT; round++) {
    const s = sketch();
    const { init, dense, sparse, whole, copy } = table(s);
    const requests = [init, ...repeat(40, () => random.pick([dense, dense, ...sparse, whole, copy])), whole];
    const [expected, actual] = [plainSession(s.graph), compiledSession(s.graph, backend)].map((session) => {
      const results = requests.flatMap((request) => session.run(namesOf(s, request)));
      session.close();
      return results;
    });
    expected.forEach((tensor, i) => assertSameTensor(actual[i], tensor, `result ${i} of round ${round}`));
  }
});

test('a run that is left does not see half of a change to the rows', async () => {
  const s = sketch();
  const { v, init, dense, sparse } = table(s);
  const slow = s.op('MatMul', [
    s.op('Tanh', [s.op('MatMul', [v.read(), s.input([WIDTH, 3000])])]),
    s.input([3000, WIDTH]),
  ]);
  const reading = namesOf(s, { fetches: [s.op('Mul', [slow, v.read()])] });
  const session = compiledSession(s.graph, backend);
  // Changes that come quickly make the reader use the table where it lies.
  for (const request of [init, dense, dense, dense]) [namesOf(s, request), reading].forEach((run) => session.run(run));
  const [before] = session.run(reading);
  const running = session.runAsync(reading);
  await new Promise(setImmediate);
  session.run(namesOf(s, sparse[1]));
  const [[during], [after]] = [await running, session.run(reading)];
  session.close();
  assert.notDeepEqual(before.data(), after.data());
  assert.ok([before, after].some((whole) => isDeepStrictEqual(whole.data(), during.data())));
});
