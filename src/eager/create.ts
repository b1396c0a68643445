// Making tensors.
import type { DType, Elements, HalfDType, TypedArray } from '../core/dtype.js';
import { isDType, kindOf } from '../core/dtype.js';
import type { Literal } from '../core/literal.js';
import { checkedSize, formatShape, type Shape } from '../core/shape.js';
import { invalidArgument } from '../core/status.js';
import { Tensor, type Complex } from '../core/tensor.js';
import { applyOp } from './dispatch.js';
import { executeOp, type Input } from './execute.js';
import { checkOptions } from '../core/options.js';
import { scopeDevice } from './scope.js';
import { isLiteral, tensorOf } from './variable.js';

/** How a tensor is spread over devices. `Mesh.layout` makes one. */
export abstract class Layout {
  /** For each axis, the dimension of the mesh that splits it, or null. */
  abstract readonly axes: readonly (string | null)[];

  /**
   * A tensor of the global `shape` in this layout, full of the scalar `value`.
   * @internal
   */
  abstract fill(shape: Shape, value: Tensor): Tensor;

  /**
   * `tensor` in this layout, if it is one that the mesh takes as an operand.
   * @internal
   */
  abstract apply(tensor: Tensor): Tensor;
}

export interface TensorOptions<D extends DType = DType> {
  readonly dtype?: D;
  /** Another shape for the same elements. */
  readonly shape?: Shape;
}

export interface FillOptions<D extends DType = DType> {
  readonly dtype?: D;
  readonly layout?: Layout;
}

type StoredAsItself = Exclude<
  DType,
  HalfDType | `complex${string}` | `q${string}` | 'bool' | 'string' | 'resource' | 'variant'
>;
type DTypeOfArray<A> = { [D in StoredAsItself]: A extends Elements<D> ? D : never }[StoredAsItself];
type DTypeOfLeaf<V> = V extends { readonly dtype: infer D extends DType }
  ? D
  : V extends number
    ? 'float32'
    : V extends bigint
      ? 'int64'
      : V extends boolean
        ? 'bool'
        : V extends string
          ? 'string'
          : V extends Complex
            ? 'complex128'
            : V extends TypedArray
              ? DTypeOfArray<V>
              : DType;
type Item<V> = V extends readonly (infer I)[] ? I : V;
/** The dtype of a value in a place that demands none. */
export type DTypeOf<V> = [V] extends [readonly never[]] ? 'float32' : DTypeOfLeaf<Item<Item<Item<Item<V>>>>>;

function checkShape(shape: Shape): number {
  if (!Array.isArray(shape)) throw invalidArgument('a shape is an array of numbers');
  return checkedSize(shape);
}

function layoutOf(caller: string, options: FillOptions, types: Record<string, string>): Layout | undefined {
  checkOptions(caller, options, { ...types, layout: 'object' });
  if (options.layout === undefined || options.layout instanceof Layout) return options.layout;
  throw invalidArgument(`${caller}: a layout must come from Mesh.layout`);
}

/** A tensor that holds a copy of a value, of nested arrays or of a typed array. */
export function tensor<D extends DType>(value: Input, options: TensorOptions<D> & { dtype: D }): Tensor<D>;
export function tensor<V extends Input>(value: V, options?: TensorOptions<never>): Tensor<DTypeOf<V>>;
export function tensor(value: Input, options?: TensorOptions): Tensor;
export function tensor(value: Input, options: TensorOptions = {}): Tensor {
  checkOptions('tensor', options, { dtype: 'string', shape: 'object' });
  const { dtype, shape } = options;
  const result = tensorOf(value, dtype);
  if (shape !== undefined && checkShape(shape) !== result.size) {
    throw invalidArgument(`${result.size} elements do not make shape ${formatShape(shape)}`);
  }
  if (!isLiteral(value)) return shape ? executeOp('Reshape', [result, shape as Literal])[0] : result;
  const constant = shape ? result.reshaped([...shape]) : result;
  return scopeDevice()?.claim(constant) ?? constant;
}

/** A tensor of `shape` whose elements are all `value`. */
export function fill<D extends DType>(shape: Shape, value: Input, options: FillOptions<D> & { dtype: D }): Tensor<D>;
export function fill<V extends Input>(shape: Shape, value: V, options?: FillOptions<never>): Tensor<DTypeOf<V>>;
export function fill(shape: Shape, value: Input, options?: FillOptions): Tensor;
export function fill(shape: Shape, value: Input, options: FillOptions = {}): Tensor {
  const layout = layoutOf('fill', options, { dtype: 'string' });
  checkShape(shape);
  if (layout) return layout.fill([...shape], tensorOf(value, options.dtype));
  return executeOp('Fill', [shape, value], { T: options.dtype, index_type: 'int64' })[0];
}

function filled<D extends DType>(caller: 'zeros' | 'ones', shape: Shape, options: FillOptions<D>): Tensor<D> {
  const layout = layoutOf(caller, options, { dtype: 'string' });
  const dtype = options.dtype ?? 'float32';
  if (!isDType(dtype)) throw invalidArgument(`unknown dtype '${String(dtype)}'`);
  if (kindOf(dtype) === 'opaque' || (dtype === 'string' && caller === 'ones')) {
    throw invalidArgument(`there are no ${caller} of dtype ${dtype}`);
  }
  const value = dtype === 'string' ? '' : dtype === 'bool' ? caller === 'ones' : Number(caller === 'ones');
  return fill(shape, value, { dtype, layout }) as Tensor<D>;
}

/** Zeros, `false` or empty strings; float32 by default. */
export function zeros<D extends DType = 'float32'>(shape: Shape, options: FillOptions<D> = {}): Tensor<NoInfer<D>> {
  return filled('zeros', shape, options);
}

/** Ones or `true`; float32 by default. */
export function ones<D extends DType = 'float32'>(shape: Shape, options: FillOptions<D> = {}): Tensor<NoInfer<D>> {
  return filled('ones', shape, options);
}

function filledLike(caller: 'zerosLike' | 'onesLike', value: Input, options: Pick<FillOptions, 'layout'>): Tensor {
  const layout = layoutOf(caller, options, {});
  if (layout && isLiteral(value)) {
    const { dtype, shape } = tensorOf(value);
    return filled(caller === 'zerosLike' ? 'zeros' : 'ones', shape, { dtype, layout });
  }
  const input = layout ? layout.apply(tensor(value)) : tensor(value);
  return applyOp(caller === 'zerosLike' ? 'ZerosLike' : 'OnesLike', [input])[0];
}

/** Zeros of the dtype and shape of `value`, and in its layout unless another is given. */
export function zerosLike<D extends DType>(
  value: Input<D>,
  options: Pick<FillOptions, 'layout'> = {},
): Tensor<NoInfer<D>> {
  return filledLike('zerosLike', value, options) as Tensor<D>;
}

/** Ones of the dtype and shape of `value`, and in its layout unless another is given. */
export function onesLike<D extends DType>(
  value: Input<D>,
  options: Pick<FillOptions, 'layout'> = {},
): Tensor<NoInfer<D>> {
  return filledLike('onesLike', value, options) as Tensor<D>;
}
