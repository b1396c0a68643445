// The built package beside the package `webgpu`, and in Chromium.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import * as tf from '../../../dist/index.js';
import { inProject, launchChromium, openEmptyPage } from '../../support/chromium.js';
import { assertClose } from '../../support/compare.js';
import { GPU_NAME } from '../../support/webgpu.js';

test('the example in the docs runs on the GPU, and its process ends by itself', (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-'));
  t.after(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(inProject(''), join(folder, 'node_modules/millrace'));
  symlinkSync(join(process.env.WEBGPU_DIR, 'node_modules/webgpu'), join(folder, 'node_modules/webgpu'));
  const [, source] = /```ts\n([^]*?)```/.exec(readFileSync(inProject('docs/webgpu.md'), 'utf8'));
  writeFileSync(join(folder, 'main.mjs'), source);
  const { status, stdout, stderr } = spawnSync(process.execPath, ['--preserve-symlinks', join(folder, 'main.mjs')], {
    cwd: inProject(''),
    encoding: 'utf8',
    timeout: 120_000,
  });
  assert.equal(status, 0, stderr);
  assert.match(stdout, new RegExp(`${GPU_NAME} \\[ 1, 4, 9 \\]`));
});

test('a page runs the example model on the GPU, and is told of a wrong index', async (t) => {
  const browser = await launchChromium(['--enable-unsafe-webgpu']);
  t.after(() => browser.close());
  const { page, problems } = await openEmptyPage(t, browser);
  const greys = Array.from({ length: 2 * 28 * 28 }, (_, i) => (i % 28 > 11 && i % 28 < 16 ? 255 - (i >> 3) : 0));
  const shape = [2, 28, 28, 1];
  const seen = await page.evaluate(
    async ({ greys, shape }) => {
      const tf = await import('/millrace/index.js');
      await tf.loadPlugin(await import('/millrace/webgpu.js'));
      const device = '/device:GPU:0';
      const model = await tf.loadSavedModel(new URL('/examples/digits/model/', globalThis.location.href), { device });
      const pixels = tf.tensor(Uint8Array.from(greys), { shape });
      const steps = [];
      const observe = (step) => step.compiled && steps.push(step.device);
      const { probabilities } = await model.signatures.serving_default.runAsync({ pixels }, { observe });
      const gathered = tf.withDevice(device, () => tf.ops.gatherV2([1, 2], tf.tensor(Int32Array.of(2)), 0));
      const code = await gathered.toHost().catch((error) => error.code);
      return { probabilities: probabilities.toJS(), devices: [...new Set(steps)], code };
    },
    { greys, shape },
  );
  assert.deepEqual([seen.devices, seen.code, problems], [[GPU_NAME], 'INVALID_ARGUMENT', []]);
  const model = await tf.loadSavedModel(inProject('examples/digits/model'));
  const { probabilities } = model.signatures.serving_default({ pixels: tf.tensor(Uint8Array.from(greys), { shape }) });
  assertClose(tf.tensor(seen.probabilities), probabilities);
});
