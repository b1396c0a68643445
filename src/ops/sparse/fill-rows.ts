// Giving each empty row of a sparse or ragged tensor one entry.
import { range, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numberOf, numbersOf, vector } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { filled } from '../array/fill.js';
import { takeRows } from '../array/gather.js';
import { checkedIndices, countingUpTo, narrowIndices } from '../array/indices.js';
import { knownList, type Operand } from '../array/operands.js';
import { combineRows } from '../array/scatter.js';
import { sliced } from '../array/slice.js';
import { reduceRows } from './rows.js';
import { requireRank, sparseSizes } from './sparse-tensor.js';

/** Whether `rows` is sorted, and names each of `rowCount` rows. */
function coversInOrder(rows: ArrayLike<number>, rowCount: number): boolean {
  let last = -1;
  for (let i = 0; i < rows.length; last = rows[i++]) if (rows[i] !== last && rows[i] !== last + 1) return false;
  return last === rowCount - 1;
}

/** `indices` is a matrix whose first column holds the rows. The result is sorted by row, and otherwise as it came. */
function fillEmptyRows(indices: Tensor, values: Tensor, rowCount: number, defaultValue: Tensor): Tensor[] {
  const [count, rank] = indices.shape;
  const rows = narrowIndices(indices, rowCount, rank) ?? checkedIndices(sliced(indices, [0, 0], [count, 1]), rowCount);
  const isEmpty = Tensor.allocate('bool', [rowCount]);
  if (coversInOrder(rows, rowCount)) return [indices, values, isEmpty, countingUpTo(count)];
  const nextPlace = Tensor.allocate('float64', [rowCount]).elements;
  for (const row of rows) nextPlace[row]++;
  let total = 0;
  nextPlace.forEach((length, row) => {
    isEmpty.elements[row] = length ? 0 : 1;
    nextPlace[row] = total;
    total += length || 1;
  });
  const places = new Float64Array(rows).map((row) => nextPlace[row]++);
  const [allIndices, allValues] = [Tensor.allocate('int64', [total, rank]), filled([total], defaultValue)];
  combineRows(allIndices, places, rank, indices, 'update');
  combineRows(allValues, places, 1, values, 'update');
  isEmpty.elements.forEach((empty, row) => {
    if (empty) allIndices.elements[nextPlace[row] * rank] = BigInt(row);
  });
  return [allIndices, allValues, isEmpty, vector('int64', places)];
}

function sparseFillShapes([indices, values, shape, defaultValue]: readonly Operand[]): PartialShape[] {
  const { count, rank } = sparseSizes([indices, values, shape]);
  requireRank(rank, 1);
  withRank(defaultValue.shape, 0, 'default_value');
  const rows = knownList(shape, 'dense_shape')?.[0] ?? (shape instanceof Tensor ? -1 : shape.valueAsShape?.[0]);
  return [[-1, rank], [-1], [Math.max(rows ?? -1, -1)], [count]];
}

implementOp('SparseFillEmptyRows', {
  shape: ({ inputs }) => sparseFillShapes(inputs),
  kernel(_, inputs) {
    sparseFillShapes(inputs);
    return fillEmptyRows(inputs[0], inputs[1], numbersOf(inputs[2])[0], inputs[3]);
  },
});

function raggedFillShapes([rowIds, values, rowCount, defaultValue]: readonly Operand[]): PartialShape[] {
  const [count] = withRank(rowIds.shape, 1, 'value_rowids');
  const [length] = withRank(values.shape, 1, 'values');
  if (count !== length && count >= 0 && length >= 0)
    throw invalidArgument(`${count} row ids do not fit ${length} values`);
  withRank(defaultValue.shape, 0, 'default_value');
  return [[-1], [-1], [Math.max(knownList(rowCount, 'nrows', 0)?.[0] ?? -1, -1)], [Math.max(count, length)]];
}

implementOp('RaggedFillEmptyRows', {
  shape: ({ inputs }) => raggedFillShapes(inputs),
  kernel(_, inputs) {
    raggedFillShapes(inputs);
    const [rowIds, values, rowCount, defaultValue] = inputs;
    const [column, ...others] = fillEmptyRows(
      rowIds.reshaped([rowIds.size, 1]),
      values,
      numberOf(rowCount, 'nrows'),
      defaultValue,
    );
    return [column.reshaped([column.size]), ...others];
  },
});

function fillGradShapes([places, gradients]: readonly Operand[]): PartialShape[] {
  withRank(gradients.shape, 1, 'grad_values');
  return [withRank(places.shape, 1, 'reverse_index_map'), []];
}

implementOp(['SparseFillEmptyRowsGrad', 'RaggedFillEmptyRowsGrad'], {
  shape: ({ inputs }) => fillGradShapes(inputs),
  kernel(_, [indexMap, gradients]) {
    fillGradShapes([indexMap, gradients]);
    const places = checkedIndices(indexMap, gradients.size, 'reverse_index_map');
    // The entries that the map does not reach are the default's.
    const targets = range(gradients.size).fill(0);
    for (const place of places) targets[place] = -1;
    return [takeRows(gradients, places), reduceRows(gradients, targets, 1).reshaped([])];
  },
});
