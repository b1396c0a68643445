import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { availableBackends } from '../../dist/codegen/backends.js';
import { caseNamesIn } from '../support/model-cases.js';
import { runScript } from '../support/run-script.js';

const python = process.env.TF_PYTHON;
const skip = !python && 'set TF_PYTHON to a Python that has TensorFlow';

/** Exporting takes minutes, so the models are kept until the script or the Python changes. */
function exportedModels(path) {
  const script = fileURLToPath(new URL(`../../${path}`, import.meta.url));
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'millrace');
  const hash = createHash('sha256').update(python).update(readFileSync(script)).digest('hex');
  const root = join(cache, `more-models-${hash.slice(0, 16)}`);
  if (existsSync(root)) return root;
  mkdirSync(cache, { recursive: true });
  const draft = mkdtempSync(`${root}-`);
  try {
    execFileSync(python, [script, draft], { stdio: 'pipe' });
    renameSync(draft, root);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return root;
}

/** A process has one back end, so each check has its own. Gives what the model printed. */
function checkModel(folder, backend, repeats) {
  const { status, stdout, stderr } = runScript(
    `import { callOf, openModel, readCase, runDifference } from './tests/support/model-cases.js';
    const folder = ${JSON.stringify(folder)};
    const model = await openModel(folder);
    for (const run of readCase(folder).runs.flatMap((run) => Array(${repeats}).fill(run))) {
      const call = await callOf(model, folder, run);
      const difference = await runDifference(call(), folder, run);
      if (difference) console.log(difference);
    }`,
    { env: { MILLRACE_BACKEND: backend } },
  );
  assert.equal(status, 0, stderr);
  assert.equal(stdout, '');
  return stderr;
}

test("freshly exported models give TensorFlow's answers", { skip }, async (t) => {
  const root = exportedModels('scripts/fixtures/more_models.py');
  const names = caseNamesIn(root);
  assert.ok(names.length >= 13);
  for (const name of names) {
    for (const backend of ['plain', ...availableBackends()]) {
      await t.test(`${name} on ${backend}`, () => {
        // Each run is made twice, since the second reuses what the first compiled.
        assert.match(
          checkModel(join(root, name), backend, 2),
          name === 'leftover_print' ? /^batch of 2 rows: \[\[/ : /^$/,
        );
      });
    }
  }
});

test("audio, other float types, and training with noise or loops give TensorFlow's answers", { skip }, async (t) => {
  const root = exportedModels('bench/models/varied.py');
  const names = caseNamesIn(root);
  assert.ok(names.length >= 12);
  for (const name of names) {
    for (const backend of availableBackends())
      await t.test(`${name} on ${backend}`, () => assert.equal(checkModel(join(root, name), backend, 1), ''));
  }
});
