// The time per call of each model in a folder of cases, here and in Python's TensorFlow, each with its defaults.
// The two take turns, so that both meet the same machine. It fails if an answer is wrong or a ratio is above 1.5.
//   TF_PYTHON=/path/to/python node bench/public-models.mjs MODELS_DIR [REGEX of names] [--fastest]
// --fastest compares the fastest calls and not the medians, which says more on a busy machine.
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { callOf, caseNamesIn, openModel, readCase, runDifference } from '../tests/support/model-cases.js';
import { fail, startPython } from './support/processes.mjs';
import { median, timeCalls } from './support/timing.mjs';

const GOAL = 1.5;
// A model's first calls compile it, however long they take.
const WARM_UP = { ms: 400, calls: 100 };
const ROUNDS = 4;
const ROUND = { ms: 100, calls: 5 };

const labelOf = (run) => run.signature ?? [...(run.targets ?? []), ...run.fetches].join(' ');

/** Makes a case's runs in order and checks them. Then times the last run of each signature or set of fetches. */
async function* compare(peer, folder) {
  const { runs } = readCase(folder);
  const model = await openModel(folder);
  const calls = [];
  for (const run of runs) {
    calls.push(await callOf(model, folder, run));
    const difference = await runDifference(calls.at(-1)(), folder, run);
    if (difference) fail(`${folder} gives a wrong answer: ${difference}`);
  }
  await peer.ask({ open: resolve(folder) });
  for (const [label, run] of new Map(runs.map((run, index) => [labelOf(run), index]))) {
    timeCalls(calls[run], WARM_UP);
    await peer.ask({ run, ...WARM_UP });
    let [ours, theirs] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      ours = ours.concat(timeCalls(calls[run], ROUND));
      theirs = theirs.concat(await peer.ask({ run, ...ROUND }));
    }
    yield { label, ours, theirs };
  }
  model.close();
}

const { values, positionals } = parseArgs({ options: { fastest: { type: 'boolean' } }, allowPositionals: true });
const [root, pattern = ''] = positionals;
if (!root) fail('Usage: node bench/public-models.mjs MODELS_DIR [REGEX of names] [--fastest]');
const names = caseNamesIn(root).filter(
  (name) => new RegExp(pattern).test(name) && readCase(join(root, name)).kind !== 'checkpoint',
);
if (!names.length) fail(`${root} has no folder with a case.json and a model that matches '${pattern}'.`);

const typical = (times) => (values.fastest ? times.reduce((a, b) => Math.min(a, b)) : median(times));
const printRow = (name, label, ...figures) =>
  console.log(name.padEnd(28) + label.slice(0, 26).padEnd(26) + figures.map((text) => text.padStart(15)).join(''));

const peer = startPython('engines/tensorflow_sessions.py');
const slow = new Set();
printRow('model', 'call', 'Millrace ms', 'TensorFlow ms', 'ratio');
for (const name of names) {
  for await (const row of compare(peer, join(root, name))) {
    const [ours, theirs] = [row.ours, row.theirs].map(typical);
    printRow(name, row.label, ours.toFixed(3), theirs.toFixed(3), (ours / theirs).toFixed(2));
    if (ours > GOAL * theirs) slow.add(name);
  }
}
peer.close();
console.log(`${slow.size ? [...slow].join(', ') : 'No model'} took more than ${GOAL} times TensorFlow's time.`);
process.exitCode = slow.size ? 1 : 0;
