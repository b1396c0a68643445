// Runs one target on consecutive seeds for a while, and writes a line of JSON about each case to descriptor 3.
import { writeSync } from 'node:fs';
import { inspect } from 'node:util';
import { Worker } from 'node:worker_threads';

const { module, firstSeed, ms, caps } = JSON.parse(process.argv[2]);
const report = (record) => writeSync(3, `${JSON.stringify(record)}\n`);
const { runCase } = await import(module);

const casesBegun = new Int32Array(new SharedArrayBuffer(4));
new Worker(new URL('watchdog.mjs', import.meta.url), { workerData: { casesBegun, caps }, execArgv: [] }).unref();

const end = performance.now() + ms;
let seed = firstSeed;
let lastTurn = 0;
do {
  Atomics.add(casesBegun, 0, 1);
  try {
    report({ outcome: String(await runCase(seed++)) });
  } catch (error) {
    report({ finding: inspect(error, { depth: 4 }).slice(0, 6000) });
  }
  // Finalizers and unhandled rejections wait for the event loop.
  if (performance.now() - lastTurn > 50) {
    await new Promise(setImmediate);
    lastTurn = performance.now();
  }
} while (performance.now() < end);
await new Promise(setImmediate);
report({ done: true });
process.exit(0);
