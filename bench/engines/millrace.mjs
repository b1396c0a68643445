// Times one case on Millrace. Every run of it is checked first, and timed calls alternate between two inputs.
// Each line of input is {"seconds"}, answered by {"ms", "meanMs"}; or {"seconds", "idle": true}, by {"share"}.
//   node bench/engines/millrace.mjs CASE_DIR
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as pause } from 'node:timers/promises';
import * as tf from 'millrace';
import { readNpz } from 'millrace/io';
import { checkRuns, readCase } from '../support/cases.mjs';
import { mean, median, timeCalls } from '../support/timing.mjs';

const SETTLING_MS = 200;

function timesOf(call, seconds) {
  timeCalls(call, { ms: (1000 * seconds) / 3, calls: 2 });
  const times = timeCalls(call, { ms: 1000 * seconds });
  return { ms: median(times), meanMs: mean(times) };
}

/** The share of one core that all threads use while there is nothing to do, once V8's own work has settled. */
async function idleUse(seconds) {
  await pause(SETTLING_MS);
  const before = process.cpuUsage();
  await pause(1000 * seconds);
  const { user, system } = process.cpuUsage(before);
  return { share: (user + system) / 1e6 / seconds };
}

const [folder] = process.argv.slice(2);
const { model: path, tags, runs } = readCase(folder);
const model = await tf.loadSavedModel(join(folder, path), { tags });
await checkRuns(model, folder, runs);
const call = model.signatures[runs[0].signature];
const given = await readNpz(join(folder, runs[0].inputs));
const reversed = Object.entries(given).map(([name, x]) => [name, tf.ops.reverseV2(x, [-1])]);
const inputs = [given, Object.fromEntries(reversed)];
const callOnce = (i) => Object.values(call(inputs[i % 2])).forEach((output) => output.bytes());

for await (const line of createInterface(process.stdin)) {
  const { seconds, idle } = JSON.parse(line);
  const answer = idle ? await idleUse(seconds) : timesOf(callOnce, seconds);
  // A model that does not train must give the same answer once warm.
  if (runs.length === 1) await checkRuns(model, folder, runs);
  console.log(JSON.stringify(answer));
}
