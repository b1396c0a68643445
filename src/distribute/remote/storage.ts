// Tensors whose elements are on a server.
import type { Elements } from '../../core/dtype.js';
import { isFullyDefined, type Shape } from '../../core/shape.js';
import { failedPrecondition } from '../../core/status.js';
import { DeviceStorage } from '../../core/storage.js';
import type { Tensor } from '../../core/tensor.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { shapeInputOf } from '../../kernel/shapes.js';
import type { MessageInit } from '../../proto/codec.js';
import type { TensorProto } from '../../proto/generated/messages.js';
import { dtypeToProto } from '../../proto/tensor-proto.js';
import { isInHostMemory } from '../../runtime/devices/device.js';
import type { RemoteDevice } from './device.js';
import type { Handle } from './handle.js';
import { fromWire, toWire } from './wire.js';

const collected = new FinalizationRegistry<Handle>((handle) => handle.drop());

export class RemoteStorage extends DeviceStorage<RemoteDevice> {
  constructor(
    device: RemoteDevice,
    readonly handle: Handle,
  ) {
    super(device);
    collected.register(this, handle);
  }

  read(): never {
    throw this.mustDownload(this.handle.dtype);
  }

  override lateShape(): Shape {
    const { known, error } = this.handle;
    if (isFullyDefined(known.shape)) return known.shape;
    throw error ?? failedPrecondition(`only ${this.device.name} will know this tensor's shape: await toHost() first`);
  }

  override async download(): Promise<Elements> {
    const { cluster } = this.device;
    const [outcome] = await Promise.allSettled([this.device.fetch(this)]);
    const { unreported } = cluster;
    cluster.unreported = undefined;
    if (unreported) throw unreported;
    if (outcome.status === 'rejected') throw outcome.reason;
    return fromWire(outcome.value).elements;
  }

  /** Throws if its op has failed. */
  get reference(): MessageInit<'Eager_RemoteTensorHandle'> {
    if (this.handle.error) throw this.handle.error;
    // Without a device of its own here, a server takes the tensor for another task's.
    return { ...this.handle.id, device: this.device.serverName, dtype: dtypeToProto(this.handle.dtype) };
  }
}

export function shapeInputFor(tensor: Tensor): ShapeInput {
  const { dtype, storage } = tensor;
  if (!(storage instanceof RemoteStorage))
    return shapeInputOf(isInHostMemory(tensor) ? tensor : { dtype, shape: tensor.shape });
  const { shape, handleData } = storage.handle.known;
  return Object.assign(shapeInputOf({ dtype, shape }), { handleData });
}

/** Bytes that are still on their way from another device. */
export class Arrival {
  readonly settled: Promise<unknown>;
  take!: () => TensorProto;

  constructor(tensor: Tensor) {
    const { storage } = tensor;
    const bytes = storage instanceof RemoteStorage ? storage.device.fetch(storage) : tensor.toHost().then(toWire);
    this.settled = bytes.then(
      (proto) => (this.take = () => proto),
      (error: unknown) =>
        (this.take = () => {
          throw error;
        }),
    );
  }
}
