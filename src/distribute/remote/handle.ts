import { arrayClassOf, byteWidthOf, type DType } from '../../core/dtype.js';
import { formatShape, isCompatible, sizeOf, type Shape } from '../../core/shape.js';
import { internal, type StatusError } from '../../core/status.js';
import type { InferredShape } from '../../kernel/shapes.js';
import type { HandleId, TaskQueue } from './task-queue.js';

const MIN_BALLAST_BYTES = 2 ** 16;
const MAX_BALLAST_BYTES = 2 ** 26;

export const bytesIn = (dtype: DType, size: number): number => size * (arrayClassOf(dtype) ? byteWidthOf(dtype) : 16);

/** One output of a remote op, from when it is queued until the server has freed it. */
export class Handle {
  /** Set when its op is sent. */
  id: HandleId | undefined;
  error: StatusError | undefined;
  /**
   * The collector sees only this process's memory, and would let small handles pile up until the server is full. This
   * tells it their weight. Nothing writes to it, so a large one takes addresses and no pages.
   */
  ballast: ArrayBuffer | undefined;
  #isOnServer = false;
  #isDropped = false;

  constructor(
    readonly queue: TaskQueue,
    readonly dtype: DType,
    /** What shape inference says, and later what the server does. */
    public known: InferredShape,
  ) {}

  /** The server has computed it. */
  arrive(shape: Shape): void {
    this.#isOnServer = true;
    if (this.#isDropped) return this.drop();
    if (!isCompatible(this.known.shape, shape)) {
      const [expected, given] = [formatShape(this.known.shape), formatShape(shape)];
      this.error = internal(`the server's result has shape ${given}, where ${expected} was inferred`);
      return;
    }
    this.known = { ...this.known, shape };
    const specs =
      this.dtype === 'resource' && this.known.handleData ? this.known.handleData : [{ dtype: this.dtype, shape }];
    const bytes = specs.reduce((sum, spec) => sum + bytesIn(spec.dtype, sizeOf(spec.shape ?? [])), 0);
    if (bytes >= MIN_BALLAST_BYTES) this.ballast = new ArrayBuffer(Math.min(bytes, MAX_BALLAST_BYTES));
  }

  /** No tensor and no queued op refers to it any more. */
  drop(): void {
    this.#isDropped = true;
    this.ballast = undefined;
    if (this.#isOnServer) this.queue.release(this.id!);
  }
}
