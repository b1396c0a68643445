// Ops that read each row along the last dimension as a set.
import { allocateArray } from '../../core/meter.js';
import { checkedSize, mergeDims, mergeShapes, range, stridesOf } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { vector } from '../../core/values.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { unknownShapes } from '../../kernel/shapes.js';
import { concatenated } from '../array/concat.js';
import { takeRows } from '../array/gather.js';
import { keysOf, type Key } from '../array/keys.js';
import type { Operand } from '../array/operands.js';
import { Entries, SparseTensor, requireRank, sparseShapes, sparseSizes } from './sparse-tensor.js';

/** Rows of a dense or sparse tensor. */
interface Rows {
  /** The shape without its last dimension. */
  readonly shape: Shape;
  readonly values: Tensor;
  /** Each value's row, numbered in row-major order. */
  readonly numbers: ArrayLike<number>;
}

/** One dense tensor, or the three of a sparse one. */
function rowsOf(inputs: readonly Tensor[], validates: boolean): Rows {
  if (inputs.length === 1) {
    const [{ shape, size }] = inputs;
    requireRank(shape.length, 2);
    const numbers = allocateArray(Float64Array, size).map((_, i) => Math.floor(i / shape.at(-1)!));
    return { shape: shape.slice(0, -1), values: inputs[0].reshaped([size]), numbers };
  }
  const sparse = new SparseTensor(inputs);
  requireRank(sparse.rank, 2);
  if (validates) sparse.checkOrder();
  checkedSize(sparse.shape.slice(0, -1));
  return { shape: sparse.shape.slice(0, -1), values: sparse.values, numbers: sparse.rowNumbers() };
}

/** For each row that has values: its members, each with the position of a value that equals it. */
function setsOf({ values, numbers }: Rows, firstPosition = 0): Map<number, Map<Key, number>> {
  const [keys, sets] = [keysOf(values), new Map<number, Map<Key, number>>()];
  for (let i = 0; i < keys.length; i++) {
    if (!sets.has(numbers[i])) sets.set(numbers[i], new Map());
    sets.get(numbers[i])!.set(keys[i], firstPosition + i);
  }
  return sets;
}

implementOp('SetSize', {
  shape: unknownShapes,
  kernel({ attrs }, inputs) {
    const rows = rowsOf(inputs, attrs.validate_indices);
    const sizes = Tensor.allocate('int32', rows.shape);
    for (const [row, set] of setsOf(rows)) sizes.elements[row] = set.size;
    return [sizes];
  },
});

const MEMBERSHIP = new Map<string, (inA: boolean, inB: boolean) => boolean>([
  ['a-b', (inA, inB) => inA && !inB],
  ['b-a', (inA, inB) => inB && !inA],
  ['intersection', (inA, inB) => inA && inB],
  ['union', () => true],
]);

function setOperation(operands: readonly Tensor[][], attrs: AttrsOf<'DenseToDenseSetOperation'>): Tensor[] {
  const belongs = MEMBERSHIP.get(attrs.set_operation.toLowerCase());
  if (!belongs) {
    throw invalidArgument(
      `set_operation must be one of ${[...MEMBERSHIP.keys()].join(', ')}, but is '${attrs.set_operation}'`,
    );
  }
  const [a, b] = operands.map((inputs) => rowsOf(inputs, attrs.validate_indices));
  const shape = mergeShapes(a.shape, b.shape, 'the shapes of both operands, without their last dimensions,')!;
  const [setsA, setsB, none] = [setsOf(a), setsOf(b, a.values.size), new Map<Key, number>()];
  const [rows, columns, positions]: number[][] = [[], [], []];
  for (const row of Float64Array.from(new Set([...setsA.keys(), ...setsB.keys()])).sort()) {
    const [setA, setB] = [setsA.get(row) ?? none, setsB.get(row) ?? none];
    [...new Map([...setA, ...setB])]
      .filter(([key]) => belongs(setA.has(key), setB.has(key)))
      .sort(([x], [y]) => (x < y ? -1 : 1))
      .forEach(([, position], column) => {
        rows.push(row);
        columns.push(column);
        positions.push(position);
      });
  }
  const strides = stridesOf(shape);
  const coordinate = (i: number, axis: number): number =>
    axis < shape.length ? Math.floor(rows[i] / strides[axis]) % shape[axis] : columns[i];
  return [
    Entries.build(range(rows.length), shape.length + 1, coordinate),
    takeRows(concatenated([a.values, b.values], 0), positions),
    vector('int64', [...shape, columns.reduce((width, column) => Math.max(width, column + 1), 0)]),
  ];
}

function setOperationShapes(operands: readonly Operand[][]): PartialShape[] {
  const [a, b] = operands.map((inputs) =>
    inputs.length > 1 ? sparseSizes(inputs).rank : (inputs[0].shape?.length ?? -1),
  );
  const rank = mergeDims(a, b, 'the ranks of both operands');
  requireRank(rank, 2);
  const [shapeA, shapeB] = operands.map((inputs) =>
    inputs.length > 1 ? null : (inputs[0].shape?.slice(0, -1) ?? null),
  );
  mergeShapes(shapeA, shapeB, 'the shapes of both operands, without their last dimensions,');
  return sparseShapes(-1, rank);
}

for (const [name, split] of [
  ['DenseToDenseSetOperation', 1],
  ['DenseToSparseSetOperation', 1],
  ['SparseToSparseSetOperation', 3],
] as const) {
  implementOp(name, {
    shape: ({ inputs }) => setOperationShapes([inputs.slice(0, split), inputs.slice(split)]),
    kernel: ({ attrs }, inputs) => setOperation([inputs.slice(0, split), inputs.slice(split)], attrs),
  });
}
