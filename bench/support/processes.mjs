// The other processes that a benchmark needs: Python's TensorFlow, and fresh Nodes.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export const PYTHON = process.env.TF_PYTHON ?? 'python3';
export const NEEDS_TENSORFLOW = `${PYTHON} could not run TensorFlow; set TF_PYTHON to a Python that has it.`;

export const benchFile = (name) => fileURLToPath(new URL(`../${name}`, import.meta.url));

export function fail(message) {
  console.error(message);
  process.exit(2);
}

/** Starts a process that prints lines of JSON. If it ends before it has answered, the error has its last words. */
function converse(command, args, environment = {}) {
  const child = spawn(command, args, { cwd: benchFile('..'), env: { ...process.env, ...environment } });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const closed = new Promise((resolve) => child.on('close', resolve));
  let log = '';
  const note = (text) => (log = (log + text).slice(-1500));
  child.stderr.on('data', note);
  for (const source of [child, child.stdin]) source.on('error', note);
  return {
    async ask(request) {
      if (request !== undefined) child.stdin.write(`${JSON.stringify(request)}\n`);
      const { value, done } = await lines.next();
      if (!done) return JSON.parse(value);
      await closed;
      throw new Error(log.trim());
    },
    close() {
      child.stdin.end();
      return closed;
    },
  };
}

/** The one line of JSON that a process prints, once it has ended. */
export async function resultOf(command, args, environment) {
  const child = converse(command, args, environment);
  return child.ask().finally(child.close);
}

const endingOnFault = (child, advice) => ({
  ...child,
  ask: (request) => child.ask(request).catch((error) => fail(`${error.message}\n${advice}`)),
});

/** A script of bench/ in Python, which answers each request. */
export const startPython = (script, ...args) =>
  endingOnFault(converse(PYTHON, [benchFile(script), ...args]), NEEDS_TENSORFLOW);

/** `library` is ONNX Runtime's package. */
export const startOnnxRuntime = (folder, threads, library) =>
  converse(process.execPath, [benchFile('engines/onnxruntime.mjs'), folder, threads, library]);

/** Millrace with one case loaded, in a process of its own. `launcher` is a command that the process is started under. */
export function startMillrace(folder, threads, launcher = []) {
  const [command, ...args] = [...launcher, process.execPath, benchFile('engines/millrace.mjs'), folder];
  const child = converse(command, args, { MILLRACE_THREADS: threads });
  return endingOnFault(child, `Millrace failed on ${folder}.`);
}
