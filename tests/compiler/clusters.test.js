// How clusters treat variables, loops, changing shapes, and what they cannot compile.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { computeCompiled } from '../../dist/compiler/single-op.js';
import * as tf from '../../dist/index.js';
import { BoundOp } from '../../dist/kernel/bound-op.js';
import { runOp, STATELESS } from '../../dist/kernel/compose.js';
import { assertSameTensor, compiledSession, observedRun, plainOps } from '../support/fast-path.js';
import { addFunction, backend, int64, runBoth, sketch, variable, withSession } from '../support/cluster-runs.js';

describe('variables', () => {
  test('a folded variable is never stale, however it is changed', () => {
    const s = sketch();
    const v = variable(s, [5, 20]);
    const y = s.op('MatMul', [s.input([3, 5]), s.op('Tanh', [v.read()])]);
    const changes = [
      v.assign(s.input([5, 20])),
      v.assign(s.input([5, 20]), 'AssignAddVariableOp'),
      s.ops('ResourceScatterUpdate', [v.handle, [1], s.input([1, 20])]),
      v.assign(s.input([5, 7])),
    ].map((op) => ({ targets: [op] }));
    const calls = (count) => new Array(count).fill({ fetches: [y] });
    runBoth(s, [
      { targets: [v.init] },
      ...[10, 10, 1, 1].flatMap((count, i) => [...calls(count), changes[i]]),
      ...calls(2),
    ]);
  });

  test('a variable is read in the cluster that needs it, not in an earlier one', () => {
    const s = sketch();
    const v = variable(s, [33]);
    const decayed = s.op('Mul', [v.read(), s.constant(s.values([]))]);
    const plain = s.op('BesselJ0', [s.op('Tanh', [s.input([33])])]);
    const step = { targets: [v.assign(s.op('AddV2', [decayed, plain]))] };
    const runs = runBoth(s, [{ targets: [v.init] }, step, step, { fetches: [v.read()] }]);
    assert.deepEqual(plainOps(runs[2]), ['BesselJ0']);
    assert.match(runs[2].map(({ kind }) => kind).join('; '), /Mul\+AddV2/);
  });

  test('a read that is needed late still comes before a write that nothing orders it with', () => {
    for (const type of ['AssignAddVariableOp', 'ResourceScatterAdd']) {
      const s = sketch();
      const v = variable(s, [2, 20]);
      const plain = s.op('BesselJ0', [s.op('Tanh', [s.input([20])])]);
      const y = s.op('AddV2', [v.read(), plain]);
      const write = s.ops(type, [v.handle, ...(type === 'ResourceScatterAdd' ? [[0, 1]] : []), s.input([2, 20])]);
      const step = { fetches: [y], targets: [write] };
      runBoth(s, [{ targets: [v.init] }, step, step]);
    }
  });

  test('a variable that is deleted and made again is read afresh', () => {
    const s = sketch();
    const v = variable(s, [4]);
    const y = s.op('Mul', [s.input([4]), v.read()]);
    const again = [{ targets: [s.ops('DestroyResourceOp', [v.handle])] }, { targets: [v.assign(s.input([4]))] }];
    runBoth(s, [{ targets: [v.init] }, { fetches: [y] }, ...again, { fetches: [y] }]);
  });

  test('a cluster that updates a variable sees each value in turn, and earlier results stay', () => {
    const s = sketch();
    const v = variable(s, [33]);
    const before = v.read();
    const update = v.assign(s.op('Mul', [before, s.input([33])]), 'AssignSubVariableOp');
    const step = { fetches: [before, s.op('Square', [v.read(update)])] };
    const steps = runBoth(s, [{ targets: [v.init] }, step, step, step]);
    assert.deepEqual(plainOps(steps.at(-1)), []);
  });

  test('variables that are updated in place, swapped and changed from outside stay right', () => {
    const s = sketch();
    const [v, w] = ['v', 'w'].map((name) => variable(s, [6, 6], name));
    const [oldV, oldW] = [v.read(), w.read()];
    const step = {
      targets: [v.assign(s.op('Tanh', [s.op('MatMul', [oldV, oldW])])), w.assign(s.op('Sub', [oldW, oldV]))],
    };
    const turn = { targets: [v.assign(s.op('Transpose', [oldV, [1, 0]]))] };
    const both = { controlInputs: [oldV.operation, oldW.operation] };
    const targets = [
      s.ops('AssignVariableOp', [v.handle, oldW], {}, both),
      s.ops('AssignVariableOp', [w.handle, oldV], {}, both),
    ];
    const swap = { targets, fetches: [s.op('Neg', [oldV])] };
    const scatter = { targets: [s.ops('ResourceScatterAdd', [w.handle, [2], s.input([1, 6])])] };
    const look = { fetches: [oldV, oldW] };
    runBoth(s, [
      { targets: [v.init, w.init] },
      step,
      step,
      look,
      step,
      turn,
      turn,
      swap,
      step,
      swap,
      scatter,
      step,
      step,
      look,
    ]);
  });

  test('a value that was read does not change with later updates, or with closing', () => {
    const s = sketch();
    const v = variable(s, [40]);
    const [value, double] = [v.read(), v.assign(s.op('AddV2', [v.read(), v.read()]))];
    const history = [];
    withSession(s, (session) => {
      session.run({ targets: [v.init.name] });
      for (let i = 0; i < 3; i++) {
        session.run({ targets: [double.name] });
        history.push(session.run({ fetches: [value.name] })[0]);
      }
    });
    assert.deepEqual(
      history.map((tensor) => tensor.data()[7] / history[0].data()[7]),
      [1, 2, 4],
    );
  });

  test('reading too early fails as on the plain path, and compiles once the variable has a value', () => {
    const s = sketch();
    const v = variable(s, [4]);
    const request = { feeds: s.feeds, fetches: [s.op('Mul', [s.input([4]), v.read()]).name] };
    withSession(s, (session) => {
      assert.throws(() => session.run(request), { code: 'FAILED_PRECONDITION' });
      session.run({ targets: [v.init.name] });
      assert.deepEqual(plainOps(observedRun(session, request).steps), []);
    });
  });

  test('a failed run writes nothing', () => {
    const s = sketch();
    const v = variable(s, [3]);
    const indices = s.fed(tf.tensor([0, 1, 3], { dtype: 'int32' }));
    const update = v.assign(s.op('GatherV2', [s.op('Neg', [v.read()]), indices, 0]));
    const value = v.read();
    withSession(s, (session) => {
      session.run({ targets: [v.init.name] });
      const [before] = session.run({ fetches: [value.name] });
      assert.throws(() => session.run({ feeds: s.feeds, targets: [update.name] }), {
        code: 'INVALID_ARGUMENT',
        message: /GatherV2.*3/,
      });
      assert.deepEqual(session.run({ fetches: [value.name] })[0].data(), before.data());
    });
  });

  test('a reference variable is folded until it changes', () => {
    const s = sketch();
    const v = s.op('VariableV2', [], { dtype: 'float32', shape: [6, 18] });
    const y = { fetches: [s.op('MatMul', [s.input([2, 6]), s.op('Identity', [v])])] };
    const [init, update] = ['Assign', 'AssignAdd'].map((type) => ({ targets: [s.ops(type, [v, s.input([6, 18])])] }));
    runBoth(s, [init, y, y, update, y, update, y, update, y]);
  });
});

