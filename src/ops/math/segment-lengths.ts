import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';

/** How many rows each segment has. The ids must be sorted, and none negative. */
export function sortedSegmentLengths(ids: ArrayLike<number>): Tensor<'int32'> {
  if (ids.length && ids[0] < 0) throw invalidArgument(`segment ids must not be negative, but the first is ${ids[0]}`);
  for (let i = 1; i < ids.length; i++) {
    if (ids[i] < ids[i - 1]) throw invalidArgument(`segment ids are not increasing: ${ids[i]} follows ${ids[i - 1]}`);
  }
  const lengths = Tensor.allocate('int32', [ids.length && ids[ids.length - 1] + 1]);
  for (let i = 0; i < ids.length; i++) lengths.elements[ids[i]]++;
  return lengths;
}
