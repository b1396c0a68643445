// Ops that rank elements along the last dimension.
import { integerRange, type DType } from '../../core/dtype.js';
import { allocateArray, checkDeadline } from '../../core/meter.js';
import { mergeDims, sizeOf, withRank, withRankAtLeast, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromNumbers, numberOf, numbersOf } from '../../core/values.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { sortRows } from '../../numerics/radix-sort.js';
import * as ops from '../algebra/index.js';
import { sharedAmongTies } from '../math/reduce.js';
import { takeRows, ungather } from './gather.js';
import { orderedKeysOf, type Key } from './keys.js';
import { knownNumber, type Operand } from './operands.js';

const SINKS_PER_CHECK = 2 ** 12;
/** For at least this many of a row, and this share of it, sorting is quicker than a heap. */
const [LEAST_TO_SORT, SHARE_TO_SORT] = [64, 1 / 500];

/** Fills `best` with the positions of the greatest keys from `start` to `end`: descending, and earlier ones first. */
function selectGreatest(keys: ArrayLike<Key>, start: number, end: number, best: Uint32Array): void {
  // NaN counts as the greatest, which makes the order total.
  const ranksBelow = (a: number, b: number): boolean => {
    const [x, y] = [keys[a], keys[b]];
    if (x < y || x > y) return x < y;
    return Number.isNaN(x) === Number.isNaN(y) ? a > b : Number.isNaN(y);
  };
  let sinks = 0;
  // `best` is a heap with the lowest-ranking position on top.
  const sink = (position: number, from: number, size: number): void => {
    if (++sinks % SINKS_PER_CHECK === 0) checkDeadline();
    let parent = from;
    for (let child = 2 * parent + 1; child < size; parent = child, child = 2 * child + 1) {
      if (child + 1 < size && ranksBelow(best[child + 1], best[child])) child++;
      if (!ranksBelow(best[child], position)) break;
      best[parent] = best[child];
    }
    best[parent] = position;
  };
  const k = best.length;
  for (let i = k - 1; i >= 0; i--) sink(start + i, i, k);
  for (let i = start + k; i < end; i++) if (!(keys[i] <= keys[best[0]]) && ranksBelow(best[0], i)) sink(i, 0, k);
  for (let size = k - 1; size > 0; size--) {
    const lowest = best[0];
    sink(best[size], 0, size);
    best[size] = lowest;
  }
}

/** The flat positions of each row's `k` greatest elements. */
function topPositions(input: Tensor, k: number): Uint32Array {
  const [keys, width] = [orderedKeysOf(input), input.shape.at(-1)!];
  const positions = allocateArray(Uint32Array, k && (input.size / width) * k);
  const hasWords = keys instanceof Float32Array || keys instanceof Int32Array;
  if (hasWords && input.size && k >= Math.max(LEAST_TO_SORT, SHARE_TO_SORT * width)) {
    sortRows(keys, width, k, positions);
    return positions;
  }
  for (let row = 0; row * k < positions.length; row++) {
    selectGreatest(keys, row * width, (row + 1) * width, positions.subarray(row * k, (row + 1) * k));
  }
  return positions;
}

const elementsAt = (input: Tensor, positions: ArrayLike<number>, shape: Shape): Tensor =>
  takeRows(input.reshaped([input.size]), positions).reshaped(shape);

function topKShapes(input: PartialShape, k: number | undefined): PartialShape[] {
  const width = withRankAtLeast(input, 1, 'the input')?.at(-1) ?? -1;
  if (k !== undefined && k < 0) throw invalidArgument(`k must not be negative, but is ${k}`);
  if (k !== undefined && width >= 0 && k > width)
    throw invalidArgument(`k is ${k}, but the last dimension is ${width}`);
  const shape = input && [...input.slice(0, -1), k ?? -1];
  return [shape, shape];
}

/** Always sorted, which is also a right answer where any order would do. */
function topK(input: Tensor, k: number, indexType: DType): Tensor[] {
  const shape = topKShapes(input.shape, k)[0]!;
  const width = input.shape.at(-1)!;
  if (width - 1 > integerRange(indexType)[1]) throw invalidArgument(`${indexType} cannot index ${width} elements`);
  const positions = topPositions(input, k);
  const columns = positions.slice();
  for (let at = 0, start = 0; at < columns.length; start += width) for (let i = 0; i < k; i++) columns[at++] -= start;
  return [elementsAt(input, positions, shape), fromNumbers(indexType, shape, columns)];
}

