import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { ops } from '../../eager/ops.js';
import type { Layer } from './layer.js';

type Elementwise = (x: Tensor) => Tensor;
type ActivationName = 'linear' | 'relu' | 'elu' | 'gelu' | 'swish' | 'sigmoid' | 'tanh' | 'softmax';

const NAMED: Record<ActivationName, Elementwise> = {
  linear: (x) => x,
  relu: (x) => ops.relu(x),
  elu: (x) => ops.elu(x),
  gelu: (x) => ops.mul(ops.mul(x, 0.5), ops.addV2(ops.erf(ops.mul(x, Math.SQRT1_2)), 1)),
  swish: (x) => ops.mul(x, ops.sigmoid(x)),
  sigmoid: (x) => ops.sigmoid(x),
  tanh: (x) => ops.tanh(x),
  softmax: (x) => ops.softmax(x),
};

/** A name, or a function that keeps the shape of its input. */
export type Activation = ActivationName | Elementwise;

export function activationOf(given: Activation = 'linear'): Elementwise {
  if (typeof given === 'function') return given;
  if (Object.hasOwn(NAMED, given)) return NAMED[given];
  throw invalidArgument(`there is no activation '${String(given)}'; there are ${Object.keys(NAMED).join(', ')}`);
}

/** The `typeof` to expect of the option, which may be a name or a function. */
export const activationType = (options: { readonly activation?: unknown } | undefined): string =>
  typeof options?.activation === 'function' ? 'function' : 'string';

export function activation(given: Activation): Layer {
  const activate = activationOf(given);
  return { kind: 'activation', build: (shape) => ({ shape, apply: (x) => activate(x) }) };
}
