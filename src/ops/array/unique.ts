// Ops that find equal elements.
import { allocateArray } from '../../core/meter.js';
import { transposed } from '../../core/movement.js';
import { normalizeAxis, range, unknownShape, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { vector } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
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
    const keys = sliceKeys(inputs[0], axis);
    const numbers = new Map<Key, number>();
    const [firsts, counts]: number[][] = [[], []];
    const positions = allocateArray(Int32Array, keys.length);
    for (let i = 0; i < keys.length; i++) {
      let number = numbers.get(keys[i]);
      if (number === undefined) {
        number = firsts.push(i) - 1;
        counts.push(0);
        // A NaN equals nothing, so each is unique.
        if (!Number.isNaN(keys[i])) numbers.set(keys[i], number);
      }
      positions[i] = number;
      counts[number]++;
    }
    const y = gather(inputs[0], vector('int32', firsts), axis);
    return [y, vector(attrs.out_idx, positions), vector(attrs.out_idx, counts)].slice(0, op.outputs.length);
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
