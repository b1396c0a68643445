// Tensors in a GPU's memory. Every element is one 32-bit lane there, as it is in the compiler.
import { INT64_INPUT_BOUND, Lanes } from '../compiler/program/lanes.js';
import { LANE_BYTES } from '../compiler/program/workspace.js';
import type { Elements } from '../core/dtype.js';
import { formatSpec, sizeOf } from '../core/shape.js';
import { DeviceStorage } from '../core/storage.js';
import { Tensor } from '../core/tensor.js';
import type { Device } from '../runtime/devices/device.js';
import type { BufferSpec } from '../runtime/devices/plugin-device.js';
import type { Pipelines } from './pipelines.js';
import type { Queue, Verdict } from './queue.js';

export interface Gpu extends Device {
  readonly queue: Queue;
  readonly pipelines: Pipelines;
}

const collected = new FinalizationRegistry(([queue, buffer]: [Queue, GPUBuffer]) => queue.pool.give(buffer));

export class GpuStorage extends DeviceStorage<Gpu> {
  /** It gives `buffer` back to the pool when it is collected. */
  constructor(
    gpu: Gpu,
    readonly buffer: GPUBuffer,
    private readonly spec: BufferSpec,
    readonly verdict: Verdict,
  ) {
    super(gpu);
    collected.register(this, [gpu.queue, buffer]);
  }

  toTensor(): Tensor {
    return Tensor.wrap(this.spec.dtype, this.spec.shape, this);
  }

  read(): never {
    throw this.mustDownload(formatSpec(this.spec));
  }

  override async download(): Promise<Elements> {
    const { dtype, shape } = this.spec;
    const read = (words: Int32Array): Elements => new Lanes(words).read(dtype, shape).elements;
    const [download] = await Promise.allSettled([
      this.device.queue.download(this.buffer, sizeOf(shape) * LANE_BYTES, read),
    ]);
    // An earlier error is the cause of any later one.
    await this.verdict;
    if (download.status === 'rejected') throw download.reason;
    return download.value;
  }
}

/** A host tensor's lanes, without a copy where it has them already. Undefined if an int64 does not fit. */
export function lanesOf(tensor: Tensor): Int32Array<ArrayBuffer> | undefined {
  if (tensor.dtype === 'float32' || tensor.dtype === 'int32') {
    const { buffer, byteOffset } = tensor.elements as Int32Array<ArrayBuffer>;
    return new Int32Array(buffer, byteOffset, tensor.size);
  }
  const words = new Int32Array(tensor.size);
  return new Lanes(words).write(tensor, INT64_INPUT_BOUND) ? words : undefined;
}
