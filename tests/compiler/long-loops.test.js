// Loops that are not unrolled whole: when they go in laps, and that they give the plain path's answers either way.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as tf from '../../dist/index.js';
import { addFunction, backend, runBoth, sketch, variable, withSession } from '../support/cluster-runs.js';
import { assertSameTensor, compiledSession, plainOps } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const floats = { element_dtype: 'float32' };
const int = (value, dtype = 'int32') => tf.tensor(value, { dtype });
const below = (f, i, end) => f.op('Less', [i, end]);
const conditionsIn = (steps) => plainOps(steps).filter((type) => type === 'Less').length;

/** Counts from `start` to `end`. `step` gives the next state from the counter and the state. */
function loop(s, name, { start = int(0), end, by = 1, moveEnd = (_, same) => same }, initial, step) {
  const all = [s.constant(start), end, ...initial];
  const cond = addFunction(s, `${name}_cond`, all, (f, i, limit) => [below(f, i, limit)]);
  const body = addFunction(s, name, all, (f, i, limit, ...state) => [
    f.op('AddV2', [i, f.constant(int(by, start.dtype))]),
    moveEnd(f, limit),
    ...step(f, i, ...state),
  ]);
  return s.ops('While', all, { cond, body }).outputs;
}

const rowsOf = (s, x) => s.op('TensorListFromTensor', [x, -1]);
const rowAt = (f, rows, i) => f.op('TensorListGetItem', [rows, i, -1], floats);
const mix = (f, state, other) =>
  f.op('Tanh', [f.op('AddV2', [f.op('Mul', [state, f.constant(tf.tensor(0.5))]), other])]);

/** A recurrent layer that keeps its states, and a loop that takes them back, as its gradient does. */
function thereAndBack(s, end, length, width) {
  const outputs = s.op('TensorListReserve', [[2, width], length], floats);
  const kept = ['float32', 'int32'].map((element_dtype) => s.op('EmptyTensorList', [-1, -1], { element_dtype }));
  const initial = [s.input([2, width]), rowsOf(s, s.input([length, 2, width])), outputs, ...kept];
  const [count, , last, , written, states, times] = loop(s, 'there', { end }, initial, (f, i, h, xs, ys, hs, ts) => {
    const next = mix(f, h, rowAt(f, xs, i));
    const pushed = [f.op('TensorListPushBack', [hs, h]), f.op('TensorListPushBack', [ts, i])];
    return [next, xs, f.op('TensorListSetItem', [ys, i, next]), ...pushed];
  });
  const zeros = s.op('TensorListReserve', [[2, width], length], floats);
  const back = loop(s, 'back', { end: count }, [last, written, zeros, states, times], (f, _, sum, ys, dxs, hs, ts) => {
    const [fewerStates, h] = f.ops('TensorListPopBack', [hs, -1], floats).outputs;
    const [fewerTimes, t] = f.ops('TensorListPopBack', [ts, -1], { element_dtype: 'int32' }).outputs;
    const next = mix(f, sum, f.op('Mul', [h, rowAt(f, ys, t)]));
    const sparse = f.op('TensorListSetItem', [f.op('TensorListReserve', [-1, length], floats), t, next]);
    const cleared = f.op('TensorListSetItem', [ys, t, f.op('ZerosLike', [h])]);
    return [next, cleared, f.op('AddN', [dxs, sparse]), fewerStates, fewerTimes];
  });
  return [count, back[2], ...[written, back[3], back[4]].map((list) => s.op('TensorListStack', [list, -1], floats))];
}

describe('a loop that counts goes in laps', () => {
  test('whatever its length, forwards and backwards', () => {
    const random = seededRandom(2);
    for (const width of [3, 20, 37]) {
      const s = sketch();
      const end = s.fed(int(0));
      const fetches = thereAndBack(s, end, 90, width);
      const counts = [0, 1, 32, 33, 34, 49, 50, 90, random.int(35, 89)];
      const runs = runBoth(
        s,
        counts.map((count) => ({ feeds: { ...s.feeds, [end.name]: int(count) }, fetches })),
      );
      counts.forEach((count, i) => {
        const singly = count > 32 ? ((count - 2) % 16) + 1 : count;
        assert.equal(conditionsIn(runs[i]), 2 * (singly + 1), `${count} iterations`);
        assert.ok(!plainOps(runs[i]).includes('Tanh'));
      });
    }
  });

  test('from any start, with a counter of 64 bits that the arithmetic reads', () => {
    const s = sketch();
    const bounds = { start: int(-7, 'int64'), end: s.fed(int(60, 'int64')) };
    const fetches = loop(s, 'body', bounds, [s.input([20])], (f, i, h) => [
      mix(f, h, f.op('Sin', [f.op('Cast', [i], { DstT: 'float32' })])),
    ]);
    assert.ok(conditionsIn(s.check(fetches, { allowPlain: true })) <= 17);
  });

  test('up to the lower of two limits', () => {
    const s = sketch();
    const all = [s.constant(int(0)), s.constant(int(5)), s.fed(int(100)), s.input([20])];
    const cond = addFunction(s, 'cond', all, (f, i, j, end) => [
      f.op('LogicalAnd', [below(f, i, end), below(f, j, f.constant(int(70)))]),
    ]);
    const body = addFunction(s, 'body', all, (f, i, j, end, h) => [
      ...[i, j].map((counter) => f.op('AddV2', [counter, 1])),
      end,
      f.op('Cos', [h]),
    ]);
    assert.ok(conditionsIn(s.check(s.ops('While', all, { cond, body }).outputs, { allowPlain: true })) <= 34);
  });

  test('and sees the weights of each run', () => {
    const s = sketch();
    const v = variable(s, [20]);
    const [, , y] = loop(s, 'body', { end: s.fed(int(40)) }, [s.input([20]), v.handle], (f, _, h, handle) => [
      mix(f, h, f.op('ReadVariableOp', [handle], { dtype: 'float32' })),
      handle,
    ]);
    const [read, change] = [{ fetches: [y] }, { targets: [v.assign(s.input([20]), 'AssignAddVariableOp')] }];
    const runs = runBoth(s, [{ targets: [v.init] }, read, change, read, change, read]);
    assert.ok(conditionsIn(runs.at(-1)) <= 17);
  });

  test('in a run that is asynchronous too', async () => {
    const s = sketch();
    const fetches = thereAndBack(s, s.fed(int(70)), 70, 20).map(({ name }) => name);
    const session = compiledSession(s.graph, backend);
    const results = await session.runAsync({ feeds: s.feeds, fetches });
    session.run({ feeds: s.feeds, fetches }).forEach((tensor, i) => assertSameTensor(results[i], tensor, fetches[i]));
    session.close();
  });

  test('and names the node and the function that fail in one', () => {
    const s = sketch();
    const initial = [s.input([20]), rowsOf(s, s.input([25, 20]))];
    const [, , y] = loop(s, 'body', { end: s.fed(int(60)) }, initial, (f, i, h, xs) => [
      mix(f, h, rowAt(f, xs, i)),
      xs,
    ]);
    withSession(s, (session) =>
      assert.throws(() => session.run({ feeds: s.feeds, fetches: [y.name] }), {
        code: 'INVALID_ARGUMENT',
        message: /TensorListGetItem.*function 'body'.*no element 25/,
      }),
    );
  });
});