describe('control flow', () => {
  /** A recurrent layer over the rows of `x`, for `count` steps. */
  function recurrence(s, x, count) {
    const [, batch, width] = x.shape;
    const rows = s.op('TensorListFromTensor', [x, [batch, width]]);
    const collected = s.op('TensorListReserve', [-1, x.shape[0]], { element_dtype: 'float32' });
    const initial = [s.constant(tf.tensor(0, { dtype: 'int32' })), count, s.input([batch, 20]), rows, collected];
    const cond = addFunction(s, 'cond', initial, (f, i, limit) => [f.op('Less', [i, limit])]);
    const body = addFunction(s, 'body', initial, (f, i, limit, state, inputs, outputs) => {
      const row = f.op('TensorListGetItem', [inputs, i, [batch, width]], { element_dtype: 'float32' });
      const weigh = (value) =>
        f.op('MatMul', [value, f.constant(f.values([value.shape[1], 20], () => f.random.float(-0.2, 0.2)))]);
      const next = f.op('Tanh', [f.op('AddV2', [weigh(row), weigh(state)])]);
      return [f.op('AddV2', [i, 1]), limit, next, inputs, f.op('TensorListSetItem', [outputs, i, next])];
    });
    const { outputs } = s.ops('While', initial, { cond, body });
    return [outputs[2], s.op('TensorListStack', [outputs[4], [batch, 20]], { element_dtype: 'float32' })];
  }

  test('a loop of known length is unrolled, and its inputs are multiplied at once', () => {
    const s = sketch();
    const steps = s.check(recurrence(s, s.input([6, 3, 7]), s.constant(tf.tensor(5, { dtype: 'int32' }))));
    assert.equal(steps.filter((step) => step.kind.includes('MatMul')).length, 5 + 1);
  });

  test('a loop is unrolled after an op on the plain path too', () => {
    const s = sketch();
    const x = s.op('BesselJ0', [s.input([6, 3, 7])]);
    const steps = s.check(recurrence(s, x, s.constant(tf.tensor(6, { dtype: 'int32' }))), { allowPlain: true });
    assert.deepEqual(plainOps(steps), ['BesselJ0']);
  });

  test('a loop whose length is data runs its compiled body', () => {
    const s = sketch();
    const steps = s.check(recurrence(s, s.input([6, 3, 7]), s.fed(tf.tensor(4, { dtype: 'int32' }))), {
      allowPlain: true,
    });
    assert.ok(!plainOps(steps).includes('MatMul'));
    assert.equal(steps.filter((step) => step.kind.includes('MatMul')).length, 2 * 4);
  });

  /** Multiplies a state by weights, which are a loop variable or in one, as often as a feed says. */
  function repeatedProduct(s, weights, read = (_, same) => same) {
    const initial = [s.constant(tf.tensor(0, { dtype: 'int32' })), s.fed(tf.tensor(12, { dtype: 'int32' }))];
    initial.push(s.input([2, 80]), weights);
    const cond = addFunction(s, 'cond', initial, (f, i, limit) => [f.op('Less', [i, limit])]);
    const body = addFunction(s, 'body', initial, (f, i, limit, state, w) => [
      f.op('AddV2', [i, 1]),
      limit,
      f.op('Softmax', [f.op('MatMul', [state, read(f, w)], { transpose_b: true })]),
      w,
    ]);
    return s.ops('While', initial, { cond, body }).outputs[2];
  }
  const packsWeights = (steps) => steps.some((step) => step.kind.includes('packing'));

  test('weights that are passed to a loop are packed once, and are never stale', () => {
    const frozen = sketch();
    const y = repeatedProduct(frozen, frozen.constant(frozen.values([80, 80])));
    assert.equal(packsWeights(runBoth(frozen, [{ fetches: [y] }])[0]), false);

    const s = sketch();
    const v = variable(s, [80, 80]);
    const [call, change] = [{ fetches: [repeatedProduct(s, v.read())] }, { targets: [v.assign(s.input([80, 80]))] }];
    const steps = runBoth(s, [{ targets: [v.init] }, call, change, call]);
    assert.equal(packsWeights(steps[1]), false);
  });

  test("a loop's body is not compiled again in each step of training", () => {
    const s = sketch();
    const v = variable(s, [80, 80]);
    const y = repeatedProduct(s, v.handle, (f, handle) => f.op('ReadVariableOp', [handle], { dtype: 'float32' }));
    const change = v.assign(s.input([80, 80]), 'AssignAddVariableOp');
    let allocations = 0;
    const counting = { ...backend, allocate: (bytes) => (allocations++, backend.allocate(bytes)) };
    const session = compiledSession(s.graph, counting);
    session.run({ targets: [v.init.name] });
    const counts = [0, 1, 2, 3].map(() => {
      session.run({ feeds: s.feeds, fetches: [y.name] });
      session.run({ feeds: s.feeds, targets: [change.name] });
      return allocations;
    });
    session.close();
    assert.equal(counts[3], counts[1]);
  });

  test('a branch is chosen by data or by shape', () => {
    const s = sketch();
    const x = s.input([9]);
    const [then_branch, else_branch] = ['Exp', 'Neg'].map((type) =>
      addFunction(s, `apply_${type}`, [x], (f, y) => [f.op(type, [y])]),
    );
    const choose = (condition) => s.op('If', [condition, x], { then_branch, else_branch, Tout: ['float32'] });
    s.check([choose(s.op('Greater', [s.op('Size', [x]), 5]))]);
    for (const flag of [true, false]) {
      const steps = s.check([s.op('Abs', [choose(s.fed(tf.tensor(flag)))])], { allowPlain: true });
      assert.deepEqual(plainOps(steps), ['If']);
    }
  });

  test('nodes that can be dead apart are not fused', () => {
    const s = sketch();
    const predicate = s.fed(tf.tensor(true));
    const [no, yes] = s.ops('Switch', [s.op('Tanh', [s.input([40])]), s.op('LogicalNot', [predicate])]).outputs;
    const merged = s.op('Merge', [s.op('Square', [s.op('Exp', [no])]), s.op('Neg', [s.op('Abs', [yes])])]);
    const fetches = [s.op('Sigmoid', [merged])];
    const steps = runBoth(
      s,
      [false, true].map((flag) => ({ feeds: { ...s.feeds, [predicate.name]: flag }, fetches })),
    );
    const kinds = steps.map((run) => run.filter((step) => step.compiled).map((step) => step.kind));
    assert.deepEqual(kinds, [
      ['Tanh 40', 'LogicalNot 1', 'Abs+Neg 40', 'Sigmoid 40'],
      ['Tanh 40', 'LogicalNot 1', 'Exp+Square 40', 'Sigmoid 40'],
    ]);
  });

  test('calls are inlined, and fused across', () => {
    const s = sketch();
    const x = s.op('Exp', [s.input([30])]);
    const f = addFunction(s, 'square', [x], (body, y) => [body.op('Square', [y])]);
    const steps = s.check([s.op('Neg', [s.op('StatefulPartitionedCall', [x], { f, Tout: ['float32'] })])]);
    assert.deepEqual(
      steps.map((step) => step.kind),
      ['Exp+Square+Neg 30'],
    );
  });

  test('an assertion on data is checked on each run', () => {
    const s = sketch();
    const x = s.input([3]);
    const isSmall = s.op('All', [s.op('Less', [x, s.constant(tf.tensor(5))]), 0]);
    const check = s.ops('Assert', [isSmall, s.constant(tf.tensor('too large'))]);
    const y = s.op('Neg', [x], {}, { controlInputs: [check] });
    s.check([y]);
    withSession(s, (session) => {
      assert.throws(() => session.run({ feeds: { [x.name]: [1, 9, 1] }, fetches: [y.name] }), {
        code: 'INVALID_ARGUMENT',
        message: /too large/,
      });
    });
  });
});

