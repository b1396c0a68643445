// Ops that find equal elements.
import { allocateArray } from '../../core/meter.js';
import { transposed } from '../../core/movement.js';
import { normalizeAxis, range, unknownShape, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { vector } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { numberIntegers } from './distinct-integers.js';
import { gather, takeRows } from './gather.js';
import { keysOf, type Key } from './keys.js';
import { knownList, type Operand } from './operands.js';

/** One key for each slice along `axis`; NaN for a slice that holds one. */
function sliceKeys(x: Tensor, axis: number): ArrayLike<Key> {
  if (x.shape.length === 1) return keysOf(x);
  const keys = keysOf(transposed(x, [axis, ...range(x.shape.length).toSpliced(axis, 1)]));
  const width = x.size / x.shape[axis];
  return range(x.shape[axis]).map((slice) => {
    const parts = Array.from({ length: width }, (_, i) => keys[slice * width + i]);
    return parts.includes(NaN) ? NaN : JSON.stringify(parts.map(String));
  });
}

/** Numbers the distinct keys in the order in which they first come. */
function numberKeys(keys: ArrayLike<Key>): Int32Array {
  const [seen, numbers] = [new Map<Key, number>(), allocateArray(Int32Array, keys.length)];
  for (let i = 0, distinct = 0; i < keys.length; i++) {
    const known = seen.get(keys[i]);
    numbers[i] = known ?? distinct++;
    // A NaN equals nothing, so each is unique.
    if (known === undefined && !Number.isNaN(keys[i])) seen.set(keys[i], numbers[i]);
  }
  return numbers;
}

/** Undefined where the axis is not known. */
function uniqueAxis([x, axis]: readonly Operand[]): number | undefined {
  const axes = axis && axis.shape?.[0] !== 0 ? knownList(axis, 'axis') : [];
  if (!axes) return undefined;
  if (axes.length > 1) throw invalidArgument(`axis may name one dimension at most, but is [${axes.join(', ')}]`);
  if (axes.length) return x.shape ? normalizeAxis(axes[0], x.shape.length) : undefined;
  withRank(x.shape, 1, 'without an axis, x');
  return 0;
}

function uniqueShapes(inputs: readonly Operand[]): PartialShape[] {
  const [{ shape }, axis] = [inputs[0], uniqueAxis(inputs)];
  if (axis === undefined) return [shape && unknownShape(shape.length), [-1], [-1]];
  return [(shape ?? []).toSpliced(axis, 1, -1), [shape?.[axis] ?? -1], [-1]];
}

implementOp(['Unique', 'UniqueV2', 'UniqueWithCounts', 'UniqueWithCountsV2'], {
  shape: ({ inputs, outputTypes }) => uniqueShapes(inputs).slice(0, outputTypes.length),
  kernel({ attrs, op }, inputs) {
    const axis = uniqueAxis(inputs)!;
    const numbers = numberIntegers(inputs[0]) ?? numberKeys(sliceKeys(inputs[0], axis));
    const [firsts, counts] = range(2).map(() => allocateArray(Int32Array, numbers.length));
    let distinct = 0;
    for (let i = 0; i < numbers.length; i++) if (!counts[numbers[i]]++) firsts[distinct++] = i;
    const y = gather(inputs[0], vector('int32', firsts.subarray(0, distinct)), axis);
    const lists = [numbers, counts.subarray(0, distinct)].slice(0, op.outputs.length - 1);
    return [y, ...lists.map((list) => vector(attrs.out_idx, list))];
  },
});

implementOp('ListDiff', {
  shape({ inputs: [x, y] }) {
    withRank(x.shape, 1, 'x');
    withRank(y.shape, 1, 'y');
    return [[-1], [-1]];
  },
  kernel({ attrs }, [x, y]) {
    const [length] = withRank(x.shape, 1, 'x');
    withRank(y.shape, 1, 'y');
    const [keys, removed] = [keysOf(x), new Set(Array.from(keysOf(y)))];
    removed.delete(NaN);
    const kept = range(length).filter((i) => !removed.has(keys[i]));
    return [takeRows(x, kept), vector(attrs.out_idx, kept)];
  },
});
