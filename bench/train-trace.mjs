// Times one Adam step of the two training benchmarks, written with millrace/train and tf.trace, beside TensorFlow and XLA.
//   node bench/train-trace.mjs MODELS_DIR [--threads N] [--seconds S] [--each X] [--no-peers]
// MODELS_DIR is written by ../shared/bench/make_models.py, and TF_PYTHON names a Python with TensorFlow. Each network
// starts from its model's weights, and must give the recorded losses before it is timed. A peer gets its best of one
// thread and N. With --each, a speed-up below X over the faster peer fails the run.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import * as tf from 'millrace';
import { readNpz } from 'millrace/io';
import { Adam, layers, losses } from 'millrace/train';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    threads: { type: 'string', default: '2' },
    seconds: { type: 'string', default: '1.5' },
    each: { type: 'string', default: '0' },
    'no-peers': { type: 'boolean', default: false },
  },
});
if (positionals.length !== 1) {
  console.error('usage: node bench/train-trace.mjs MODELS_DIR [--threads N] [--seconds S] [--each X] [--no-peers]');
  process.exit(2);
}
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

async function timeTraced(folder, net) {
  const { model: path, runs } = JSON.parse(readFileSync(join(folder, 'case.json'), 'utf8'));
  const model = await tf.loadSavedModel(join(folder, path));
  model.signatures.serving_default.variables.forEach((weight, i) => net.variables[i].assign(weight));
  const adam = new Adam(net.variables, { learningRate: 1e-3 });
  const step = tf.trace({ ...model.signatures.train.inputs }, ({ x, y }) => ({
    loss: adam.minimize(() => losses.sparseCrossEntropy(y, net(x, { training: true }), { fromLogits: true })),
  }));
  model.close();

  for (const { inputs, outputs, rtol, atol } of runs.filter(({ signature }) => signature === 'train')) {
    const got = step(await readNpz(join(folder, inputs))).loss.toJS();
    const want = (await readNpz(join(folder, outputs))).loss.toJS();
    assert.ok(Math.abs(got - want) <= atol + rtol * Math.abs(want), `${folder}: the loss is ${got}, not ${want}`);
  }

  const batch = await readNpz(join(folder, runs[0].inputs));
  const inputs = [batch, { x: tf.ops.reverseV2(batch.x, [1]), y: tf.ops.reverseV2(batch.y, [0]) }];
  const times = [];
  for (const end = performance.now() + 1e3 * options.seconds; performance.now() < end || times.length < 5;) {
    const start = performance.now();
    step(inputs[times.length % 2]).loss.bytes();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

function timePeers(folder) {
  const script = fileURLToPath(new URL('../../shared/bench/peers.py', import.meta.url));
  const best = { tensorflow: Infinity, xla: Infinity };
  for (const threads of new Set(['1', options.threads])) {
    const args = [script, folder, '--threads', threads, '--seconds', options.seconds, '--engines', 'tensorflow,xla'];
    const printed = execFileSync(process.env.TF_PYTHON ?? 'python3', args, { encoding: 'utf8', stdio: 'pipe' });
    for (const line of printed.split('\n').filter((text) => text.startsWith('{'))) {
      const { engine, medianMs, error } = JSON.parse(line);
      if (error) throw new Error(`${engine} failed on ${folder}: ${error}`);
      best[engine] = Math.min(best[engine], medianMs);
    }
  }
  return best;
}

for (const [name, create] of Object.entries(NETWORKS)) {
  const folder = join(positionals[0], name);
  const times = { millrace: await timeTraced(folder, create()), ...(options['no-peers'] ? {} : timePeers(folder)) };
  const listed = Object.entries(times).map(([engine, ms]) => `${engine} ${ms.toFixed(3)} ms`);
  const speedUp = Math.min(times.tensorflow, times.xla) / times.millrace;
  console.log(`${name}: ${listed.join(', ')}${speedUp ? `; ${speedUp.toFixed(2)} times as fast` : ''}`);
  if (Number(options.each) && !(speedUp >= Number(options.each))) process.exitCode = 1;
}