describe('what cannot be compiled', () => {
  test('a large int64 keeps every digit, and the rest stays compiled', () => {
    const s = sketch();
    const ids = s.fed(int64([1, 2]));
    const next = s.op('AddV2', [ids, ids]);
    const fetches = [next, s.op('Tanh', [s.op('Cast', [s.op('Greater', [next, ids])], { DstT: 'float32' })])];
    const batches = [
      [1n, -2n],
      [2n ** 30n, 5n],
      [2n ** 61n + 1n, -(2n ** 32n)],
    ];
    const steps = runBoth(
      s,
      batches.map((values) => ({ feeds: { [ids.name]: int64(values) }, fetches })),
    );
    assert.deepEqual(steps.map(plainOps), [[], ['AddV2', 'Greater'], ['AddV2', 'Greater']]);
  });

  test('int64 arithmetic that could pass 32 bits is left to the plain path', () => {
    const s = sketch();
    const ids = s.fed(int64([1e9, -1e9]));
    const square = s.op('Mul', [ids, ids]);
    const least = s.op('Cast', [s.fed(tf.tensor([-(2 ** 31)], { dtype: 'int32' }))], { DstT: 'int64' });
    const negated = s.op('Sub', [s.constant(int64(0)), least]);
    const outputs = [square, negated].flatMap((value) => [value, s.op('Cast', [value], { DstT: 'float32' })]);
    s.check(outputs, { allowPlain: true });
  });

  test('a shape that depends on data splits the cluster', () => {
    const s = sketch();
    const size = s.fed(tf.tensor([2, -1], { dtype: 'int32' }));
    const y = s.op('Softmax', [s.op('Reshape', [s.op('Exp', [s.input([24])]), s.op('Maximum', [size, -1])])]);
    const steps = runBoth(
      s,
      [2, 3].map((rows) => ({ feeds: { ...s.feeds, [size.name]: [rows, -1] }, fetches: [y] })),
    );
    assert.deepEqual(steps.map(plainOps), [['Reshape'], ['Reshape']]);
  });

  test('a shape from the data is not taken to be the only one that could fit', () => {
    for (const [type, sizes] of [
      ['Reshape', [7]],
      ['BroadcastTo', [4, 7]],
    ]) {
      const s = sketch();
      const asked = s.op('Maximum', [s.fed(tf.tensor(sizes, { dtype: 'int32' })), 0]);
      const fetches = [s.op('Tanh', [s.op(type, [s.fed(s.values([4, 6]), [-1, -1]), asked])]).name];
      withSession(s, (session) =>
        assert.throws(() => session.run({ feeds: s.feeds, fetches }), {
          code: 'INVALID_ARGUMENT',
          message: new RegExp(type),
        }),
      );
    }
  });

  test('weights and shapes reach a later cluster as constants', () => {
    const s = sketch();
    const x = s.fed(s.values([4, 6]), [-1, 6]);
    const weights = s.op('Transpose', [s.op('Tanh', [s.constant(s.values([30, 6]))]), [1, 0]]);
    const y = s.op('MatMul', [s.op('Reshape', [s.op('BesselJ0', [x]), s.op('Shape', [x])]), weights]);
    const steps = runBoth(
      s,
      [4, 9, 4].map((rows) => ({ feeds: { [x.name]: s.values([rows, 6]) }, fetches: [y] })),
    );
    assert.deepEqual(
      steps.at(-1).map((step) => step.kind),
      ['BesselJ0', 'MatMul 4x30 over 6'],
    );
  });

  test('weights that are cast to halves reach a later cluster as constants', () => {
    const s = sketch();
    const [weights, x] = [s.constant(s.values([30, 40])), s.op('BesselJ0', [s.input([2, 30], () => 1)])];
    const y = s.op(
      'MatMul',
      [x, weights].map((value) => s.op('Cast', [value], { DstT: 'float16' })),
    );
    const steps = s.check([s.op('Cast', [y], { DstT: 'float32' })], { allowPlain: true, tolerance: 2 ** -10 });
    assert.deepEqual(
      steps.filter(({ kind }) => /1200|30x40/.test(kind)),
      [],
    );
  });

  test('an einsum that repeats a label of its result fills only the diagonal', () => {
    const s = sketch();
    s.check([s.op('Einsum', [s.input([3, 3]), s.input([3, 3])], { equation: 'bi,bi->bb' })], { allowPlain: true });
  });

  test('a handle that is new on each run does not keep the rest from being compiled', () => {
    const s = sketch();
    const handle = s.op('AnonymousHashTable', [], { key_dtype: 'int64', value_dtype: 'int64' });
    const passed = s.op('Identity', [handle]);
    const y = s.op('Tanh', [s.input([9])], {}, { controlInputs: [passed.operation] });
    const steps = runBoth(s, new Array(20).fill({ fetches: [y, s.op('LookupTableSizeV2', [passed])] }));
    assert.deepEqual(plainOps(steps.at(-1)), ['AnonymousHashTable', 'LookupTableSizeV2']);
  });

  test('what a plain kernel refuses is refused, though it could be computed', () => {
    const cases = [
      (s, x) => s.op('Sum', [x, [0, -2]]),
      (s, x) => s.op('TanhGrad', [x, s.fed(s.values([1, 3]), null)]),
      (s, x) => s.op('ClipByValue', [x, s.input([]), s.fed(s.values([3]), null)]),
    ];
    for (const build of cases) {
      const s = sketch();
      const fetches = [build(s, s.fed(s.values([2, 3]), null)).name];
      withSession(s, (session) =>
        assert.throws(() => session.run({ feeds: s.feeds, fetches }), { code: 'INVALID_ARGUMENT' }),
      );
    }
  });

  test('a window that is just larger than its input gives an empty result', () => {
    const s = sketch();
    const y = s.op('Conv2D', [s.input([2, 4, 3, 2]), s.weights([4, 4, 2, 3])], {
      strides: [1, 1, 1, 1],
      padding: 'VALID',
    });
    assert.deepEqual(plainOps(s.check([y], { allowPlain: true })), ['Conv2D']);
  });

  test('empty tensors and mismatched shapes behave as on the plain path', () => {
    const s = sketch();
    const x = s.fed(s.values([2, 5]), null);
    const y = s.op('Sum', [s.op('MatMul', [x, s.weights([5, 3])]), 0]);
    runBoth(s, [{ feeds: { ...s.feeds, [x.name]: tf.zeros([0, 5]) }, fetches: [y] }]);
    withSession(s, (session) => {
      const feeds = { ...s.feeds, [x.name]: tf.zeros([2, 4]) };
      assert.throws(() => session.run({ feeds, fetches: [y.name] }), { code: 'INVALID_ARGUMENT', message: /MatMul/ });
    });
  });
});

