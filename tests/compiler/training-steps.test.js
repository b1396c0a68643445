// What a training step has beside its arithmetic: random streams, optimizers, and the lists of a loop's gradient.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as tf from '../../dist/index.js';
import { addFunction, backend, int64, runBoth, sketch, variable } from '../support/cluster-runs.js';
import { compiledSession, plainOps, plainSession } from '../support/fast-path.js';

const int = (s, value) => s.constant(tf.tensor(value, { dtype: 'int32' }));
const assertCompiled = (runs) => runs.forEach((steps) => assert.deepEqual(plainOps(steps), []));

describe("a node's own random stream", () => {
  const uniform = (s, shape) => s.ops('RandomUniform', [shape], { dtype: 'float32', seed: 3, seed2: 4 });

  test('goes on from run to run, whatever the shapes, and whether or not its numbers are used', () => {
    const s = sketch();
    const x = s.fed(s.values([5]), [-1]);
    const drawing = uniform(s, s.op('Shape', [x]));
    const fetches = [s.op('Mul', [drawing.outputs[0], x])];
    const of = (size) => ({ [x.name]: s.values([size]) });
    assertCompiled(
      runBoth(s, [{ fetches }, { fetches }, { feeds: of(1100), fetches }, { targets: [drawing] }, { fetches }]),
    );
  });

  test('carries into the second word of its counter', () => {
    const s = sketch();
    const sides = [0, 1].map(() => s.fed(s.values([60]), [-1]));
    const drawing = uniform(s, s.op('ConcatV2', [...sides.map((side) => s.op('Shape', [side])), 0]));
    // Each number moves the stream on by 256 blocks, so this stops 256 short of 2^32.
    const feeds = { [sides[0].name]: s.values([4095]), [sides[1].name]: s.values([4097]) };
    assertCompiled(runBoth(s, [{ feeds, targets: [drawing] }, { fetches: drawing.outputs }]));
  });

  test('moves on once in a run that starts again on the plain path', () => {
    const s = sketch();
    const count = s.fed(int64([1]));
    const noise = uniform(s, [40]).outputs[0];
    const fetches = [noise, s.op('Cast', [count], { DstT: 'float32' })];
    const runs = runBoth(s, [{ fetches }, { feeds: { [count.name]: int64([2 ** 40]) }, fetches }, { fetches }]);
    assert.deepEqual(runs.map(plainOps), [[], ['Cast'], []]);
  });

  test('gives each iteration of an unrolled loop its own numbers', () => {
    const s = sketch();
    const initial = [int(s, 0), s.input([9])];
    const cond = addFunction(s, 'cond', initial, (f, i) => [f.op('Less', [i, 3])]);
    const body = addFunction(s, 'body', initial, (f, i, x) => [
      f.op('AddV2', [i, 1]),
      f.op('Sub', [uniform(f, [9]).outputs[0], x]),
    ]);
    const fetches = [s.ops('While', initial, { cond, body }).outputs[1]];
    assertCompiled(runBoth(s, [{ fetches }, { fetches }]));
  });

  test('gives runs that overlap different numbers', async () => {
    const s = sketch();
    const request = { fetches: [uniform(s, [300_000]).outputs[0].name] };
    const [compiled, plain] = [compiledSession(s.graph, backend), plainSession(s.graph)];
    const firsts = (runs) => runs.map(([numbers]) => numbers.data()[0]).sort();
    const overlapping = await Promise.all([0, 1, 2].map(() => compiled.runAsync(request)));
    assert.deepEqual(firsts(overlapping), firsts([0, 1, 2].map(() => plain.run(request))));
    compiled.close();
  });
});

describe('optimizers that are one op', () => {
  // The number of variables, and of the scalars before and after the gradient.
  for (const [name, variables, before, after, attrs] of [
    ['GradientDescent', 1, 1, 0],
    ['Momentum', 2, 1, 1, { use_nesterov: true }],
    ['KerasMomentum', 2, 1, 1],
    ['Adagrad', 2, 1, 0, { update_slots: false }],
    ['AdagradV2', 2, 2, 0],
    ['Adadelta', 3, 3, 0],
    ['RMSProp', 3, 4, 0],
    ['CenteredRMSProp', 4, 4, 0],
    ['Adam', 3, 6, 0],
  ]) {
    test(name, () => {
      const s = sketch();
      const shape = [7, 23];
      const slots = Array.from({ length: variables }, (_, i) => variable(s, shape, `v${i}`));
      // Later slots are smaller, so that no variance is negative.
      const starts = slots.map((slot, i) => slot.assign(s.input(shape, () => s.random.float(1, 2) / 4 ** i)));
      const scalars = (count) => Array.from({ length: count }, () => s.weights([], () => s.random.float(0.5, 0.9)));
      const inputs = [...slots.map(({ handle }) => handle), ...scalars(before), s.input(shape), ...scalars(after)];
      const update = s.ops(`ResourceApply${name}`, inputs, attrs);
      const step = { fetches: slots.map((slot) => slot.read(update)) };
      assertCompiled(runBoth(s, [{ targets: starts }, step, step, step]).slice(1));
    });
  }

  test('one variable in two roles is left to the plain kernel', () => {
    const s = sketch();
    const v = variable(s, [20]);
    const update = s.ops('ResourceApplyMomentum', [v.handle, v.handle, s.input([]), s.input([20]), s.input([])]);
    const [, steps] = runBoth(s, [{ targets: [v.init] }, { fetches: [v.read(update)] }]);
    assert.ok(plainOps(steps).includes('ResourceApplyMomentum'));
  });
});

