import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { defineOp } from '../../dist/kernel.js';
import { assertFails } from '../support/status.js';

tf.configure({ cpuDevices: 2 });

const { ops } = tf;
const valuesOf = (gradients) => gradients.map((gradient) => gradient && gradient.toJS());

function gradientsOf(compute, sources, options) {
  const tape = new tf.GradientTape();
  tape.watch(sources);
  return tape.gradient(tape.record(compute), sources, options);
}

const [x, y] = [tf.tensor([1, 2]), tf.tensor([3, 4])];

test('targets start from ones or from what is given, and add up', () => {
  const compute = () => [ops.mul(x, y), ops.square(x)];
  assert.deepEqual(valuesOf(gradientsOf(compute, [x, y])), [
    [5, 8],
    [1, 2],
  ]);
  assert.deepEqual(valuesOf(gradientsOf(compute, [x], { outputGradients: [[10, 0], null] })), [[32, 4]]);
});

test('a target that is its own source gets ones, and a source may repeat or lie in the middle', () => {
  assert.deepEqual(valuesOf(gradientsOf(() => x, [x, x])), [
    [1, 1],
    [1, 1],
  ]);
  const tape = new tf.GradientTape();
  tape.watch(x);
  const middle = tape.record(() => ops.mul(x, 3));
  assert.deepEqual(
    valuesOf(
      tape.gradient(
        tape.record(() => ops.square(middle)),
        [middle, x],
      ),
    ),
    [
      [6, 12],
      [18, 36],
    ],
  );
});

test("an op's unused outputs contribute zeros", () => {
  assert.deepEqual(valuesOf(gradientsOf(() => ops.unpack(x, { num: 2 })[1], [x])), [[0, 1]]);
});

test('an unconnected source gets null, or zeros on request', () => {
  const count = tf.tensor([1], { dtype: 'int32' });
  const compute = () => [ops.mul(ops.stopGradient(x), ops.cast(count, { DstT: 'float32' })), ops.argMax(y, 0)];
  assert.deepEqual(gradientsOf(compute, [x, y, count]), [null, null, null]);
  assert.deepEqual(valuesOf(gradientsOf(compute, [x, count], { unconnected: 'zeros' })), [[0, 0], [0]]);
});

test('what happens outside record, or before watch, is not recorded', () => {
  const [same, stopped] = [ops.identity(x), ops.stopGradient(x)];
  assert.deepEqual(
    gradientsOf(() => ops.mul(same, stopped), [x]),
    [null],
  );
  const tape = new tf.GradientTape();
  const early = tape.record(() => ops.square(x));
  tape.watch(x);
  assert.deepEqual(tape.gradient(early, [x]), [null]);
});

test('a tape answers once, unless it is persistent', () => {
  const [once, often] = [new tf.GradientTape(), new tf.GradientTape({ persistent: true })];
  for (const tape of [once, often]) tape.watch(x);
  const square = once.record(() => often.record(() => ops.square(x)));
  for (const tape of [once, often, often]) assert.deepEqual(valuesOf(tape.gradient(square, x)), [[2, 4]]);
  assertFails(() => once.gradient(square, x), 'FAILED_PRECONDITION', /persistent/);
});

test('a persistent tape can record its own gradient, through a signature too', () => {
  const cube = (t) => ops.mul(ops.square(t), t);
  const signature = tf.trace({ t: x }, ({ t }) => ({ cube: cube(t) }));
  for (const compute of [cube, (t) => signature({ t }).cube]) {
    const tape = new tf.GradientTape({ persistent: true });
    tape.watch(x);
    const slopes = tape.record(() => tape.gradient(compute(x), x));
    assert.deepEqual(valuesOf(tape.gradient(slopes, x)), [[6, 12]]);
  }
});

test('trainable variables are watched unasked, with the values that they had', () => {
  const [v, frozen] = [new tf.Variable(x), new tf.Variable(x, { trainable: false })];
  const tape = new tf.GradientTape();
  const product = tape.record(() => ops.mul(ops.mul(v, v), frozen));
  v.assign([0, 0]);
  assert.deepEqual(valuesOf(tape.gradient(product, [v, frozen])), [[2, 8], null]);
  assert.deepEqual(valuesOf(gradientsOf(() => [ops.square(frozen), frozen], [frozen])), [[3, 5]]);
  // The variable started from `x`, but does not depend on it.
  assert.deepEqual(
    gradientsOf(() => ops.square(frozen), [x]),
    [null],
  );
});

