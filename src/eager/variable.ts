import { trainableHandles } from '../autodiff/recording.js';
import { outsideTrace } from '../autodiff/current-trace.js';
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
import { failedPrecondition, invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { staticShape, staticValue } from '../kernel/builder.js';
import { ANONYMOUS_NAME, findVariable } from '../kernel/resources.js';
import { isInHostMemory } from '../runtime/devices/device.js';
import { applyOp } from './dispatch.js';
import { checkOptions } from '../core/options.js';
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

const variables = new WeakMap<Tensor, Variable>();

export const variableOfHandle = (handle: Tensor): Variable | undefined => variables.get(handle);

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
    const { handle, spec } =
      initialValue instanceof ExistingHandle ? initialValue : this.#create(initialValue, options.dtype);
    this.handle = handle;
    this.dtype = spec.dtype as D;
    this.#declaredShape = spec.shape;
    variables.set(handle, this);
    if (this.trainable) trainableHandles.add(handle);
  }

  /** Even while a function is traced, a variable is made once, and now. */
  #create(initialValue: TensorLike<D> | Variable<D>, dtype: D | undefined): ExistingHandle {
    return outsideTrace(() => {
      const value = staticValue(this.#tensorOf(initialValue, dtype));
      if (!value)
        throw failedPrecondition(`variable '${this.name}' needs a value now, not a traced one: make it before tracing`);
      const spec = { dtype: value.dtype, shape: value.shape };
      const create = (): Tensor =>
        applyOp('VarHandleOp', [], { ...spec, shared_name: ANONYMOUS_NAME, debug_name: this.name })[0];
      const device = chooseDevice([value]);
      const handle = (device.isComposite ? withDevice(device.name, create) : create()) as Tensor<'resource'>;
      applyOp('AssignVariableOp', [handle, isLiteral(initialValue) ? device.claim(value) : value]);
      return new ExistingHandle(handle, spec);
    });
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
    if (!isCompatible(this.#declaredShape, staticShape(tensor))) {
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

/** A literal whose dtype is open, as a typed array's is not. */
export const isUntyped = (value: unknown): boolean => isLiteral(value) && !ArrayBuffer.isView(value);

/** The tensor that a tensor, a literal or a variable stands for. */
export const tensorOf = <D extends DType = DType>(value: TensorLike | Variable, dtype?: D): Tensor<D> =>
  toTensor(value instanceof Variable ? value.read() : value, dtype);
