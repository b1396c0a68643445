// Does one job, and reports.
import * as tf from 'millrace';
import type { Job, ModelFacts, Reply } from '../jobs.js';
import { layOut } from './layout.js';
import { outlineOf } from './outline.js';
import { time, useBackend } from './time.js';

const reply = (message: Reply): void => postMessage(message);

function describe({ signatures, variables }: tf.SavedModel): ModelFacts {
  return {
    signatures: Object.entries(signatures).map(([name, { inputs, outputs }]) => ({
      name,
      inputs: Object.entries(inputs),
      outputs: Object.entries(outputs),
    })),
    variables: variables.length,
    parameters: variables.reduce((sum, { shape }) => sum + (shape ?? []).reduce((a, b) => a * Math.max(b, 0), 1), 0),
  };
}

async function work({ kind, source, given }: Job): Promise<unknown> {
  const device = kind === 'time' ? await useBackend(given.on) : undefined;
  const model = await tf.loadSavedModel(source, { device, onProgress: (progress) => reply({ progress }) });
  if (kind === 'describe') return describe(model);
  if (kind === 'draw') return layOut(outlineOf(model, given));
  return time(model.signatures[given.signature], given.inputs, given.on);
}

addEventListener('message', ({ data }: MessageEvent<Job>) =>
  work(data).then(
    (result) => reply({ result }),
    (error: Error) => reply({ error: error.message }),
  ),
);
