// Ops that only move elements. Most of them just make views.
import { normalizeAxis, range, type Shape } from '../../core/shape.js';
import { fromNumbers, scalar, vector } from '../../core/values.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { resolveStridedSlice } from '../../ops/array/strided-slice-spec.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, expanded, permuted, reversed, sliced, withLayout } from '../primitives/view.js';
import { fitsInLanes } from '../program/lanes.js';
import { defineLowering, passing, type LoweringContext } from './lowering.js';
import { Pending, type Operand } from './operand.js';
import { rowsOf } from './lists.js';

defineLowering(['Identity', 'IdentityN', 'StopGradient', 'PreventGradient', 'Snapshot', 'PlaceholderWithDefault'], {
  ...passing,
  lower: (_, inputs) => inputs,
});
defineLowering('EnsureShape', { ...passing, lower: (_, inputs) => inputs });
defineLowering('NoOp', { ...passing, lower: () => [] });

function checkedCounts<T extends Shape>(counts: T): T {
  if (counts.some((count) => count >= 2 ** 31)) throw new Refusal('a size may not fit in its dtype');
  return counts;
}

defineLowering(['Shape', 'ShapeN'], {
  ...passing,
  lower: ({ attrs }, inputs) => inputs.map(({ shape }) => vector(attrs.out_type, checkedCounts(shape))),
});
defineLowering('Size', {
  ...passing,
  lower: ({ attrs }, [x]) => [fromNumbers(attrs.out_type, [], checkedCounts([x.size]))],
});
defineLowering('Rank', { ...passing, lower: (_, [x]) => [scalar('int32', x.shape.length)] });

defineLowering(['Reshape', 'ExpandDims', 'Squeeze'], {
  isFree: true,
  lower: ({ graph, view, outputShape }, [x]) => [graph.reshape(view(x), outputShape())],
});

defineLowering('Transpose', {
  isFree: true,
  lower: ({ view, ints }, [x, order]) => [
    permuted(
      view(x),
      ints(order).map((axis) => normalizeAxis(axis, x.shape.length)),
    ),
  ],
});

defineLowering('ReverseV2', {
  isFree: true,
  lower: ({ view, ints }, [x, axes]) => [
    ints(axes).reduce((y, axis) => reversed(y, normalizeAxis(axis, x.shape.length)), view(x)),
  ],
});

defineLowering('Slice', {
  isFree: true,
  lower: ({ view, ints, outputShape }, [x, begin]) => [
    ints(begin).reduce((y, start, axis) => sliced(y, axis, start, outputShape()[axis]), view(x)),
  ],
});

defineLowering('StridedSlice', {
  isFree: true,
  lower({ attrs, graph, view, ints }, [x, begin, end, strides]) {
    const slice = resolveStridedSlice(x.shape, ints(begin), ints(end), ints(strides), attrs);
    const box = slice.sizes.reduce(
      (y, size, axis) => sliced(y, axis, slice.begin[axis], size, slice.strides[axis]),
      view(x),
    );
    return [graph.reshape(box, slice.shape)];
  },
});

function split({ op, view, ints, outputShape }: LoweringContext<unknown>, x: Operand, axisOperand: Operand): View[] {
  const axis = normalizeAxis(ints(axisOperand)[0], x.shape.length);
  let end = 0;
  return op.outputs.map((_, i) => {
    const size = outputShape(i)[axis];
    return sliced(view(x), axis, (end += size) - size, size);
  });
}

defineLowering('Split', { isFree: true, lower: (context, [axis, x]) => split(context, x, axis) });
defineLowering('SplitV', { isFree: true, lower: (context, [x, , axis]) => split(context, x, axis) });

defineLowering('Unpack', {
  isFree: true,
  lower({ attrs, view, boundOf }, [x]) {
    const axis = normalizeAxis(attrs.axis, x.shape.length);
    return rowsOf(x.dtype, permuted(view(x), [axis, ...range(x.shape.length).toSpliced(axis, 1)]), boundOf(x));
  },
});

defineLowering('BroadcastTo', {
  isFree: true,
  lower: ({ view, outputShape }, [x]) => [broadcastTo(view(x), outputShape())],
});
defineLowering('Fill', {
  isFree: true,
  lower: ({ view, outputShape }, [, value]) => [broadcastTo(view(value), outputShape())],
});

defineLowering(['ZerosLike', 'OnesLike'], {
  isFree: true,
  lower({ op, graph }, [{ dtype, shape }]) {
    const value = graph.constant(scalar(dtype, op.type === 'OnesLike' ? 1 : 0));
    return [new Pending(dtype, broadcastTo(value, shape), 1)];
  },
});

