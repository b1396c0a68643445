// Convolutions and their gradients. A depthwise one is a convolution with a group for each input channel.
import { range, sizeOf, type Shape } from '../../core/shape.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { convolutionGeometry, spatialPart, type WindowAxis, type WindowGeometry } from '../../ops/nn/window.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { expanded, indexed, permuted, reversed, sliced, splitAxis } from '../primitives/view.js';
import { defineLowering, withT, type LoweringContext } from './lowering.js';
import { margins } from './movement.js';
import type { Operand } from './operand.js';
import { windowsInStrips } from './strips.js';
import { assemblePhases, channelsLast, inDataFormat, windowsOf } from './windows.js';
import { tilesFor, type Groups } from './winograd.js';

function groupsOf(op: BoundOp, channels: number, filter: Shape): Groups {
  const [inputs, outputs] = filter.slice(-2);
  if (op.type.startsWith('Depthwise')) return { groups: channels, inputs: 1, outputs };
  return { groups: channels / inputs, inputs, outputs: outputs / (channels / inputs) };
}

/** As `[...window, inputs, groups, outputs]`. */
const groupedFilter = (graph: PrimitiveGraph, filter: View, { groups, inputs, outputs }: Groups): View =>
  graph.reshape(filter, [...filter.shape.slice(0, -2), inputs, groups, outputs]);

/** With leading axes along which it repeats. */
const repeatedOver = (view: View, leading: Shape): View => leading.reduceRight((y, size) => expanded(y, 0, size), view);

/**
 * Applies `filter`, `[...window, inputs, groups, outputs]`, to `windows`, `[batch, ...space, channels, ...window]`.
 */
function convolve(graph: PrimitiveGraph, windows: View, filter: View): View {
  const rank = filter.shape.length - 3;
  const [inputs, groups, outputs] = filter.shape.slice(rank);
  const positions = windows.shape.slice(0, rank + 1);
  // Both become [batch, ...space, groups, outputs, ...window, inputs].
  const grouped = splitAxis(windows, rank + 1, groups, inputs);
  const x = expanded(permuted(grouped, [...range(rank + 2), ...range(rank, rank + 3), rank + 2]), rank + 2, outputs);
  const weights = repeatedOver(permuted(filter, [rank + 1, rank + 2, ...range(rank + 1)]), positions);
  return graph.reshape(graph.dot(x, weights, rank + 3), [...positions, groups * outputs]);
}

function convolveQuickly(graph: PrimitiveGraph, x: View, filter: View, axes: readonly WindowAxis[]): View | undefined {
  const [inputs, groups, outputs] = filter.shape.slice(-3);
  return tilesFor(graph, x.shape[0], axes, { groups, inputs, outputs })?.convolve(x, indexed(filter, 3, 0));
}

/** Along one axis, the window without the positions at its ends that meet only padding, and the first that is left. */
function trimmed(axis: WindowAxis): { axis: WindowAxis; first: number } {
  const { input, output, window, stride, dilation, before } = axis;
  const last = Math.min(window - 1, Math.floor((before + input - 1) / dilation));
  const idle = Math.max(0, Math.ceil((before - (output - 1) * stride) / dilation));
  // One position must stay, and the padding cannot be negative.
  const first = Math.min(idle, last, Math.floor(before / dilation));
  return { axis: { ...axis, window: last - first + 1, before: before - first * dilation }, first };
}

/** What the convolution `op` gives for `x`, whose channels come last, with windows along `given`. */
export function convolution(
  graph: PrimitiveGraph,
  op: BoundOp,
  x: View,
  filter: View,
  given: readonly WindowAxis[],
): View {
  const weights = groupedFilter(graph, filter, groupsOf(op, x.shape.at(-1)!, filter.shape));
  const quick = convolveQuickly(graph, x, weights, given);
  if (quick) return quick;
  const trims = given.map(trimmed);
  const axes = trims.map(({ axis }) => axis);
  const taps = trims.reduce((kept, { axis, first }, i) => sliced(kept, i, first, axis.window), weights);
  const windows = windowsInStrips(graph, x, axes) ?? windowsOf(graph, x, axes, 0);
  const shape = [x.shape[0], ...axes.map((axis) => axis.output), sizeOf(taps.shape.slice(-2))];
  return graph.reshape(convolve(graph, windows, taps), shape);
}

