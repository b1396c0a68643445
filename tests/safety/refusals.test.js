// Each group of refusals runs in a process with little memory and time, where a refusal that came late would be a crash.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const HEAP_MB = 192;
/** Counts reserved pages too, such as those of threads and of code. */
const DATA_KB = 1_500_000;

function runCapped(name) {
  const node = [process.execPath, `--max-old-space-size=${HEAP_MB}`, fileURLToPath(new URL(name, import.meta.url))];
  const [command, ...args] =
    process.platform === 'linux' ? ['sh', '-c', `ulimit -d ${DATA_KB} && exec "$@"`, 'sh', ...node] : node;
  const env = { ...process.env, MILLRACE_BACKEND: '', MILLRACE_THREADS: '1' };
  delete env.NODE_TEST_CONTEXT;
  const { status, signal, stdout, stderr } = spawnSync(command, args, { env, encoding: 'utf8', timeout: 150_000 });
  assert.deepEqual({ status, signal }, { status: 0, signal: null }, stdout + stderr);
  assert.match(stdout, /pass [1-9]/);
}

test('the sandbox keeps a model to its own files', () => runCapped('sandbox.js'));
test('a run is held to its limits', () => runCapped('run-limits.js'));
test('a load is held to its limits', () => runCapped('load-limits.js'));
