// Reducing rows by their numbers, which most sparse arithmetic comes down to.
import type { Tensor } from '../../core/tensor.js';
import { cast } from '../math/cast.js';
import { accumulatorType, identityOf, type Fold } from '../math/reduce.js';
import { foldSegments } from '../math/segment.js';

/** Row `i` of `data` goes into row `targets[i]` of `count`, unless that is negative. */
export function reduceRows(data: Tensor, targets: ArrayLike<number>, count: number, fold: Fold = 'AddV2'): Tensor {
  const totals = identityOf(fold, accumulatorType(data.dtype), [count, ...data.shape.slice(1)]);
  return cast(foldSegments(fold, totals, data, targets), data.dtype);
}
