// Runs that would take far too long: how long each holds the event loop under runAsync, and how late it ends.
//   node bench/long-runs.mjs [REGEX of names]
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import * as tf from 'millrace';

const TIMEOUT_MS = 500;

const noise = (...shape) => tf.ops.statelessRandomUniform(shape, [1, 2]);

function jpeg(side) {
  const patch = tf.ops.cast(tf.ops.mul(noise(side / 20, side / 20, 3), 255), { DstT: 'uint8' });
  return tf.ops.encodeJpeg(tf.ops.tile(patch, [20, 20, 1]));
}

function functionOf(name, type) {
  const graph = new tf.Graph();
  const inputs = graph.addOperation('Placeholder', [], { dtype: 'float32', shape: [] }).outputs;
  return graph.toFunction(name, { inputs, outputs: graph.addOperation(type, inputs).outputs });
}

/** Each gives an op's type, inputs and attrs. */
const CASES = {
  Svd: () => ['Svd', [noise(1500, 1500)]],
  'JPEG of 36 megapixels': () => ['DecodeJpeg', [jpeg(6000)]],
  'compiled MatMul': () => ['MatMul', Array(2).fill(tf.ones([6144, 6144]))],
  'compiled Conv2D': () => [
    'Conv2D',
    [tf.ones([8, 256, 256, 64]), noise(9, 9, 64, 128)],
    { strides: [1, 1, 1, 1], padding: 'SAME' },
  ],
  'float64 MatMul': () => ['MatMul', Array(2).fill(tf.ones([2000, 2000], { dtype: 'float64' }))],
  'sort of 4 million': () => ['TopKV2', [noise(4e6), tf.tensor(4e6, { dtype: 'int32' })]],
  'endless While': () => [
    'While',
    [tf.tensor(1)],
    { cond: functionOf('Holds', 'IsFinite'), body: functionOf('Flip', 'Neg') },
  ],
};

async function lateness(run) {
  const start = performance.now();
  try {
    await run();
    return 'finished';
  } catch (error) {
    if (error.code !== 'DEADLINE_EXCEEDED') throw error;
    return +(performance.now() - start - TIMEOUT_MS).toFixed(1);
  }
}

const rows = {};
for (const [name, make] of Object.entries(CASES).filter(([name]) => new RegExp(process.argv[2] ?? '').test(name))) {
  const [type, values, attrs] = make();
  const graph = new tf.Graph();
  const inputs = values.map(({ dtype }) => graph.addOperation('Placeholder', [], { dtype }).outputs[0]);
  const feeds = Object.fromEntries(inputs.map(({ name }, i) => [name, values[i]]));
  const request = { feeds, fetches: graph.addOperation(type, inputs, attrs).outputs, timeoutMs: TIMEOUT_MS };
  const session = new tf.Session(graph);
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  await setTimeout(3);
  const late = await lateness(() => session.runAsync(request));
  await setTimeout(3);
  delays.disable();
  rows[name] = {
    'longest delay ms': +(delays.max / 1e6).toFixed(1),
    'runAsync late by ms': late,
    'run late by ms': await lateness(() => session.run(request)),
  };
  session.close();
}
console.table(rows);
