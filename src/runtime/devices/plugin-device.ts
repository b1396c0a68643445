// A device whose memory and kernels come from a plug-in.
import { arrayClassOf, byteWidthOf, isDType, type DType, type Elements, type TypedArray } from '../../core/dtype.js';
import { bytesOf } from '../../core/elements.js';
import { checkedSize, formatSpec, type Shape } from '../../core/shape.js';
import { failedPrecondition, internal, invalidArgument, locate, unimplemented } from '../../core/status.js';
import { DeviceStorage } from '../../core/storage.js';
import { Tensor } from '../../core/tensor.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { KernelContext, type Environment } from '../../kernel/context.js';
import type { Attrs } from '../../proto/op-def.js';
import { Device, isInHostMemory, localDeviceName } from './device.js';

export interface BufferSpec<D extends DType = DType> {
  readonly dtype: D;
  readonly shape: Shape;
}

/** What a plug-in's kernel sees. `B` is the plug-in's own type of buffer. */
export class DeviceContext<B> extends KernelContext {
  /** Which of the plug-in's devices runs the kernel. */
  readonly deviceIndex: number;
  /**
   * What `wrap` has made.
   * @internal
   */
  readonly wrapped: Tensor[] = [];
  readonly #device: PluginDevice<B>;

  /** @internal */
  constructor(device: PluginDevice<B>, op: BoundOp, inputs: readonly Tensor[], environment: Environment) {
    super(op, inputs, environment);
    this.deviceIndex = device.index;
    this.#device = device;
  }

  /** The buffer that holds a tensor on this device, to read. A host tensor is uploaded, once. */
  buffer(tensor: Tensor): B {
    return this.#device.storageOf(tensor).buffer;
  }

  /** A tensor that `buffer` holds, for the kernel to return and not to keep. The buffer is freed after its last tensor. */
  wrap<D extends DType>(buffer: B, { dtype, shape }: BufferSpec<D>): Tensor<D> {
    if (!isDType(dtype) || !arrayClassOf(dtype)) throw invalidArgument(`a buffer cannot hold dtype ${dtype}`);
    checkedSize(shape);
    const spec = { dtype, shape: [...shape] };
    const tensor = Tensor.wrap(dtype, spec.shape, this.#device.hold(buffer, spec));
    this.wrapped.push(tensor);
    return tensor;
  }
}

/** Queues an op's work and returns at once. An output may also be a host tensor, as suits a shape. */
export type DeviceKernel<B> = (context: DeviceContext<B>, inputs: readonly Tensor[]) => readonly Tensor[];

/** Devices of one type. Bytes are little-endian and row-major. */
export interface PluginDevices<B> {
  /** As in `/device:GPU:0`. */
  readonly type: string;
  readonly count: number;
  /** Copies `bytes`, which stay the caller's. */
  upload(bytes: Uint8Array, deviceIndex: number): B;
  download(buffer: B): Promise<Uint8Array>;
  free(buffer: B): void;
  /** By the name of the op. */
  readonly kernels: Readonly<Record<string, DeviceKernel<B>>>;
  /** Whether the kernel of `op` takes these attrs, dtypes among them. By default it takes all. */
  supports?(op: string, attrs: Attrs): boolean;
}

class BufferStorage<B> extends DeviceStorage<PluginDevice<B>> {
  isReleased = false;
  readonly #buffer: B;

  constructor(
    device: PluginDevice<B>,
    buffer: B,
    readonly spec: BufferSpec,
  ) {
    super(device);
    this.#buffer = buffer;
  }

  get buffer(): B {
    if (this.isReleased) throw failedPrecondition('a kernel kept a tensor that its run has freed');
    return this.#buffer;
  }

  read(): never {
    throw this.mustDownload(formatSpec(this.spec));
  }

