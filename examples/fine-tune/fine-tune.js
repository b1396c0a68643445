// Teaches a Keras model that reads light digits on black to read dark digits on white too, and hands it back to Python.
//   node examples/fine-tune/fine-tune.js [--out FOLDER] [--epochs N]
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import * as tf from 'millrace';
import { writeNpz } from 'millrace/io';
import { Adam, batches, losses } from 'millrace/train';
import { accuracyOf, loadDigits } from '../mnist/data.js';

const { values: options } = parseArgs({
  options: { out: { type: 'string', default: 'runs/fine-tune' }, epochs: { type: 'string', default: '2' } },
});

const model = await tf.loadSavedModel(new URL('../digits/model', import.meta.url));
const serve = model.signatures.serving_default;
const digitsIn = (pixels) => tf.ops.argMax(serve({ pixels }).probabilities, 1, { outputType: 'int32' });

const inverted = ({ image, label }) => ({ image: tf.ops.sub(255, image), label });
const test = loadDigits('t10k');
function report(when) {
  const [light, dark] = [test, inverted(test)].map((digits) => (100 * accuracyOf(digitsIn, digits)).toFixed(2));
  console.log(`${when}: ${light}% of light digits, and ${dark}% of dark ones`);
}
report('before');

const adam = new Adam(
  serve.variables.filter((variable) => variable.trainable),
  { learningRate: 0.003 },
);
const step = tf.trace({ image: serve.inputs.pixels, label: { dtype: 'int32', shape: [-1] } }, (batch) => {
  const pixels = tf.ops.concatV2([batch.image, inverted(batch).image], 0);
  const labels = tf.ops.tile(batch.label, [2]);
  return { loss: adam.minimize(() => losses.sparseCrossEntropy(labels, serve({ pixels }).probabilities)) };
});
let n = 0;
for (const batch of batches(loadDigits('train'), { size: 64, epochs: Number(options.epochs), seed: 1 })) {
  const { loss } = step(batch);
  if (++n % 200 === 0) console.log(`step ${n}: loss ${loss.toJS().toFixed(4)}`);
}
report('after');

const [folder, answers] = ['model', 'answers.npz'].map((name) => join(options.out, name));
await model.save(folder, { overwrite: true });
const { image: pixels, label } = inverted(test);
await writeNpz(answers, { pixels, label, ...serve({ pixels }) });
console.log(`the model is in ${folder}`);

const check = [fileURLToPath(new URL('check.py', import.meta.url)), folder, answers];
if (process.env.TF_PYTHON) {
  const { error, status } = spawnSync(process.env.TF_PYTHON, check, { stdio: 'inherit' });
  if (error) console.error(`cannot run TF_PYTHON: ${error.message}`);
  process.exitCode = status ?? 1;
} else console.log(`to check it with TensorFlow, set TF_PYTHON, or run: python ${check.join(' ')}`);
