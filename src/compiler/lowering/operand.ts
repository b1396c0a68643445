// What flows along an edge while a cluster is specialised.
import type { DType } from '../../core/dtype.js';
import { sizeOf, type PartialShape, type Shape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { Refusal, type View } from '../primitives/primitive.js';

/** Stands in for a tensor as far as that can be done without its values. */
abstract class Symbolic {
  abstract readonly dtype: DType;
  readonly size: number;

  constructor(readonly shape: Shape) {
    this.size = sizeOf(shape);
  }

  get elements(): never {
    throw new Refusal('it depends on a value that is only known during the run');
  }
}

/** A tensor that the program will compute. */
export class Pending extends Symbolic {
  constructor(
    readonly dtype: DType,
    readonly view: View,
    /** For int64: no element has a larger magnitude. */
    readonly bound = Infinity,
    /** The tensor that this is one row of, where a loop goes through all the rows. */
    readonly row?: { readonly of: View; readonly index: number },
  ) {
    super(view.shape);
  }
}

/** A tensor list that exists only in the compiler. */
export class PendingList extends Symbolic {
  readonly dtype = 'variant';

  constructor(
    readonly elementType: DType,
    readonly elementShape: PartialShape,
    readonly items: readonly (Operand | undefined)[],
    /** -1 for no limit. */
    readonly maxLength = -1,
  ) {
    super([]);
  }

  holding(items: readonly (Operand | undefined)[]): PendingList {
    return new PendingList(this.elementType, this.elementShape, items, this.maxLength);
  }
}

/** A tensor whose elements take two lanes: the real and imaginary parts, or the low and high words. */
export class PendingPair extends Symbolic {
  constructor(
    readonly dtype: 'complex64' | 'uint64',
    readonly parts: readonly View[],
  ) {
    super(parts[0].shape);
  }
}

/** Lists and pairs exist only in the compiler. On the host, a complex tensor goes in and out as floats. */
export const crossesEdge = (dtype: DType, isForHost: boolean): boolean =>
  dtype === 'complex64' ? isForHost : dtype !== 'variant' && dtype !== 'uint64';

export type Operand = Tensor | Pending | PendingList | PendingPair;
