import type { Elements, TypedArray } from '../../core/dtype.js';
import { allocateElements } from '../../core/elements.js';
import type { Tensor } from '../../core/tensor.js';
import { LaneStorage } from '../program/lanes.js';

/** The elements of `head`, with its last row repeated until there are `count`. */
export class PaddedRows extends LaneStorage {
  constructor(
    readonly head: Tensor,
    private readonly count: number,
  ) {
    super();
  }

  complete(array: TypedArray): void {
    const { size, shape } = this.head;
    for (let [end, copied] = [size, size / shape[0]]; end < array.length; end += copied, copied *= 2)
      array.copyWithin(end, end - copied, end);
  }

  read(): Elements {
    const { dtype, size, shape, elements } = this.head;
    const padded = allocateElements(dtype, (size / shape[0]) * this.count) as TypedArray;
    padded.set(elements as never);
    this.complete(padded);
    return padded;
  }
}
