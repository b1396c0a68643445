import type { DType, Opaque } from '../../core/dtype.js';
import { formatShape, isCompatible, mergeShapes, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { listOf, opaquesOf, requireScalar } from '../../core/values.js';
import type { ShapeInput, ShapeOutput } from '../../kernel/definition.js';
import { Variant, type AddTensors, type ZerosLikeTensor } from '../../kernel/variants.js';
import { PersistentArray } from './persistent-array.js';
import { checkItemCount, type Item } from './rows.js';

/** An immutable list of tensors. Changing one element shares all the others with the original. */
export class TensorList extends Variant {
  constructor(
    readonly dtype: DType,
    readonly elementShape: PartialShape,
    readonly items: PersistentArray<Tensor>,
    /** -1 for no limit. */
    readonly maxLength = -1,
  ) {
    super();
  }

  static of(dtype: DType, elementShape: PartialShape, items: readonly Item[] = [], maxLength = -1): TensorList {
    return new TensorList(dtype, elementShape, PersistentArray.of(items), maxLength);
  }

  get length(): number {
    return this.items.length;
  }

  describe(): string {
    return `<list of ${this.length} ${this.dtype} ${formatShape(this.elementShape)}>`;
  }

  checkIndex(index: number): number {
    if (index < 0 || index >= this.length) {
      throw invalidArgument(`there is no element ${index} in a list of ${this.length}`);
    }
    return index;
  }

  /** Grows, if `index` is past the end. */
  with(index: number, item: Tensor): TensorList {
    if (index < 0) this.checkIndex(index);
    checkItemCount(index + 1);
    if (!isCompatible(this.elementShape, item.shape)) {
      throw invalidArgument(
        `the list holds elements of shape ${formatShape(this.elementShape)}, not ${formatShape(item.shape)}`,
      );
    }
    return new TensorList(this.dtype, this.elementShape, this.items.with(index, item), this.maxLength);
  }

  resized(length: number): TensorList {
    return new TensorList(this.dtype, this.elementShape, this.items.resized(checkItemCount(length)), this.maxLength);
  }

  plus(other: TensorList, add: AddTensors): TensorList {
    if (this.dtype !== other.dtype || this.length !== other.length) {
      throw invalidArgument(`cannot add ${this.describe()} and ${other.describe()}`);
    }
    const shape = mergeShapes(this.elementShape, other.elementShape, 'the element shapes of the lists');
    return new TensorList(this.dtype, shape, this.items.merge(other.items, add));
  }

  zerosLike(zerosLike: ZerosLikeTensor): TensorList {
    const zeros = this.items.toArray().map((item) => item && zerosLike(item));
    return TensorList.of(this.dtype, this.elementShape, zeros);
  }
}

export function asList(payload: Opaque, dtype?: DType): TensorList {
  if (!(payload instanceof TensorList)) throw invalidArgument(`expected a list, but got ${payload.describe()}`);
  if (dtype && payload.dtype !== dtype) throw invalidArgument(`the list holds ${payload.dtype}, not ${dtype}`);
  return payload;
}

export const tensorListOf = (tensor: Tensor, dtype?: DType): TensorList =>
  asList(opaquesOf(requireScalar(tensor, 'a list'))[0], dtype);

/** Reads an `element_shape` input: a vector with -1 for what is unknown, or the scalar -1. */
export function elementShapeOf(tensor: Tensor): PartialShape {
  const sizes = listOf(tensor);
  if (!tensor.shape.length && sizes[0] === -1) return null;
  if (tensor.shape.length !== 1 || sizes.some((size) => size < -1)) {
    throw invalidArgument(`element_shape must be -1 or a vector of sizes, not ${JSON.stringify(tensor)}`);
  }
  return sizes;
}

/** What is known of an `element_shape` input. */
export function knownElementShape(input: ShapeInput): PartialShape {
  if (input.shape?.length === 0) return input.value && elementShapeOf(input.value);
  withRank(input.shape, 1, 'element_shape');
  return input.valueAsShape;
}

/** What is known of the elements of a list. */
export function heldElementShape({ handleData }: ShapeInput, dtype?: DType): PartialShape {
  if (handleData?.length !== 1) return null;
  const [held] = handleData;
  if (dtype && held.dtype !== dtype) throw invalidArgument(`the list holds ${held.dtype}, not ${dtype}`);
  return held.shape;
}

export const listOutput = (dtype: DType, elementShape: PartialShape, shape: PartialShape = []): ShapeOutput => ({
  shape,
  handleData: [{ dtype, shape: elementShape }],
});
