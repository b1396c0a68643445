// Real TensorFlow servers. They listen on every interface without authentication, so only where there is just loopback.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { pickUnusedPort } from 'millrace/distribute';

function requireOwnNetwork() {
  const names = [...readFileSync('/proc/self/net/dev', 'utf8').matchAll(/^\s*(\S+):/gm)].map((match) => match[1]);
  assert.deepEqual(names, ['lo'], 'a server starts only in a network namespace of its own: run .ci/suites/cluster');
}

class Task {
  #process;
  #lines;
  #log = '';

  constructor(spec, job) {
    Object.assign(this, { spec, job, address: spec[job][0], target: `grpc://${spec[job][0]}` });
  }

  /** The server ends when its input does, so it cannot outlive this process. */
  async start() {
    requireOwnNetwork();
    const script = fileURLToPath(new URL('server.py', import.meta.url));
    const env = { ...process.env, TF_ENABLE_ONEDNN_OPTS: '0', TF_CPP_MIN_LOG_LEVEL: '2', no_proxy: '127.0.0.1' };
    this.#process = spawn(process.env.TF_PYTHON, [script, JSON.stringify(this.spec), this.job], { env });
    this.#process.stderr.on('data', (text) => (this.#log = (this.#log + text).slice(-4000)));
    this.#lines = createInterface(this.#process.stdout)[Symbol.asyncIterator]();
    await this.#answer();
  }

  async #answer() {
    const { value, done } = await this.#lines.next();
    assert.ok(!done, `the ${this.job} task ended:\n${this.#log}`);
    return JSON.parse(value);
  }

  /** Runs Python that sees `tf` and `target`, and gives what it leaves in `result`. */
  python(source) {
    this.#process.stdin.write(`${JSON.stringify(source)}\n`);
    return this.#answer();
  }

  get residentBytes() {
    return 1024 * /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${this.#process.pid}/status`, 'utf8'))[1];
  }

  async kill() {
    if (this.#process?.kill('SIGKILL')) await once(this.#process, 'exit');
  }
}

/** A cluster of one `ps` and one `worker`, not yet started. */
export async function planCluster() {
  requireOwnNetwork();
  const ports = new Set();
  while (ports.size < 2) ports.add(await pickUnusedPort());
  const [ps, worker] = [...ports].map((port) => [`127.0.0.1:${port}`]);
  const spec = { ps, worker };
  return { spec, ps: new Task(spec, 'ps'), worker: new Task(spec, 'worker') };
}
