// What a stream of 200 different batch sizes and sequence lengths costs, against the same calls at fixed shapes.
// It fails if the ratio is above 1.3. With --shapes above 256, older shapes are dropped, which shows memory's bound.
//   node bench/changing-shapes.mjs [REGEX of names] [--shapes N]
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as tf from 'millrace';
import { findCases, checkRuns, readCase } from './support/cases.mjs';
import { mean, median, timeCalls } from './support/timing.mjs';

const GOAL = 1.3;
const ROUNDS = 5;
/** Until V8 has optimised the way there, a call of some microseconds cannot be timed. */
const WARM_UP_MS = 2000;
const MAX_BATCH = 8;
const LEAST_LENGTH = 8;
/** Coprime with any likely count, so that neighbours in the stream are far apart in length. */
const STRIDE = 7919;

const { values, positionals } = parseArgs({ options: { shapes: { type: 'string' } }, allowPositionals: true });
const count = Number(values.shapes ?? 200);
const residentMb = () => Math.round(process.memoryUsage.rss() / 2 ** 20);

function streamFor({ shape: [, , features] }) {
  const noise = Float32Array.from({ length: MAX_BATCH * (LEAST_LENGTH + count) * features }, (_, i) => Math.sin(i));
  return Array.from({ length: count }, (_, i) => {
    const shape = [1 + (i % MAX_BATCH), LEAST_LENGTH + ((i * STRIDE) % count), features];
    return { x: tf.tensor(noise.subarray(0, shape[0] * shape[1] * features), { shape }) };
  });
}

const rows = {};
for (const { name, folder } of findCases('flexible', positionals[0])) {
  const model = await tf.loadSavedModel(join(folder, 'model'));
  const call = model.signatures.serving_default;
  await checkRuns(model, folder, readCase(folder).runs);
  const stream = streamFor(call.inputs.x);
  const meanInStream = () => mean(timeCalls((i) => call(stream[i]), { calls: count }));
  // Two calls on other data settle the shape. In both measures the timed call's input comes fresh from memory.
  const others = streamFor(call.inputs.x);
  const meanWhenFixed = () =>
    mean(stream.map((inputs, i) => timeCalls((n) => call(n < 2 ? others[i] : inputs), { calls: 3 })[2]));

  const before = residentMb();
  const first = meanInStream();
  const afterFirst = residentMb();
  for (const end = performance.now() + WARM_UP_MS; performance.now() < end;) meanInStream();
  const rounds = Array.from({ length: ROUNDS }, () => [meanInStream(), meanWhenFixed()]);
  const [changing, fixed] = [0, 1].map((column) => median(rounds.map((round) => round[column])));
  await checkRuns(model, folder, readCase(folder).runs);
  rows[name] = {
    'first pass, ms': +first.toPrecision(3),
    'changing, ms': +changing.toPrecision(3),
    'fixed, ms': +fixed.toPrecision(3),
    ratio: +(changing / fixed).toFixed(2),
    'MB before': before,
    'after one pass': afterFirst,
    'after all': residentMb(),
  };
  if (changing > GOAL * fixed) process.exitCode = 1;
  model.close();
}
console.table(rows);
