// Runs a signature on one back end.
import * as tf from 'millrace';
import type { Backend, InputValue, OutputFacts, Timing } from '../jobs.js';
import { tensorOf } from './values.js';

const MAX_RUNS = 200;
const BUDGET_MS = 600;
/** A run that is slower than this is not repeated. */
const SLOW_MS = 5000;
const MAX_SHOWN = 200;

/** Gives the device to load the model on. */
export async function useBackend({ backend, threads, onGpu }: Backend): Promise<string | undefined> {
  tf.configure({ backend, threads });
  if (!onGpu) return undefined;
  await tf.loadPlugin(await import('millrace/webgpu'));
  return '/device:GPU:0';
}

function factsOf([name, tensor]: [string, tf.Tensor]): OutputFacts {
  const { dtype, shape } = tensor;
  const port = [name, { dtype, shape }] as const;
  if (dtype === 'variant' || dtype === 'resource') return { port, text: String(tensor), numbers: new Float64Array() };
  const isReal = /float|int/.test(dtype);
  const numbers = isReal ? Float64Array.from(tensor.data() as ArrayLike<number>, Number) : new Float64Array();
  const isLarge = shape.reduce((a, b) => a * b, 1) > MAX_SHOWN;
  const shown = isLarge ? tf.ops.slice(tf.ops.reshape(tensor, [-1]), [0], [MAX_SHOWN]) : tensor;
  const format = (value: unknown): string => {
    if (Array.isArray(value)) return `[${value.map(format).join(', ')}]`;
    if (typeof value === 'number') return String(dtype.includes('int') ? value : Number(value.toPrecision(5)));
    return typeof value === 'bigint' ? String(value) : JSON.stringify(value);
  };
  return { port, numbers, text: isLarge ? `${format(shown.toJS()).slice(1, -1)}, …` : format(shown.toJS()) };
}

export async function time(
  signature: tf.Signature,
  values: readonly (readonly [string, InputValue])[],
  { onGpu }: Backend,
): Promise<Timing> {
  const inputs = Object.fromEntries(
    values.map(([name, value]) => [name, tensorOf(name, value, signature.inputs[name])]),
  );
  const run = async (): Promise<{ outputs: Record<string, tf.Tensor>; ms: number }> => {
    const start = performance.now();
    const outputs = onGpu ? await signature.runAsync(inputs) : signature(inputs);
    return { outputs, ms: performance.now() - start };
  };
  const first = await run();
  const times = first.ms > SLOW_MS && !onGpu ? [first.ms] : [];
  // The threads start only once this one has had a pause.
  await new Promise((resume) => setTimeout(resume, 100));
  const end = performance.now() + (times.length ? 0 : BUDGET_MS);
  while (!times.length || (times.length < MAX_RUNS && performance.now() < end)) times.push((await run()).ms);
  return {
    outputs: Object.entries(first.outputs).map(factsOf),
    firstMs: first.ms,
    medianMs: times.sort((a, b) => a - b)[times.length >> 1],
  };
}
