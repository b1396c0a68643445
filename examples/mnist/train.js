// Trains a convolutional network on MNIST. Stop it at any time: it resumes from its last checkpoint.
//   [mpirun -np RANKS] node examples/mnist/train.js [--out FOLDER] [--epochs N]
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as tf from 'millrace';
import { joinMpi } from 'millrace/distribute';
import { Adam, batches, Checkpoints, layers, losses, SummaryWriter } from 'millrace/train';
import { accuracyOf, loadDigits } from './data.js';

const { values: options } = parseArgs({
  options: { out: { type: 'string', default: 'runs/mnist' }, epochs: { type: 'string', default: '3' } },
});
const epochs = Number(options.epochs);
const BATCH_SIZE = 64;

// Without mpirun, this process is the whole group. Only the first rank prints and writes.
const group = await joinMpi();
const isFirst = group.rank === 0;
const print = isFirst ? console.log : () => {};

const net = layers.sequential(
  [28, 28, 1],
  [
    layers.conv2D(32, 3, { activation: 'relu' }),
    layers.maxPool2D(2),
    layers.conv2D(64, 3, { activation: 'relu' }),
    layers.maxPool2D(2),
    layers.flatten(),
    layers.dropout(0.25),
    layers.dense(10),
  ],
  { seed: 1 },
);
const adam = new Adam(
  net.variables.filter((variable) => variable.trainable),
  { group },
);

const image = { dtype: 'uint8', shape: [-1, 28, 28, 1] };
const logitsOf = (pixels, training) => net(tf.ops.mul(tf.ops.cast(pixels, { dstT: 'float32' }), 1 / 255), { training });
const predict = tf.trace({ image }, (batch) => {
  const logits = logitsOf(batch.image, false);
  return { logits, digit: tf.ops.argMax(logits, 1, { outputType: 'int32' }) };
});
const step = tf.trace({ image, label: { dtype: 'int32', shape: [-1] } }, (batch) => ({
  loss: adam.minimize(() => losses.sparseCrossEntropy(batch.label, logitsOf(batch.image, true), { fromLogits: true })),
}));

const training = loadDigits('train');
const steps = epochs * Math.ceil(training.label.size / BATCH_SIZE);
const checkpoints = new Checkpoints(join(options.out, 'checkpoints'), { net, adam }, { keep: 2, group });
const log = isFirst ? new SummaryWriter(join(options.out, 'logs')) : undefined;
let n = await checkpoints.restore();
if (n) print(`resuming after step ${n}`);

const started = performance.now();
let recent = [];
for (const batch of batches(training, { size: BATCH_SIZE, epochs, seed: 1, skip: n, group })) {
  adam.learningRate.assign(0.003 * (1 - n / steps));
  const { loss } = step(batch);
  n++;
  log?.scalar('loss', loss, n);
  recent.push(loss.toJS());
  if (n % 200 && n < steps) continue;
  await checkpoints.save(n);
  const mean = recent.reduce((a, b) => a + b) / recent.length;
  print(`step ${n} of ${steps}: loss ${mean.toFixed(4)}, ${((performance.now() - started) / 1000).toFixed(1)} s`);
  recent = [];
}
group.close();

if (isFirst) {
  const accuracy = accuracyOf((image) => predict({ image }).digit, loadDigits('t10k'));
  log.scalar('test accuracy', accuracy, n);
  await log.flush();
  await tf.saveSavedModel(join(options.out, 'model'), { serving_default: predict }, { overwrite: true });
  console.log(`test accuracy ${(100 * accuracy).toFixed(2)}%; the model is in ${join(options.out, 'model')}`);
}
