// A training run that resumes from FOLDER. Given STEP, it kills itself in the middle of saving that step.
//   node resumable-run.js FOLDER [STEP]
import * as tf from '../../dist/index.js';
import { Adam, batches, Checkpoints, layers, losses } from '../../dist/train.js';
import { beforeEachChange } from './faults.js';

const [folder, fatalStep] = process.argv.slice(2);
const { batchNorm, dense, dropout, sequential } = layers;
const net = sequential([8], [dense(32, { activation: 'relu' }), batchNorm(), dropout(0.3), dense(3)], { seed: 1 });
const adam = new Adam(net.variables.filter(({ trainable }) => trainable));
const step = tf.trace({ x: { dtype: 'float32', shape: [-1, 8] }, y: { dtype: 'int32', shape: [-1] } }, ({ x, y }) => ({
  loss: adam.minimize(() => losses.sparseCrossEntropy(y, net(x, { training: true }), { fromLogits: true })),
}));
const x = tf.ops.statelessRandomNormal([100, 8], [1, 2]);
const y = Int32Array.from({ length: 100 }, (_, i) => i % 3);

const saved = new Checkpoints(folder, { net, adam }, { keep: 2 });
let n = await saved.restore();
console.log(`from ${n}`);
for (const batch of batches({ x, y }, { size: 16, epochs: 5, seed: 1, skip: n })) {
  step(batch);
  if (++n === 8) adam.learningRate.assign(0.01);
  const die = (name, [, target]) =>
    n === Number(fatalStep) &&
    name === 'renameSync' &&
    target.endsWith('.index') &&
    process.kill(process.pid, 'SIGKILL');
  if (n % 5 === 0) await beforeEachChange(die, () => saved.save(n));
}
