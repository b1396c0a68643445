// The recorded models that MODELS names, on the default back end. It starts no process, since a fork can hang in QEMU.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { defaultBackend } from '../../../dist/codegen/backends.js';
import { callOf, openModel, readCase, runDifference } from '../../support/model-cases.js';

const backend = defaultBackend();

for (const name of process.env.MODELS.split(' '))
  test(`${name} gives TensorFlow's answers on ${backend.target.name}, threads: ${backend.threads}`, async (t) => {
    const compile = t.mock.method(backend, 'compile');
    const folder = join('../shared/models/generated', name);
    const model = await openModel(folder);
    for (const run of readCase(folder).runs) {
      const call = await callOf(model, folder, run);
      assert.equal(await runDifference(call(), folder, run), null);
    }
    assert.ok(compile.mock.callCount() > 0, 'no kernel was generated');
  });
