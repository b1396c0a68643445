// TensorBoard's event files: records of `Event` messages.
import { formatSpec } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { concatBytes } from '../core/text.js';
import { numbersOf } from '../core/values.js';
import type { Input } from '../eager/execute.js';
import { isUntyped, tensorOf } from '../eager/variable.js';
import { frameRecord } from '../formats/tfrecord.js';
import { disk } from '../platform/disk.js';
import { joinPath } from '../platform/paths.js';
import { diskPathOf } from '../platform/place.js';
import { encodeMessage, type MessageInit } from '../proto/codec.js';
import { isInHostMemory } from '../runtime/devices/device.js';
import { wholeNumber } from './checks.js';

const BUCKET_COUNT = 30;

type Value = NonNullable<NonNullable<MessageInit<'Summary'>['value']>[number]['value']>;

/** Buckets of equal width. A diverged run's infinities and NaNs have no place among them, and are left out. */
function histogramOf(tensor: Tensor): MessageInit<'HistogramProto'> {
  const values = Float64Array.from(numbersOf(tensor)).filter(Number.isFinite);
  if (!values.length) return {};
  let [min, max, sum, sumSquares] = [Infinity, -Infinity, 0, 0];
  for (const value of values) {
    min = Math.min(min, value);
    max = Math.max(max, value);
    sum += value;
    sumSquares += value * value;
  }
  const count = min < max ? BUCKET_COUNT : 1;
  const width = (max - min) / count;
  const bucket = new Array<number>(count).fill(0);
  for (const value of values) bucket[Math.min(count - 1, Math.floor((value - min) / width) || 0)]++;
  const bucketLimit = bucket.map((_, i) => (i === count - 1 ? max : min + (i + 1) * width));
  return { min, max, num: values.length, sum, sumSquares, bucket, bucketLimit };
}

/** Logs for TensorBoard, in a new file in `folder`. Events are written as they come, so a crash loses none. */
export class SummaryWriter {
  readonly #path: string;
  /** Events that the disk has not taken yet. */
  #unwritten: Uint8Array[] = [];
  /** The logging of values that had to come from a device. */
  #downloads: Promise<unknown> = Promise.resolve();

  constructor(folder: string | URL) {
    const name = `events.out.tfevents.${Math.floor(Date.now() / 1000)}.millrace.${crypto.randomUUID().slice(0, 8)}`;
    this.#path = joinPath(diskPathOf(folder), name);
    this.#enqueue({ wallTime: Date.now() / 1000, what: { case: 'fileVersion', value: 'brain.Event:2' } });
    this.#write();
  }

  /** One point of a curve. */
  scalar(tag: string, value: Input, step: number | bigint): void {
    const tensor = this.#numbers(tag, value);
    if (tensor.size !== 1) throw invalidArgument(`the scalar '${tag}' must be one number, not ${formatSpec(tensor)}`);
    this.#log(tag, tensor, step, (onHost) => ({ case: 'simpleValue', value: numbersOf(onHost)[0] }));
  }

  /** The distribution of the values of a tensor or a variable. */
  histogram(tag: string, values: Input, step: number | bigint): void {
    this.#log(tag, this.#numbers(tag, values), step, (onHost) => ({ case: 'histo', value: histogramOf(onHost) }));
  }

  /** Waits for values that are still on a device, and fails if any event could not be written. */
  async flush(): Promise<void> {
    const downloads = this.#downloads;
    this.#downloads = Promise.resolve();
    await downloads;
    this.#write();
  }

  #numbers(tag: string, value: Input): Tensor {
    if (typeof tag !== 'string' || !tag) throw invalidArgument('a summary needs a tag, such as "loss"');
    try {
      const tensor = tensorOf(value, isUntyped(value) ? 'float64' : undefined);
      if (/^(b?float|u?int|bool)/.test(tensor.dtype)) return tensor;
      throw invalidArgument(`expected real numbers, but got ${tensor.dtype}`);
    } catch (error) {
      throw locate(error, `summary '${tag}'`);
    }
  }

  #log(tag: string, tensor: Tensor, step: number | bigint, summarize: (onHost: Tensor) => Value): void {
    const when = {
      wallTime: Date.now() / 1000,
      step: BigInt(wholeNumber(typeof step === 'bigint' ? Number(step) : step, `the step of summary '${tag}'`)),
    };
    const log = (onHost: Tensor): void => {
      this.#enqueue({ ...when, what: { case: 'summary', value: { value: [{ tag, value: summarize(onHost) }] } } });
      try {
        this.#write();
      } catch {
        // A full disk must not end the training. The events wait for the next write, and `flush` reports it.
      }
    };
    if (isInHostMemory(tensor)) return log(tensor);
    this.#downloads = Promise.all([tensor.toHost(), this.#downloads]).then(([onHost]) => log(onHost));
    this.#downloads.catch(() => {});
  }

  #enqueue(event: MessageInit<'Event'>): void {
    this.#unwritten.push(frameRecord(encodeMessage('Event', event)));
  }

  #write(): void {
    if (this.#unwritten.length) disk.append(this.#path, concatBytes(this.#unwritten));
    this.#unwritten = [];
  }
}
