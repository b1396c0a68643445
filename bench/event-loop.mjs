// What runAsync costs, and how long it holds the event loop: in a model's first call, and then in a loop.
//   node bench/event-loop.mjs MODELS_DIR [REGEX of names] [--seconds N]
import { readNpz } from 'millrace/io';
import { loadSavedModel } from 'millrace';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';

/** The two ways of running take turns, so that both meet the same machine. */
const ROUNDS = 5;
const WARM_UP_CALLS = 10;

const { values, positionals } = parseArgs({
  options: { seconds: { type: 'string', default: '10' } },
  allowPositionals: true,
});
const [root, pattern = 'resnet50'] = positionals;
const roundMs = (1e3 * values.seconds) / ROUNDS / 2;

async function watched(delays, work) {
  delays.enable();
  await setTimeout(3);
  const result = await work();
  await setTimeout(3);
  delays.disable();
  return result;
}

async function callsPerSecond(call) {
  const start = performance.now();
  let calls = 0;
  for (; performance.now() < start + roundMs; calls++) {
    const result = call();
    if (result instanceof Promise) await result;
  }
  return (1e3 * calls) / (performance.now() - start);
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const inMs = (nanoseconds) => +(nanoseconds / 1e6).toFixed(1);

const rows = {};
for (const name of readdirSync(root).filter((name) => new RegExp(pattern).test(name))) {
  const { model: path, runs } = JSON.parse(readFileSync(join(root, name, 'case.json'), 'utf8'));
  const model = await loadSavedModel(join(root, name, path));
  const [serve, inputs] = [model.signatures[runs[0].signature], await readNpz(join(root, name, runs[0].inputs))];
  const first = monitorEventLoopDelay({ resolution: 1 });
  await watched(first, () => serve.runAsync(inputs));
  for (let i = 0; i < WARM_UP_CALLS; i++) await serve.runAsync(inputs);
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const delays = monitorEventLoopDelay({ resolution: 1 });
    const sync = await callsPerSecond(() => serve(inputs));
    const async = await watched(delays, () => callsPerSecond(() => serve.runAsync(inputs)));
    rounds.push({ sync, async, ratio: async / sync, p99: delays.percentile(99), max: delays.max });
  }
  const of = (key) => rounds.map((round) => round[key]);
  rows[name] = {
    'run /s': +median(of('sync')).toFixed(1),
    'runAsync /s': +median(of('async')).toFixed(1),
    ratio: +median(of('ratio')).toFixed(2),
    'p99 delay ms': inMs(Math.max(...of('p99'))),
    'max delay ms': inMs(Math.max(...of('max'))),
    'first call: p99': inMs(first.percentile(99)),
    'first call: max': inMs(first.max),
  };
  model.close();
}
console.table(rows);