implementOp('TopK', {
  shape: ({ inputs: [input], attrs }) => topKShapes(input.shape, attrs.k),
  kernel: ({ attrs }, [input]) => topK(input, attrs.k, 'int32'),
});

implementOp('TopKV2', {
  shape: ({ inputs: [input, k] }) => topKShapes(input.shape, knownNumber(k, 'k')),
  kernel: ({ attrs }, [input, k]) => topK(input, numberOf(k, 'k'), attrs.index_type),
});

function nthElementShape([input, nth]: readonly Operand[]): PartialShape {
  const width = withRankAtLeast(input.shape, 1, 'the input')?.at(-1) ?? -1;
  const n = knownNumber(nth, 'n');
  if (n !== undefined && (n < 0 || (width >= 0 && n >= width))) {
    throw invalidArgument(`n must be from 0 to less than the last dimension, but is ${n}`);
  }
  return input.shape && input.shape.slice(0, -1);
}

implementOp('NthElement', {
  shape: ({ inputs }) => [nthElementShape(inputs)],
  kernel({ attrs }, [input, nth]) {
    const shape = nthElementShape([input, nth])!;
    const n = numberOf(nth, 'n');
    const k = attrs.reverse ? n + 1 : input.shape.at(-1)! - n;
    const lasts = topPositions(input, k).filter((_, i) => i % k === k - 1);
    return [elementsAt(input, lasts, shape)];
  },
});

function inTopKShape([predictions, targets]: readonly Operand[]): Shape {
  const [rows] = withRank(predictions.shape, 2, 'predictions');
  return [mergeDims(rows, withRank(targets.shape, 1, 'targets')[0], 'the numbers of predictions and targets')];
}

function inTopK([predictions, targets]: readonly Tensor[], k: number): Tensor {
  const result = Tensor.allocate('bool', inTopKShape([predictions, targets]));
  const [scores, classes] = [floatsOf(predictions), predictions.shape[1]];
  numbersOf(targets).forEach((target, row) => {
    if (target < 0 || target >= classes) return;
    let better = 0;
    for (let i = row * classes; i < (row + 1) * classes; i++) {
      if (!Number.isFinite(scores[i])) return;
      if (scores[i] > scores[row * classes + target]) better++;
    }
    result.elements[row] = better < k ? 1 : 0;
  });
  return result;
}

implementOp('InTopK', {
  shape: ({ inputs }) => [inTopKShape(inputs)],
  kernel: ({ attrs }, inputs) => [inTopK(inputs, attrs.k)],
});

implementOp('InTopKV2', {
  shape: ({ inputs }) => [inTopKShape(inputs)],
  kernel: (_, inputs) => [inTopK(inputs, numberOf(inputs[2], 'k'))],
});

function searchShape([sorted, values]: readonly Operand[]): Shape {
  const [rows, columns] = withRank(values.shape, 2, 'values');
  return [mergeDims(rows, withRank(sorted.shape, 2, 'sorted_inputs')[0], 'the numbers of rows'), columns];
}

for (const name of ['LowerBound', 'UpperBound'] as const) {
  implementOp(name, {
    shape: ({ inputs }) => [searchShape(inputs)],
    kernel({ attrs }, [sorted, values]) {
      const shape = searchShape([sorted, values]);
      const [bounds, keys, width] = [orderedKeysOf(sorted), orderedKeysOf(values), sorted.shape[1]];
      const places = allocateArray(Uint32Array, sizeOf(shape));
      for (let i = 0; i < places.length; i++) {
        const [start, key] = [Math.floor(i / shape[1]) * width, keys[i]];
        let low = 0;
        // Without a branch, since half of them would be foreseen wrongly.
        for (let count = width; count > 0;) {
          const half = count >>> 1;
          const bound = bounds[start + low + half];
          const isPast = +(name === 'LowerBound' ? bound < key : !(key < bound));
          low += isPast * (half + 1);
          count = (count - isPast) >>> 1;
        }
        places[i] = low;
      }
      return [fromNumbers(attrs.out_type, shape, places)];
    },
  });
}

implementGradient(['TopK', 'TopKV2'], ({ inputs: [x], outputs: [, indices] }, [dy]) => {
  const last = ops.axisOf(x, -1);
  return [ungather(dy, x, indices, last, last)];
});

implementGradient('NthElement', ({ inputs: [x], outputs: [y] }, [dy]) => [
  sharedAmongTies(ops.expand(dy, -1), x, ops.expand(y, -1), -1),
]);
