// What a layer is: a recipe that, given the shape of one example, makes its variables and its computation.
import type { DType } from '../../core/dtype.js';
import { formatShape, sizeOf, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { fromNumbers } from '../../core/values.js';
import type { Input } from '../../eager/execute.js';
import { Variable } from '../../eager/variable.js';
import { UniqueNames } from '../../graph/names.js';
import type { Philox } from '../../numerics/random/philox.js';

export interface CallOptions {
  /** Turns dropout on, and makes batch norm use and learn the batch's statistics. */
  readonly training?: boolean;
  /** For attention and averaging: booleans of shape [batch, length], false at padding. */
  readonly mask?: Input;
}

/** @internal */
export interface BuiltLayer {
  /** The shape of one example's output. */
  readonly shape: Shape;
  apply(x: Tensor, options: CallOptions): Tensor;
}

/** A step of a network. It gets its variables when `sequential` learns the shape of its input. */
export interface Layer {
  readonly kind: string;
  /**
   * The dtype that a literal input takes, where that is not float32.
   * @internal
   */
  readonly inputDType?: DType;
  /** @internal */
  build(shape: Shape, scope: Scope): BuiltLayer;
}

/** Layers with their variables. As a layer of other networks, it shares its variables with them. */
export interface Network extends Layer {
  /** The input has a batch dimension before `inputShape`. */
  (input: Input, options?: CallOptions): Tensor;
  readonly inputShape: Shape;
  readonly outputShape: Shape;
  /** Those that are not trainable are batch norm's statistics and dropout's random state. */
  readonly variables: readonly Variable[];
}

/**
 * Names and initialises the variables of one layer.
 * @internal
 */
export class Scope {
  readonly #taken = new Set<string>();
  readonly #names = new UniqueNames((name) => this.#taken.has(name));

  constructor(
    readonly random: Philox,
    readonly variables = new Set<Variable>(),
    readonly path = '',
  ) {}

  child(kind: string): Scope {
    const name = this.#names.from(kind);
    this.#taken.add(name);
    return new Scope(this.random, this.variables, this.#pathOf(name));
  }

  variable(name: string, value: Tensor, trainable = true): Variable {
    const variable = new Variable(value, { name: this.#pathOf(name), trainable });
    this.variables.add(variable);
    return variable;
  }

  filled(name: string, size: number, value: number, trainable = true): Variable {
    return this.variable(name, fromNumbers('float32', [size], new Float32Array(size).fill(value)), trainable);
  }

  uniform(name: string, shape: Shape, limit: number): Variable {
    const value = Tensor.allocate('float32', shape);
    const { elements } = value;
    for (let i = 0; i < elements.length; i++) elements[i] = limit * (this.random.word() / 2 ** 31 - 1);
    return this.variable(name, value);
  }

  /** Glorot's uniform initialisation, for a kernel whose last two axes are its inputs and outputs. */
  kernel(shape: Shape): Variable {
    const [inputs, outputs] = shape.slice(-2);
    return this.uniform('kernel', shape, Math.sqrt(6 / (sizeOf(shape.slice(0, -2)) * (inputs + outputs))));
  }

  #pathOf(name: string): string {
    return this.path ? `${this.path}/${name}` : name;
  }
}

export function requireRank(shape: Shape, axes: readonly string[]): void {
  if (shape.length !== axes.length)
    throw invalidArgument(`each example must be [${axes.join(', ')}], but is ${formatShape(shape)}`);
}

/** The last dimension, on which the shapes of variables depend. */
export function widthOf(shape: Shape): number {
  const width = shape.at(-1) ?? -1;
  if (width < 1) throw invalidArgument(`each example needs a known last dimension, but is ${formatShape(shape)}`);
  return width;
}
