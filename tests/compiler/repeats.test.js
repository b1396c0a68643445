// Plain ops that compute the same run once, and no others do.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { runBoth, sketch } from '../support/cluster-runs.js';
import { plainOps } from '../support/fast-path.js';

/** How often `type` runs among the outputs of `build`, in a graph that is large enough. */
function runsOf(type, build) {
  const s = sketch();
  let x = s.input([3, 4]);
  for (let i = 0; i < 64; i++) x = s.op('Neg', [x]);
  const { fetches, before = [] } = build(s, x);
  const steps = runBoth(s, [...before, { fetches }]).at(-1);
  return plainOps(steps).filter((kind) => kind === type).length;
}

/** An op that has no generated kernel, and takes a constant and an attr. */
const fitted = (s, x, n, attrs) =>
  s.op('MatrixSolveLs', [x, x, s.constant(tf.tensor(1 + n, { dtype: 'float64' }))], attrs);

test('equal ops on equal constants and equal results run once', () => {
  const choices = (s, x) => ({ fetches: [0, 1, 2].map(() => fitted(s, s.op('Abs', [x]), 1)) });
  assert.equal(runsOf('MatrixSolveLs', choices), 1);
});

test('another attr, constant or output is another op', () => {
  const choices = (s, x) => ({
    fetches: [
      fitted(s, x, 1),
      fitted(s, x, 0),
      fitted(s, x, 1, { fast: false }),
      ...s.ops('Split', [1, x], { num_split: 2 }).outputs.map((half) => fitted(s, half, 1)),
      ...[0, -0].map((zero) => fitted(s, s.op('RealDiv', [x, s.constant(tf.tensor(zero))]), 1)),
      ...[0, 1].map(() => fitted(s, s.op('Mul', [x, s.input([])]), 1)),
      ...[0, 1].map(() => fitted(s, s.op('Mul', [x, s.constant(s.values([5, 3, 4]))]), 1)),
    ],
  });
  assert.equal(runsOf('MatrixSolveLs', choices), 11);
});

test('texts that only look alike when they are joined are told apart', () => {
  const lists = [
    ['a,b', 'c'],
    ['a', 'b,c'],
  ];
  const joined = (s, x, texts) =>
    s.op('Pack', [
      s.op('AsString', [s.op('Sum', [s.op('Sign', [x]), [0, 1]])]),
      s.op('GatherV2', [s.constant(tf.tensor(texts)), 0, 0]),
    ]);
  const lengths = (s, x) => ({ fetches: lists.map((texts) => s.op('StringLength', [joined(s, x, texts)])) });
  assert.equal(runsOf('StringLength', lengths), 2);
});

test('random ops, and reads of a reference that changes between them, all run', () => {
  const shuffles = (s, x) => ({
    fetches: [0, 1].map(() => fitted(s, s.op('RandomShuffle', [x], { seed: 1 }), 0)),
  });
  assert.equal(runsOf('RandomShuffle', shuffles), 2);
  const reads = (s, x) => {
    const ref = s.op('VariableV2', [], { dtype: 'float32', shape: [3, 4] });
    const first = s.op('TruncateDiv', [ref, x]);
    const change = s.ops('AssignAdd', [ref, s.op('Cos', [first])]);
    const second = s.op('TruncateDiv', [ref, x], {}, { controlInputs: [change] });
    return {
      before: [{ targets: [s.ops('Assign', [ref, s.constant(s.values([3, 4]))])] }],
      fetches: [x, first, second],
    };
  };
  assert.equal(runsOf('TruncateDiv', reads), 2);
});
