// Runs one layer on the device that accelerator.mjs adds.
//   node examples/plugin/main.mjs
import * as tf from 'millrace';

await tf.loadPlugin(await import('./accelerator.mjs'));

const weights = tf.tensor([1, -1, 2, -2], { shape: [2, 2] }).copyTo('/device:ACC:0');
const layer = tf.ops.relu(tf.ops.matMul([[3, 4]], weights));

console.log(`Computed on ${layer.device}:`, (await layer.toHost()).toJS());
