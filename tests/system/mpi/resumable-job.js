// Trains with checkpoints, and prints where each rank began and its last weights. Rank 1 kills itself at a given step.
import * as tf from 'millrace';
import { joinMpi } from 'millrace/distribute';
import { Adam, batches, Checkpoints, layers, losses } from 'millrace/train';

const [folder, fatalStep] = process.argv.slice(2);
const group = await joinMpi();
const net = layers.sequential([3], [layers.dense(4), layers.batchNorm(), layers.dropout(0.2), layers.dense(1)], {
  seed: 1,
});
const adam = new Adam(
  net.variables.filter((variable) => variable.trainable),
  { group },
);
const step = tf.trace({ x: { dtype: 'float32', shape: [-1, 3] } }, ({ x }) => ({
  loss: adam.minimize(() => losses.meanSquaredError(tf.ops.sum(x, 1), net(x, { training: true }))),
}));

const saved = new Checkpoints(folder, { net, adam }, { group });
const first = await saved.restore();
const x = tf.ops.statelessRandomNormal([45, 3], [1, 2]);
let n = first;
for (const batch of batches({ x }, { size: 8, epochs: 5, seed: 1, skip: first, group })) {
  if (group.rank === 1 && n === Number(fatalStep)) process.kill(process.pid, 'SIGKILL');
  step(batch);
  if (++n % 10 === 0) await saved.save(n);
}
console.log(JSON.stringify({ first, last: n, weights: net.variables.map((variable) => variable.read()) }));