describe('sizes that are given as numbers', () => {
  const int = (value) => tf.tensor(value, { dtype: 'int32' });
  const inRows = (s, x, rows) => s.op('Softmax', [s.op('Reshape', [s.op('Exp', [x]), s.op('Pack', [rows, -1])])]);

  test('one that is fed is compiled in, for each of its values', () => {
    const s = sketch();
    const rows = s.fed(int(2));
    const fetches = [inRows(s, s.input([24]), s.op('Mul', [rows, 2]))];
    const requests = [2, 3, 2, 6].map((count) => ({ feeds: { ...s.feeds, [rows.name]: int(count) }, fetches }));
    for (const steps of runBoth(s, requests)) assert.deepEqual(plainOps(steps), []);
  });

  test("one that a loop's body is given leaves the body whole", () => {
    const s = sketch();
    const initial = [s.fed(int(5)), s.input([4, 6]), s.fed(int(4))];
    const cond = addFunction(s, 'cond', initial, (f, left) => [f.op('Less', [0, left])]);
    const body = addFunction(s, 'body', initial, (f, left, x, rows) => [
      f.op('Sub', [left, 1]),
      inRows(f, x, rows),
      rows,
    ]);
    const [steps] = runBoth(s, [{ fetches: [s.ops('While', initial, { cond, body }).outputs[1]] }]);
    assert.deepEqual(new Set(plainOps(steps)), new Set(['Less', 'While']));
  });
});

