import { locate, unimplemented } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { BoundOp } from '../kernel/bound-op.js';
import type { Environment } from '../kernel/context.js';
import { ResourceStore } from '../kernel/resources.js';

const resources = new ResourceStore();
const environment: Environment = {
  resources,
  stepResources: resources,
  get files(): never {
    throw unimplemented('eager ops cannot reach files');
  },
  frameKey: '',
  checkDeadline() {},
};

/** Runs one op now. Inputs are flat, in the order of the op's definition. */
export function executeOp(
  type: string,
  inputs: readonly Tensor[],
  attrs: Readonly<Record<string, unknown>> = {},
): Tensor[] {
  try {
    const op = BoundOp.of(
      type,
      inputs.map((input) => input.dtype),
      attrs,
    );
    return op.compute(inputs, environment).map((value) => (value instanceof Tensor ? value : value.read()));
  } catch (error) {
    throw locate(error, type);
  }
}
