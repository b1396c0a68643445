// From process start to a model's first answer, here and in Python's TensorFlow: the time, and the peak memory.
// Also what importing the package costs, and whether memory stays flat over many calls.
//   TF_PYTHON=/path/to/python node bench/cold-start.mjs [standard|extra|MODELS_DIR] [REGEX of names] [--calls N] [--rounds N]
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { findCases, readCase } from './support/cases.mjs';
import { fail, NEEDS_TENSORFLOW, PYTHON, resultOf } from './support/processes.mjs';
import { inTurns } from './support/timing.mjs';

const WARM_UP_CALLS = 50;
const PEER = `
import json, resource, sys, time
import numpy as np, tensorflow as tf
started = time.perf_counter()
model = tf.saved_model.load(sys.argv[1])
load_ms = 1e3 * (time.perf_counter() - started)
outputs = model.signatures[sys.argv[2]](**{k: tf.constant(v) for k, v in np.load(sys.argv[3]).items()})
[v.numpy() for v in outputs.values()]
peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps({"answeredAt": 1e3 * time.time(), "loadMs": load_ms, "peakMb": peak_mb}))`;

const NODE = `
const [model, signature, inputs, calls] = process.argv.slice(1);
const [tf, { readNpz }] = [await import('millrace'), await import('millrace/io')];
const [call, feeds] = [(await tf.loadSavedModel(model)).signatures[signature], await readNpz(inputs)];
call(feeds);
const first = { answeredAt: Date.now(), peakMb: process.resourceUsage().maxRSS / 1024 };
const after = (count) => {
  for (let i = 0; i < count; i++) call(feeds);
  return process.memoryUsage.rss() / 2 ** 20;
};
const warm = after(+calls && ${WARM_UP_CALLS});
console.log(JSON.stringify({ ...first, growthMb: after(+calls) - warm }));`;

const node = (source, ...args) => [process.execPath, ['--input-type=module', '--eval', source, ...args]];

async function measure([command, args]) {
  const started = Date.now();
  const figures = await resultOf(command, args);
  return { ...figures, ms: figures.answeredAt - started };
}

async function medianRuns(measurers, rounds) {
  const runs = await inTurns(measurers, rounds);
  return runs.map((own) => own.sort((a, b) => a.ms - b.ms)[rounds >> 1]);
}

const { values, positionals } = parseArgs({
  options: { calls: { type: 'string', default: '0' }, rounds: { type: 'string', default: '5' } },
  allowPositionals: true,
});
const [set = 'standard', pattern] = positionals;

const startWith = (first) => () => measure(node(`${first} console.log(JSON.stringify({ answeredAt: Date.now() }))`));
const [empty, imported] = await medianRuns(['', "await import('millrace');"].map(startWith), 11);
console.log(`Importing costs ${imported.ms - empty.ms} ms more than an empty script.`);

const rows = {};
for (const { name, folder } of findCases(set, pattern)) {
  const { model, runs } = readCase(folder);
  const args = [join(folder, model), runs[0].signature, join(folder, runs[0].inputs)];
  const startPeer = () =>
    measure([PYTHON, ['-c', PEER, ...args]]).catch((error) => fail(`${error.message}\n${NEEDS_TENSORFLOW}`));
  const [ours, theirs] = await medianRuns([() => measure(node(NODE, ...args, '0')), startPeer], +values.rounds);
  rows[name] = {
    ms: ours.ms,
    'TF ms': Math.round(theirs.ms),
    'TF load ms': Math.round(theirs.loadMs),
    'time ratio': +(ours.ms / theirs.ms).toFixed(2),
    MB: Math.round(ours.peakMb),
    'TF MB': Math.round(theirs.peakMb),
    'memory ratio': +(ours.peakMb / theirs.peakMb).toFixed(2),
  };
  if (+values.calls) rows[name]['growth MB'] = +(await measure(node(NODE, ...args, values.calls))).growthMb.toFixed(1);
}
console.table(rows);