/** Takes a `Pad` of the spatial axes as the convolution's own padding, so that its zeros are known to be such. */
function withoutPad(
  { makerOf, ints }: LoweringContext<unknown>,
  input: Operand,
  { axes, channelsFirst }: WindowGeometry,
): [Operand, WindowAxis[]] {
  const pad = makerOf(input);
  if (pad?.op.type !== 'Pad') return [input, axes];
  const [x, paddings] = pad.inputs;
  const [sizes, before] = [x.shape, margins(ints(paddings))[0]].map((list) => spatialPart(list, channelsFirst));
  const isSpatial = [0, channelsFirst ? 1 : -1].every((axis) => x.shape.at(axis) === input.shape.at(axis));
  if (!isSpatial) return [input, axes];
  return [x, axes.map((axis, i) => ({ ...axis, input: sizes[i], before: axis.before + before[i] }))];
}

export const CONVOLUTIONS = ['Conv2D', 'Conv3D', 'DepthwiseConv2dNative'] as const;

const accepts = withT('float32');

defineLowering(CONVOLUTIONS, {
  accepts,
  lower(context, [input, filter]) {
    const { op, attrs, graph, view } = context;
    const geometry = convolutionGeometry(attrs, input.shape, filter.shape);
    const [x, axes] = withoutPad(context, input, geometry);
    return [inDataFormat(convolution(graph, op, channelsLast(view(x), geometry), view(filter), axes), geometry)];
  },
});

defineLowering(['Conv2DBackpropInput', 'Conv3DBackpropInputV2', 'DepthwiseConv2dNativeBackpropInput'], {
  accepts,
  lower({ op, attrs, graph, view, outputShape }, [, filter, gradient]) {
    const inputShape = outputShape();
    const geometry = convolutionGeometry(attrs, inputShape, filter.shape);
    const { axes, channelsFirst } = geometry;
    const rank = axes.length;
    const channels = inputShape.at(channelsFirst ? 1 : -1)!;
    const weights = groupedFilter(graph, view(filter), groupsOf(op, channels, filter.shape));
    const backwards = permuted(weights, [...range(rank), rank + 2, rank + 1, rank]);
    const dy = channelsLast(view(gradient), geometry);
    const mirrored = axes.map((axis) => ({
      ...axis,
      before: (axis.window - 1) * axis.dilation - axis.before,
      input: axis.output,
      output: axis.input,
    }));
    const dx =
      convolveQuickly(graph, dy, range(rank).reduce(reversed, backwards), mirrored) ??
      assemblePhases(graph, [inputShape[0], ...axes.map((axis) => axis.input), channels], axes, (phases, gather) => {
        const taps = phases.reduce((y, { tap, taps, tapStep }, axis) => sliced(y, axis, tap, taps, tapStep), backwards);
        return convolve(graph, gather(dy, 0), taps);
      });
    return [inDataFormat(dx, geometry)];
  },
});

defineLowering(['Conv2DBackpropFilter', 'Conv3DBackpropFilterV2', 'DepthwiseConv2dNativeBackpropFilter'], {
  accepts,
  lower({ op, attrs, graph, view, outputShape }, [input, , gradient]) {
    const filterShape = outputShape();
    const geometry = convolutionGeometry(attrs, input.shape, filterShape);
    const rank = geometry.axes.length;
    const [images, gradients] = [input, gradient].map((operand) => channelsLast(view(operand), geometry));
    const { groups, inputs, outputs } = groupsOf(op, images.shape.at(-1)!, filterShape);
    const tiles = tilesFor(graph, images.shape[0], geometry.axes, { groups, inputs, outputs });
    if (tiles) return [graph.reshape(tiles.filterGradient(images, gradients), filterShape)];
    // Both become [...window, inputs, groups, outputs, batch, ...space].
    const windows = splitAxis(windowsOf(graph, images, geometry.axes, 0), rank + 1, groups, inputs);
    const x = expanded(
      permuted(windows, [...range(rank, rank + 3), rank + 2, rank + 1, ...range(rank + 1)]),
      rank + 2,
      outputs,
    );
    const grouped = splitAxis(gradients, rank + 1, groups, outputs);
    const dy = repeatedOver(permuted(grouped, [rank + 1, rank + 2, ...range(rank + 1)]), [
      ...filterShape.slice(0, rank),
      inputs,
    ]);
    return [graph.reshape(graph.dot(x, dy, rank + 3), filterShape)];
  },
});
