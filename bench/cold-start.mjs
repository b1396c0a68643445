// From process start to a model's first answer, here and in Python's TensorFlow: the time, and the peak memory.
// Also what importing the package costs, and whether memory stays flat over many calls.
//   TF_PYTHON=/path/to/python node bench/cold-start.mjs MODELS_DIR [REGEX of names] [--calls N]
import { execFileSync } from 'node:child_process';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { caseNamesIn, readCase } from '../tests/support/model-cases.js';

const ROUNDS = 3;
const WARM_UP_CALLS = 50;
const PYTHON = `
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

const settings = {
  cwd: fileURLToPath(new URL('..', import.meta.url)),
  encoding: 'utf8',
  stdio: ['ignore', 'pipe', 'ignore'],
};
const node = (source, ...args) => [process.execPath, ['--input-type=module', '--eval', source, ...args]];

function measure([command, args]) {
  const started = Date.now();
  const figures = JSON.parse(execFileSync(command, args, settings));
  return { ...figures, ms: figures.answeredAt - started };
}

const median = (command, rounds = ROUNDS) =>
  Array.from({ length: rounds }, () => measure(command)).sort((a, b) => a.ms - b.ms)[rounds >> 1];

const { values, positionals } = parseArgs({
  options: { calls: { type: 'string', default: '0' } },
  allowPositionals: true,
});
const [root, pattern = ''] = positionals;

const [empty, imported] = ['', "await import('millrace');"].map((first) =>
  median(node(`${first} console.log(JSON.stringify({ answeredAt: Date.now() }))`), 11),
);
console.log(`Importing costs ${imported.ms - empty.ms} ms more than an empty script.`);

const rows = {};
for (const name of caseNamesIn(root).filter((name) => new RegExp(pattern).test(name))) {
  const { model, runs } = readCase(resolve(root, name));
  const args = [resolve(root, name, model), runs[0].signature, resolve(root, name, runs[0].inputs)];
  const ours = median(node(NODE, ...args, '0'));
  const theirs = median([process.env.TF_PYTHON ?? 'python3', ['-c', PYTHON, ...args]], 1);
  rows[name] = {
    ms: ours.ms,
    'TF ms': Math.round(theirs.ms),
    'TF load ms': Math.round(theirs.loadMs),
    'time ratio': +(ours.ms / theirs.ms).toFixed(2),
    MB: Math.round(ours.peakMb),
    'TF MB': Math.round(theirs.peakMb),
    'memory ratio': +(ours.peakMb / theirs.peakMb).toFixed(2),
  };
  if (+values.calls) rows[name]['growth MB'] = +measure(node(NODE, ...args, values.calls)).growthMb.toFixed(1);
}
console.table(rows);
