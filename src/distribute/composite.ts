// What parallel devices and meshes share.
import { summarizeValues } from '../core/debug-string.js';
import type { DType } from '../core/dtype.js';
import { invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { Input } from '../eager/execute.js';
import { isLiteral, tensorOf } from '../eager/variable.js';
import { Device, deviceOf, isInHostMemory, localDeviceName } from '../runtime/devices/device.js';
import { requireDevice } from '../runtime/devices/placement.js';

let created = 0;

/** A device whose tensors have one component on each of several others. */
export abstract class CompositeDevice extends Device {
  override readonly isComposite = true;
  readonly members: readonly Device[];

  constructor(names: readonly string[]) {
    super(localDeviceName('CUSTOM', created++));
    if (!Array.isArray(names) || !names.length)
      throw invalidArgument('the devices must be an array of one name or more');
    this.members = names.map(requireDevice);
  }

  /** A constant is the same on every member. */
  override claim(tensor: Tensor): Tensor {
    return isInHostMemory(tensor) ? this.replicate(tensor) : tensor;
  }

  abstract replicate(tensor: Tensor): Tensor;

  /** Moves each component to its member, if it is not there. */
  protected spread(components: readonly Tensor[]): Tensor[] {
    return this.members.map((member, i) =>
      deviceOf(components[i]) === member ? components[i] : member.copy(components[i]),
    );
  }

  /** As `{"CPU:0": 1, "CPU:1": 2}`. */
  summarize(components: readonly Tensor[]): string {
    const entries = this.members.map(
      ({ spec }, i) => `"${spec.type}:${spec.index}": ${summarizeValues(components[i])}`,
    );
    return `{${entries.join(', ')}}`;
  }

  /** The operands of `pack`: one for each member. Literals take the dtype of the tensors among them. */
  componentsFrom(values: readonly Input[], dtype?: DType): Tensor[] {
    if (!Array.isArray(values) || values.length !== this.members.length) {
      const given = Array.isArray(values) ? `, not ${values.length}` : '';
      throw invalidArgument(`expected an array of ${this.members.length} components, one for each device${given}`);
    }
    const shared = dtype ?? (values.find((value) => !isLiteral(value)) as Tensor | undefined)?.dtype;
    return Array.from(values, (value: Input) => tensorOf(value, isLiteral(value) ? shared : dtype));
  }
}