describe('a loop goes one iteration at a time', () => {
  const assertSingly = (s, fetches, count) => assert.ok(conditionsIn(s.check(fetches, { allowPlain: true })) >= count);
  const cosine = (f, _, h) => [f.op('Cos', [h])];

  test('if it counts in other steps', () => {
    const s = sketch();
    assertSingly(s, loop(s, 'body', { end: s.fed(int(120)), by: 3 }, [s.input([20])], cosine), 40);
  });

  test('if its limit moves', () => {
    const s = sketch();
    const moveEnd = (f, end) => f.op('Sub', [end, 1]);
    assertSingly(s, loop(s, 'body', { end: s.fed(int(80)), moveEnd }, [s.input([20])], cosine), 40);
  });

  test('if it reads what it wrote', () => {
    const s = sketch();
    const [, , list] = loop(s, 'body', { end: s.fed(int(50)) }, [rowsOf(s, s.input([51, 20]))], (f, i, xs) => [
      f.op('TensorListSetItem', [xs, f.op('AddV2', [i, 1]), f.op('Cos', [rowAt(f, xs, i)])]),
    ]);
    const steps = s.check([s.op('TensorListStack', [list, -1], floats)], { allowPlain: true });
    assert.ok(conditionsIn(steps) >= 50);
    assert.ok(!plainOps(steps).includes('Cos'));
  });

  test('if its state grows', () => {
    const s = sketch();
    const x = s.fed(s.values([3]), [-1]);
    const growing = (f, _, h) => [f.op('ConcatV2', [f.op('Cos', [h]), f.constant(tf.tensor([1.5])), 0])];
    assertSingly(s, loop(s, 'body', { end: s.fed(int(40)) }, [x], growing), 40);
  });

  test('if the items of a list differ in shape', () => {
    const s = sketch();
    const pieces = Array.from({ length: 40 }, (_, i) => s.input([1 + i]));
    const empty = s.op('EmptyTensorList', [-1, -1], floats);
    const list = pieces.reduce((some, piece) => s.op('TensorListPushBack', [some, piece]), empty);
    const summing = (f, i, h, xs) => [mix(f, h, f.op('Sum', [rowAt(f, xs, i), 0])), xs];
    assertSingly(s, loop(s, 'body', { end: s.fed(int(40)) }, [s.input([20]), list], summing).slice(2, 3), 40);
  });

  test('if it draws random numbers', () => {
    const s = sketch();
    const noisy = (f, _, h) => [mix(f, h, f.op('RandomUniform', [[20]], { dtype: 'float32', seed: 3, seed2: 4 }))];
    assertSingly(s, loop(s, 'body', { end: s.fed(int(40)) }, [s.input([20])], noisy), 40);
  });
});

test('a loop that keeps its steps is unrolled further where the graph fixes its length', () => {
  const unrolls = (limitOf) => {
    const s = sketch();
    const count = s.constant(int(700));
    const states = s.op('EmptyTensorList', [-1, limitOf(s, count)], floats);
    const [, , , kept] = loop(s, 'body', { end: count }, [s.input([4]), states], (f, _, h, hs) => [
      f.op('Cos', [Array.from({ length: 100 }).reduce((x) => f.op('Reshape', [x, [4]]), h)]),
      f.op('TensorListPushBack', [hs, h]),
    ]);
    const steps = s.check([s.op('TensorListStack', [kept, -1], floats)], { allowPlain: true });
    return !plainOps(steps).includes('While');
  };
  const ofShape = (s) => s.op('Size', [s.fed(s.values([700]), [-1])]);
  assert.deepEqual([(_, count) => count, () => -1, ofShape].map(unrolls), [true, false, false]);
});
