// What optimizers share: taking gradients, checking and clipping them, and the state that a checkpoint holds.
import { isFloat, type DType } from '../core/dtype.js';
import { formatSpec, isCompatible } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { scalar } from '../core/values.js';
import type { Group } from '../distribute/mpi/group.js';
import { zerosLike } from '../eager/create.js';
import type { Input } from '../eager/execute.js';
import { ops } from '../eager/ops.js';
import { checkOptions } from '../core/options.js';
import { GradientTape } from '../eager/tape.js';
import { tensorOf, Variable } from '../eager/variable.js';
import { staticShape } from '../kernel/builder.js';
import { IndexedSlices, toDense, type Gradient } from '../kernel/gradient.js';
import { notNegative, positive } from './checks.js';
import { checkGroup, Replica } from './replicas.js';

export interface OptimizerOptions {
  /** A number, or a float32 scalar variable that several optimizers share. */
  readonly learningRate?: number | Variable;
  /** Each step also shrinks each weight by this share of itself, times the learning rate, as in AdamW. */
  readonly weightDecay?: number;
  /** Scales the gradients down where the norm of all of them together is more than this. */
  readonly clipNorm?: number;
  /** Limits each element of each gradient to this, either way. It comes before `clipNorm`. */
  readonly clipValue?: number;
  /** Trains with the other ranks of a group: the variables start as rank 0's, and each step averages the gradients. */
  readonly group?: Group;
}

export const castTo = (x: Tensor, { dtype }: Pick<Variable, 'dtype'>): Tensor =>
  x.dtype === dtype ? x : ops.cast(x, { dstT: dtype });

function checkVariables(name: string, variables: readonly Variable[]): void {
  if (!Array.isArray(variables) || !variables.length || !variables.every((item) => item instanceof Variable))
    throw invalidArgument(`${name} takes an array of one or more variables`);
  const seen = new Set<Variable>();
  for (const variable of variables) {
    if (!isFloat(variable.dtype))
      throw invalidArgument(
        `${name}: variable '${variable.name}' is ${variable.dtype}, and only floats can be trained`,
      );
    if (seen.has(variable)) throw invalidArgument(`${name}: variable '${variable.name}' is listed twice`);
    seen.add(variable);
  }
}

function learningRateOf(name: string, given: number | Variable): Variable {
  if (!(given instanceof Variable)) {
    const rate = scalar('float32', notNegative(given, `${name}: learningRate`));
    return new Variable<DType>(rate, { name: 'learning_rate', trainable: false });
  }
  if (given.dtype === 'float32' && !given.shape.length) return given;
  throw invalidArgument(`${name}: learningRate must be a float32 scalar, but is ${formatSpec(given)}`);
}

function checkedGradient(given: Input | Gradient, variable: Variable): Gradient {
  try {
    const isSparse = given instanceof IndexedSlices;
    const values = tensorOf(isSparse ? given.values : given, variable.dtype);
    const shape = staticShape(values);
    if (!isCompatible(shape, isSparse ? [-1, ...variable.shape.slice(1)] : variable.shape))
      throw invalidArgument(`it is ${formatSpec({ dtype: values.dtype, shape })}, not ${formatSpec(variable)}`);
    return isSparse ? given : values;
  } catch (error) {
    throw locate(error, `the gradient of '${variable.name}'`);
  }
}

function clippedByNorm(gradients: readonly Tensor[], limit: number): Tensor[] {
  const squares = gradients.map((gradient) => {
    const flat = ops.reshape(castTo(gradient, { dtype: 'float32' }), [-1]);
    return ops.sum(ops.square(flat), 0);
  });
  const scale = ops.realDiv(limit, ops.maximum(ops.sqrt(ops.addN(squares)), limit));
  return gradients.map((gradient) => ops.mul(gradient, castTo(scale, gradient)));
}

/** Changes one variable, given its gradient. */
export type Update = (variable: Variable, gradient: Gradient) => void;

export abstract class Optimizer {
  /** The variables that it trains. */
  readonly variables: readonly Variable[];
  /** Assign to it at any time: traced steps read it on each call. */
  readonly learningRate: Variable;
  /** The number of steps so far, an int64. */
  readonly iterations: Variable<'int64'> = new Variable<'int64'>(0n, { name: 'iterations', trainable: false });
  /**
   * What a checkpoint must hold to resume it.
   * @internal
   */
  readonly state: Variable[];
  readonly #options: OptimizerOptions;

