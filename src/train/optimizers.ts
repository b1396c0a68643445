// Updates are element-wise chains between reads and assignments, which the compiler fuses into one loop in place.
import type { Tensor } from '../core/tensor.js';
import { ops } from '../eager/ops.js';
import type { Variable } from '../eager/variable.js';
import { IndexedSlices, toDense } from '../kernel/gradient.js';
import { fraction, positive } from './checks.js';
import { castTo, Optimizer, type OptimizerOptions, type Update } from './optimizer.js';

export interface SGDOptions extends OptimizerOptions {
  /** The share of the last step that goes into the next. By default 0. */
  readonly momentum?: number;
  readonly nesterov?: boolean;
}

/** Gradient descent, as in Keras. The learning rate is 0.01 by default. */
export class SGD extends Optimizer {
  readonly #momentum: number;
  readonly #nesterov: boolean;
  readonly #velocities: Map<Variable, Variable> | undefined;

  constructor(variables: readonly Variable[], options: SGDOptions = {}) {
    super('SGD', variables, options, { learningRate: 0.01, types: { momentum: 'number', nesterov: 'boolean' } });
    this.#momentum = fraction(options.momentum ?? 0, 'SGD: momentum');
    this.#nesterov = options.nesterov ?? false;
    this.#velocities = this.#momentum ? this.addSlots('velocity') : undefined;
  }

  /** @internal */
  protected updateOf(rate: Tensor): Update {
    return (variable, gradient) => {
      const scaled = (values: Tensor): Tensor => ops.mul(values, castTo(rate, variable));
      const slot = this.#velocities?.get(variable);
      if (!slot && gradient instanceof IndexedSlices)
        return ops.resourceScatterSub(variable.handle, gradient.indices, scaled(gradient.values));
      const descent = scaled(toDense(gradient));
      if (!slot) return ops.assignSubVariableOp(variable.handle, descent);
      const advanced = (velocity: Tensor): Tensor => ops.sub(ops.mul(velocity, this.#momentum), descent);
      const velocity = advanced(slot.read());
      slot.assign(velocity);
      ops.assignAddVariableOp(variable.handle, this.#nesterov ? advanced(velocity) : velocity);
    };
  }
}

export interface AdamOptions extends OptimizerOptions {
  /** The decay of the mean of the gradients. By default 0.9. */
  readonly beta1?: number;
  /** The decay of the mean of their squares. By default 0.999. */
  readonly beta2?: number;
  /** By default 1e-7. */
  readonly epsilon?: number;
}

/** Moves a running mean towards `sample`, and gives its new value. */
function average(mean: Variable, sample: Tensor, decay: number): Tensor {
  const old = mean.read();
  const value = ops.addV2(old, ops.mul(ops.sub(sample, old), 1 - decay));
  mean.assign(value);
  return value;
}

/** Adam, as in Keras; with `weightDecay`, AdamW. The learning rate is 0.001 by default. */
export class Adam extends Optimizer {
  readonly #beta1: number;
  readonly #beta2: number;
  readonly #epsilon: number;
  readonly #means = this.addSlots('m');
  readonly #meanSquares = this.addSlots('v');

  constructor(variables: readonly Variable[], options: AdamOptions = {}) {
    const types = { beta1: 'number', beta2: 'number', epsilon: 'number' };
    super('Adam', variables, options, { learningRate: 0.001, types });
    this.#beta1 = fraction(options.beta1 ?? 0.9, 'Adam: beta1');
    this.#beta2 = fraction(options.beta2 ?? 0.999, 'Adam: beta2');
    this.#epsilon = positive(options.epsilon ?? 1e-7, 'Adam: epsilon');
  }

  /** @internal */
  protected updateOf(rate: Tensor): Update {
    const step = ops.cast(this.iterations, { dstT: 'float32' });
    const warmed = (beta: number): Tensor => ops.sub(1, ops.pow(beta, step));
    const stepSize = ops.realDiv(ops.mul(rate, ops.sqrt(warmed(this.#beta2))), warmed(this.#beta1));
    return (variable, given) => {
      // The rows that slices leave out still move by their momentum.
      const gradient = toDense(given);
      const mean = average(this.#means.get(variable)!, gradient, this.#beta1);
      const meanSquare = average(this.#meanSquares.get(variable)!, ops.square(gradient), this.#beta2);
      const spread = ops.addV2(ops.sqrt(meanSquare), this.#epsilon);
      ops.assignSubVariableOp(variable.handle, ops.realDiv(ops.mul(mean, castTo(stepSize, variable)), spread));
    };
  }
}