  override async download(): Promise<Elements> {
    const { dtype, shape } = this.spec;
    try {
      const bytes = await this.device.plugin.download(this.buffer);
      const length = checkedSize(shape) * byteWidthOf(dtype);
      if (bytes?.length !== length) throw internal(`it gave ${bytes?.length} bytes for ${length}`);
      return Tensor.fromBytes(dtype, shape, bytes).elements;
    } catch (error) {
      throw locate(error, `downloading a ${formatSpec(this.spec)} tensor from ${this.device.name}`);
    }
  }
}

export class PluginDevice<B> extends Device {
  /** How many live tensors wrap each buffer. */
  readonly #holders = new Map<B, number>();
  readonly #uploads = new WeakMap<object, BufferStorage<B>>();
  readonly #collected = new FinalizationRegistry<B>((buffer) => this.#drop(buffer));

  constructor(
    readonly plugin: PluginDevices<B>,
    readonly index: number,
  ) {
    super(localDeviceName(plugin.type, index));
  }

  hold(buffer: B, { dtype, shape }: BufferSpec): BufferStorage<B> {
    const storage = new BufferStorage(this, buffer, { dtype, shape });
    this.#holders.set(buffer, (this.#holders.get(buffer) ?? 0) + 1);
    this.#collected.register(storage, buffer, storage);
    return storage;
  }

  /** Lets go of an output of `computeOwned` now, instead of when it is collected. */
  release(tensor: Tensor): void {
    const { storage } = tensor;
    if (!(storage instanceof BufferStorage) || !this.#collected.unregister(storage)) return;
    const { buffer } = storage as BufferStorage<B>;
    storage.isReleased = true;
    this.#drop(buffer);
  }

  #drop(buffer: B): void {
    const holders = this.#holders.get(buffer)! - 1;
    if (holders) return void this.#holders.set(buffer, holders);
    this.#holders.delete(buffer);
    this.plugin.free(buffer);
  }

  storageOf(tensor: Tensor): BufferStorage<B> {
    const { storage } = tensor;
    if (storage instanceof BufferStorage && storage.device === this) return storage as BufferStorage<B>;
    if (!this.#uploads.has(tensor)) this.#uploads.set(tensor, this.#upload(tensor));
    return this.#uploads.get(tensor)!;
  }

  copy(tensor: Tensor): Tensor {
    return Tensor.wrap(tensor.dtype, tensor.shape, this.#upload(tensor));
  }

  override supports({ type, attrs, inputs, outputs }: BoundOp): boolean {
    if (!Object.hasOwn(this.plugin.kernels, type)) return false;
    const fitBuffers = [...inputs, ...outputs].every(({ arg, dtype }) => !arg.isRef && arrayClassOf(dtype));
    return fitBuffers && (this.plugin.supports?.(type, attrs) ?? true);
  }

  override compute(op: BoundOp, inputs: readonly Tensor[], environment: Environment): readonly Tensor[] {
    return this.#run(new DeviceContext(this, op, inputs, environment), inputs);
  }

  /** As `compute`, but no output on a device is also an input or another output, so each can be released. */
  computeOwned(op: BoundOp, inputs: readonly Tensor[], environment: Environment): Tensor[] {
    const context = new DeviceContext(this, op, inputs, environment);
    const outputs = this.#run(context, inputs).map((output) =>
      isInHostMemory(output)
        ? output
        : Tensor.wrap(output.dtype, output.shape, this.hold(context.buffer(output), output)),
    );
    for (const tensor of context.wrapped) this.release(tensor);
    return outputs;
  }

  #run(context: DeviceContext<B>, inputs: readonly Tensor[]): readonly Tensor[] {
    const outputs = this.plugin.kernels[context.op.type](context, inputs);
    context.op.checkResults(outputs);
    return outputs;
  }

  #upload({ dtype, shape, elements }: Tensor): BufferStorage<B> {
    try {
      if (Array.isArray(elements)) throw unimplemented('only numbers and booleans can leave the host');
      return this.hold(this.plugin.upload(bytesOf(elements as TypedArray), this.index), { dtype, shape });
    } catch (error) {
      throw locate(error, `uploading a ${formatSpec({ dtype, shape })} tensor to ${this.name}`);
    }
  }
}
