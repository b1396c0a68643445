import type { DType } from '../core/dtype.js';
import type { Literal } from '../core/literal.js';
import { relaxShapes, type PartialShape } from '../core/shape.js';
import { internal, invalidArgument, locate, unimplemented } from '../core/status.js';
import { DeviceStorage } from '../core/storage.js';
import { Tensor } from '../core/tensor.js';
import { requireScalar } from '../core/values.js';
import { applyOp, executeOn } from '../eager/dispatch.js';
import type { Input } from '../eager/execute.js';
import { checkOptions } from '../core/options.js';
import { withDevice } from '../eager/scope.js';
import { Variable } from '../eager/variable.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { deviceOf } from '../runtime/devices/device.js';
import { registerDevice } from '../runtime/devices/placement.js';
import { CompositeDevice } from './composite.js';

class Components extends DeviceStorage<Lockstep> {
  constructor(
    device: Lockstep,
    readonly tensors: readonly Tensor[],
  ) {
    super(device);
  }

  read(): never {
    throw unimplemented(`a tensor on the parallel device ${this.device.name} has several values: unpack it first`);
  }

  override summarize(): string {
    return this.device.summarize(this.tensors);
  }
}

/** Runs each op once on every member. */
class Lockstep extends CompositeDevice {
  replicate(tensor: Tensor): Tensor {
    return this.#join(this.members.map((member) => member.claim(tensor)));
  }

  copy(): never {
    throw unimplemented(`a tensor cannot be copied to the parallel device ${this.name}: pack it`);
  }

  override compute(op: BoundOp, inputs: readonly Tensor[]): readonly Tensor[] {
    if (op.type === 'TPUReplicatedInput') return [this.#pack(this.componentsFrom(inputs))];
    const operands = inputs.map((input, i) => this.#split(input, i));
    if (op.type === 'TPUReplicatedOutput') {
      if (op.outputs.length === this.members.length) return [...operands[0]];
      throw invalidArgument(`num_replicas is ${op.outputs.length}, but there are ${this.members.length} components`);
    }
    const results = this.members.map((member, i) => {
      try {
        return executeOn(
          member,
          op,
          operands.map((components) => components[i]),
        );
      } catch (error) {
        throw locate(error, `on ${member.name}`);
      }
    });
    return op.outputs.map((_, i) => this.#join(results.map((outputs) => outputs[i])));
  }

  /** A value that was made in this device's scope is on it already, and gives the component of its position. */
  #pack(values: readonly Tensor[]): Tensor {
    const components = values.map((value, i) => (deviceOf(value) === this ? this.#split(value, i)[i] : value));
    return this.#join(this.spread(components));
  }

  #join(components: readonly Tensor[]): Tensor {
    const shape = components.map((component): PartialShape => component.shape).reduce(relaxShapes);
    return Tensor.composite(components[0].dtype, shape, new Components(this, components));
  }

  #split({ storage, device }: Tensor, index: number): readonly Tensor[] {
    if (storage instanceof Components && storage.device === this) return storage.tensors;
    throw invalidArgument(`input ${index} is on ${device}, not on the parallel device ${this.name}: pack it first`);
  }
}

/** A device whose tensors have a component on each of several devices, and whose ops run once for each. */
export class ParallelDevice {
  /** For `withDevice`. */
  readonly name: string;
  /** The full names of the devices that hold the components. */
  readonly devices: readonly string[];
  readonly #device: Lockstep;

  constructor(devices: readonly string[]) {
    this.#device = new Lockstep(devices);
    this.name = this.#device.name;
    this.devices = this.#device.members.map((member) => member.name);
    registerDevice(this.#device);
  }

  /** One tensor, from a component for each device. Their shapes may differ. */
  pack<D extends DType>(components: readonly Input<D>[]): Tensor<D> {
    const tensors = this.#device.componentsFrom(components);
    const dtypes = new Set(tensors.map((tensor) => tensor.dtype));
    if (dtypes.size > 1) throw internal(`the components must have one dtype, but have ${[...dtypes].join(' and ')}`);
    return withDevice(this.name, () => applyOp('TPUReplicatedInput', tensors)[0] as Tensor<D>);
  }

  /** The components of a tensor or variable of this device. */
  unpack<D extends DType>(value: Tensor<D> | Variable<D>): Tensor<D>[] {
    const tensor = value instanceof Variable ? value.read() : value;
    if (!(tensor instanceof Tensor)) throw invalidArgument('unpack takes a tensor');
    const attrs = { num_replicas: this.devices.length };
    return withDevice(this.name, () => applyOp('TPUReplicatedOutput', [tensor], attrs) as Tensor<D>[]);
  }

  /** A scalar whose component on each device is the value at that position. */
  scalars<D extends DType = DType>(values: readonly Literal[], options: { readonly dtype?: D } = {}): Tensor<D> {
    checkOptions('scalars', options, { dtype: 'string' });
    const tensors = this.#device.componentsFrom(values, options.dtype);
    return this.pack(tensors.map((tensor, i) => requireScalar(tensor, `value ${i}`))) as Tensor<D>;
  }

  /** A scalar whose components are 0, 1 and so on. */
  deviceIds(): Tensor<'int32'> {
    return this.scalars([...this.devices.keys()], { dtype: 'int32' });
  }
}
