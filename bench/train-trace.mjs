// Times one Adam step of the two training benchmarks, written with millrace/train and tf.trace, beside TensorFlow and XLA.
//   node bench/train-trace.mjs [MODELS_DIR] [--threads N] [--seconds S] [--each X] [--no-peers]
// Each network starts from its model's weights, and must give the recorded losses before it is timed.
// With --each, a speed-up below X over the faster peer fails the run.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as tf from 'millrace';
import { readNpz } from 'millrace/io';
import { Adam, layers, losses } from 'millrace/train';
import { checkAnswer, findCases, readCase } from './support/cases.mjs';
import { Peers } from './support/peers.mjs';
import { warmMedian } from './support/timing.mjs';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    threads: { type: 'string', default: '2' },
    seconds: { type: 'string', default: '1.5' },
    each: { type: 'string', default: '0' },
    'no-peers': { type: 'boolean', default: false },
  },
});
tf.configure({ threads: Number(options.threads) });

const { conv2D, dense, flatten, maxPool2D, sequential } = layers;
const relu = { activation: 'relu' };
const NETWORKS = {
  train_mlp: () => sequential([784], [dense(512, relu), dense(256, relu), dense(10)]),
  train_cnn: () =>
    sequential(
      [28, 28, 1],
      [conv2D(32, 3, relu), maxPool2D(2), conv2D(64, 3, relu), maxPool2D(2), flatten(), dense(10)],
    ),
};

async function timerOfTraced(folder, net) {
  const { model: path, runs } = readCase(folder);
  const model = await tf.loadSavedModel(join(folder, path));
  model.signatures.serving_default.variables.forEach((weight, i) => net.variables[i].assign(weight));
  const adam = new Adam(net.variables, { learningRate: 1e-3 });
  const step = tf.trace({ ...model.signatures.train.inputs }, ({ x, y }) => ({
    loss: adam.minimize(() => losses.sparseCrossEntropy(y, net(x, { training: true }), { fromLogits: true })),
  }));
  model.close();

  for (const run of runs.filter(({ signature }) => signature === 'train')) {
    const outputs = step(await readNpz(join(folder, run.inputs)));
    await checkAnswer((name) => outputs[name].data(), folder, run);
  }

  const batch = await readNpz(join(folder, runs[0].inputs));
  const inputs = [batch, { x: tf.ops.reverseV2(batch.x, [1]), y: tf.ops.reverseV2(batch.y, [0]) }];
  return (seconds) => ({ ms: warmMedian((i) => step(inputs[i % 2]).loss.bytes(), seconds) });
}

const peers = new Peers(Number(options.threads), Number(options.seconds));
for (const { name, folder } of findCases(positionals[0] ?? 'standard', `^(${Object.keys(NETWORKS).join('|')})$`)) {
  const engines = options['no-peers'] ? [] : ['tensorflow', 'xla'];
  const { ours, theirs } = await peers.compare(await timerOfTraced(folder, NETWORKS[name]()), engines, folder);
  const times = { millrace: ours.ms };
  for (const [i, engine] of engines.entries()) {
    const { ms, error } = theirs[i];
    if (error) throw new Error(`${engine} failed on ${name}: ${error}`);
    times[engine] = ms;
  }
  const listed = Object.entries(times).map(([engine, ms]) => `${engine} ${ms.toFixed(3)} ms`);
  const speedUp = Math.min(times.tensorflow, times.xla) / times.millrace;
  console.log(`${name}: ${listed.join(', ')}${speedUp ? `; ${speedUp.toFixed(2)} times as fast` : ''}`);
  if (Number(options.each) && !(speedUp >= Number(options.each))) process.exitCode = 1;
}
peers.close();
