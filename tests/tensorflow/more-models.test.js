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
const SCRIPT = fileURLToPath(new URL('../../scripts/fixtures/more_models.py', import.meta.url));

/** Exporting takes minutes, so the models are kept until the script or the Python changes. */
function exportedModels() {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'millrace');
  const hash = createHash('sha256').update(python).update(readFileSync(SCRIPT)).digest('hex');
  const root = join(cache, `more-models-${hash.slice(0, 16)}`);
  if (existsSync(root)) return root;
  mkdirSync(cache, { recursive: true });
  const draft = mkdtempSync(`${root}-`);
  try {
    execFileSync(python, [SCRIPT, draft], { stdio: 'pipe' });
    renameSync(draft, root);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return root;
}

/** A process has one back end, so each check has its own. Gives what the model printed. */
function checkModel(folder, backend) {
  const { status, stdout, stderr } = runScript(
    `import { callOf, openModel, readCase, runDifference } from './tests/support/model-cases.js';
    const folder = ${JSON.stringify(folder)};
    const model = await openModel(folder);
    // Each run is made twice, since the second reuses what the first compiled.
    for (const run of readCase(folder).runs.flatMap((run) => [run, run])) {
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
  const root = exportedModels();
  const names = caseNamesIn(root);
  assert.ok(names.length >= 13);
  for (const name of names) {
    for (const backend of ['plain', ...availableBackends()]) {
      await t.test(`${name} on ${backend}`, () => {
        assert.match(
          checkModel(join(root, name), backend),
          name === 'leftover_print' ? /^batch of 2 rows: \[\[/ : /^$/,
        );
      });
    }
  }
});
