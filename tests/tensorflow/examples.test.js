// The training examples, in full. They are here because they are too slow for every run of the tests.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { scratch } from '../support/model-files.js';
import { withoutPython } from '../support/read-saved.js';

function runExample(name) {
  const script = fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));
  const { status, stdout, stderr } = spawnSync(process.execPath, [script, '--out', scratch()], { encoding: 'utf8' });
  assert.equal(status, 0, stderr);
  return stdout;
}

test('the MNIST example reaches 98.5%', { skip: withoutPython }, () => {
  const printed = runExample('mnist/train.js');
  assert.ok(/test accuracy ([\d.]+)%/.exec(printed)[1] >= 98.5, printed);
});

test('the fine-tuned model reads dark digits in TensorFlow', { skip: withoutPython }, () => {
  const printed = runExample('fine-tune/fine-tune.js');
  assert.ok(/gives the same answers: ([\d.]+)%/.exec(printed)[1] >= 95, printed);
});
