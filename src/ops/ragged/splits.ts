// Row splits: where each row of a ragged dimension starts, and where the last one ends.
import type { NumberArray } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { withRank, withRankAtLeast } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numbersOf } from '../../core/values.js';
import type { Operand } from '../array/operands.js';

/** The values of a ragged tensor, and the splits of its ragged dimensions from the outermost. */
export interface Ragged {
  readonly splits: readonly NumberArray[];
  readonly values: Tensor;
}

/** Splits that start at 0 and never descend. */
export function checkedSplits(tensor: Tensor): NumberArray {
  withRank(tensor.shape, 1, 'row splits');
  const splits = numbersOf(tensor);
  if (splits[0] !== 0)
    throw invalidArgument(
      `row splits must start with 0, but ${splits.length ? `start with ${splits[0]}` : 'are empty'}`,
    );
  for (let i = 1; i < splits.length; i++) {
    if (splits[i] < splits[i - 1])
      throw invalidArgument(`row splits must be sorted, but ${splits[i]} follows ${splits[i - 1]}`);
  }
  return splits;
}

export function checkRaggedRanks(inputs: readonly Operand[]): void {
  for (const { shape } of inputs.slice(0, -1)) withRank(shape, 1, 'row splits');
  withRankAtLeast(inputs.at(-1)!.shape, inputs.length > 1 ? 1 : 0, 'the values');
}

/** Reads splits followed by values. Unless `mayFallShort`, each level must use all the rows of the next. */
export function raggedOf(inputs: readonly Tensor[], mayFallShort = false): Ragged {
  checkRaggedRanks(inputs);
  const [splits, values] = [inputs.slice(0, -1).map(checkedSplits), inputs.at(-1)!];
  splits.forEach((level, i) => {
    const [end, rows] = [level.at(-1)!, i + 1 < splits.length ? splits[i + 1].length - 1 : values.shape[0]];
    if (end > rows || (end < rows && !mayFallShort))
      throw invalidArgument(`row splits ${i} end at ${end}, but divide ${rows} rows`);
  });
  return { splits, values };
}

export function longestRow(splits: ArrayLike<number>): number {
  let longest = 0;
  for (let i = 1; i < splits.length; i++) longest = Math.max(longest, splits[i] - splits[i - 1]);
  return longest;
}

/** The row of each value. */
export function rowIdsOf(splits: NumberArray): Float64Array {
  const ids = Tensor.allocate('float64', [splits.at(-1)!]).elements;
  for (let row = 1; row < splits.length - 1; row++) ids.fill(row, splits[row], splits[row + 1]);
  return ids;
}

export function splitsFromLengths(lengths: ArrayLike<number>): Float64Array {
  const splits = allocateArray(Float64Array, lengths.length + 1);
  for (let row = 0; row < lengths.length; row++) splits[row + 1] = splits[row] + lengths[row];
  return splits;
}

/** The splits that make all but the first of the dimensions `shape` ragged. */
export function uniformSplits(shape: readonly number[]): Float64Array[] {
  let rows = 1;
  return shape.slice(1).map((width, i) => {
    rows *= shape[i];
    return Tensor.allocate('float64', [rows + 1]).elements.map((_, row) => row * width);
  });
}
