import type { Elements } from '../../core/dtype.js';
import { DeviceStorage, HOST_DEVICE, LOCAL_TASK } from '../../core/storage.js';
import { Tensor } from '../../core/tensor.js';
import type { BodyNode } from '../../graph/body.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import type { Environment } from '../../kernel/context.js';
import type { DeviceOptimizer, FunctionResolver } from '../body-call.js';
import { parseDeviceName, type DeviceSpec } from './name.js';

export const localDeviceName = (type: string, index: number): string => `${LOCAL_TASK}/device:${type}:${index}`;

/** Somewhere that ops run and tensors live. */
export abstract class Device {
  readonly spec: DeviceSpec;
  /** Whether it stands for several others. It takes only eager ops, and is not listed. */
  readonly isComposite: boolean = false;

  constructor(readonly name: string) {
    this.spec = parseDeviceName(name);
  }

  supports(_op: BoundOp): boolean {
    return true;
  }

  /** Runs an op that it supports. A device that lacks this method runs the host's kernels. */
  compute?(op: BoundOp, inputs: readonly Tensor[], environment: Environment): readonly Tensor[];

  /** For a device that compiles: takes the nodes of one session's graphs that `isWanted` picks. */
  createOptimizer?(resolve: FunctionResolver, isWanted: (node: BodyNode) => boolean): DeviceOptimizer;

  /** Makes a constant, or the result of a kernel, this device's own. The elements need not move. */
  claim(tensor: Tensor): Tensor {
    if (!isInHostMemory(tensor) || tensor.device === this.name) return tensor;
    const { dtype, shape, elements } = tensor;
    return Tensor.wrap(dtype, shape, this === host ? elements : new HostStorage(this, elements));
  }

  /** The same values in this device's memory. */
  abstract copy(tensor: Tensor): Tensor;
}

export class CpuDevice extends Device {
  constructor(index: number) {
    super(localDeviceName('CPU', index));
  }

  /** All CPU devices share one memory, and tensors never change, so nothing has to move. */
  copy(tensor: Tensor): Tensor {
    return this.claim(isInHostMemory(tensor) ? tensor : Tensor.wrap(tensor.dtype, tensor.shape, tensor.elements));
  }
}

/** `CPU:0`, whose tensors carry no mark of it. */
export const host = new CpuDevice(0);

/** An ordinary array that another device than `CPU:0` produced. */
class HostStorage extends DeviceStorage<Device> {
  constructor(
    device: Device,
    readonly elements: Elements,
  ) {
    super(device);
  }

  override get backingDevice(): string {
    return this.device instanceof CpuDevice ? this.device.name : HOST_DEVICE;
  }

  read(): Elements {
    return this.elements;
  }
}

export function deviceOf(tensor: Tensor): Device {
  const { storage } = tensor;
  return storage instanceof DeviceStorage ? (storage.device as Device) : host;
}

export function isInHostMemory(tensor: Tensor): boolean {
  const { storage } = tensor;
  return !(storage instanceof DeviceStorage) || storage instanceof HostStorage;
}
