import { Tensor } from '../../core/tensor.js';
import { vector, wordsOf } from '../../core/values.js';

/** The indices, values and shape of the sparse matrix whose row `i` starts with `values[splits[i]:splits[i + 1]]`. */
export function sparseRows(values: Tensor, splits: ArrayLike<number>): Tensor[] {
  const indices = Tensor.allocate('int64', [values.size, 2]);
  const words = wordsOf(indices);
  let width = 0;
  for (let row = 0, at = 0; row < splits.length - 1; row++) {
    const length = splits[row + 1] - splits[row];
    for (let column = 0; column < length; column++, at += 4) {
      words[at] = row;
      words[at + 2] = column;
    }
    width = Math.max(width, length);
  }
  return [indices, values, vector('int64', [splits.length - 1, width])];
}
