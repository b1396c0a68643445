import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { defineOp } from '../../dist/kernel.js';
import { functionOf } from '../support/differentiation.js';
import { assertFails } from '../support/status.js';

const { ops } = tf;
const x = { dtype: 'float32', shape: [-1] };

test('the function runs once, and its signature takes any size that fits', async () => {
  let runs = 0;
  const w = new tf.Variable(2);
  const scale = tf.trace({ x }, (given) => {
    runs++;
    assert.deepEqual(given.x.shape, [-1]);
    assert.match(String(given.x), /traced/);
    return { y: ops.mul(given.x, w), same: given.x, w, literal: 1 };
  });
  assert.deepEqual({ ...scale.inputs }, { x });
  assert.deepEqual([scale.outputs.y, scale.outputs.w.shape, scale.variables], [x, [], [w]]);
  assert.equal(JSON.stringify(scale({ x: [1, 2] })), '{"y":[2,4],"same":[1,2],"w":2,"literal":1}');
  w.assign(3);
  assert.deepEqual((await scale.runAsync({ x: [5] })).y.toJS(), [15]);
  assert.equal(runs, 1);
  assertFails(() => scale({ x: [[1]] }), 'INVALID_ARGUMENT', /input 'x' is float32 \[1, 1\]/);
});

test('reads and updates happen on each call, in the order in which they were written', () => {
  const [a, b] = [new tf.Variable([1, 2]), new tf.Variable([10, 20])];
  const step = tf.trace({}, () => {
    const before = a.read();
    a.assign(b);
    b.assign(before);
    ops.resourceScatterAdd(a, [0], [100]);
    ops.assignAddVariableOp(b, a);
    return { before, after: b };
  });
  assert.deepEqual(a.read().toJS(), [1, 2]);
  assert.equal(JSON.stringify(step()), '{"before":[1,2],"after":[111,22]}');
  assert.equal(JSON.stringify(step()), '{"before":[110,20],"after":[321,42]}');
  const twice = tf.trace({}, () => void [step(), step()]);
  twice();
  assert.deepEqual([a.read().toJS(), new Set(twice.variables)], [[732, 64], new Set([a, b])]);
});

test('a traced training step equals an eager one', () => {
  const [eager, traced] = [0, 1].map(() => new tf.Variable([0.5, -0.5]));
  const descend = (w, input) => {
    const tape = new tf.GradientTape();
    const [slope] = tape.gradient(
      tape.record(() => ops.square(ops.sub(ops.mul(w, input), 1))),
      w,
    );
    ops.assignSubVariableOp(w, ops.mul(slope, 0.125));
  };
  const step = tf.trace({ x }, (given) => descend(traced, given.x));
  for (const input of [[1, 2], [2], [0.5, 1], [1, 1], [2, 1]]) {
    descend(eager, input);
    step({ x: input });
    assert.deepEqual(traced.read().toJS(), eager.read().toJS());
  }
});

test('a random op draws anew on each call, and a gradient sees the same draw, in a loop too', () => {
  const noisy = (t) => ops.mul(t, ops.randomUniform([2], { dtype: 'float32' }));
  const cond = functionOf(['int32', 'float32'], (i) => [ops.less(i, 1)]);
  const body = functionOf(['int32', 'float32'], (i, t) => [ops.add(i, 1), noisy(t)]);
  for (const compute of [
    noisy,
    (t) => tf.executeOp('While', [tf.tensor(0, { dtype: 'int32' }), t], { cond, body })[1],
  ]) {
    const draw = tf.trace({ x }, (given) => ({ y: compute(given.x) }));
    const [ones, tape] = [tf.ones([2]), new tf.GradientTape()];
    tape.watch(ones);
    const { y } = tape.record(() => draw({ x: ones }));
    assert.deepEqual(tape.gradient(y, ones)[0].toJS(), y.toJS());
    assert.notDeepEqual(draw({ x: ones }).y.toJS(), draw({ x: ones }).y.toJS());
  }
});

test('a variable that is made while tracing is made once, from a value that is known then', () => {
  const count = tf.trace({}, () => {
    const calls = new tf.Variable(tf.zeros([]));
    ops.assignAddVariableOp(calls, 1);
    return { calls };
  });
  assert.deepEqual([count().calls.toJS(), count().calls.toJS()], [1, 2]);
  assertFails(() => tf.trace({ x }, (given) => void new tf.Variable(given.x)), 'FAILED_PRECONDITION', /before tracing/);
});

test('a traced tensor has no values, and is of no use outside its function', () => {
  let leaked;
  assertFails(() => tf.trace({ x }, (given) => (leaked = given.x).toJS()), 'FAILED_PRECONDITION', /no values/);
  assertFails(() => ops.neg(leaked), 'FAILED_PRECONDITION', /outside/);
  assertFails(() => tf.trace({}, () => ({ leaked })), 'FAILED_PRECONDITION', /outside/);
  assertFails(() => tf.trace({ x }, (given) => void given.x.data()), 'FAILED_PRECONDITION', /no values/);
  assertFails(() => tf.trace({ x }, () => ({ leaked }))({ x: leaked }), 'FAILED_PRECONDITION', /outside/);
  assert.equal(ops.neg(1).toJS(), -1);
});

test('bad specs, results and shapes are refused while tracing', () => {
  const refusals = [
    [[[x], () => {}], /an object/],
    [[{ x: [1] }, () => {}], /input 'x'.*dtype/],
    [[{ x: { dtype: 'float32' } }, () => {}], /input 'x'/],
    [[{ x }, (given) => given.x], /by name/],
    [[{ x }, async (given) => given], /async/],
    [[{ x }, () => ({ y: undefined })], /output 'y'/],
    [[{ x }, (given) => ({ y: ops.matMul(given.x, given.x) })], /MatMul.*rank/],
  ];
  for (const [args, message] of refusals) assertFails(() => tf.trace(...args), 'INVALID_ARGUMENT', message);
});

test("a user's op is traced as one op, and its kernel may fold a shape", () => {
  defineOp('Doubled', {
    inputs: ['x: T'],
    outputs: ['y: T'],
    attrs: ['T: type'],
    shape: ({ inputs }) => [inputs[0].shape],
    kernel: (_, [t]) => [ops.add(t, t)],
  });
  const doubled = (t) => tf.executeOp('Doubled', [t])[0];
  const signature = tf.trace({ x }, (given) => ({ y: ops.reshape(doubled(given.x), doubled(Int32Array.of(1, 1))) }));
  assert.deepEqual(signature.outputs.y.shape, [2, 2]);
  assert.deepEqual(signature({ x: [1, 2, 3, 4] }).y.toJS(), [
    [2, 4],
    [6, 8],
  ]);
});
