// Arithmetic on the values that `variant` tensors hold, as gradients need it.
import type { Opaque } from '../core/dtype.js';
import { chargeElements, UNSET } from '../core/elements.js';
import { overLimit } from '../core/limits.js';
import { currentLimits } from '../core/meter.js';
import { formatSpec, sameShape } from '../core/shape.js';
import { internal, invalidArgument } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { opaquesOf, requireScalar } from '../core/values.js';

export type AddTensors = (a: Tensor, b: Tensor) => Tensor;
export type ZerosLikeTensor = (tensor: Tensor) => Tensor;

/** A variant payload that is made of tensors: a list, an optional, a ragged tensor. */
export abstract class Variant implements Opaque {
  abstract describe(): string;
  /** The sum with another of the same class. `add` takes any two tensors, and checks that they are alike. */
  abstract plus(other: this, add: AddTensors): Variant;
  abstract zerosLike(zerosLike: ZerosLikeTensor): Variant;

  held(): unknown {
    return Object.values(this);
  }

  toTensor(): Tensor<'variant'> {
    return Tensor.wrap('variant', [], [this]);
  }
}

function checkDepth(depth: number): void {
  const limits = currentLimits();
  if (depth > limits.nestingDepth)
    throw overLimit(`lists or other variants nest ${depth} deep`, 'nestingDepth', limits);
}

function addPayloads(a: Opaque, b: Opaque, add: AddTensors, depth: number): Opaque {
  checkDepth(depth);
  if (a === UNSET && b === UNSET) return UNSET;
  if (!(a instanceof Variant) || a.constructor !== b.constructor) {
    throw internal(`cannot add ${a.describe()} and ${b.describe()}`);
  }
  return a.plus(b as Variant, (x, y) => addTensors(x, y, add, depth));
}

function addTensors(a: Tensor, b: Tensor, add: AddTensors, depth = 0): Tensor {
  if (a.dtype !== b.dtype || !sameShape(a.shape, b.shape)) {
    throw invalidArgument(`cannot add tensors of ${formatSpec(a)} and ${formatSpec(b)}`);
  }
  if (a.dtype !== 'variant') return add(a, b);
  chargeElements('variant', a.size);
  const sums = opaquesOf(a).map((payload, i) => addPayloads(payload, opaquesOf(b)[i], add, depth + 1));
  return Tensor.wrap('variant', a.shape, sums);
}

function checkVariant(tensor: Tensor, what: string): void {
  if (tensor.dtype !== 'variant') throw invalidArgument(`${what} must be a variant, but is ${tensor.dtype}`);
  requireScalar(tensor, what);
}

/** The sum of scalar variants, given how to add the tensors inside them. */
export function addVariants(inputs: readonly Tensor[], add: AddTensors): Tensor {
  if (!inputs.length) throw invalidArgument('there are no variants to add');
  inputs.forEach((input, i) => checkVariant(input, `input ${i}`));
  return inputs.reduce((sum, input) => addTensors(sum, input, add));
}

function zerosLikeTensor(tensor: Tensor, zerosLike: ZerosLikeTensor, depth = 1): Tensor {
  if (tensor.dtype !== 'variant') return zerosLike(tensor);
  checkDepth(depth);
  chargeElements('variant', tensor.size);
  const zeros = opaquesOf(tensor).map((payload) => {
    if (payload === UNSET) return UNSET;
    if (!(payload instanceof Variant)) throw internal(`${payload.describe()} has no zeros`);
    return payload.zerosLike((part) => zerosLikeTensor(part, zerosLike, depth + 1));
  });
  return Tensor.wrap('variant', tensor.shape, zeros);
}

/** A scalar variant of the same structure, given how to make zeros like the tensors inside it. */
export function zerosLikeVariant(input: Tensor, zerosLike: ZerosLikeTensor): Tensor {
  checkVariant(input, 'the input');
  return zerosLikeTensor(input, zerosLike);
}
