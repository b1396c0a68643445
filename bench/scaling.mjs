// Shows that time and memory grow in proportion to a model's size. Each case runs in a process of its own, at a usual
// size and at ten times that. The large checkpoints need 4 GB in the temporary folder, and as much memory.
//   node bench/scaling.mjs [PATTERN] [--scale 0.1]
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { CASES } from './scaling/cases.mjs';

/** Growth past this, for ten times the size, fails the run. Caches and the garbage collector cost something. */
const WORST_GROWTH = 20;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { scale: { type: 'string', default: '1' }, stage: { type: 'string' } },
});

function inChild(stage, name, size, folder) {
  const args = [fileURLToPath(import.meta.url), '--stage', stage, name, size, folder];
  const { status, signal, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  if (status !== 0) throw new Error(`${name} at ${size} ended with ${signal ?? status}:\n${stderr}`);
  return JSON.parse(stdout);
}

function measure(name, size) {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-scaling-'));
  try {
    inChild('write', name, size, folder);
    return inChild('use', name, size, folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function runStage(stage, [name, size, folder]) {
  const [start, startBytes] = [performance.now(), process.memoryUsage.rss()];
  const startCpu = process.cpuUsage();
  await CASES[name][stage](folder, Number(size));
  const { user, system } = process.cpuUsage(startCpu);
  const megabytes = (process.resourceUsage().maxRSS * 1024 - startBytes) / 1e6;
  console.log(JSON.stringify({ seconds: (performance.now() - start) / 1e3, cpu: (user + system) / 1e6, megabytes }));
}

function report() {
  console.log('To load, run twice and check the answer: at the usual size, at ten times that, and their ratio.');
  for (const [name, { size, unit }] of Object.entries(CASES)) {
    if (!new RegExp(positionals[0] ?? '').test(name)) continue;
    const usualSize = Math.ceil((size * Number(values.scale)) / 10);
    const [usual, large] = [usualSize, 10 * usualSize].map((count) => measure(name, count));
    const column = (key, label, digits) =>
      `${usual[key].toFixed(digits)} → ${large[key].toFixed(digits)} ${label} (×${(large[key] / usual[key]).toFixed(1)})`;
    const columns = [column('seconds', 's', 2), column('cpu', 'CPU s', 2), column('megabytes', 'MB', 0)];
    console.log(`${name}, ${10 * usualSize} ${unit}`.padEnd(48) + columns.map((text) => text.padEnd(32)).join(''));
    if (['cpu', 'megabytes'].some((key) => large[key] > WORST_GROWTH * usual[key])) process.exitCode = 1;
  }
}

if (values.stage) await runStage(values.stage, positionals);
else report();
