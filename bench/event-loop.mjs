// What runAsync costs, and how long it holds the event loop: in a model's load, in its first call, and then in a loop.
// It fails where a goal is missed.
//   node bench/event-loop.mjs [REGEX of names, by default resnet50] [--models SET] [--seconds N]
import { readNpz } from 'millrace/io';
import { loadSavedModel } from 'millrace';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { checkAnswer, findCases, readCase } from './support/cases.mjs';
import { median } from './support/timing.mjs';

const GOALS = { ratio: 0.85, p99Ms: 10 };
/** The two ways of running take turns, so that both meet the same machine. */
const ROUNDS = 5;
const WARM_UP_CALLS = 10;

const { values, positionals } = parseArgs({
  options: { models: { type: 'string', default: 'standard' }, seconds: { type: 'string', default: '10' } },
  allowPositionals: true,
});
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

const inMs = (nanoseconds) => +(nanoseconds / 1e6).toFixed(1);

const rows = {};
for (const { name, folder } of findCases(values.models, positionals[0] ?? 'resnet50')) {
  const { model: path, runs } = readCase(folder);
  const [load, first] = [0, 1].map(() => monitorEventLoopDelay({ resolution: 1 }));
  const model = await watched(load, () => loadSavedModel(join(folder, path)));
  const [serve, inputs] = [model.signatures[runs[0].signature], await readNpz(join(folder, runs[0].inputs))];
  const outputs = await watched(first, () => serve.runAsync(inputs));
  await checkAnswer((name) => outputs[name].data(), folder, runs[0]);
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
    'load: max': inMs(load.max),
    'first call: max': inMs(first.max),
  };
  model.close();
}
console.table(rows);
for (const [name, row] of Object.entries(rows)) {
  if (row.ratio >= GOALS.ratio && row['p99 delay ms'] < GOALS.p99Ms) continue;
  console.log(`MISSED: ${name} is to keep a ratio of ${GOALS.ratio}, with a p99 delay under ${GOALS.p99Ms} ms`);
  process.exitCode = 1;
}
