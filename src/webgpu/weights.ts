import { Lanes } from '../compiler/program/lanes.js';
import { SharedValues, type Lease } from '../compiler/program/shared.js';
import type { Tensor } from '../core/tensor.js';
import { Usage } from './pool.js';
import type { Queue } from './queue.js';

export interface Fixed {
  readonly buffer: GPUBuffer;
  free(): void;
}

/** The buffers that one session's programs never change. */
export class Weights {
  readonly #buffers = new SharedValues<Fixed>();
  readonly #keys = new WeakMap<object, string>();
  #count = 0;

  constructor(private readonly queue: Queue) {}

  /** A buffer of `size` lanes that `fill` writes, unless `owner` has one already. */
  hold(owner: object, size: number, usage: number, fill: (words: Int32Array) => void): Lease<Fixed> {
    if (!this.#keys.has(owner)) this.#keys.set(owner, `${this.#count++}`);
    return this.#buffers.acquire(this.#keys.get(owner)!, () => {
      const { device, pool } = this.queue;
      const words = new Int32Array(size);
      fill(words);
      const buffer = device.createBuffer({ size: words.byteLength, usage });
      device.queue.writeBuffer(buffer, 0, words);
      return { buffer, free: () => pool.give(buffer) };
    });
  }

  holdTensor(tensor: Tensor): Lease<Fixed> {
    return this.hold(tensor, tensor.size, Usage.storage, (words) => new Lanes(words).load(tensor));
  }

  close(): void {
    this.#buffers.clear();
    this.queue.trim();
  }
}
