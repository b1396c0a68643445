import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { layers } from '../../dist/train.js';
import { assertFails } from '../support/status.js';
import { assertValues, keras, MODES } from '../support/training.js';

const { attention, batchNorm, conv2D, dense, dropout, embedding, flatten, sequential } = layers;
const ACTIVATIONS = ['relu', 'elu', 'gelu', 'swish', 'sigmoid', 'tanh', 'softmax'];

/** The layers of each recorded case, and the options of its call. */
const CASES = {
  ...Object.fromEntries(ACTIVATIONS.map((activation) => [activation, [[dense(3, { activation })]]])),
  denseOverSequence: [[dense(3, { useBias: false })]],
  convolution: [[conv2D(3, 3), layers.activation((x) => tf.ops.relu(x)), layers.maxPool2D(), flatten()]],
  strided: [
    [
      conv2D(2, [3, 2], { strides: [2, 1], padding: 'same', useBias: false }),
      layers.averagePool2D(3, { strides: 2, padding: 'SAME' }),
      layers.globalAveragePool(),
    ],
  ],
  batchNormTraining: [[dense(3), batchNorm({ momentum: 0.9 })], { training: true }],
  batchNormInference: [[batchNorm()]],
  layerNorm: [[dense(4), layers.layerNorm({ epsilon: 1e-5 })]],
  embedding: [[embedding(5, 2), layers.reshape([2, 3])]],
  attention: [[attention(2)]],
  causalAttention: [[attention(2, 2, { causal: true })]],
  maskedAttention: [[attention(2)], { mask: keras.mask }],
  maskedAverage: [[layers.globalAveragePool()], { mask: keras.mask }],
};

for (const [name, { x, y, dy, before, after, gradients }] of Object.entries(keras.layers)) {
  test(`${name} gives Keras's output, gradients and state, eager and traced`, () => {
    const [list, options] = CASES[name];
    const net = sequential(x.shape.slice(1), list);
    const trainable = net.variables.filter((variable) => variable.trainable);
    assert.deepEqual(net.outputShape, y.shape.slice(1));
    assert.equal(trainable.length, gradients.length);
    for (const [mode, compile] of Object.entries(MODES)) {
      net.variables.forEach((variable, i) => variable.assign(tf.tensor(before[i], { shape: variable.shape })));
      const step = compile({ x: { dtype: x.dtype, shape: [-1, ...net.inputShape] } }, (inputs) => {
        const tape = new tf.GradientTape();
        const output = tape.record(() => net(inputs.x, options));
        return {
          output,
          ...tape.gradient(output, trainable, { outputGradients: [tf.tensor(dy, { shape: y.shape })] }),
        };
      });
      const results = step({ x: tf.tensor(x.values, { dtype: x.dtype, shape: x.shape }) });
      assert.deepEqual(results.output.shape, y.shape);
      assertValues(results.output, y.values, `${mode} output`);
      gradients.forEach((gradient, i) => assertValues(results[i], gradient, `${mode} ${trainable[i].name}`));
      net.variables.forEach((variable, i) => assertValues(variable, after[i], `${mode} ${variable.name}`));
    }
  });
}

test('dropout drops its share, anew on each training call, from its own state', () => {
  const net = sequential([2000], [dropout(0.25)], { seed: 1 });
  const x = tf.ones([2, 2000]);
  assert.deepEqual(net(x).data(), x.data());
  const [state] = net.variables;
  const start = state.read();
  const [first, second] = [0, 1].map(() => net(x, { training: true }).data());
  assert.deepEqual(new Set(first), new Set([0, Math.fround(4 / 3)]));
  assert.ok(Math.abs(first.filter((value) => !value).length - 1000) < 100);
  assert.notDeepEqual(first, second);

  state.assign(start);
  const traced = tf.trace({ x: { dtype: 'float32', shape: [-1, 2000] } }, (b) => ({ y: net(b.x, { training: true }) }));
  assert.deepEqual([traced({ x }).y.data(), traced({ x }).y.data()], [first, second]);
});

