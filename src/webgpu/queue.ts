// Records work for a GPU, and submits it together once the code that is running now has returned. WebGPU reports
// errors late and apart from the work, so each submission has a verdict, which whoever reads its results awaits.
import { internal, messageOf, resourceExhausted, StatusError } from '../core/status.js';
import { BufferPool, Usage } from './pool.js';

/** Rejects if some values are not to be believed. Nobody has to await it. */
export type Verdict = Promise<unknown>;

export function verdictOf(promise: Promise<unknown>): Verdict {
  promise.catch(() => {});
  return promise;
}

export function allOf(verdicts: readonly Verdict[]): Verdict {
  const distinct = [...new Set(verdicts)];
  // Without the `then`, each verdict would keep the results of all before it.
  return distinct.length === 1 ? distinct[0] : verdictOf(Promise.all(distinct).then(() => {}));
}

const ERROR_FILTERS: readonly GPUErrorFilter[] = ['out-of-memory', 'internal', 'validation'];
/** A long stretch of eager ops is submitted in parts, so that the GPU need not wait for its end. */
const MAX_DISPATCHES = 1024;
const MAP_READ = 1;
/** Keeps a shader's addresses and counts within 32 bits. */
const MAX_BYTES = 2 ** 32;

interface Submission {
  readonly encoder: GPUCommandEncoder;
  pass?: GPUComputePassEncoder;
  dispatches: number;
  readonly verdict: Verdict;
  readonly whenSubmitted: ((errors: Promise<(GPUError | null)[]>) => void)[];
}

export class Queue {
  readonly pool: BufferPool;
  /** The most that one tensor can have. */
  readonly maxBytes: number;
  #open: Submission | undefined;
  #lossReason: string | undefined;

  constructor(
    readonly device: GPUDevice,
    readonly name: string,
  ) {
    this.maxBytes = Math.min(device.limits.maxBufferSize, device.limits.maxStorageBufferBindingSize, MAX_BYTES);
    this.pool = new BufferPool(device, this.maxBytes);
    void device.lost.then(({ message, reason }) => (this.#lossReason = message || reason));
  }

  #lost(cause?: unknown): StatusError {
    const reason = this.#lossReason ?? messageOf(cause);
    return new StatusError('UNAVAILABLE', `the WebGPU device of ${this.name} was lost: ${reason}`, { cause });
  }

  requireRoom(bytes: number, subject: () => string): void {
    if (bytes <= this.maxBytes) return;
    throw resourceExhausted(
      `${subject()} needs a buffer of ${bytes} bytes, but the limit of ${this.name} is ${this.maxBytes}`,
    );
  }

  /** Makes ready to record, and gives the verdict on what is recorded next. */
  begin(): Verdict {
    if (this.#lossReason !== undefined) throw this.#lost();
    if (this.#open && this.#open.dispatches >= MAX_DISPATCHES) this.#submit();
    if (!this.#open) {
      for (const filter of ERROR_FILTERS) this.device.pushErrorScope(filter);
      const whenSubmitted: Submission['whenSubmitted'] = [];
      const errors = new Promise<(GPUError | null)[]>((resolve) => whenSubmitted.push(resolve));
      const verdict = verdictOf(
        errors.then(
          (found) => this.#judge(found),
          (cause) => Promise.reject(this.#lost(cause)),
        ),
      );
      this.#open = { encoder: this.device.createCommandEncoder(), dispatches: 0, verdict, whenSubmitted };
      queueMicrotask(() => this.#submit());
    }
    return this.#open.verdict;
  }

  #judge([outOfMemory, ...others]: readonly (GPUError | null)[]): void {
    const error = outOfMemory ?? others.find(Boolean);
    if (!error) return;
    this.pool.disown();
    if (outOfMemory) throw resourceExhausted(`${this.name} is out of memory: ${error.message}`);
    throw internal(`${this.name} refused its work: ${error.message}`);
  }

  #submit(): void {
    const submission = this.#open;
    if (!submission) return;
    this.#open = undefined;
    submission.pass?.end();
    this.device.queue.submit([submission.encoder.finish()]);
    this.pool.onSubmitted();
    const errors = Promise.all(ERROR_FILTERS.map(() => this.device.popErrorScope()).reverse());
    for (const notify of submission.whenSubmitted) notify(errors);
  }

  /** Destroys the buffers that nothing uses. */
  trim(): void {
    this.pool.dropIdle();
    if (!this.#open) this.pool.onSubmitted();
  }

  /** A buffer of the pool that holds `words`. */
  upload(words: Int32Array<ArrayBuffer>): GPUBuffer {
    const buffer = this.pool.take(words.byteLength, Usage.storage, { isForHostWrite: true });
    this.device.queue.writeBuffer(buffer, 0, words);
    return buffer;
  }

  dispatch(pipeline: GPUComputePipeline, bindings: GPUBindGroup, [x, y]: readonly [number, number]): void {
    const submission = this.#open!;
    const pass = (submission.pass ??= submission.encoder.beginComputePass());
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bindings);
    pass.dispatchWorkgroups(x, y);
    submission.dispatches++;
  }

  /** Offsets and the length are in bytes. */
  copy(source: GPUBuffer, from: number, target: GPUBuffer, to: number, length: number): void {
    const submission = this.#open!;
    submission.pass?.end();
    submission.pass = undefined;
    submission.encoder.copyBufferToBuffer(source, from, target, to, length);
  }

  /** Gives what `take` makes of the first `length` bytes of a buffer, which it must not keep. */
  async download<T>(buffer: GPUBuffer, length: number, take: (words: Int32Array) => T): Promise<T> {
    const verdict = this.begin();
    const staging = this.pool.take(length, Usage.download);
    this.copy(buffer, 0, staging, 0, length);
    const mapping = new Promise((resolve) =>
      this.#open!.whenSubmitted.push(() => resolve(staging.mapAsync(MAP_READ, 0, length))),
    );
    const [mapped] = await Promise.allSettled([mapping, verdict]);
    try {
      await verdict;
      if (mapped.status === 'rejected') throw this.#lost(mapped.reason);
      return take(new Int32Array(staging.getMappedRange(0, length)));
    } finally {
      staging.unmap();
      this.pool.give(staging);
    }
  }
}