test('gathers give slices on request, unless a dense gradient joins them', () => {
  const table = new tf.Variable(tf.ones([4, 1]));
  const rows = () => [ops.resourceGather(table, [[2], [0]], { dtype: 'float32' }), ops.gatherV2(table, [2n], 0)];
  const [slices] = gradientsOf(rows, [table], { sparse: true });
  assert.deepEqual(valuesOf([slices.indices, slices.values, slices.denseShape]), [
    [2n, 2n, 0n],
    [[1], [1], [1]],
    [4, 1],
  ]);
  assert.deepEqual(valuesOf([slices.toDense(), ...gradientsOf(rows, [table])]), Array(2).fill([[1], [0], [2], [0]]));
  assert.deepEqual(valuesOf(gradientsOf(() => [...rows(), table], [table], { sparse: true })), [[[2], [1], [3], [1]]]);
});

test('gathers from a variable by batch and by coordinates', () => {
  const v = new tf.Variable(tf.ones([2, 2]));
  const byBatch = () =>
    ops.resourceGather(
      v,
      [
        [1, 1],
        [0, 1],
      ],
      { dtype: 'float32', batchDims: 1 },
    );
  assert.deepEqual(valuesOf(gradientsOf(byBatch, [v])), [
    [
      [0, 2],
      [1, 1],
    ],
  ]);
  assert.deepEqual(valuesOf(gradientsOf(() => ops.resourceGatherNd(v, [[1, 0]], { dtype: 'float32' }), [v])), [
    [
      [0, 0],
      [1, 0],
    ],
  ]);
});

function userOp(name, gradient) {
  defineOp(name, { inputs: ['x: float'], outputs: ['y: float'], kernel: (_, [t]) => [ops.add(t, t)], gradient });
  return () => tf.executeOp(name, [x]);
}

test("a user's op has the gradient that it was given, not that of the ops in its kernel", () => {
  const compute = userOp('Steep', ({ inputs, outputs }, [dy]) => [ops.mul(dy, ops.add(inputs[0], outputs[0]))]);
  assert.deepEqual(valuesOf(gradientsOf(compute, [x])), [[3, 6]]);
});

test('an op without a gradient is an error that names it, but only where a gradient reaches it', () => {
  const compute = userOp('Opaque');
  assertFails(() => gradientsOf(compute, [x]), 'NOT_FOUND', /op Opaque has no gradient/);
  const signature = tf.trace({}, () => ({ opaque: compute()[0], square: ops.square(x) }));
  assert.deepEqual(valuesOf(gradientsOf(() => signature().square, [x])), [[2, 4]]);
  assertFails(() => gradientsOf(() => signature().opaque, [x]), 'NOT_FOUND', /op Opaque has no gradient/);
});

test('a gradient that does not fit its op is INTERNAL', () => {
  const faults = [
    [(_, [dy]) => [dy, dy], /one gradient or null/],
    [() => [2], /tensor or null/],
    [() => [tf.zeros([3])], /shape \[2\]/],
    [() => [tf.zeros([2], { dtype: 'float64' })], /float32/],
  ];
  faults.forEach(([gradient, message], i) =>
    assertFails(() => gradientsOf(userOp(`Unfit${i}`, gradient), [x]), 'INTERNAL', message),
  );
});

test('bad arguments are refused, and a failed recording ends', () => {
  const tape = new tf.GradientTape();
  const refusals = [
    [() => tape.watch([1]), /must be a tensor/],
    [() => tape.record(x), /takes a function/],
    [() => tape.record(async () => x), /async/],
    [() => tape.record(() => ops.matMul(x, x)), /MatMul/],
    [() => tape.gradient(x, x, { outputGradients: [] }), /each of the 1 targets/],
    [() => tape.gradient(x, x, { outputGradients: [1] }), /output gradient 0.*shape/],
    [() => tape.gradient(x, x, { unconnected: 'zero' }), /'zeros'/],
  ];
  for (const [action, message] of refusals) assertFails(action, 'INVALID_ARGUMENT', message);
  tape.watch(x);
  assert.deepEqual(tape.gradient(ops.square(x), x), [null]);
});

test('a gradient follows a copy back to the device that it came from', () => {
  const [gradient] = gradientsOf(
    () => tf.withDevice('/device:CPU:1', () => ops.square(x.copyTo('/device:CPU:1'))),
    [x],
  );
  assert.deepEqual([gradient.toJS(), gradient.device], [[2, 4], x.device]);
});
