// Whole models against TensorFlow's recorded answers, with nothing left to the CPU.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import * as tf from '../../../dist/index.js';
import { readNpz } from '../../../dist/io.js';
import { readCase, runDifference } from '../../support/model-cases.js';
import { countCalls, GPU, observed } from '../../support/webgpu.js';
import { loadGpu } from './adapter.js';

const MODELS = fileURLToPath(new URL('../../../../shared/models/generated', import.meta.url));
const device = await loadGpu();
const [submissions, uploads] = ['submit', 'writeBuffer'].map((method) => countCalls(device.queue, method));

for (const name of ['mlp', 'cnn_batchnorm', 'mobilenet', 'unet', 'transformer']) {
  test(`keras3_${name} runs on the GPU alone, in one submission`, async () => {
    const folder = join(MODELS, `keras3_${name}`);
    const model = await tf.loadSavedModel(join(folder, 'model'), { device: GPU });
    for (const run of readCase(folder).runs) {
      const inputs = await readNpz(join(folder, run.inputs));
      for (const isWarm of [false, true]) {
        submissions.count = uploads.count = 0;
        const call = (options) => model.signatures[run.signature].runAsync(inputs, options);
        const { results, onGpu, onHost } = await observed(call);
        assert.equal(await runDifference(results, folder, run), null);
        assert.deepEqual([onHost, onGpu.length > 3, submissions.count], [[], true, 1]);
        // One more clears the flag of a model that checks indices.
        if (isWarm) assert.ok(uploads.count <= Object.keys(inputs).length + 1, 'weights were uploaded again');
      }
    }
    model.close();
  });
}

for (const name of ['keras3_lstm_masked', 'keras3_text_vectorization', 'train_adam_mlp']) {
  test(`${name}, with its loop, strings or changing variables, gives TensorFlow's answers`, async () => {
    const folder = join(MODELS, name);
    const { signatures } = await tf.loadSavedModel(join(folder, 'model'), { device: GPU });
    for (const run of readCase(folder).runs) {
      const inputs = await readNpz(join(folder, run.inputs));
      const { results, onHost } = await observed((options) => signatures[run.signature].runAsync(inputs, options));
      assert.equal(await runDifference(results, folder, run), null);
      assert.doesNotMatch(onHost.join(), /MatMul/);
    }
  });
}
