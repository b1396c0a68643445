import * as tf from '../../dist/index.js';
import { Adam, layers, losses } from '../../dist/train.js';
import { fixture } from './model-files.js';

const { attention, batchNorm, conv2D, dense, dropout, embedding, flatten, layerNorm, residual, sequential } = layers;
const spec = (dtype, ...shape) => ({ dtype, shape });
const normal = (shape) => tf.ops.statelessRandomNormal(shape, [1, 2]);

function convolutional() {
  const list = [
    conv2D(3, 3, { activation: 'relu' }),
    batchNorm(),
    layers.maxPool2D(),
    flatten(),
    dropout(0.5),
    dense(2),
  ];
  const net = sequential([6, 6, 1], list, { seed: 1 });
  const adam = new Adam(
    net.variables.filter(({ trainable }) => trainable),
    { learningRate: 0.01, epsilon: 1e-3 },
  );
  const [specs, batch] = [
    { label: spec('int32', -1), image: spec('float32', -1, 6, 6, 1) },
    { image: normal([3, 6, 6, 1]) },
  ];
  const signatures = {
    serving_default: tf.trace({ image: specs.image }, ({ image }) => ({ logits: net(image) })),
    train: tf.trace(specs, ({ image, label }) => ({
      loss: adam.minimize(() => losses.sparseCrossEntropy(label, net(image, { training: true }), { fromLogits: true })),
    })),
  };
  const labelled = { ...batch, label: tf.tensor(Int32Array.of(0, 1, 1)) };
  signatures.train(labelled);
  return {
    signatures,
    calls: [
      ['serving_default', batch],
      ['train', labelled],
      ['train', labelled],
      ['serving_default', batch],
    ],
  };
}

/** A new network on the vocabulary of a loaded model. */
async function text() {
  const { lookup } = (await tf.loadSavedModel(fixture('tf2'))).signatures;
  const block = residual([layerNorm(), attention(2, 2, { causal: true })]);
  const net = sequential(
    [-1],
    [embedding(4, 4), layers.positionEmbedding(8), block, layers.globalAveragePool(), dense(1)],
    { seed: 1 },
  );
  const serve = tf.trace({ words: lookup.inputs.words }, ({ words }) => ({
    score: net(tf.ops.expandDims(tf.ops.addV2(lookup({ words }).ids, 1), 0)),
  }));
  const words = { words: tf.tensor(['elm', 'yew', 'oak']) };
  return {
    signatures: { serving_default: serve, lookup },
    calls: [
      ['serving_default', words],
      ['lookup', words],
    ],
  };
}

/** Names in no order and with any characters, outputs that are inputs or repeat, and variables that share a name. */
function awkward() {
  const [a, b] = [2, 3].map((value) => new tf.Variable(value, { name: 'my weight:0' }));
  const specs = { z: spec('float32', -1), 'Größe (cm)': spec('float32'), a: { dtype: 'int64', shape: null } };
  const mixed = tf.trace(specs, (inputs) => {
    const y = tf.ops.addV2(tf.ops.mul(inputs.z, a), tf.ops.mul(inputs['Größe (cm)'], b));
    return { y, same: inputs.a, 'Y/again': y, constant: 'text' };
  });
  const inputs = { z: tf.tensor([1, 2]), 'Größe (cm)': tf.tensor(10), a: tf.tensor([[5n]]) };
  return {
    signatures: { 'my call': mixed, again: mixed },
    calls: [
      ['my call', inputs],
      ['again', inputs],
    ],
  };
}

function stateless() {
  return { signatures: { serving_default: tf.trace({}, () => ({ y: [1, 2] })) }, calls: [['serving_default', {}]] };
}

/** Each gives signatures for `saveSavedModel`, and calls to make in order: a signature's name and its inputs. */
export const EXPORTS = { convolutional, text, awkward, stateless };
