// Ops that move blocks of space into the batch, and back. Around a convolution they are how Python spells a dilation.
import { range, sameShape, sizeOf } from '../../core/shape.js';
import { convolutionGeometry, type ConvolutionAttrs } from '../../ops/nn/window.js';
import type { View } from '../primitives/primitive.js';
import { expanded, permuted, sliced } from '../primitives/view.js';
import { convolution, CONVOLUTIONS } from './convolutions.js';
import { defineLowering, type Application, type LoweringContext } from './lowering.js';
import { margins } from './movement.js';
import type { Operand } from './operand.js';

const interleave = <T>(a: readonly T[], b: readonly T[]): T[] => a.flatMap((item, i) => [item, b[i]]);

defineLowering('SpaceToBatchND', {
  lower({ graph, view, ints, outputShape }, [x, blockShape, paddings]) {
    const [blocks, shape] = [ints(blockShape), outputShape()];
    const [before, after] = margins(ints(paddings)).map((side) => x.shape.map((_, axis) => side[axis - 1] ?? 0));
    const padded = graph.pad(view(x), before, after, graph.int(0));
    const spatial = range(blocks.length);
    const rest = sizeOf(shape, blocks.length + 1);
    const split = graph.reshape(padded, [x.shape[0], ...interleave(shape.slice(1, blocks.length + 1), blocks), rest]);
    const order = [...spatial.map((i) => 2 * i + 2), 0, ...spatial.map((i) => 2 * i + 1), 2 * blocks.length + 1];
    return [graph.reshape(permuted(split, order), shape)];
  },
});

/**
 * `BatchToSpaceND` of a convolution of `SpaceToBatchND`, as one dilated convolution; undefined for anything else. A 1-D
 * convolution is a 2-D one of a single row, which is added just before it and dropped just after.
 */
function dilatedConvolution(
  { graph, view, ints, makerOf, outputShape }: LoweringContext<unknown>,
  [batched, blockShape, crops]: readonly Operand[],
): View | undefined {
  const pastReshapes = (x: Operand): Application | undefined => {
    const maker = makerOf(x);
    return maker && /^(Reshape|ExpandDims|Squeeze)$/.test(maker.op.type) ? makerOf(maker.inputs[0]) : maker;
  };
  const applied = pastReshapes(batched);
  if (!applied || !CONVOLUTIONS.some((type) => type === applied.op.type) || batched.dtype !== 'float32')
    return undefined;
  const [input, filter] = applied.inputs;
  const split = pastReshapes(input);
  if (split?.op.type !== 'SpaceToBatchND') return undefined;

  const [x, , paddings] = split.inputs;
  const [blocks, shape] = [ints(blockShape), outputShape()];
  const isRow = input.shape.length > x.shape.length;
  const lifted = (list: readonly number[], at: number, entry: number): readonly number[] =>
    isRow ? list.toSpliced(at, 0, entry) : list;
  const [[padded], [cropped]] = [paddings, crops].map((pairs) => margins(ints(pairs)));
  const shifts = padded.map((size, i) => size - cropped[i]);
  const { channelsFirst, axes } = convolutionGeometry(
    applied.op.attrs as unknown as ConvolutionAttrs,
    input.shape,
    filter.shape,
  );
  const fits =
    !channelsFirst &&
    sameShape(ints(split.inputs[1]), blocks) &&
    blocks.length === x.shape.length - 2 &&
    sameShape(input.shape, lifted(split.shape, 1, 1)) &&
    sameShape(applied.shape, lifted(batched.shape, 1, 1)) &&
    shifts.every((shift) => shift >= 0) &&
    axes.every(({ stride }) => stride === 1);
  if (!fits) return undefined;

  const image = isRow ? expanded(view(x), 1) : view(x);
  const rates = lifted(blocks, 0, 1);
  const dilated = axes.map((axis, i) => ({
    ...axis,
    input: image.shape[i + 1],
    output: lifted(shape, 1, 1)[i + 1],
    dilation: axis.dilation * rates[i],
    before: axis.before * rates[i] + lifted(shifts, 0, 0)[i],
  }));
  // A profile should show the work under the convolution's name.
  graph.provenance = view(batched).source.provenance;
  return graph.reshape(convolution(graph, applied.op, image, view(filter), dilated), shape);
}

defineLowering('BatchToSpaceND', {
  lower(context, inputs) {
    const whole = dilatedConvolution(context, inputs);
    if (whole) return [whole];
    const [{ graph, view, ints, outputShape }, [x, blockShape, crops]] = [context, inputs];
    const [blocks, shape] = [ints(blockShape), outputShape()];
    const count = blocks.length;
    const split = graph.reshape(view(x), [
      ...blocks,
      shape[0],
      ...x.shape.slice(1, count + 1),
      sizeOf(shape, count + 1),
    ]);
    const order = [count, ...interleave(range(count, count + 1), range(count)), 2 * count + 1];
    const uncropped = x.shape.map((size, axis) => (axis ? size * (blocks[axis - 1] ?? 1) : shape[0]));
    const [before] = margins(ints(crops));
    return [
      before.reduce(
        (y, start, i) => sliced(y, i + 1, start, shape[i + 1]),
        graph.reshape(permuted(split, order), uncropped),
      ),
    ];
  },
});
