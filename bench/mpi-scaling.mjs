// Times the MNIST convnet's Adam step on one rank and on two, each with one core, and estimates how far that scales.
//   node bench/mpi-scaling.mjs [--batch N] [--seconds S] [--rounds N] [--at-least X]
// MPIRUN names Open MPI's launcher. Both jobs take the same whole batches, and must reach the same loss.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import * as tf from 'millrace';
import { joinMpi } from 'millrace/distribute';
import { Adam, batches, layers, losses } from 'millrace/train';
import { loadDigits } from '../examples/mnist/data.js';
import { mpirun } from '../tests/support/mpi/mpirun.js';
import { mean, median } from './support/timing.mjs';

const { values: options } = parseArgs({
  options: {
    batch: { type: 'string', default: '64' },
    seconds: { type: 'string', default: '1.5' },
    rounds: { type: 'string', default: '3' },
    'at-least': { type: 'string', default: '0' },
    'as-rank': { type: 'boolean', default: false },
  },
});
const WARM_UP_STEPS = 100;
const CHECKED_STEP = 10;
/** Round figures for a message's delay and a link's rate. They are assumed, not measured. */
const NETWORKS = [
  { name: '1 Gb/s, 100 µs', latencyMs: 0.1, gigabits: 1 },
  { name: '10 Gb/s, 30 µs', latencyMs: 0.03, gigabits: 10 },
  { name: '100 Gb/s, 2 µs', latencyMs: 0.002, gigabits: 100 },
];

async function timeRank() {
  const group = await joinMpi();
  const { conv2D, dense, flatten, maxPool2D, sequential } = layers;
  const relu = { activation: 'relu' };
  const stack = [conv2D(32, 3, relu), maxPool2D(2), conv2D(64, 3, relu), maxPool2D(2), flatten(), dense(10)];
  const net = sequential([28, 28, 1], stack, { seed: 1 });
  const adam = new Adam(net.variables, { group });
  const specs = { image: { dtype: 'uint8', shape: [-1, 28, 28, 1] }, label: { dtype: 'int32', shape: [-1] } };
  const step = tf.trace(specs, ({ image, label }) => {
    const pixels = tf.ops.mul(tf.ops.cast(image, { dstT: 'float32' }), 1 / 255);
    return { loss: adam.minimize(() => losses.sparseCrossEntropy(label, net(pixels), { fromLogits: true })) };
  });

  const plan = { size: Number(options.batch), epochs: Infinity, seed: 1, dropRemainder: true, group };
  const source = batches(loadDigits('t10k'), plan);
  let loss;
  const timesOf = (count) =>
    Array.from({ length: count }, () => {
      const start = performance.now();
      loss = step(source.next().value).loss.toJS();
      return performance.now() - start;
    });
  timesOf(CHECKED_STEP);
  const checkedLoss = loss;
  const times = timesOf(Math.ceil((1e3 * options.seconds) / group.broadcast(median(timesOf(WARM_UP_STEPS))).toJS()));
  const [stepMs, meanMs] = [median(times), mean(times)];
  const bytes = net.variables.reduce((sum, variable) => sum + variable.read().bytes().length, 0);
  if (!group.rank) console.log(JSON.stringify({ stepMs, meanMs, bytes, loss: checkedLoss }));
}

function timeJob(ranks) {
  const args = [fileURLToPath(import.meta.url), '--as-rank', '--batch', options.batch, '--seconds', options.seconds];
  const { status, stdout, stderr } = mpirun(ranks, args, {
    flags: ['--bind-to', 'core'],
    env: { MILLRACE_THREADS: '1' },
  });
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

/** The ranks' notices, and an all-reduce that halves and then doubles: 3 log2(n) delays, and nearly twice the bytes. */
const exchangeMs = (ranks, bytes, { latencyMs, gigabits }) =>
  3 * Math.log2(ranks) * latencyMs + (2 * (1 - 1 / ranks) * bytes * 8) / (gigabits * 1e6);

function compare() {
  const rounds = Array.from({ length: Number(options.rounds) }, () => [timeJob(1), timeJob(2)]);
  const [{ bytes, loss }, pair] = rounds[0];
  assert.ok(Math.abs(pair.loss - loss) < 1e-3 * loss, `two ranks reach a loss of ${pair.loss}, and one ${loss}`);
  const both = (figure) => [0, 1].map((job) => median(rounds.map((round) => round[job][figure])));
  const [[oneMs, twoMs], [oneMean, twoMean]] = [both('stepMs'), both('meanMs')];
  console.log(
    `the median step of ${options.batch} examples: one rank ${oneMs.toFixed(2)} ms, two ranks ${twoMs.toFixed(2)} ms`,
  );
  console.log(
    `two ranks are ${(oneMs / twoMs).toFixed(2)} times as fast, and ${(oneMean / twoMean).toFixed(2)} by the means`,
  );
  console.log(`the gradients are ${bytes} bytes`);
  if (!(oneMs / twoMs >= Number(options['at-least']))) process.exitCode = 1;

  // What two ranks lose to each other here, they are taken to lose on a network too.
  const localMs = oneMs + Math.max(0, twoMs - oneMs / 2);
  console.log(
    `\nestimated examples a second, in multiples of one rank's, with ${options.batch} examples on each rank:`,
  );
  const estimates = (network) =>
    [2, 8, 32, 128].map((n) => [`${n} ranks`, +((n * oneMs) / (localMs + exchangeMs(n, bytes, network))).toFixed(1)]);
  console.table(Object.fromEntries(NETWORKS.map((network) => [network.name, Object.fromEntries(estimates(network))])));
}

await (options['as-rank'] ? timeRank() : compare());
