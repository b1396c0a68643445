import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const CHILD = fileURLToPath(new URL('child.mjs', import.meta.url));
const HEAP_MEGABYTES = 1024;
const CAPS = { cpuSeconds: 20, waitSeconds: 300, residentBytes: 3 * 2 ** 30 };

/**
 * Runs the target in `module` in a process of its own, on seeds from `firstSeed`, for `ms` or until the process dies.
 * Calls `onCase` with each case's `{ seed, outcome }` or `{ seed, finding }`.
 */
export async function runSlice({ module, firstSeed, ms, caps, showOutput = false }, onCase) {
  const job = JSON.stringify({ module, firstSeed, ms, caps: { ...CAPS, ...caps } });
  const child = spawn(process.execPath, [`--max-old-space-size=${HEAP_MEGABYTES}`, '--expose-gc', CHILD, job], {
    stdio: ['ignore', showOutput ? 'inherit' : 'ignore', 'pipe', 'pipe'],
  });
  const closed = once(child, 'close');
  let errors = '';
  child.stderr.on('data', (text) => {
    errors = (errors + text).slice(-4000);
    if (showOutput) process.stderr.write(text);
  });
  let seed = firstSeed;
  let last = {};
  for await (const line of createInterface({ input: child.stdio[3] })) {
    if (last.stopped) continue;
    last = JSON.parse(line);
    if (!last.done && !last.stopped) onCase({ seed: seed++, ...last });
  }
  const [code, signal] = await closed;
  if (last.done) return;
  const reason = /^(FATAL ERROR|\w*Error\b).*/m.exec(errors)?.[0] ?? '';
  onCase({ seed, finding: last.stopped ?? `crash (${signal ?? `exit code ${code}`}) ${reason}\n${errors}` });
}
