// What a second thread gains a model, against what it gains a bare multiply-add loop; the CPU that an idle process
// uses; and how two processes fare on the same two cores. It fails where a goal is missed. It needs Linux's taskset.
//   node bench/threads.mjs [REGEX of names, by default resnet50] [--models SET]
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { defaultBackend, openBackend } from '../dist/codegen/backends.js';
import { measurePeak } from '../dist/codegen/peak.js';
import { findCases } from './support/cases.mjs';
import { fail, startMillrace } from './support/processes.mjs';
import { median } from './support/timing.mjs';

const GOALS = { ofLoopSpeedUp: 0.85, idleShare: 0.01, keptWhenSharing: 0.4 };
const ROUNDS = 5;
const SECONDS = 0.4;

function firstTwoCores() {
  const [, list] = /Cpus_allowed_list:\s*(.*)/.exec(readFileSync('/proc/self/status', 'utf8'));
  const cores = list.split(',').flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return last > first ? [first, first + 1] : [first];
  });
  return cores.length > 1 ? cores.slice(0, 2).join() : fail('This needs two cores.');
}

function report(text, holds) {
  console.log(`  ${text}${holds ? '' : '  MISSED'}`);
  if (!holds) process.exitCode = 1;
}

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const { values, positionals } = parseArgs({ options: { models: { type: 'string' } }, allowPositionals: true });
const pinned = ['taskset', '--cpu-list', firstTwoCores()];
const loops = [1, 2].map((threads) => openBackend(defaultBackend().target.name, threads));

for (const { name, folder } of findCases(values.models ?? 'standard', positionals[0] ?? 'resnet50')) {
  const processes = [1, 2, 2].map((threads) => startMillrace(folder, threads, pinned));
  const [single, double, rival] = processes;
  const time = (millrace) => millrace.ask({ seconds: SECONDS });
  await Promise.all(processes.map(time));

  // All take turns, so that they meet the same machine.
  const rounds = [];
  while (rounds.length < ROUNDS) {
    const [one, two] = [await time(single), await time(double)];
    const [loopOnOne, loopOnTwo] = loops.map((backend) => measurePeak(backend));
    const shared = await Promise.all([double, rival].map(time));
    const kept = two.meanMs / Math.max(...shared.map(({ meanMs }) => meanMs));
    rounds.push({ model: one.ms / two.ms, loop: loopOnTwo / loopOnOne, kept });
  }
  const [model, loop, kept] = ['model', 'loop', 'kept'].map((key) => median(rounds.map((round) => round[key])));
  const { share } = await double.ask({ seconds: 2, idle: true });
  await Promise.all(processes.map((millrace) => millrace.close()));

  console.log(name);
  report(
    `a second thread gives ${model.toFixed(2)}×, which is ${percent(model / loop)} of the bare loop's ${loop.toFixed(2)}×`,
    model / loop >= GOALS.ofLoopSpeedUp,
  );
  report(`idle, it uses ${percent(share)} of a core`, share <= GOALS.idleShare);
  report(
    `of two processes on two cores, the slower keeps ${percent(kept)} of its speed`,
    kept >= GOALS.keptWhenSharing,
  );
}
