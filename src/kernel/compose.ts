// For kernels that are made of other kernels, and for folding constants.
import { isHalf } from '../core/dtype.js';
import { checkDeadline } from '../core/meter.js';
import { internal } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { fromNumbers, numbersOf } from '../core/values.js';
import { BoundOp } from './bound-op.js';
import type { Environment } from './context.js';
import type { Kernel } from './definition.js';
import type { OpName } from './registry.js';

function refuseState(): never {
  throw internal('a stateless op reached for state');
}

/** For ops that are pure functions of their inputs and attrs. */
export const STATELESS: Environment = {
  get resources() {
    return refuseState();
  },
  get stepResources() {
    return refuseState();
  },
  get files() {
    return refuseState();
  },
  frameKey: '',
  checkDeadline,
};

/** As `STATELESS`, but with the deadline of a run. */
export function statelessWithin(run: Environment): Environment {
  const environment = Object.create(STATELESS) as Environment;
  environment.checkDeadline = () => run.checkDeadline();
  return environment;
}

/** Runs the plain kernel of a stateless op. */
export function runOp(type: OpName, inputs: readonly Tensor[], attrs?: Readonly<Record<string, unknown>>): Tensor[] {
  const op = BoundOp.of(
    type,
    inputs.map((input) => input.dtype),
    attrs,
  );
  return op.compute(inputs, STATELESS) as Tensor[];
}

export const widened = (tensor: Tensor): Tensor =>
  isHalf(tensor.dtype) ? fromNumbers('float32', tensor.shape, numbersOf(tensor)) : tensor;

/** Lets a kernel ignore half types: it sees float32 in their place, and its results are rounded back. */
export function inFloat32<A>(kernel: Kernel<A>): Kernel<A> {
  return (context, inputs) =>
    kernel(context, inputs.map(widened)).map((result, i) => {
      const { dtype } = context.op.outputs[i];
      if (!isHalf(dtype) || result.dtype === dtype) return result;
      return fromNumbers(dtype, (result as Tensor).shape, numbersOf(result as Tensor));
    });
}
