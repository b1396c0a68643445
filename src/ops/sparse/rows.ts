// Reducing rows by their numbers, which most sparse arithmetic comes down to.
import type { Tensor } from '../../core/tensor.js';
import { fromNumbers, scalar } from '../../core/values.js';
import { runOp } from '../../kernel/compose.js';

/** Row `i` of `data` goes into row `targets[i]` of `count`, unless that is negative. */
export function reduceRows(
  data: Tensor,
  targets: ArrayLike<number>,
  count: number,
  how: 'Sum' | 'Max' = 'Sum',
): Tensor {
  const ids = fromNumbers(count < 2 ** 31 ? 'int32' : 'int64', [targets.length], targets);
  return runOp(`UnsortedSegment${how}`, [data, ids, scalar('int64', count)])[0];
}
