import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import * as tf from '../../dist/index.js';
import { readNpz } from '../../dist/io.js';

const python = process.env.TF_PYTHON;
const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const models = pathOf('../../../shared/models/generated');
const skip =
  (!python && 'set TF_PYTHON to a Python that has TensorFlow') ||
  (!existsSync(models) && 'the shared models are absent');

const NETWORKS = [
  'mlp',
  'cnn_batchnorm',
  'transformer',
  'lstm_masked',
  'hashed_recommender',
  'bigru_masked',
  'mobilenet',
];
const NAMES = ['keras2', 'keras3'].flatMap((keras) => NETWORKS.map((network) => `${keras}_${network}`));

function keyOf(variable) {
  const value = variable.read();
  return `${variable.name} ${value.size} ${Buffer.from(value.bytes().subarray(0, 4)).toString('hex')}`;
}

/** The same loss and names as in tape_gradients.py. */
function gradientsOf(signature, inputs, known) {
  const sources = new Map([
    ...Object.entries(inputs).flatMap(([name, value]) => (value.dtype === 'float32' ? [[`input ${name}`, value]] : [])),
    ...signature.variables.filter(({ trainable }) => trainable).map((variable) => [known.keys.get(variable), variable]),
  ]);
  const tape = new tf.GradientTape();
  tape.watch([...sources.values()]);
  const losses = tape.record(() =>
    Object.entries(signature(inputs))
      .filter(([, output]) => output.dtype === 'float32')
      .map(([name, output]) => {
        const weights = Float32Array.from({ length: known.outputs[name].size }, (_, i) => Math.cos(i));
        return tf.ops.mul(tf.ops.reshape(output, [-1]), weights);
      }),
  );
  const gradients = tape.gradient(losses, [...sources.values()], { unconnected: 'zeros' });
  return Object.fromEntries([...sources.keys()].map((key, i) => [key, gradients[i]]));
}

function assertSameGradients(found, expected) {
  assert.deepEqual(Object.keys(found).sort(), Object.keys(expected).sort());
  const largest = (tensor) => tensor.data().reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const overall = Math.max(...Object.values(expected).map(largest));
  assert.ok(overall > 0);
  for (const [key, want] of Object.entries(expected)) {
    assert.deepEqual(found[key].shape, want.shape, key);
    // A gradient that is zero in exact arithmetic is rounding noise on the scale of the others.
    const error = largest(tf.ops.sub(found[key], want));
    assert.ok(error <= 1e-4 * largest(want) + 1e-6 * overall, `${key} is off by ${error} in ${largest(want)}`);
  }
}

describe("the gradients of a loaded signature are those of TensorFlow's tape", { skip }, () => {
  let folder;
  const jobOf = (name) => ({
    model: join(models, name, 'model'),
    inputs: join(models, name, 'run0.in.npz'),
    gradients: join(folder, `${name}.npz`),
  });
  before(() => {
    folder = mkdtempSync(join(tmpdir(), 'gradients-'));
    writeFileSync(join(folder, 'jobs.json'), JSON.stringify(NAMES.map(jobOf)));
    execFileSync(python, [pathOf('tape_gradients.py'), join(folder, 'jobs.json')], { stdio: 'pipe' });
  });
  after(() => rmSync(folder, { recursive: true }));

  for (const name of NAMES) {
    test(name, async () => {
      const job = jobOf(name);
      const [model, inputs, expected] = await Promise.all([
        tf.loadSavedModel(job.model),
        readNpz(job.inputs),
        readNpz(job.gradients),
      ]);
      const serve = model.signatures.serving_default;
      const known = { outputs: serve(inputs), keys: new Map(serve.variables.map((v) => [v, keyOf(v)])) };
      assertSameGradients(gradientsOf(serve, inputs, known), expected);
      const traced = tf.trace(serve.inputs, (symbolic) => gradientsOf(serve, symbolic, known));
      assertSameGradients(traced(inputs), expected);
      model.close();
    });
  }
});
