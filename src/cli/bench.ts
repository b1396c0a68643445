// `millrace bench`: how long a call takes.
import { defaultBackend } from '../codegen/backends.js';
import { peakOf } from '../codegen/peak.js';
import { isFloat } from '../core/dtype.js';
import { recordOf } from '../core/records.js';
import { formatSpec, sizeOf, type TensorSpec } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { toTensor, type TensorLike } from '../core/literal.js';
import { fromNumbers } from '../core/values.js';
import type { Signature } from '../model/signature.js';
import { inputsFor, openModel, type CallOptions } from './open.js';
import { formatProfile, Profiler, type ProfileRow } from './profile.js';
import { readValues } from './tensor-files.js';
import { bold, count, paragraphs, rounded, table } from './text.js';

export interface BenchOptions extends CallOptions {
  readonly inputs?: string;
  readonly seconds: number;
  readonly profile?: boolean;
  readonly json?: boolean;
}

interface Result {
  readonly medianMs: number;
  readonly fastestMs: number;
  readonly p90Ms: number;
  readonly calls: number;
  /** Loading included. */
  readonly firstAnswerMs: number;
  readonly peakMb: number;
  readonly inputs: Record<string, TensorSpec>;
  readonly peakGflops?: number;
  readonly profile?: ProfileRow[];
}

const MIN_CALLS = 3;
const MAX_CALLS = 1e6;
const GOLDEN_RATIO = 0.6180339887498949;

/** Unknown dimensions are 1. Floats are spread over [0, 1); the rest are zeros, which any table or gather accepts. */
function madeUp(name: string, { dtype, shape: declared }: TensorSpec): Tensor {
  if (!declared) throw invalidArgument(`input '${name}' has no known rank: give the inputs with --inputs`);
  const shape = declared.map((size) => (size < 0 ? 1 : size));
  if (!isFloat(dtype)) return Tensor.allocate(dtype, shape);
  return fromNumbers(
    dtype,
    shape,
    Tensor.allocate('float32', [sizeOf(shape)]).elements.map((_, i) => ((i + 1) * GOLDEN_RATIO) % 1),
  );
}

/** The time of each call, for about `seconds`. */
function repeat(seconds: number, call: () => unknown): number[] {
  const times: number[] = [];
  for (
    const end = performance.now() + 1000 * seconds;
    times.length < MIN_CALLS || (performance.now() < end && times.length < MAX_CALLS);
  ) {
    const start = performance.now();
    call();
    times.push(performance.now() - start);
  }
  return times;
}

function measure(
  signature: Signature,
  values: ReadonlyMap<string, unknown> | undefined,
  started: number,
  options: BenchOptions,
): Result {
  const given = values
    ? inputsFor(signature, values)
    : recordOf(Object.entries(signature.inputs).map(([name, spec]) => [name, madeUp(name, spec)]));
  try {
    signature(given);
  } catch (error) {
    throw values ? error : locate(error, 'with made-up inputs (--inputs gives real ones)');
  }
  const firstAnswerMs = performance.now() - started;
  const inputs = recordOf(
    Object.entries(given).map(([name, value]) => [name, toTensor(value as TensorLike, signature.inputs[name].dtype)]),
  );

  repeat(options.seconds / 5, () => signature(inputs));
  const times = repeat(options.seconds, () => signature(inputs)).sort((a, b) => a - b);
  const peakMb = Math.round(process.resourceUsage().maxRSS / 1024);
  const backend = options.profile ? defaultBackend() : undefined;
  const profiler = new Profiler(backend && peakOf(backend));
  const observed =
    options.profile && repeat(options.seconds / 2, () => signature(inputs, { observe: profiler.observe }));
  return {
    medianMs: times[times.length >> 1],
    fastestMs: times[0],
    p90Ms: times[Math.floor(0.9 * times.length)],
    calls: times.length,
    firstAnswerMs,
    peakMb,
    inputs: recordOf(Object.entries(inputs).map(([name, { dtype, shape }]) => [name, { dtype, shape }])),
    peakGflops: profiler.peakGflops,
    profile: observed ? profiler.rows(observed.length) : undefined,
  };
}

function format(result: Result, isMadeUp: boolean): string {
  const { medianMs, fastestMs, p90Ms, calls, firstAnswerMs, peakMb, inputs, peakGflops, profile } = result;
  const inputRows = table(Object.entries(inputs).map(([name, spec]) => [name, formatSpec(spec)]));
  return paragraphs([
    inputRows.length ? [bold('Inputs') + (isMadeUp ? '  made up; --inputs gives real ones' : ''), ...inputRows] : [],
    [
      bold('Speed and memory'),
      ...table(
        [
          [
            'median call',
            rounded(medianMs),
            'ms',
            `of ${count(calls, 'call')}; fastest ${rounded(fastestMs)}, 90th percentile ${rounded(p90Ms)}`,
          ],
          ['first answer', rounded(firstAnswerMs), 'ms', 'loading included'],
          ['peak memory', String(peakMb), 'MB', 'of the whole process'],
        ],
        'lr',
      ),
    ],
    ...(profile ? formatProfile(profile, peakGflops) : []),
  ]);
}

export async function bench(path: string, options: BenchOptions): Promise<string> {
  const values = options.inputs === undefined ? undefined : readValues(options.inputs);
  const started = performance.now();
  const { signature, close } = await openModel(path, [...(values?.keys() ?? [])], options);
  try {
    const result = measure(signature, values, started, options);
    const shorten = (_: string, value: unknown): unknown =>
      typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(5)) : value;
    return options.json ? JSON.stringify(result, shorten, 2) : format(result, !values);
  } finally {
    close();
  }
}