describe('shapes that seldom come twice', () => {
  /** Whether each run, with so many ids, was compiled. */
  function compiledRuns(counts, finish) {
    const s = sketch();
    const ids = s.fed(int64([0]), [-1]);
    const fetches = [finish(s, s.op('GatherV2', [s.constant(s.values([9, 4])), ids, 0]))];
    const feedsOf = (count) => ({ [ids.name]: int64(Array.from({ length: count }, (_, i) => i % 9)) });
    const requests = counts.map((count) => ({ feeds: feedsOf(count), fetches }));
    return runBoth(s, requests).map((steps) => steps.some(({ compiled }) => compiled));
  }
  const allNew = Array.from({ length: 40 }, (_, i) => i + 1);
  const unchanged = (_, rows) => rows;

  test('a cluster that only copies stops compiling for them, and keeps what it has', () => {
    const compiled = compiledRuns([...allNew, 1], unchanged);
    assert.deepEqual([compiled[0], compiled[39], compiled[40]], [true, false, true]);
  });

  test('it starts again once a shape stays', () => {
    assert.ok(compiledRuns([...allNew, ...new Array(70).fill(50)], unchanged).at(-1));
  });

  test('it goes on while shapes are used again', () => {
    const eachTwice = allNew.flatMap((count) => [count, count]);
    assert.ok(compiledRuns(eachTwice, unchanged).every(Boolean));
  });

  test('one that computes with floats never stops, since its bits would then depend on earlier runs', () => {
    assert.ok(compiledRuns(allNew, (s, rows) => s.op('Tanh', [rows])).every(Boolean));
  });

  test('the experts of a mixture are compiled for their own sizes, and not for each combination', () => {
    const s = sketch();
    const [x, routes] = [s.input([12, 8]), s.fed(tf.zeros([12], { dtype: 'int32' }))];
    const shares = s.ops('DynamicPartition', [x, routes], { num_partitions: 3 }).outputs;
    const experts = shares.slice(1).map((rows) => s.op('Tanh', [s.op('MatMul', [rows, s.constant(s.values([8, 8]))])]));
    const feedsFor = (first, second) => ({
      ...s.feeds,
      [routes.name]: s.values([12], (_, i) => (i < first ? 1 : i < first + second ? 2 : 0), 'int32'),
    });
    withSession(s, (session) => {
      const heldAfter = (first, second) => {
        session.run({ feeds: feedsFor(first, second), fetches: experts.map(({ name }) => name) });
        return backend.alive.size;
      };
      const [, held, ...later] = [heldAfter(2, 3), heldAfter(4, 5), heldAfter(2, 5), heldAfter(4, 3)];
      assert.deepEqual(later, [held, held]);
    });
    const fetches = [s.op('Sum', [s.op('ConcatV2', [...experts, 0]), 0])];
    runBoth(
      s,
      [feedsFor(2, 3), feedsFor(0, 5), feedsFor(2, 5)].map((feeds) => ({ feeds, fetches })),
    );
  });
});

