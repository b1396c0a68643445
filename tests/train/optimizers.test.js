import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import * as train from '../../dist/train.js';
import { fixture } from '../support/model-files.js';
import { assertFails } from '../support/status.js';
import { assertValues, keras, MODES } from '../support/training.js';

const { Adam, SGD } = train;
const { start, ids, cases } = keras.optimizers;

for (const { name, options, after } of cases) {
  test(`${name} with ${JSON.stringify(options)} follows Keras, with sparse gradients and a changing rate`, () => {
    for (const [mode, compile] of Object.entries(MODES)) {
      const [table, bias] = start.map((value) => new tf.Variable(value));
      const optimizer = new train[name]([table, bias], options);
      const step = compile({}, () => ({
        loss: optimizer.minimize(() => {
          const rows = tf.ops.resourceGather(table.handle, Int32Array.from(ids), { dtype: 'float32' });
          return tf.ops.sum(tf.ops.square(tf.ops.addV2(rows, bias)), [0, 1]);
        }),
      }));
      for (let i = 0; i < 5; i++) {
        if (i === 3) optimizer.learningRate.assign(optimizer.learningRate.read().toJS() / 2);
        step();
      }
      optimizer.variables.forEach((variable, i) => assertValues(variable, after[i], mode));
      assert.equal(optimizer.iterations.read().toJS(), 5n);
    }
  });
}

test('minimize gives the loss before the step, and leaves alone what it does not depend on', () => {
  const [used, unused] = [new tf.Variable(3, { dtype: 'float64' }), new tf.Variable(1)];
  const sgd = new SGD([used, unused], { learningRate: new tf.Variable(0.25), weightDecay: 1, clipNorm: 100 });
  assert.equal(sgd.minimize(() => tf.ops.square(used)).toJS(), 9);
  assert.deepEqual([used.read().toJS(), unused.read().toJS()], [0.75, 1]);
});

test("a loaded signature's variables are trained through it", async () => {
  const serve = (await tf.loadSavedModel(fixture('keras3'))).signatures.serving_default;
  const adam = new Adam(serve.variables, { learningRate: 0.05 });
  const step = tf.trace({ x: serve.inputs.x }, ({ x }) => ({
    loss: adam.minimize(() => train.losses.meanSquaredError([[1, -1]], serve({ x }).y)),
  }));
  for (let i = 0; i < 200; i++) step({ x: [[1, 2, 3]] });
  assert.deepEqual(
    [...serve({ x: [[1, 2, 3]] }).y.data()].map((value) => value.toFixed(2)),
    ['1.00', '-1.00'],
  );
});

test('a bad gradient changes nothing', () => {
  const variables = [new tf.Variable(1), new tf.Variable([1, 2], { name: 'b' })];
  const adam = new Adam(variables);
  assertFails(() => adam.apply([1, 1]), 'INVALID_ARGUMENT', /gradient of 'b'/);
  assertFails(() => adam.apply([1, undefined]), 'INVALID_ARGUMENT', /gradient of 'b'/);
  assertFails(() => adam.apply([1]), 'INVALID_ARGUMENT', /each of the 2 variables/);
  assertFails(() => adam.minimize(() => tf.tensor(1)), 'INVALID_ARGUMENT', /does not depend on any/);
  assertFails(() => adam.minimize(() => {}), 'INVALID_ARGUMENT', /must return a tensor/);
  assert.deepEqual([variables[0].read().toJS(), adam.iterations.read().toJS()], [1, 0n]);
});

test('mistakes are named', () => {
  const v = new tf.Variable(1);
  for (const [mistake, message] of [
    [() => new SGD([]), /one or more variables/],
    [() => new SGD([v, v]), /listed twice/],
    [() => new SGD([new tf.Variable(1n, { name: 'count' })]), /'count' is int64/],
    [() => new SGD([v], { lr: 1 }), /no option 'lr'/],
    [() => new SGD([v], { learningRate: NaN }), /learningRate/],
    [() => new SGD([v], { learningRate: new tf.Variable([1]) }), /float32 scalar/],
    [() => new SGD([v], { clipNorm: 0 }), /clipNorm/],
    [() => new Adam([v], { beta2: 1 }), /beta2/],
  ])
    assertFails(mistake, 'INVALID_ARGUMENT', message);
});
