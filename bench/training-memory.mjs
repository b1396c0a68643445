// 10,000 training steps with no disposal: eager, through a signature under a tape, and traced. It fails if memory grows.
//   node --expose-gc bench/training-memory.mjs
import { setTimeout as pause } from 'node:timers/promises';
import * as tf from 'millrace';

const STEPS = 10_000;
/** By now the code is compiled, and the caches are full. */
const WARM_STEPS = 2_000;
const MAX_GROWTH_MB = 2;

if (!globalThis.gc) {
  console.error('Run this with node --expose-gc.');
  process.exit(2);
}

const { ops } = tf;
const x = { dtype: 'float32', shape: [32, 64] };
const noise = (shape) => ops.mul(ops.randomStandardNormal(shape, { dtype: 'float32' }), 0.1);
const weights = [new tf.Variable(noise([64, 32])), new tf.Variable(noise([32, 64]))];

function lossOf(batch) {
  const rebuilt = ops.matMul(ops.tanh(ops.matMul(batch.x, weights[0])), weights[1]);
  return { loss: ops.mean(ops.squaredDifference(rebuilt, batch.x), [0, 1]) };
}

const stepOn = (forward) => (batch) => {
  const tape = new tf.GradientTape();
  const { loss } = tape.record(() => forward(batch));
  tape.gradient(loss, weights).forEach((slope, i) => ops.assignSubVariableOp(weights[i], ops.mul(slope, 0.1)));
  return { loss };
};

/** In MB: what is still held after a collection, and the size of the process before it. */
async function measure() {
  const resident = process.memoryUsage.rss() / 1e6;
  for (let i = 0; i < 2; i++) await pause(10, globalThis.gc());
  const { heapUsed, external } = process.memoryUsage();
  return { held: (heapUsed + external) / 1e6, resident };
}

const ways = {
  eager: stepOn(lossOf),
  signature: stepOn(tf.trace({ x }, lossOf)),
  traced: tf.trace({ x }, stepOn(lossOf)),
};
for (const [way, step] of Object.entries(ways)) {
  const readings = [];
  for (const count of [WARM_STEPS, STEPS - WARM_STEPS]) {
    for (let i = 0; i < count; i++) {
      if (!Number.isFinite(step({ x: noise(x.shape) }).loss.toJS())) throw new Error(`the ${way} loss is not finite`);
    }
    readings.push(await measure());
  }
  const change = (kind) => `${kind} ${readings.map((reading) => reading[kind].toFixed(1)).join(' -> ')} MB`;
  console.log(`${way.padEnd(12)}${change('held').padEnd(28)}${change('resident')}`);
  if (readings[1].held - readings[0].held > MAX_GROWTH_MB) process.exitCode = 1;
}
