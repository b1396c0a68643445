// The benchmark's models: where they are, and whether an answer is TensorFlow's.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { readNpz } from 'millrace/io';
import { caseNamesIn, readCase } from '../../tests/support/case-folders.js';
import { benchFile, fail, NEEDS_TENSORFLOW, PYTHON } from './processes.mjs';

export { readCase };

const CACHE = join(homedir(), '.cache', 'millrace');
const FOLDERS = {
  standard: join(CACHE, 'models'),
  extra: join(CACHE, 'more-models'),
  varied: join(CACHE, 'varied-models'),
  heads: join(CACHE, 'heads-models'),
  flexible: join(CACHE, 'flexible-models'),
};

/** The cases whose names match, of one of the sets above or of a folder. A set is written on first use. */
export function findCases(set, pattern = '') {
  const root = Object.hasOwn(FOLDERS, set) ? FOLDERS[set] : resolve(set);
  if (!existsSync(root)) {
    if (root !== FOLDERS[set]) fail(`'${set}' is neither a folder nor one of ${Object.keys(FOLDERS).join(', ')}.`);
    console.error(`Writing the ${set} models to ${root}, which takes a minute or two.`);
    const { status } = spawnSync(PYTHON, [benchFile(`models/${set}.py`), root], { stdio: ['ignore', 2, 2] });
    if (status !== 0) fail(`${NEEDS_TENSORFLOW} Remove ${root}, if it is there, before another try.`);
  }
  const all = caseNamesIn(root);
  const names = all.filter((name) => new RegExp(pattern).test(name));
  if (!names.length) fail(`No model in ${root} matches '${pattern}'. There are: ${all.join(', ') || 'none'}.`);
  return names
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .map((name) => ({ name, folder: join(root, name) }));
}

/** `valuesOf` gives the numbers of an output by its name. */
export async function checkAnswer(valuesOf, folder, { outputs, rtol, atol }) {
  for (const [name, tensor] of Object.entries(await readNpz(join(folder, outputs)))) {
    const [got, want] = [valuesOf(name), tensor.data()];
    if (got.length !== want.length) throw new Error(`'${name}' has ${got.length} values, not ${want.length}`);
    const isClose = (actual, value) => Math.abs(actual - value) <= atol + rtol * Math.abs(value);
    const wrong = want.findIndex((value, i) => !isClose(Number(got[i]), Number(value)));
    if (wrong >= 0) throw new Error(`'${name}' has ${got[wrong]} at ${wrong}, where TensorFlow has ${want[wrong]}`);
  }
}

/** Makes the runs in order, and checks each. */
export async function checkRuns({ signatures }, folder, runs) {
  for (const run of runs) {
    const outputs = signatures[run.signature](await readNpz(join(folder, run.inputs)));
    await checkAnswer((name) => outputs[name].data(), folder, run);
  }
}
