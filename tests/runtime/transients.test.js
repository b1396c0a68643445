// The arrays of intermediate results are used again, but never one that something can still read. The test sessions spoil
// each array that is given back, and follow even small ones.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { defineOp } from '../../dist/kernel.js';
import { addFunction, variable } from '../support/cluster-runs.js';
import {
  assertSameTensor,
  BACKENDS,
  EFFORT,
  plainSession,
  poisoningOptimizer,
  SEED,
  Sketch,
} from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const backend = BACKENDS.find(({ lender }) => lender);
const skip = !backend && 'this machine has no machine-code back end';
const SHAPE = [40, 8];
const SPEC = { dtype: 'float32', shape: SHAPE };

const int = (s, value) => s.constant(tf.tensor(value, { dtype: 'int32' }));

/** A plain kernel whose result is a fresh array. */
function shuffled(s, x) {
  const order = s.random.shuffled(Array.from({ length: SHAPE[0] }, (_, i) => i));
  return s.op('DynamicStitch', [order, x]);
}

const kept = [];
defineOp('KeepForLater', {
  inputs: ['x: float'],
  outputs: ['y: float'],
  kernel: (_, [x]) => (kept.push([x, x.data()]), [x]),
});

/** Each gives a tensor of `SHAPE`. */
const STEPS = {
  shuffled,
  compiled: (s, x, y) => s.op('Tanh', [s.op('AddV2', [x, y])]),
  alias: (s, x) => s.op('EnsureShape', [s.op('Snapshot', [x])], { shape: SHAPE }),
  'passed through a cluster': (s, x, y) => s.op('Reshape', [x, s.op('Shape', [shuffled(s, s.op('Tanh', [y]))])]),
  'refused by a cluster': (s, x) =>
    s.op('Tanh', [s.op('Tile', [s.op('Tanh', [x]), s.fed(tf.tensor([1, 1], { dtype: 'int32' }))])]),
  'hidden in a list'(s, x, y) {
    const empty = s.op('EmptyTensorList', [SHAPE, -1], { element_dtype: 'float32' });
    const list = s.op('TensorListPushBack', [empty, x]);
    const later = { controlInputs: [shuffled(s, shuffled(s, y)).operation] };
    return s.ops('TensorListPopBack', [list, SHAPE], { element_dtype: 'float32' }, later).outputs[1];
  },
  'kept by a variable'(s, x, y, { v }) {
    const before = v.read(...v.last);
    v.last = [s.ops('AssignVariableOp', [v.handle, x], {}, { controlInputs: [before.operation] })];
    return s.op('Tanh', [s.op('Sub', [before, y])]);
  },
  "kept by a user's op": (s, x) => s.op('KeepForLater', [x]),
  'carried by a loop'(s, x) {
    const specs = [{ dtype: 'int32', shape: [] }, SPEC];
    const name = `f${s.notes.length}`;
    const cond = addFunction(s, `${name}_cond`, specs, (f, i) => [f.op('Less', [i, int(f, 3)])]);
    const body = addFunction(s, `${name}_body`, specs, (f, i, z) => [
      f.op('AddV2', [i, int(f, 1)]),
      shuffled(f, shuffled(f, z)),
    ]);
    return s.ops('While', [int(s, 0), x], { cond, body }).outputs[1];
  },
};

function sessionOf(s, recycled) {
  return new tf.Session(s.graph, { optimizer: (resolve) => poisoningOptimizer(resolve, backend, recycled) });
}

test('results stay as they were, whatever holds on to them', { skip }, async () => {
  let reused = 0;
  for (let seed = SEED; seed < SEED + 60 * EFFORT; seed++) {
    const s = new Sketch(seededRandom(seed));
    const { pick, chance } = s.random;
    const v = { ...variable(s, SHAPE), last: [] };
    const values = [s.input(SHAPE), shuffled(s, s.constant(s.values(SHAPE)))];
    for (let i = 0; i < 10; i++) {
      const step = chance(0.4) ? pick([shuffled, STEPS.compiled]) : pick(Object.values(STEPS));
      values.push(step(s, chance(0.7) ? values.at(-1) : pick(values), pick(values), { v }));
    }
    const fetches = [values.at(-1), pick(values.slice(1))].map(({ name }) => name);
    const targets = v.last.map(({ name }) => name);
    const requests = [0, 1, 2, 3].map(() => ({
      feeds: { ...s.feeds, [values[0].name]: s.values(SHAPE) },
      fetches,
      targets,
    }));
    const recycled = [];
    const results = [];
    for (const session of [plainSession(s.graph), sessionOf(s, recycled)]) {
      session.run({ targets: [v.init.name] });
      const all = [];
      for (const request of requests) all.push(...(await session[seed % 4 ? 'run' : 'runAsync'](request)));
      results.push(all);
      session.close();
    }
    results[1].forEach((y, i) => assertSameTensor(y, results[0][i], `seed ${seed}: ${s.notes.join('')}`));
    for (const [x, data] of kept.splice(0)) assert.deepEqual(x.data(), data, `seed ${seed}`);
    if (recycled.length) reused++;
  }
  assert.ok(reused > 30 * EFFORT, `only ${reused} graphs gave an array back`);
});

test('once warm, a run takes new memory only for its result', { skip }, () => {
  const s = new Sketch(seededRandom(SEED));
  const steps = [shuffled, STEPS.compiled, shuffled, STEPS['refused by a cluster'], shuffled];
  const y = s.op('Sum', [steps.reduce((x, step) => step(s, x, x), s.input(SHAPE)), [0, 1]]);
  const recycled = [];
  const session = sessionOf(s, recycled);
  const buffersAfter = (runs) => {
    while (runs--) session.run({ feeds: s.feeds, fetches: [y.name] });
    return new Set(recycled).size;
  };
  const warm = buffersAfter(4);
  assert.equal(buffersAfter(5), warm);
  assert.ok(recycled.length >= 5 * steps.length);
  session.close();
});
