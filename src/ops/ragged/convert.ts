// Ragged tensors as sparse and dense ones.
import { isComplex } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { formatShape, mergeShapes, multiplyDims, range, sizeOf, stridesOf, unknownShape } from '../../core/shape.js';
import { withRank, withRankAtLeast, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { temporaryArray } from '../../core/temporaries.js';
import { Tensor } from '../../core/tensor.js';
import { numberOf, numbersOf, vector } from '../../core/values.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { shapeInputOf } from '../../kernel/shapes.js';
import type { ShapeInput } from '../../kernel/definition.js';
import * as ops from '../algebra/index.js';
import { filled } from '../array/fill.js';
import { takeRows } from '../array/gather.js';
import { combineRows } from '../array/scatter.js';
import { writableCopy } from '../array/slice.js';
import { broadcastTo, broadcastToShape } from '../array/tile.js';
import { Entries, sparseShapes } from '../sparse/sparse-tensor.js';
import { checkRaggedRanks, checkedSplits, longestRow, raggedOf, rowIdsOf } from './splits.js';

implementOp('RaggedTensorToSparse', {
  shape({ inputs, attrs }) {
    checkRaggedRanks(inputs);
    const { shape } = inputs.at(-1)!;
    return sparseShapes(multiplyDims(shape), shape ? attrs.RAGGED_RANK + shape.length : -1);
  },
  kernel(_, inputs) {
    const { splits, values } = raggedOf(inputs);
    const shape = [splits[0].length - 1, ...splits.map(longestRow), ...values.shape.slice(1)];
    const [parents, strides] = [splits.map(rowIdsOf), stridesOf(values.shape)];
    const indices = Entries.build(range(values.size), shape.length, (element, axis) => {
      const inner = axis - splits.length;
      if (inner > 0) return Math.floor(element / strides[inner]) % values.shape[inner];
      let row = Math.floor(element / strides[0]);
      for (let level = splits.length - 1; level >= axis; level--) row = parents[level][row];
      return axis ? row - splits[axis - 1][parents[axis - 1][row]] : row;
    });
    return [indices, values.reshaped([values.size]), vector('int64', shape)];
  },
});

/** The number of row partitions, not counting a leading FIRST_DIM_SIZE. */
function raggedRankOf(types: readonly string[], partitions: readonly ShapeInput[]): number {
  const sized = Number(types[0] === 'FIRST_DIM_SIZE');
  const isSupported = types
    .slice(sized)
    .every((type, i) => type === 'ROW_SPLITS' || (type === 'VALUE_ROWIDS' && i + sized > 0));
  if (!isSupported || types.length !== partitions.length || types.length === sized) {
    throw invalidArgument(
      `row_partition_types must name each of ${partitions.length} partitions ROW_SPLITS or VALUE_ROWIDS, ` +
        `with FIRST_DIM_SIZE before an outermost VALUE_ROWIDS, but is [${types.join(', ')}]`,
    );
  }
  partitions.forEach(({ shape }, i) => withRank(shape, i < sized ? 0 : 1, types[i]));
  return types.length - sized;
}

/** The result's shape, with -1 where the rows decide. */
function denseShape(
  [shape, values, defaultValue, ...partitions]: readonly ShapeInput[],
  types: readonly string[],
): PartialShape {
  const raggedRank = raggedRankOf(types, partitions);
  const inner = withRankAtLeast(values.shape, 1, 'values')?.slice(1) ?? null;
  broadcastToShape(defaultValue.shape, inner);
  if (shape.shape && shape.shape.length > 1)
    throw invalidArgument(`shape must be a vector, not ${formatShape(shape.shape)}`);
  const ragged = inner && [...unknownShape(raggedRank + 1), ...inner];
  return mergeShapes(shape.valueAsShape, ragged, 'shape and that of the ragged tensor');
}

/** For each item that a partition divides: its row, and its place in that row. */
interface Partition {
  readonly rows: ArrayLike<number>;
  readonly columns: Float64Array;
}

function partitionOf(type: string, tensor: Tensor, itemCount: number): Partition {
  const splits = type === 'ROW_SPLITS' && tensor.size ? checkedSplits(tensor) : undefined;
  const length = splits ? splits.at(-1)! : tensor.size;
  if (length > itemCount) throw invalidArgument(`${type} divides ${length} items, but there are ${itemCount}`);
  const rows = splits ? rowIdsOf(splits) : numbersOf(tensor);
  const columns = allocateArray(Float64Array, rows.length);
  for (let i = 1; i < rows.length; i++) {
    if (rows[i] < rows[i - 1]) throw invalidArgument(`${type} must be sorted, but ${rows[i]} follows ${rows[i - 1]}`);
    columns[i] = rows[i] === rows[i - 1] ? columns[i - 1] + 1 : 0;
  }
  return { rows, columns };
}

/** Row i of `values` goes to row `places[i]` of the result, unless that is negative. */
function scattered(values: Tensor, places: Float64Array, shape: Shape, defaultValue: Tensor): Tensor {
  const width = sizeOf(values.shape, 1);
  if (defaultValue.size === 1 && Object.is(defaultValue.elements[0], 0) && !isComplex(values.dtype) && width > 1) {
    // A gather writes each row once, and pads with zeros.
    const origins = temporaryArray(Int32Array, sizeOf(shape) / width).fill(-1);
    for (let i = 0; i < places.length; i++) if (places[i] >= 0) origins[places[i]] = i;
    return takeRows(values, origins).reshaped(shape);
  }
  const result =
    defaultValue.size === 1 ? filled(shape, defaultValue.reshaped([])) : writableCopy(broadcastTo(defaultValue, shape));
  combineRows(result, places, width, values, 'update');
  return result;
}

implementOp('RaggedTensorToTensor', {
  shape: ({ inputs, attrs }) => [denseShape(inputs, attrs.row_partition_types)],
  kernel({ attrs: { row_partition_types: types } }, inputs) {
    const shape = [...denseShape(inputs.map(shapeInputOf), types)!];
    const [, values, defaultValue, ...tensors] = inputs;
    const sized = Number(types[0] === 'FIRST_DIM_SIZE');
    const rowCount = sized ? numberOf(tensors[0], types[0]) : tensors[0].size - 1;
    const partitions = range(types.length - sized, sized).map((i) => {
      // Row ids do not say how many rows they divide, so nothing but memory bounds the level above them.
      const itemCount =
        i + 1 === types.length ? values.shape[0] : types[i + 1] === 'ROW_SPLITS' ? tensors[i + 1].size : Infinity;
      return partitionOf(types[i], tensors[i], itemCount);
    });
    if (shape[0] < 0) shape[0] = rowCount;
    partitions.forEach(({ columns }, i) => {
      if (shape[i + 1] < 0) shape[i + 1] = columns.reduce((width, column) => Math.max(width, column + 1), 0);
    });
    if (shape.includes(0)) return [Tensor.allocate(values.dtype, shape)];
    // Level by level, each item's place among the rows of the result; -1 for one that is cut off.
    let places: Float64Array | undefined;
    partitions.forEach(({ rows, columns }, i) => {
      const [parents, width] = [places?.length ?? rowCount, shape[i + 1]];
      for (let item = 0; item < columns.length; item++) {
        const row = rows[item];
        if (row < 0 || row >= parents)
          throw invalidArgument(`${types[i + sized]} names row ${row}, which does not exist`);
        const parent = places ? places[row] : row < shape[0] ? row : -1;
        columns[item] = parent < 0 || columns[item] >= width ? -1 : parent * width + columns[item];
      }
      places = columns;
    });
    return [scattered(values, places!, shape, defaultValue)];
  },
});

implementGradient('RaggedTensorToSparse', ({ inputs }, gradients) => [
  ...inputs.slice(1).map(() => null),
  ops.reshapeLike(gradients[1], inputs.at(-1)!),
]);

implementGradient('RaggedTensorToTensor', (call, [dy]) => {
  const [, values, defaultValue, ...partitions] = call.inputs;
  const outerRank = call.attrs.row_partition_types.filter((type) => type !== 'FIRST_DIM_SIZE').length + 1;
  const numbered = [ops.dims(dy, 0, outerRank), ops.rowNumbers(values), -1, ...partitions];
  const [origins] = ops.related('RaggedTensorToTensor', numbered, call.attrs);
  const ofPadding = (): Tensor => ops.where(ops.withRank(ops.less(origins, 0), ops.rank(dy)), dy, 0);
  return ops.ifWanted(
    call,
    null,
    () => ops.sumIntoRows(dy, origins, values),
    () => ops.unbroadcast(ofPadding(), defaultValue),
  );
});