describe('memory', () => {
  test('a stream of shapes is bounded, weights are packed once, and closing returns everything', () => {
    const s = sketch();
    const x = s.fed(s.values([1, 8]), [-1, 8]);
    const fetches = [s.op('MatMul', [x, s.constant(s.values([8, 32]))]).name];
    const before = backend.alive.size;
    const session = compiledSession(s.graph, backend);
    const held = [];
    for (let rows = 1; rows <= 400; rows++) {
      session.run({ feeds: { [x.name]: tf.zeros([rows, 8]) }, fetches });
      held.push(backend.alive.size - before);
    }
    assert.equal(held[399], held[349]);
    assert.equal(held[20] - held[19], 2, 'one kernel and its arguments');
    session.close();
    assert.equal(backend.alive.size, before);
  });

  test('padding is written again after another program has used the arena', () => {
    const s = sketch();
    const x = s.fed(s.values([1, 5, 5, 4]), [1, -1, -1, 4]);
    const convolve = (input) =>
      s.op('Conv2D', [input, s.constant(s.values([3, 3, 4, 4]))], { strides: [1, 1, 1, 1], padding: 'SAME' });
    const fetches = [convolve(convolve(convolve(x)))];
    runBoth(
      s,
      [9, 9, 5, 5, 9, 12, 5].map((size) => ({ feeds: { [x.name]: s.values([1, size, size, 4]) }, fetches })),
    );
  });

  test('a result is not overwritten by a later run', () => {
    const s = sketch();
    const x = s.input([3]);
    const fetches = [s.op('Neg', [x]).name];
    withSession(s, (session) => {
      const results = [1, 2].map((value) => session.run({ feeds: { [x.name]: [value, value, value] }, fetches })[0]);
      assert.deepEqual(
        results.map((result) => result.toJS()),
        [
          [-1, -1, -1],
          [-2, -2, -2],
        ],
      );
    });
  });
});

