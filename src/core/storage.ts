// Where a tensor's elements are, when they are not simply an array on the first CPU.
import type { Elements } from './dtype.js';
import { failedPrecondition, type StatusError } from './status.js';
import type { Task } from './task.js';
import type { Shape } from './shape.js';

export const LOCAL_TASK = '/job:localhost/replica:0/task:0';
export const HOST_DEVICE = `${LOCAL_TASK}/device:CPU:0`;

/** Elements that are not in host memory yet, such as a weight that is still in its file. */
export abstract class Storage {
  /** May put float32 elements in `room`, which is exactly large enough, and give that back. */
  abstract read(room?: Float32Array): Elements;

  /** Puts float32 elements in `room`, a little at a time. Gives false where `read` must do it, or say why it cannot. */
  declare readonly readInPieces?: ((room: Float32Array) => Task<boolean>) | undefined;
}

/** Elements that a function fetches. */
export class LazyStorage extends Storage {
  constructor(
    readonly read: (room?: Float32Array) => Elements,
    override readonly readInPieces?: (room: Float32Array) => Task<boolean>,
  ) {
    super();
  }
}

/** A variable's float32 elements in a back end's memory. `lend` gives them where they are, until its caller returns. */
export class ResidentStorage extends LazyStorage {
  constructor(
    read: () => Elements,
    readonly lend: (toChange: boolean) => Float32Array,
  ) {
    super(read);
  }
}

/** Elements that belong to a device other than `CPU:0`. `read` throws where it would have to wait. */
export abstract class DeviceStorage<
  Device extends { readonly name: string } = { readonly name: string },
> extends Storage {
  constructor(readonly device: Device) {
    super();
  }

  get backingDevice(): string {
    return this.device.name;
  }

  async download(): Promise<Elements> {
    return this.read();
  }

  /** What `read` throws where it would have to wait. `spec` is what is known of the tensor. */
  protected mustDownload(spec: string): StatusError {
    return failedPrecondition(`a ${spec} tensor is on ${this.device.name}: read it with await toHost()`);
  }

  /** For a shape that only the device will learn. It throws until then. */
  lateShape?(): Shape;

  /** The values for a debug string, where they are not one array. */
  summarize?(): string;
}