describe('lists', () => {
  const floats = { element_dtype: 'float32' };

  /** A loop that keeps its states and their shapes, and one that takes them back to sum over a broadcast. */
  function thereAndBack(s, count, limit = -1) {
    const loop = (name, initial, step) => {
      const all = [int(s, 0), count, ...initial];
      const cond = addFunction(s, `${name}_cond`, all, (f, i, end) => [f.op('Less', [i, end])]);
      const body = addFunction(s, name, all, (f, i, end, ...state) => [
        f.op('AddV2', [i, 1]),
        end,
        ...step(f, ...state),
      ]);
      return s.ops('While', all, { cond, body }).outputs.slice(2);
    };
    const empty = ['float32', 'int32'].map((element_dtype) => s.op('EmptyTensorList', [-1, limit], { element_dtype }));
    const [, ...kept] = loop('there', [s.input([3, 20]), ...empty], (f, x, states, shapes) => [
      f.op('Tanh', [x]),
      f.op('TensorListPushBack', [states, x]),
      [x, x].reduce((list, kept) => f.op('TensorListPushBack', [list, f.op('Shape', [kept])]), shapes),
    ]);
    const [total] = loop('back', [s.input([20]), ...kept], (f, sum, states, shapes) => {
      const [fewerStates, x] = f.ops('TensorListPopBack', [states, -1], floats).outputs;
      const [fewerShapes, shape] = f.ops('TensorListPopBack', [shapes, -1], { element_dtype: 'int32' }).outputs;
      const [, axes] = f.ops('BroadcastGradientArgs', [shape, [20]]).outputs;
      const product = f.op('Mul', [f.op('Reshape', [x, shape]), sum]);
      const [fewestShapes, same] = f.ops('TensorListPopBack', [fewerShapes, -1], { element_dtype: 'int32' }).outputs;
      const spread = f.op('StridedSliceGrad', [same, [0], [3], [1], product]);
      return [f.op('Reshape', [f.op('Sum', [spread, axes]), [20]]), fewerStates, fewestShapes];
    });
    return total;
  }

  test('loops that push and pop are unrolled', () => {
    const s = sketch();
    s.check([thereAndBack(s, int(s, 4))]);
  });

  test('where they cannot be, the shapes that are popped still let the body be compiled', () => {
    const s = sketch();
    const steps = s.check([thereAndBack(s, s.fed(tf.tensor(4, { dtype: 'int32' })))], { allowPlain: true });
    assert.ok(plainOps(steps).includes('TensorListPopBack'));
    assert.deepEqual(
      plainOps(steps).filter((type) => /Sum|Mul|Tanh|Slice/.test(type)),
      [],
    );
  });

  test('a list that is full is reported', () => {
    const s = sketch();
    const { name } = thereAndBack(s, int(s, 4), 3);
    const session = compiledSession(s.graph, backend);
    assert.throws(() => session.run({ feeds: s.feeds, fetches: [name] }), /the list is full/);
    session.close();
  });

  test('lists are added and zeroed, and what is not set reads as zeros', () => {
    const s = sketch();
    const holding = (...positions) =>
      positions.reduce(
        (list, i) => s.op('TensorListSetItem', [list, i, s.input([18])]),
        s.op('TensorListReserve', [-1, 4], floats),
      );
    const sum = s.op('AddN', [holding(0, 1), holding(1, 2), s.op('ZerosLike', [holding(2)])]);
    const unset = s.op('TensorListGetItem', [sum, 3, -1], floats);
    s.check([s.op('TensorListStack', [sum, -1], floats), s.op('Exp', [unset])]);
  });

  test("a variable's shape is known while it is compiled", () => {
    const s = sketch();
    const v = variable(s, [4, 5]);
    const y = s.op('Tanh', [s.op('Reshape', [s.input([20]), s.op('VariableShape', [v.handle])])]);
    const reshape = v.assign(s.input([10, 2]));
    const runs = runBoth(s, [{ targets: [v.init] }, { fetches: [y] }, { targets: [reshape] }, { fetches: [y] }]);
    assertCompiled([runs[1], runs[3]]);
  });
});
