// An app as a user would write it. A page without a bundler gets this file with paths in place of the package's names.
import * as tf from 'millrace';
import { SGD } from 'millrace/train';

tf.configure({ threads: 2 });

const pattern = (shape, step) =>
  tf.tensor(
    Float32Array.from({ length: shape[0] * shape[1] }, (_, i) => ((i * step) % 17) / 16 - 0.5),
    { shape },
  );

window.app = {
  load: tf.loadSavedModel,

  async classify() {
    const reports = [];
    const model = await tf.loadSavedModel('models/digits/model', { onProgress: (report) => reports.push(report) });
    const png = new Uint8Array(await (await fetch('models/digits/digit.png')).arrayBuffer());
    const pixels = tf.ops.tile(tf.ops.expandDims(tf.ops.decodePng(png), 0), [16, 1, 1, 1]);
    const serve = model.signatures.serving_default;
    const results = [serve({ pixels }), await serve.runAsync({ pixels })];
    return { rows: results.flatMap(({ probabilities }) => probabilities.toJS()), progress: reports.at(-1) };
  },

  async lookUp(text) {
    const model = await tf.loadSavedModel(new URL('models/tf2/', location.href));
    const words = tf.ops.regexReplace(text, '[^a-z]', '');
    return model.signatures.lookup({ words }).ids.toJS();
  },

  /** One step of SGD on the sum of squares of `x w`. */
  train(learningRate) {
    const x = pattern([128, 96], 5);
    const w = new tf.Variable(pattern([96, 160], 7));
    const before = w.read().toJS();
    const sgd = new SGD([w], { learningRate });
    const step = tf.trace({ x: { dtype: 'float32', shape: [-1, 96] } }, (batch) => ({
      loss: sgd.minimize(() => tf.ops.l2Loss(tf.ops.matMul(batch.x, w))),
    }));
    return { x: x.toJS(), before, loss: step({ x }).loss.toJS(), after: w.read().toJS() };
  },

  /** The largest singular value of a matrix of ones: a plain op that is long enough to be sent to a worker. */
  async decompose(size) {
    const svd = tf.trace({ x: { dtype: 'float64', shape: [-1, -1] } }, ({ x }) => ({ s: tf.ops.svd(x).s }));
    return (await svd.runAsync({ x: tf.ones([size, size], { dtype: 'float64' }) })).s.data()[0];
  },

  /** Multiplies matrices until a worker tells that it has taken part, and gives every distinct element. */
  async multiplyUntilHelped() {
    const channel = new BroadcastChannel('kernels');
    const x = tf.ones([512, 512]);
    const seen = new Set();
    let isHelped = false;
    channel.onmessage = () => (isHelped = true);
    for (const end = Date.now() + 60_000; !isHelped && Date.now() < end; await new Promise((go) => setTimeout(go)))
      for (const value of tf.ops.matMul(x, x).data()) seen.add(value);
    return { isHelped, elements: [...seen] };
  },
};
