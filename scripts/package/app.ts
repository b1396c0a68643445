// A user's program that touches every entry point. It is compiled and run beside the installed package.
import * as tf from 'millrace';
import { joinMpi } from 'millrace/distribute';
import { decodeExample, encodeExample } from 'millrace/io';
import { defineOp, type Plugin } from 'millrace/kernel';
import { layers, losses, SGD } from 'millrace/train';
import webGpu from 'millrace/webgpu';

interface Signatures {
  serving_default: tf.Signature<{ pixels: tf.TensorLike<'uint8'> }, { probabilities: tf.Tensor<'float32'> }>;
}

async function readDigit(): Promise<number> {
  using model = await tf.loadSavedModel<Signatures>('digits/model');
  // A regular expression, since its engine is a dependency that loads on demand.
  const png = tf.ops.readFile(tf.ops.regexReplace('digits/digit.jpeg', 'jpe?g$', 'png'));
  const pixels = tf.ops.expandDims(tf.ops.decodePng(png, { dtype: 'uint8' }), 0);
  const serve = model.signatures.serving_default;
  const probabilities: Float32Array = (await serve.runAsync({ pixels })).probabilities.data();
  // @ts-expect-error: the types know the names of the inputs
  void (() => serve({ image: pixels }));
  return probabilities.findIndex((probability) => probability > 0.99);
}

function double(): unknown {
  defineOp('Twice', { inputs: ['x: float'], outputs: ['y: float'], kernel: (_, [x]) => [tf.ops.mul(x!, 2)] });
  const { x } = decodeExample(encodeExample({ x: [1, 2] }, { x: 'float32' }));
  return tf.executeOp('Twice', [x!])[0]!.toJS();
}

async function learns(): Promise<boolean> {
  using group = await joinMpi();
  const net = layers.sequential([1], [layers.dense(1)], { seed: 1 });
  const sgd = new SGD(net.variables, { learningRate: 0.1, group });
  const step = (): number => Number(sgd.minimize(() => losses.meanSquaredError([[3]], net([[1]]))).toJS());
  return step() > step();
}

// A library's own declarations must be able to name what it gets from ours.
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
export const inferred = async (spec: tf.TensorSpec) => ({
  tensors: [tf.executeOp('Neg', [1])[0], tf.ops.topKV2([1], 1), tf.tensor([1n]), new tf.Variable(1)] as const,
  values: [tf.zeros([1], { dtype: spec.dtype }).data(), tf.tensor(1).toJS(), tf.tensor('a').bytes()] as const,
  traced: tf.trace({ x: spec }, ({ x }) => ({ y: tf.ops.neg(x) })),
  model: await tf.loadSavedModel('model'),
  signature: (await tf.loadSavedModel('model')).signatures.serve,
  attrs: new tf.Graph().operation('a')?.attrs,
  layer: layers.dense(1),
  plugin: webGpu satisfies Plugin,
});

console.log(JSON.stringify({ digit: await readDigit(), twice: double(), learns: await learns() }));
