// Reads the digit in a PNG: node examples/digits/classify.js [picture.png]
import { readFile } from 'node:fs/promises';
import { decode } from 'fast-png';
import * as tf from 'millrace';

const { width, height, channels, depth, palette, data } = decode(
  await readFile(process.argv[2] ?? new URL('digit.png', import.meta.url)),
);
if (width !== 28 || height !== 28 || channels !== 1 || depth !== 8 || palette) {
  console.error('The picture must be 28 by 28 pixels of 8-bit grey, with a light digit on black.');
  process.exit(2);
}

const model = await tf.loadSavedModel(new URL('model', import.meta.url));
const pixels = tf.tensor(data, { shape: [1, height, width, 1] });
const probabilities = model.signatures.serving_default({ pixels }).probabilities.data();

for (let y = 0; y < height; y += 2) {
  console.log(Array.from(data.subarray(y * width, (y + 1) * width), (grey) => ' ░▒█'[grey >> 6]).join(''));
}
const best = Math.max(...probabilities);
console.log(`This is a ${probabilities.indexOf(best)}, with probability ${best.toFixed(4)}.`);