test('large eager ops give the answers of the plain kernels', () => {
  const s = sketch();
  const [a, b] = [s.values([130, 150]), s.values([150, 37])];
  const axes = [0, 1].map((axis) => tf.tensor(axis, { dtype: 'int32' }));
  for (const [type, inputs] of [['MatMul', [a, b]], ['Tanh', [a]], ...axes.map((axis) => ['Sum', [a, axis]])]) {
    const compiled = computeCompiled(
      BoundOp.of(
        type,
        inputs.map((input) => input.dtype),
      ),
      inputs,
      STATELESS,
    );
    assert.equal(compiled === undefined, process.env.MILLRACE_BACKEND === 'plain');
    assertSameTensor(tf.executeOp(type, inputs)[0], runOp(type, inputs)[0], type);
  }
  assert.throws(() => tf.executeOp('MatMul', [a, a]), { code: 'INVALID_ARGUMENT' });
});

test('large eager draws give the numbers of the plain kernels, seed after seed', () => {
  const shape = tf.tensor([130, 150], { dtype: 'int32' });
  const [type, attrs] = ['StatelessRandomUniform', { dtype: 'float32' }];
  const op = BoundOp.of(type, ['int32', 'int32'], attrs);
  for (const step of [0, 1]) {
    const inputs = [shape, tf.tensor([7, step], { dtype: 'int32' })];
    assert.equal(computeCompiled(op, inputs, STATELESS) === undefined, process.env.MILLRACE_BACKEND === 'plain');
    assertSameTensor(tf.executeOp(type, inputs, attrs)[0], runOp(type, inputs, attrs)[0], type, 0);
  }
});
