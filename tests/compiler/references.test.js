// Training steps on TensorFlow 1's variables, which are compiled as if they were resource variables.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { runBoth, sketch, withSession } from '../support/cluster-runs.js';
import { plainOps } from '../support/fast-path.js';

function reference(s, value) {
  const ref = s.op('VariableV2', [], { dtype: value.dtype, shape: value.shape });
  return { ref, init: s.ops('Assign', [ref, s.constant(value)]) };
}

/** A dense layer that `Momentum` trains, at a rate that the step then lowers. */
function trainingStep() {
  const s = sketch();
  const float = (value) => s.constant(tf.tensor(value));
  const variables = [s.values([6, 20]), s.values([6, 20]), tf.tensor(0.1)].map((value) => reference(s, value));
  const [w, accum, rate] = variables.map(({ ref }) => ref);
  const x = s.input([5, 6]);
  const y = s.op('Tanh', [s.op('MatMul', [x, s.op('Identity', [w])])]);
  const gradient = s.op('MatMul', [x, y], { transpose_a: true });
  const updated = s.op('ApplyMomentum', [w, accum, rate, gradient, float(0.9)], { use_nesterov: true });
  const lowered = s.op('Mul', [rate, float(0.5)], {}, { controlInputs: [updated.operation] });
  const decay = s.ops('Assign', [rate, lowered]);
  return { s, float, y, w, accum, rate, updated, decay, inits: variables.map(({ init }) => init) };
}

test('a step is compiled whole, and other runs see what it did', () => {
  const { s, y, w, accum, rate, decay, inits } = trainingStep();
  const [step, look] = [{ fetches: [y], targets: [decay] }, { fetches: [w, accum, rate] }];
  const runs = runBoth(s, [{ targets: inits }, step, step, look, step, { targets: inits }, look, step, look]);
  for (const i of [1, 2, 4, 7]) assert.deepEqual(plainOps(runs[i]), []);
});

test('a reference gives the value at the time that it is used or fetched', () => {
  const { s, float, w, rate, updated, decay, inits } = trainingStep();
  const twice = s.op('AssignSub', [s.op('AssignAdd', [decay.outputs[0], float(3)]), float(1)]);
  const afterwards = s.op('Neg', [w], {}, { controlInputs: [updated.operation] });
  const step = { fetches: [updated, afterwards, s.op('Abs', [updated]), twice, s.op('Exp', [twice]), rate, w] };
  runBoth(s, [{ targets: inits }, step, step]);
});

test('rows are updated beside it', () => {
  const { s, float, accum, updated, inits } = trainingStep();
  const table = reference(s, s.values([9, 20]));
  const rows = s.op('Slice', [updated, [0, 0], [3, 20]]);
  const scattered = s.op('ScatterSub', [s.op('ScatterAdd', [table.ref, [1, 1, 7], rows]), [0, 1, 2], rows]);
  const sparse = s.op('SparseApplyMomentum', [updated, accum, float(0.1), rows, [5, 0, 5], float(0.5)]);
  const step = { fetches: [scattered, sparse] };
  runBoth(s, [{ targets: [...inits, table.init] }, step, step]);
});

test('a step with another use of a reference stays as it is', () => {
  const { s, y, updated, inits } = trainingStep();
  const step = { fetches: [y, s.op('IsVariableInitialized', [updated])] };
  const [, steps] = runBoth(s, [{ targets: inits }, step]);
  assert.ok(plainOps(steps).includes('ApplyMomentum'));
});

test('a step before the variables are initialized names one, and works once they are', () => {
  const { s, w, decay, inits } = trainingStep();
  withSession(s, (session) => {
    const step = { feeds: s.feeds, targets: [decay.name] };
    const message = new RegExp(`variable '${w.operation.name}' is not initialized`);
    assert.throws(() => session.run(step), { code: 'FAILED_PRECONDITION', message });
    session.run({ targets: inits.map(({ name }) => name) });
    assert.deepEqual(session.run(step), []);
  });
});
