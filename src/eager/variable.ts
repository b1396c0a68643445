import { trainableHandles } from '../autodiff/recording.js';
import type { DType } from '../core/dtype.js';
import { toTensor, type Literal, type TensorLike } from '../core/literal.js';
import {
  formatSpec,
  isCompatible,
  isFullyDefined,
  type PartialShape,
  type Shape,
  type TensorSpec,
} from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { ANONYMOUS_NAME, findVariable } from '../kernel/resources.js';
import { isInHostMemory } from '../runtime/devices/device.js';
import { applyOp } from './dispatch.js';
import { checkOptions } from './options.js';
import { chooseDevice, withDevice } from './scope.js';

export interface VariableOptions<D extends DType = DType> {
  readonly name?: string;
  /** Whether tapes and optimizers attend to it. By default they do. */
  readonly trainable?: boolean;
  /** The dtype that a literal takes. */
  readonly dtype?: D;
}

/** A handle that was made elsewhere, and what it was declared to hold. */
class ExistingHandle {
  constructor(
    readonly handle: Tensor<'resource'>,
    readonly spec: TensorSpec,
  ) {}
}

/** A tensor that can be replaced. It stands for its value as an op's input, and is collected like any object. */
export class Variable<D extends DType = DType> {
  readonly name: string;
  readonly trainable: boolean;
  readonly dtype: D;
  /** For ops that take a `resource`. */
  readonly handle: Tensor<'resource'>;
  readonly #declaredShape: PartialShape;

  constructor(initialValue: TensorLike<D> | Variable<D>, options: VariableOptions<D> = {}) {
    checkOptions('Variable', options, { name: 'string', trainable: 'boolean', dtype: 'string' });
    this.name = options.name ?? 'Variable';
    this.trainable = options.trainable ?? true;
    if (initialValue instanceof ExistingHandle) {
      this.handle = initialValue.handle;
      this.dtype = initialValue.spec.dtype as D;
      this.#declaredShape = initialValue.spec.shape;
      if (this.trainable) trainableHandles.add(this.handle);
      return;
    }
    const value = this.#tensorOf(initialValue, options.dtype);
    const attrs = { dtype: value.dtype, shape: value.shape, shared_name: ANONYMOUS_NAME, debug_name: this.name };
    const create = (): Tensor => applyOp('VarHandleOp', [], attrs)[0];
    const device = chooseDevice([value]);
    this.handle = (device.isComposite ? withDevice(device.name, create) : create()) as Tensor<'resource'>;
    this.dtype = value.dtype;
    this.#declaredShape = value.shape;
    if (this.trainable) trainableHandles.add(this.handle);
    this.assign(isLiteral(initialValue) ? (device.claim(value) as Tensor<D>) : value);
  }

  /**
   * The variable behind a handle that exists already, such as one of a loaded model.
   * @internal
   */
  static fromHandle(handle: Tensor, spec: TensorSpec, options?: VariableOptions): Variable {
    return new Variable(new ExistingHandle(handle as Tensor<'resource'>, spec) as unknown as Literal, options);
  }

  /** The shape of its value, which can change only in a loaded variable that was declared with a partial one. */
  get shape(): Shape {
    if (isFullyDefined(this.#declaredShape)) return this.#declaredShape;
    const cell = isInHostMemory(this.handle) ? findVariable(this.handle) : undefined;
    return (cell?.isInitialized ? cell.peek() : this.read()).shape;
  }

  /** The value now. No later change reaches it. */
  read(): Tensor<D> {
    return applyOp('ReadVariableOp', [this.handle], { dtype: this.dtype })[0] as Tensor<D>;
  }

  /** Replaces the value with one of the same dtype and shape. */
  assign(value: TensorLike<D> | Variable<D>): void {
    let tensor: Tensor = this.#tensorOf(value, this.dtype);
    if (!isCompatible(this.#declaredShape, tensor.shape)) {
      const declared = formatSpec({ dtype: this.dtype, shape: this.#declaredShape });
      throw invalidArgument(`variable '${this.name}' is ${declared}, but the value is ${formatSpec(tensor)}`);
    }
    if (isLiteral(value)) tensor = chooseDevice([this.handle]).claim(tensor);
    applyOp('AssignVariableOp', [this.handle, tensor]);
  }

  toString(): string {
    try {
      return `Variable(${JSON.stringify(this.name)}, ${String(this.read())})`;
    } catch {
      return `Variable(${JSON.stringify(this.name)}, <error computing value>)`;
    }
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }

  #tensorOf(value: TensorLike | Variable, dtype: D | undefined): Tensor<D> {
    try {
      return tensorOf(value, dtype);
    } catch (error) {
      throw locate(error, `variable '${this.name}'`);
    }
  }
}

export const isLiteral = (value: unknown): boolean => !(value instanceof Tensor || value instanceof Variable);

/** The tensor that a tensor, a literal or a variable stands for. */
export const tensorOf = <D extends DType = DType>(value: TensorLike | Variable, dtype?: D): Tensor<D> =>
  toTensor(value instanceof Variable ? value.read() : value, dtype);
