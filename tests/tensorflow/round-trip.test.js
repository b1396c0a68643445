// Each SavedModel among TensorFlow's recorded cases is loaded and saved, and must then give the recorded answers in both
// runtimes. Then its weights are changed and saved, and TensorFlow must find the changed ones.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import * as tf from '../../dist/index.js';
import { readNpz } from '../../dist/io.js';
import { scratch } from '../support/model-files.js';
import { readSaved, recordRun, withoutPython } from '../support/read-saved.js';

const MODELS = fileURLToPath(new URL('../../../shared/models', import.meta.url));
const skip = withoutPython || (!existsSync(MODELS) && 'the recorded models are not in ../shared/models');

function savedModelCases() {
  const files = readdirSync(MODELS, { recursive: true }).filter((name) => name.endsWith('case.json'));
  return files.sort().flatMap((file) => {
    const name = join(file, '..');
    const { kind, model, tags, runs } = JSON.parse(readFileSync(join(MODELS, file), 'utf8'));
    const at = (path) => join(MODELS, name, path);
    const located = runs.map((run) => ({ ...run, inputs: run.inputs && at(run.inputs), outputs: at(run.outputs) }));
    return kind === 'saved_model' ? [{ name, path: at(model), tags, runs: located }] : [];
  });
}

async function call(model, { signature, fetches, targets, inputs }) {
  const feeds = await readNpz(inputs);
  if (!signature)
    return Object.fromEntries(model.session.run({ feeds, fetches, targets }).map((y, i) => [fetches[i], y]));
  const serve = model.signatures[signature];
  for (const key of Object.keys(feeds))
    if (serve.inputs[key].dtype === 'bfloat16') feeds[key] = tf.ops.cast(feeds[key], { dstT: 'bfloat16' });
  return serve(feeds);
}

function assertClose(outputs, expected, { rtol, atol }) {
  assert.deepEqual(Object.keys(outputs).sort(), Object.keys(expected).sort());
  for (const [key, want] of Object.entries(expected)) {
    assert.deepEqual(outputs[key].shape, want.shape, key);
    const [a, b] = [outputs[key].data(), want.data()];
    if (!/float|complex/.test(want.dtype)) assert.deepEqual(a, b, key);
    else
      assert.ok(
        a.every((x, i) => Object.is(x, b[i]) || Math.abs(x - b[i]) <= atol + rtol * Math.abs(b[i])),
        key,
      );
  }
}

/** `tf.saved_model.load` is tried where there are Python objects. With Keras 3 it cannot revive Keras 2's optimizers. */
function jobsFor(model, folder, runs, tags) {
  const { objects } = model.source.objectGraph;
  const canLoad = objects.length && objects.every(({ slotVariables }) => !slotVariables.length);
  const isCallable = canLoad && runs.every(({ signature }) => signature);
  return [['session', folder, runs, tags], ...(isCallable ? [['signatures', folder, runs, tags]] : [])];
}

async function roundTrip({ path, tags, runs }) {
  const [same, changed] = [scratch(), scratch()];
  const original = await tf.loadSavedModel(path, { tags });
  await original.save(same);
  const model = await tf.loadSavedModel(same, { tags });
  for (const run of runs) assertClose(await call(model, run), await readNpz(run.outputs), run);
  const jobs = jobsFor(model, same, runs, tags);

  const weights = original.variables.filter(({ dtype, trainable }) => trainable && dtype === 'float32');
  if (weights.length) {
    for (const weight of weights) weight.assign(tf.ops.mul(weight, 0.875));
    await original.save(changed);
    const outputs = await call(original, runs[0]);
    const { inputs, ...details } = runs[0];
    const run = { ...(await recordRun({}, outputs, details)), inputs };
    const reloaded = await tf.loadSavedModel(changed, { tags });
    assertClose(await call(reloaded, run), outputs, run);
    reloaded.close();
    jobs.push(jobsFor(model, changed, [run], tags).at(-1));
  }
  for (const open of [original, model]) open.close();
  return jobs;
}

test('every recorded SavedModel survives load, save and load', { skip }, async (t) => {
  const cases = savedModelCases();
  assert.ok(cases.length);
  const jobs = {};
  for (const item of cases) {
    await t.test(`${item.name} in Millrace`, async () => {
      (await roundTrip(item)).forEach((job, i) => (jobs[`${item.name} in TensorFlow: ${i + 1}, ${job[0]}`] = job));
    });
  }
  for (const [name, result] of Object.entries(readSaved(jobs)))
    await t.test(name, () => assert.equal(result, jobs[name][2].length, result.error));
});