defineLowering('Tile', {
  lower({ graph, view, ints, outputShape }, [x, multiples]) {
    const repeated = ints(multiples).reduceRight((y, count, axis) => expanded(y, axis, count), view(x));
    return [graph.reshape(repeated, outputShape())];
  },
});

function concat({ graph, view, ints }: LoweringContext<unknown>, values: readonly Operand[], axis: Operand): View[] {
  const filled = values.filter((value) => value.size > 0);
  if (!filled.length) throw new Refusal('all the inputs are empty');
  return [graph.concat(filled.map(view), normalizeAxis(ints(axis)[0], filled[0].shape.length))];
}

defineLowering('ConcatV2', { lower: (context, inputs) => concat(context, inputs.slice(0, -1), inputs.at(-1)!) });
defineLowering('Concat', { lower: (context, [axis, ...values]) => concat(context, values, axis) });

defineLowering('Roll', {
  lower({ graph, view, ints }, [x, shifts, axes]) {
    const amounts = ints(shifts);
    if (!amounts.every(Number.isSafeInteger)) throw new Refusal('a shift is too large');
    const roll = (y: View, dim: number, i: number): View => {
      const axis = normalizeAxis(dim, y.shape.length);
      const size = y.shape[axis];
      const shift = ((amounts[i] % size) + size) % size;
      return shift ? graph.concat([sliced(y, axis, size - shift, shift), sliced(y, axis, 0, size - shift)], axis) : y;
    };
    return [ints(axes).reduce(roll, view(x))];
  },
});

defineLowering('MatrixBandPart', {
  lower({ graph, view, ints }, [x, numLower, numUpper]) {
    const [rows, columns] = x.shape.slice(-2);
    const [[lower], [upper]] = [ints(numLower), ints(numUpper)];
    if (numLower.shape.length || numUpper.shape.length || lower > rows || upper > columns)
      throw new Refusal('the band does not fit');
    // One mask for each diagonal, from the lowest on.
    const diagonals = range(rows + columns - 1, 1 - rows).map((k) =>
      (lower < 0 || k >= -lower) && (upper < 0 || k <= upper) ? -1 : 0,
    );
    const band = withLayout(graph.constant(vector('int32', diagonals)), [rows, columns], [-1, 1], rows - 1);
    return [graph.map('and', band, view(x))];
  },
});

defineLowering('Pack', {
  lower: ({ attrs, graph, view }, values) => [
    graph.stack(values.map(view), normalizeAxis(attrs.axis, values[0].shape.length + 1)),
  ],
});

/** The two columns of a matrix of paddings or crops. */
export const margins = (pairs: readonly number[]): number[][] =>
  [0, 1].map((side) => pairs.filter((_, i) => i % 2 === side));

defineLowering(['Pad', 'PadV2'], {
  lower({ graph, view, ints }, [x, paddings, fill]) {
    const [before, after] = margins(ints(paddings));
    return [graph.pad(view(x), before, after, fill ? view(fill) : graph.int(0))];
  },
});

defineLowering('MirrorPad', {
  lower({ attrs, graph, view, ints }, [x, paddings]) {
    const [before, after] = margins(ints(paddings));
    const skipped = attrs.mode === 'REFLECT' ? 1 : 0;
    const padAxis = (y: View, size: number, axis: number): View => {
      const left = sliced(y, axis, before[axis] - 1 + skipped, before[axis], -1);
      const right = sliced(y, axis, size - 1 - skipped, after[axis], -1);
      return graph.concat(
        [left, y, right].filter((piece) => piece.shape[axis] > 0),
        axis,
      );
    };
    return [x.shape.reduce(padAxis, view(x))];
  },
});

defineLowering(['DepthToSpace', 'SpaceToDepth'], {
  accepts: ({ attrs, outputs }: BoundOp) => attrs.data_format === 'NHWC' && fitsInLanes(outputs[0].dtype),
  lower({ op, attrs: { block_size: block }, graph, view, outputShape }, [x]) {
    const [batch, height, width, channels] = x.shape;
    const split =
      op.type === 'DepthToSpace'
        ? [batch, height, width, block, block, channels / block ** 2]
        : [batch, height / block, block, width / block, block, channels];
    return [graph.reshape(permuted(graph.reshape(view(x), split), [0, 1, 3, 2, 4, 5]), outputShape())];
  },
});

defineLowering('OneHot', {
  lower({ attrs, graph, view, outputShape }, [indices, , on, off]) {
    const shape = outputShape();
    const axis = attrs.axis === -1 ? shape.length - 1 : attrs.axis;
    const positions = graph.sequence(shape[axis]);
    const classes = withLayout(
      positions,
      shape,
      shape.map((_, i) => (i === axis ? 1 : 0)),
    );
    return [graph.map('select', graph.map('equalInt', expanded(view(indices), axis), classes), view(on), view(off))];
  },
});
