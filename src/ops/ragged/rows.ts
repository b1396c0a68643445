// Ops that pick, make or count the rows of ragged tensors.
import { integerRange, isFloat, type DType, type NumberArray } from '../../core/dtype.js';
import { rounderOf } from '../../core/half.js';
import { formatShape, mergeDims, range, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { fromNumbers, listOf, vector } from '../../core/values.js';
import type { KernelContext } from '../../kernel/context.js';
import { IndexedSlices, noGradient } from '../../kernel/gradient.js';
import { implementGradient, implementOp, type AttrsOf } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { takeRows } from '../array/gather.js';
import { checkedIndices } from '../array/indices.js';
import { bigListOf, type Operand } from '../array/operands.js';
import { denseCounts, knownBinCount, sparseCounts, type Occurrences } from '../sparse/counts.js';
import { sparseShapes } from '../sparse/sparse-tensor.js';
import { checkRaggedRanks, raggedOf, rowIdsOf, splitsFromLengths, uniformSplits, type Ragged } from './splits.js';

/** The given rows of the outermost dimension, which the caller has checked. */
export function raggedRows({ splits, values }: Ragged, outermost: ArrayLike<number>): Ragged {
  let rows = outermost;
  const taken = splits.map((level) => {
    const next = splitsFromLengths(Float64Array.from(rows, (row) => level[row + 1] - level[row]));
    const parents = rows;
    rows = rowIdsOf(next).map((parent, i) => level[parents[parent]] + i - next[parent]);
    return next;
  });
  return { splits: taken, values: takeRows(values, rows) };
}

export function splitsTensor(dtype: DType, splits: NumberArray): Tensor {
  if (splits.at(-1)! > integerRange(dtype)[1])
    throw invalidArgument(`${dtype} row splits cannot count ${splits.at(-1)} values`);
  return vector(dtype, splits);
}

function gatheredShapes(inputs: readonly Operand[], outputRank: number): PartialShape[] {
  const params = inputs.slice(0, -1);
  checkRaggedRanks(params);
  const indexRank = outputRank - params.length + 2;
  if (indexRank < 0)
    throw invalidArgument(`OUTPUT_RAGGED_RANK ${outputRank} is too low for ${params.length - 1} ragged dimensions`);
  withRank(inputs.at(-1)!.shape, indexRank, `for OUTPUT_RAGGED_RANK ${outputRank}, indices`);
  const { shape } = params.at(-1)!;
  return [...range(outputRank).map(() => [-1]), shape && shape.toSpliced(0, 1, -1)];
}

implementOp('RaggedGather', {
  shape: ({ inputs, attrs }) => gatheredShapes(inputs, attrs.OUTPUT_RAGGED_RANK),
  kernel({ attrs }, inputs) {
    gatheredShapes(inputs, attrs.OUTPUT_RAGGED_RANK);
    const [params, indices] = [raggedOf(inputs.slice(0, -1), true), inputs.at(-1)!];
    const { splits, values } = raggedRows(params, checkedIndices(indices, params.splits[0].length - 1));
    const levels = indices.shape.length ? [...uniformSplits(indices.shape), ...splits] : splits.slice(1);
    return [...levels.map((level) => splitsTensor(attrs.Tsplits, level)), values];
  },
});

/** Scalars broadcast, and alone make one row. */
function rangeRowCount(inputs: readonly Operand[]): number {
  const lengths = inputs.flatMap(({ shape }) => shape ?? [-1]);
  const deep = inputs.find(({ shape }) => shape && shape.length > 1);
  if (deep)
    throw invalidArgument(`starts, limits and deltas must be scalars or vectors, not ${formatShape(deep.shape)}`);
  return lengths.length ? lengths.reduce((a, b) => mergeDims(a, b, 'the lengths of starts, limits and deltas')) : 1;
}

/** Arithmetic on the elements of one dtype. */
interface Stepper<T> {
  read(tensor: Tensor): T[];
  /** The number of steps that stay short of `limit`, which lies ahead. */
  count(start: T, limit: T, delta: T): number;
  add(a: T, b: T): T;
}

const INTEGER_STEPPER: Stepper<bigint> = {
  read: bigListOf,
  count: (start, limit, delta) => Number((limit - start + delta - (delta > 0n ? 1n : -1n)) / delta),
  add: (a, b) => a + b,
};

function floatStepper(dtype: DType): Stepper<number> {
  const narrow = rounderOf(dtype);
  return {
    read: listOf,
    count: (start, limit, delta) => Math.ceil(narrow(narrow(limit - start) / delta)),
    add: (a, b) => narrow(a + b),
  };
}

function raggedRange<T extends number | bigint>(
  inputs: readonly Tensor[],
  { attrs, environment }: KernelContext<AttrsOf<'RaggedRange'>>,
  stepper: Stepper<T>,
): Tensor[] {
  const columns = inputs.map(stepper.read);
  const rows = range(rangeRowCount(inputs)).map((row) =>
    columns.map((column, i) => column[inputs[i].shape.length ? row : 0]),
  );
  const lengths = rows.map(([start, limit, delta]) => {
    const length =
      Number(delta) && ((delta > 0 ? limit < start : limit > start) ? 0 : stepper.count(start, limit, delta));
    if (!Number(delta) || !Number.isSafeInteger(length))
      throw invalidArgument(`no range goes from ${start} to ${limit} by ${delta}`);
    return length;
  });
  const splits = splitsFromLengths(lengths);
  const splitsOutput = splitsTensor(attrs.Tsplits, splits);
  const { dtype } = inputs[0];
  const values = Tensor.allocate(dtype === 'int64' ? dtype : 'float64', [splits.at(-1)!]);
  rows.forEach(([start, , delta], row) => {
    for (let i = splits[row], value = start; i < splits[row + 1]; i++, value = stepper.add(value, delta)) {
      if (i % 65536 === 65535) environment.checkDeadline();
      values.elements[i] = dtype === 'int64' ? value : Number(value);
    }
  });
  return [splitsOutput, dtype === 'int64' ? values : fromNumbers(dtype, values.shape, values.elements as Float64Array)];
}

implementOp('RaggedRange', {
  shape({ inputs }) {
    const rows = rangeRowCount(inputs);
    return [[rows < 0 ? -1 : rows + 1], [-1]];
  },
  kernel: (context, inputs) =>
    isFloat(context.attrs.T)
      ? raggedRange(inputs, context, floatStepper(context.attrs.T))
      : raggedRange(inputs, context, INTEGER_STEPPER),
});

function raggedOccurrences([rowSplits, values]: readonly Tensor[], weights: Tensor): Occurrences {
  const [splits] = raggedOf([rowSplits, values.reshaped([values.size])]).splits;
  return { values, weights, rows: rowIdsOf(splits), outer: [splits.length - 1] };
}

implementOp('RaggedBincount', {
  shape: ({ inputs: [splits, , size] }) => [
    [Math.max(withRank(splits.shape, 1, 'splits')[0] - 1, -1), knownBinCount(size)],
  ],
  kernel: ({ attrs }, inputs) => [
    denseCounts(raggedOccurrences(inputs, inputs[3]), knownBinCount(inputs[2]), attrs.binary_output),
  ],
});

implementOp('RaggedCountSparseOutput', {
  shape: () => sparseShapes(-1, 2),
  kernel: ({ attrs }, inputs) => sparseCounts(raggedOccurrences(inputs, inputs[2]), attrs),
});

implementGradient('RaggedGather', ({ inputs, attrs }, gradients) => {
  const values = inputs.at(-2)!;
  const origins = ops.related('RaggedGather', inputs.with(-2, ops.rowNumbers(values)), attrs).at(-1)!;
  return [...inputs.slice(2).map(() => null), new IndexedSlices(gradients.at(-1)!, origins, ops.dims(values))];
});

implementGradient('RaggedRange', noGradient);
