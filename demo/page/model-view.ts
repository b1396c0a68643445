// A loaded model: its signatures, and the runs of the chosen one.
import type { Backend, ModelFacts, SignatureFacts, Source } from '../jobs.js';
import { ask, latestOnly } from './ask.js';
import { byId, element, portLabel, showError } from './dom.js';
import { showGraph } from './graph.js';
import { InputField } from './input-field.js';
import { showOutputs, showTimes, type Outcome } from './results.js';

const threads = crossOriginIsolated ? Math.min(navigator.hardwareConcurrency, 8) : 1;
/** The first one's outputs are shown. The slowest comes last. */
const BACKENDS: readonly Backend[] = [
  ...(threads > 1 ? [{ label: `wasm, ${threads} threads`, backend: 'wasm', threads } as const] : []),
  { label: 'wasm, 1 thread', backend: 'wasm', threads: 1 },
  { label: 'WebGPU', backend: 'wasm', onGpu: true },
  { label: 'plain', backend: 'plain' },
];

const [newRun, newDrawing] = [latestOnly(), latestOnly()];
const allSaying = (text: string): Map<Backend, Outcome> => new Map(BACKENDS.map((backend) => [backend, text]));
let fields: readonly InputField[] = [];

function clearResults(): AbortSignal {
  showError('run-error');
  showOutputs(undefined);
  showTimes(allSaying('not run'));
  return newRun();
}

async function run(source: Source, signature: string): Promise<void> {
  const signal = clearResults();
  const inputs = fields.map(({ port: [name], value }) => [name, value] as const);
  const outcomes = allSaying('waiting');
  for (const on of BACKENDS) {
    showTimes(outcomes.set(on, 'running…'));
    try {
      const timing = await ask({ kind: 'time', source, given: { signature, inputs, on } }, signal);
      if (on === BACKENDS[0]) showOutputs(timing.outputs);
      showTimes(outcomes.set(on, timing));
    } catch (error) {
      if (on === BACKENDS[0]) {
        clearResults();
        return showError('run-error', error);
      }
      showTimes(outcomes.set(on, (error as Error).message));
    }
  }
}

function choose(source: Source, { name, inputs, outputs }: SignatureFacts): void {
  const rows = Object.entries({ in: inputs, out: outputs }).flatMap(([side, ports]) =>
    ports.map((port) =>
      element('tr', '', element('td', 'quiet', side), ...portLabel(port).map((part) => element('td', '', part))),
    ),
  );
  byId('ports').replaceChildren(...rows);
  fields = inputs.map((port) => new InputField(port));
  byId('inputs').replaceChildren(...fields.map(({ root }) => root));
  byId('call').onsubmit = (event) => {
    event.preventDefault();
    void run(source, name);
  };
  clearResults();
  showGraph('Laying it out…');
  ask({ kind: 'draw', source, given: name }, newDrawing()).then(showGraph, (error: Error) => showGraph(error.message));
}

export function showModel(title: string, source: Source, { signatures, variables, parameters }: ModelFacts): void {
  if (!signatures.length) throw new Error(`${title} has no signatures, so there is nothing to call here.`);
  byId('model-name').textContent = title;
  byId('model-facts').textContent =
    `${parameters.toLocaleString('en')} parameters in ${variables} variable${variables === 1 ? '' : 's'}`;
  const buttons = signatures.map((signature) => {
    const button = element('button', 'name', signature.name);
    button.onclick = () => {
      for (const other of buttons) other.ariaPressed = String(other === button);
      choose(source, signature);
    };
    return button;
  });
  byId('signatures').replaceChildren(...buttons);
  buttons[
    Math.max(
      0,
      signatures.findIndex(({ name }) => name === 'serving_default'),
    )
  ].click();
  byId('model').hidden = false;
  document.body.classList.add('has-model');
}

/** Gives a picture to the first input that can take one, and says whether there was one. */
export async function offerPicture(picture: Blob): Promise<boolean> {
  const field = fields.find(({ root }) => root.querySelector('canvas'));
  await field?.setPicture(picture);
  return !!field;
}
