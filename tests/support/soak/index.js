// Runs the soak in a process of its own, and checks that nothing has grown.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const MAIN = fileURLToPath(new URL('main.js', import.meta.url));
/** Buffers that are swept in the background would count as held for a while. */
const FLAGS = ['--expose-gc', '--no-concurrent-array-buffer-sweeping', '--max-old-space-size=1024'];
const MB = 2 ** 20;

/** For any number of cycles: well above what the engine itself adds as it warms up. Other counts are exact. */
const NOISE = { heap: 2 * MB, external: MB / 4, rss: 48 * MB, mappings: 150 };

/** `ending` is 'closed' or 'dropped'. */
export async function assertFlat(t, { backend, ending, warmUp, cycles, ignored = [] }) {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-soak-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const { stdout } = await promisify(execFile)(process.execPath, [...FLAGS, MAIN, folder, ending, warmUp, cycles], {
    env: { MILLRACE_BACKEND: backend, MILLRACE_THREADS: '2' },
    timeout: 900_000,
  });
  const { before, after } = JSON.parse(stdout);
  const changeOf = (name) => `${name} ${before[name]} to ${after[name]}`;
  t.diagnostic(Object.keys(before).map(changeOf).join(', '));
  const grown = Object.keys(before).filter((name) => after[name] - before[name] > (NOISE[name] ?? 0));
  assert.deepEqual(grown.filter((name) => !ignored.includes(name)).map(changeOf), []);
  assert.equal(after.graphs, 0, 'a model is still referred to');
}