test('first weights follow the seed, within the limit of Glorot', () => {
  const kernel = (options) =>
    sequential([5, 5, 4], [conv2D(8, 3)], options)
      .variables[0].read()
      .data();
  assert.deepEqual(kernel({ seed: 1 }), kernel({ seed: 1 }));
  assert.notDeepEqual(kernel({ seed: 1 }), kernel({ seed: 2 }));
  assert.notDeepEqual(kernel(), kernel());
  const scaled = [...kernel({ seed: 1 })].map((value) => value / Math.sqrt(6 / (9 * 12)));
  assert.deepEqual(
    [Math.min(...scaled), Math.max(...scaled)].map((end) => Math.round(end * 10) / 10),
    [-1, 1],
  );
});

test('a network inside others shares its variables, and names do not depend on other networks', () => {
  const shared = sequential([2], [dense(2)]);
  const net = sequential([3], [dense(2), shared, shared, layers.residual([dense(2, { useBias: false })]), dense(1)]);
  assert.deepEqual(net.variables.slice(2, 4), shared.variables);
  assert.deepEqual(
    net.variables.map(({ name }) => name),
    [
      'dense/kernel',
      'dense/bias',
      'dense/kernel',
      'dense/bias',
      'residual/dense/kernel',
      'dense_1/kernel',
      'dense_1/bias',
    ],
  );
});

test('a residual adds its input, and positions are added up to any length', () => {
  const net = sequential([-1, 1], [layers.residual([layers.positionEmbedding(3)])]);
  net.variables[0].assign([[10], [20], [30]]);
  const traced = tf.trace({ x: { dtype: 'float32', shape: [-1, -1, 1] } }, ({ x }) => ({ y: net(x) }));
  assertValues(traced({ x: [[[1], [2]]] }).y, [12, 24]);
  assertFails(() => net(tf.ones([1, 4, 1])), 'INVALID_ARGUMENT');
});

test('an embedding takes literal ids, and refuses one that is out of range', () => {
  const net = sequential([-1], [embedding(3, 2)]);
  assert.deepEqual(net([[2, 0]]).shape, [1, 2, 2]);
  assertFails(() => net([[3]]), 'INVALID_ARGUMENT', /3/);
});

test('mistakes are named', () => {
  for (const [mistake, message] of [
    [() => dense(0), /units must be a positive integer/],
    [() => dense(1, { activation: 'ReLU6' }), /no activation 'ReLU6'/],
    [() => dense(1, { bias: false }), /no option 'bias'/],
    [() => dropout(1), /rate/],
    [() => conv2D(1, [1, 2, 3]), /one number or two/],
    [() => conv2D(1, 1, { padding: 'full' }), /padding/],
    [() => sequential([dense(1)]), /each dimension/],
    [() => sequential([2], [flatten]), /item 0 is not a layer/],
    [() => sequential([28, 28], [conv2D(1, 3)]), /'conv2D': each example must be \[height, width, channels\]/],
    [() => sequential([2, 2, 1], [conv2D(1, 3)]), /3x3 exceeds/],
    [() => sequential([-1], [dense(1)]), /known last dimension/],
    [() => sequential([-1, 2], [flatten()]), /known shape/],
    [() => sequential([6], [layers.reshape([4])]), /does not fill/],
    [() => sequential([4, 5], [attention(2)]), /2 heads do not divide/],
    [() => sequential([2], [layers.residual([dense(3)])]), /turn \[2\] into \[3\]/],
    [() => sequential([3], [sequential([2], [])]), /takes \[2\], not \[3\]/],
    [() => sequential([2], [dense(1)])([1, 2]), /takes a batch of shape/],
    [() => sequential([2], [])([[1, 2]], { train: true }), /no option 'train'/],
  ])
    assertFails(mistake, 'INVALID_ARGUMENT', message);
});
