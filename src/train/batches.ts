// Batches in an order that depends only on the seed, so that `skip` resumes a run.
import { copyRun } from '../core/movement.js';
import { sizeOf } from '../core/shape.js';
import { failedPrecondition, invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import type { TypedArray } from '../core/dtype.js';
import type { Group } from '../distribute/mpi/group.js';
import { checkOptions } from '../core/options.js';
import { tensorOf } from '../eager/variable.js';
import { readRecords } from '../formats/record-file.js';
import { counterOf, Philox } from '../numerics/random/philox.js';
import { integer, positiveInteger, wholeNumber } from './checks.js';
import { checkGroup } from './replicas.js';
import { agreeOnBatches, shareOf, sharesOf, whileShared } from './shares.js';

export interface BatchOptions {
  /** The number of examples in a batch, over all the ranks of `group`. */
  readonly size: number;
  /** How often to go through the examples: once by default, and `Infinity` for ever. */
  readonly epochs?: number;
  /** Shuffles each epoch anew. Without a seed, the examples keep their order. */
  readonly seed?: number;
  /** Leaves out this many batches, counted from the start of the first epoch. */
  readonly skip?: number;
  /** Leaves out each epoch's last batch where that is short. */
  readonly dropRemainder?: boolean;
  /** Gives each rank its own share of every batch. Shares differ by one example at most, and may be empty. */
  readonly group?: Group;
}

export interface StreamOptions extends BatchOptions {
  /** How many examples are held to shuffle among. By default 10,000. */
  readonly shuffleBuffer?: number;
}

type Column = Tensor | TypedArray | readonly unknown[];

/** Arrays stay arrays, so that they take the dtype that their place demands. */
export type Batch<Columns> = {
  [K in keyof Columns]: Columns[K] extends Tensor
    ? Columns[K]
    : Columns[K] extends readonly (infer Item)[]
      ? Item[]
      : Tensor;
};

type Path = string | URL;
type Plan = Required<Omit<StreamOptions, 'seed' | 'group'>> & Pick<StreamOptions, 'seed' | 'group'>;

function planOf(options: StreamOptions, more: Readonly<Record<string, string>> = {}): Plan {
  const types = { size: 'number', epochs: 'number', seed: 'number', skip: 'number', dropRemainder: 'boolean' };
  checkOptions('batches', options, { ...types, group: 'object', ...more });
  const { size, epochs = 1, seed, skip = 0, dropRemainder = false, shuffleBuffer = 10_000 } = options;
  return {
    size: positiveInteger(size, 'batches: size'),
    epochs: epochs === Infinity ? epochs : wholeNumber(epochs, 'batches: epochs'),
    seed: seed === undefined ? seed : integer(seed, 'batches: seed'),
    skip: wholeNumber(skip, 'batches: skip'),
    shuffleBuffer: positiveInteger(shuffleBuffer, 'batches: shuffleBuffer'),
    dropRemainder,
    group: checkGroup('batches', options.group),
  };
}

/** Gives whole numbers below a bound. */
type Draw = (bound: number) => number;

function drawsOf(seed: number | undefined, epoch: number): Draw | undefined {
  if (seed === undefined) return undefined;
  const stream = new Philox(BigInt(seed), counterOf(0n, BigInt(epoch)));
  return (bound) => Math.floor((stream.word() / 2 ** 32) * bound);
}

function shuffled<T extends { length: number; [index: number]: unknown }>(items: T, draw: Draw | undefined): T {
  for (let i = items.length - 1; draw && i > 0; i--) {
    const j = draw(i + 1);
    [items[i], items[j]] = [items[j], items[i]];
  }
  return items;
}

function columnOf(name: string, given: unknown): Tensor | readonly unknown[] {
  try {
    const column = Array.isArray(given) ? given : tensorOf(given as Tensor);
    if (column instanceof Tensor && !column.shape.length) throw invalidArgument('it has no axis of examples');
    return column;
  } catch (error) {
    throw locate(error, `batches: '${name}'`);
  }
}

function rowsOf(column: Tensor | readonly unknown[], rows: Uint32Array): Tensor | unknown[] {
  if (!(column instanceof Tensor)) return Array.from(rows, (row) => column[row]);
  const width = sizeOf(column.shape.slice(1));
  const batch = Tensor.allocate(column.dtype, [rows.length, ...column.shape.slice(1)]);
  rows.forEach((row, i) => copyRun(batch, i * width, column, row * width, width));
  return batch;
}

function batchesPerEpoch(count: number, { size, dropRemainder }: Plan): number {
  const perEpoch = (dropRemainder ? Math.floor : Math.ceil)(count / size);
  if (!perEpoch) throw invalidArgument(`batches: ${count} examples make no batch of ${size}`);
  return perEpoch;
}

function fromColumns(given: object, plan: Plan): Generator<unknown> {
  const columns = Object.entries(given).map(([name, column]) => [name, columnOf(name, column)] as const);
  const counts = columns.map(([, column]) => (column instanceof Tensor ? column.shape[0] : column.length));
  if (counts.some((count) => count !== counts[0])) {
    const listed = columns.map(([name], i) => `'${name}' has ${counts[i]}`).join(', ');
    throw invalidArgument(`batches: all must have the same number of examples, but ${listed}`);
  }
  const { size, epochs, seed, skip, group } = plan;
  agreeOnBatches(plan, `${counts[0]} examples`);
  const perEpoch = batchesPerEpoch(counts[0] ?? 0, plan);
  return (function* () {
    for (let epoch = Math.floor(skip / perEpoch); epoch < epochs; epoch++) {
      const order = shuffled(
        new Uint32Array(counts[0]).map((_, i) => i),
        drawsOf(seed, epoch),
      );
      for (let i = Math.max(0, skip - epoch * perEpoch); i < perEpoch; i++) {
        const rows = shareOf(order.subarray(i * size, (i + 1) * size), group);
        const batch = Object.fromEntries(columns.map(([name, column]) => [name, rowsOf(column, rows)]));
        yield* whileShared(batch, rows.length, group);
      }
    }
  })();
}

async function* throughBuffer<T>(items: AsyncIterable<T>, capacity: number, draw: Draw): AsyncGenerator<T> {
  const buffer: T[] = [];
  for await (const item of items) {
    const slot = buffer.length < capacity ? buffer.length : draw(capacity);
    if (slot < buffer.length) yield buffer[slot];
    buffer[slot] = item;
  }
  yield* shuffled(buffer, draw);
}

/** To resume, it reads the skipped part of one epoch again, and the first epoch to learn how long one is. */
async function* fromStream<T>(open: (draw: Draw | undefined) => AsyncIterable<T>, plan: Plan): AsyncGenerator<T[]> {
  const { size, epochs, seed, shuffleBuffer, dropRemainder } = plan;
  let { skip } = plan;
  for (let epoch = 0; epoch < epochs; epoch++) {
    const draw = drawsOf(seed, epoch);
    const items = open(draw);
    let batch: T[] = [];
    let count = 0;
    for await (const item of draw ? throughBuffer(items, shuffleBuffer, draw) : items) {
      count++;
      if (batch.push(item) < size) continue;
      if (skip) skip--;
      else yield batch;
      batch = [];
    }
    if (epoch && !count)
      throw failedPrecondition('batches: the stream is spent after one epoch, so pass a function that opens it');
    const perEpoch = batchesPerEpoch(count, plan);
    if (batch.length && !dropRemainder) {
      if (skip) skip--;
      else yield batch;
    }
    epoch += Math.floor(skip / perEpoch);
    skip %= perEpoch;
  }
}

async function* recordsOf(paths: readonly Path[]): AsyncGenerator<Uint8Array> {
  for (const path of paths) yield* readRecords(path);
}

const isPath = (value: unknown): value is Path => typeof value === 'string' || value instanceof URL;

/** Batches of the records of TFRecord files, which may be larger than memory. A seed shuffles the files too. */
export function batches(files: Path | readonly Path[], options: StreamOptions): AsyncGenerator<Uint8Array[]>;
/** Batches of the items of a stream. For several epochs, pass a function that opens it. */
export function batches<T>(
  stream: AsyncIterable<T> | (() => AsyncIterable<T>),
  options: StreamOptions,
): AsyncGenerator<T[]>;
/** Batches of named tensors or arrays, whose first axis counts the examples. */
export function batches<Columns extends Readonly<Record<string, Column>>>(
  columns: Columns,
  options: BatchOptions,
): Generator<Batch<Columns>>;
export function batches(source: unknown, options: StreamOptions): Generator<unknown> | AsyncGenerator<unknown> {
  const streamed = (open: (draw: Draw | undefined) => AsyncIterable<unknown>): AsyncGenerator<unknown> => {
    const plan = planOf(options, { shuffleBuffer: 'number' });
    agreeOnBatches(plan, `a stream with shuffleBuffer ${plan.shuffleBuffer}`);
    return plan.group ? sharesOf(fromStream(open, plan), plan.group) : fromStream(open, plan);
  };
  const paths = [source].flat();
  if (paths.length && paths.every(isPath)) return streamed((draw) => recordsOf(shuffled([...paths], draw)));
  if (typeof source === 'function') return streamed(() => source() as AsyncIterable<unknown>);
  if (typeof source === 'object' && source !== null) {
    if (Symbol.asyncIterator in source) return streamed(() => source as AsyncIterable<unknown>);
    if (!(Symbol.iterator in source || source instanceof Tensor)) return fromColumns(source, planOf(options));
  }
  throw invalidArgument('batches takes an object of tensors or arrays, the paths of TFRecord files, or a stream');
}
