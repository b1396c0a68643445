// Taking rows and slices by index.
import { normalizeAxis, range, sizeOf, type Shape } from '../../core/shape.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { expanded, indexed, permuted } from '../primitives/view.js';
import { allFitInLanes, defineLowering } from './lowering.js';

/** Copying a table in pays only while it is not much larger than what is taken from it. */
const MAX_TABLE_RATIO = 16;
const SMALL_TABLE = 2 ** 14;

/** A table that is fed, or that something else changes, is copied in whole on every run, unless it can be lent. */
export function refuseLargeCopy(graph: PrimitiveGraph, table: View, taken: Shape): void {
  const isCopiedIn = graph.isForHost && table.source.kind === 'input' && !table.source.isResident;
  if (isCopiedIn && sizeOf(table.shape) > Math.max(SMALL_TABLE, MAX_TABLE_RATIO * sizeOf(taken)))
    throw new Refusal('the table is not constant, and much larger than what is taken from it');
}

defineLowering(['Gather', 'GatherV2'], {
  lower({ op, graph, view, ints, outputShape }, [params, indices, axisOperand]) {
    const table = view(params);
    refuseLargeCopy(graph, table, outputShape());
    const axis = axisOperand ? normalizeAxis(ints(axisOperand)[0], params.shape.length) : 0;
    const batchDims = (op.attrs.batch_dims ?? 0) as number;
    return [graph.gather(table, axis, view(indices), batchDims < 0 ? batchDims + indices.shape.length : batchDims)];
  },
});

export const reportsBadIndices = ({ attrs }: BoundOp): boolean =>
  ['', 'DEFAULT', 'ERROR'].includes(attrs.bad_indices_policy as string);

/**
 * The rows that coordinates name, in a tensor whose first axes, of `sizes`, are taken as one. A coordinate that is out
 * of range makes the row -1, which a gather or a scatter then reports.
 */
export function rowsAt(graph: PrimitiveGraph, coordinates: View, sizes: Shape): View {
  const last = coordinates.shape.length - 1;
  let [row, isInside] = [graph.int(0), graph.int(-1)];
  sizes.forEach((size, i) => {
    const coordinate = indexed(coordinates, last, i);
    const bounds = [graph.map('lessInt', graph.int(-1), coordinate), graph.map('lessInt', coordinate, graph.int(size))];
    isInside = graph.map('and', isInside, graph.map('and', ...bounds));
    row = graph.map('addInt', graph.map('multiplyInt', row, graph.int(size)), coordinate);
  });
  return graph.map('select', isInside, row, graph.int(-1));
}

defineLowering('GatherNd', {
  accepts: (op) => allFitInLanes(op) && reportsBadIndices(op),
  lower({ graph, view, outputShape }, [params, indices]) {
    const table = view(params);
    refuseLargeCopy(graph, table, outputShape());
    const sizes = params.shape.slice(0, indices.shape.at(-1));
    const rows = graph.reshape(table, [sizeOf(sizes), ...params.shape.slice(sizes.length)]);
    return [graph.gather(rows, 0, rowsAt(graph, view(indices), sizes))];
  },
});

defineLowering('ReverseSequence', {
  lower({ attrs: { batch_dim: batchAxis, seq_dim: axis }, graph, view, check }, [input, lengths]) {
    const axes = range(input.shape.length);
    const order = [batchAxis, axis, ...axes.filter((other) => other !== batchAxis && other !== axis)];
    const [times, length] = [graph.sequence(input.shape[axis]), expanded(view(lengths), 1)];
    // A length that is negative, or too great, makes the first index one that is reported.
    const isMoved = graph.map('or', graph.map('lessInt', times, length), graph.map('lessInt', length, graph.int(0)));
    const sources = graph.map('select', isMoved, graph.map('addInt', length, graph.map('not', times)), times);
    const rows = graph.gather(permuted(view(input), order), 1, sources, 1);
    check(rows);
    return [
      permuted(
        rows,
        axes.map((other) => order.indexOf(other)),
      ),
    ];
  },
});
