// Runs a case's model, and compares its answers with TensorFlow's.
import { join } from 'node:path';
import * as tf from '../../dist/index.js';
import { readNpz } from '../../dist/io.js';
import { readCase } from './case-folders.js';
import { tensorDifference } from './compare.js';

export { caseNamesIn, readCase } from './case-folders.js';

export async function openModel(folder) {
  const { kind, model, tags, checkpoint } = readCase(folder);
  const path = join(folder, model);
  if (kind === 'saved_model') return tf.loadSavedModel(path, { tags });
  if (kind === 'meta_graph') return tf.loadMetaGraph(path, { checkpoint: join(folder, checkpoint) });
  return new tf.Session(await tf.loadGraph(path));
}

/** Gives a function that makes one of a case's runs, and returns the outputs by name. */
export async function callOf(model, folder, run) {
  const feeds = await readNpz(join(folder, run.inputs));
  if (run.signature) return () => model.signatures[run.signature](feeds);
  if (run.function) return () => model.functions[run.function](feeds);
  const { fetches, targets } = run;
  return () => {
    const fetched = (model.session ?? model).run({ feeds, fetches, targets });
    return Object.fromEntries(fetches.map((name, i) => [name, fetched[i]]));
  };
}

/** The first way in which the outputs of a run differ from TensorFlow's, in words, or null. */
export async function runDifference(outputs, folder, { outputs: file, rtol, atol }) {
  const expected = await readNpz(join(folder, file));
  const [names, expectedNames] = [outputs, expected].map((tensors) => Object.keys(tensors).sort().join());
  if (names !== expectedNames) return `${file}: got outputs ${names}, want ${expectedNames}`;
  for (const [name, tensor] of Object.entries(expected)) {
    const difference = tensorDifference(outputs[name], tensor, { tolerance: { rtol, atol, isAbsolute: true } });
    if (difference) return `${file} ${name}: ${difference}`;
  }
  return null;
}
