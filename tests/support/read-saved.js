import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeNpz } from '../../dist/io.js';
import { scratch } from './model-files.js';

export const withoutPython = !process.env.TF_PYTHON && 'set TF_PYTHON to a Python that has TensorFlow';

/** Runs the jobs of tests/tensorflow/read_saved.py in one Python. */
export function readSaved(jobs) {
  const script = fileURLToPath(new URL('../tensorflow/read_saved.py', import.meta.url));
  const printed = execFileSync(process.env.TF_PYTHON, [script], {
    input: JSON.stringify(jobs),
    env: { ...process.env, TF_ENABLE_ONEDNN_OPTS: '0', TF_CPP_MIN_LOG_LEVEL: '3' },
    encoding: 'utf8',
    stdio: 'pipe',
    maxBuffer: 2 ** 26,
  });
  return JSON.parse(printed.trim().split('\n').at(-1));
}

/** A run that TensorFlow must repeat. */
export async function recordRun(inputs, outputs, details) {
  const paths = { inputs: join(scratch(), 'in.npz'), outputs: join(scratch(), 'out.npz') };
  await writeNpz(paths.inputs, inputs);
  await writeNpz(paths.outputs, outputs);
  return { rtol: 1e-4, atol: 1e-5, ...details, ...paths };
}