  /** @internal */
  protected constructor(
    name: string,
    variables: readonly Variable[],
    options: OptimizerOptions,
    own: { readonly learningRate: number; readonly types: Readonly<Record<string, string>> },
  ) {
    const learningRate = options?.learningRate instanceof Variable ? 'object' : 'number';
    const types = { learningRate, weightDecay: 'number', clipNorm: 'number', clipValue: 'number' };
    checkOptions(name, options, { ...types, group: 'object', ...own.types });
    checkVariables(name, variables);
    notNegative(options.weightDecay ?? 0, `${name}: weightDecay`);
    positive(options.clipNorm ?? 1, `${name}: clipNorm`);
    positive(options.clipValue ?? 1, `${name}: clipValue`);
    this.#options = { ...options };
    this.variables = Object.freeze([...variables]);
    this.learningRate = learningRateOf(name, options.learningRate ?? own.learningRate);
    this.state = [this.iterations, this.learningRate];
    const group = checkGroup(name, options.group);
    const shared = Object.entries(options).filter(([, value]) => value !== undefined && typeof value !== 'object');
    const settings = shared.flatMap(([key, value]) => (key === 'learningRate' ? [] : `${key} ${value}`)).sort();
    group?.copyFirst([`new ${name}`, `the options { ${settings.join(', ')} }`], variables);
    group?.copyFirst([`new ${name}`], [this.learningRate]);
  }

  /**
   * Takes one step down the gradient of what `loss` gives, and gives that loss as it was before the step. In a group it
   * gives the mean over the ranks.
   */
  minimize<T extends Tensor>(loss: () => T): T {
    if (typeof loss !== 'function') throw invalidArgument('minimize takes a function that computes the loss');
    const tape = new GradientTape();
    tape.watch(this.variables);
    const replica = this.#replica();
    const value = Replica.observe(replica, () => tape.record(loss));
    if (!(value instanceof Tensor)) throw invalidArgument('the function given to minimize must return a tensor');
    if (replica) replica.loss = value;
    this.#step(tape.gradient(value, this.variables, { sparse: true }), replica);
    return (replica?.loss ?? value) as T;
  }

  /** Takes one step, with a gradient for each of `variables`. A variable whose gradient is null is left alone. */
  apply(gradients: readonly (Input | Gradient | null)[]): void {
    if (!Array.isArray(gradients) || gradients.length !== this.variables.length)
      throw invalidArgument(`apply takes an array with a gradient for each of the ${this.variables.length} variables`);
    this.#step(gradients, this.#replica());
  }

  /** A process that is alone in its group trains as if it had none. */
  #replica(): Replica | undefined {
    const { group } = this.#options;
    return group && group.size > 1 ? new Replica(group) : undefined;
  }

  #step(given: readonly (Input | Gradient | null)[], replica: Replica | undefined): void {
    const own = this.variables.map((variable, i) => (given[i] === null ? null : checkedGradient(given[i], variable)));
    const gradients = replica?.average(this.variables, own) ?? own;
    const variables = this.variables.filter((_, i) => gradients[i] !== null);
    if (!variables.length) throw invalidArgument('no variable has a gradient: the loss does not depend on any of them');
    const clipped = this.#clip(gradients.filter((gradient) => gradient !== null));

    ops.assignAddVariableOp(this.iterations.handle, scalar('int64', 1));
    const rate = this.learningRate.read();
    const update = this.updateOf(rate);
    const decay = this.#options.weightDecay ? ops.mul(rate, this.#options.weightDecay) : undefined;
    variables.forEach((variable, i) => {
      if (decay) ops.assignSubVariableOp(variable.handle, ops.mul(variable, castTo(decay, variable)));
      update(variable, clipped[i]);
    });
  }

  /**
   * This step's update. `iterations` counts the step already.
   * @internal
   */
  protected abstract updateOf(rate: Tensor): Update;

  /**
   * A variable of zeros beside each that is trained.
   * @internal
   */
  protected addSlots(slot: string): Map<Variable, Variable> {
    const slots = this.variables.map(
      (variable) => new Variable(zerosLike(variable), { name: `${slot}/${variable.name}`, trainable: false }),
    );
    this.state.push(...slots);
    return new Map(this.variables.map((variable, i) => [variable, slots[i]]));
  }

  /** Slices are summed first, as rows that repeat count as one. */
  #clip(gradients: readonly Gradient[]): readonly Gradient[] {
    const { clipNorm, clipValue } = this.#options;
    if (!clipNorm && !clipValue) return gradients;
    const dense = gradients.map(toDense);
    const bounded = clipValue ? dense.map((gradient) => ops.clipByValue(gradient, -clipValue, clipValue)) : dense;
    return clipNorm ? clippedByNorm(bounded, clipNorm) : bounded;
  }
}
