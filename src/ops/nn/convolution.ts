import { formatShape, mergeDims, multiplyDims, withRank, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { ShapeInput } from '../../kernel/definition.js';
import type { GradientCall } from '../../kernel/gradient.js';
import { implementGradient, type OpName } from '../../kernel/registry.js';
import { implementShapeChecked, type CheckedContext, type ShapeCheckedOp } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { backpropToFilter, backpropToInput, convolve, type Convolution } from './convolve.js';
import { expectShape, sizesIn } from './operands.js';
import { fromChannelsLast, toChannelsLast, WindowWalk } from './window-walk.js';
import { channelsOf, convolutionGeometry, isChannelsFirst, windowedShape, type ConvolutionAttrs } from './window.js';

/** A depthwise filter ends with [channels, multiplier]; any other with [channels in a group, outputs]. */
interface Family {
  readonly rank: number;
  readonly depthwise: boolean;
}

const PLANAR: Family = { rank: 4, depthwise: false };
const VOLUMETRIC: Family = { rank: 5, depthwise: false };
const DEPTHWISE: Family = { rank: 4, depthwise: true };

function outputChannels({ depthwise }: Family, channels: number, filter: Shape): number {
  const [inputs, outputs] = filter.slice(-2);
  if (depthwise)
    return multiplyDims([mergeDims(channels, inputs, 'the channels of the input and the filter'), outputs]);
  if (inputs === 0) throw invalidArgument(`the filter of shape ${formatShape(filter)} has no input channels`);
  if (channels > 0 && inputs > 0) {
    if (channels % inputs) {
      throw invalidArgument(`the input's ${channels} channels are not a multiple of the filter's ${inputs}`);
    }
    if (outputs > 0 && outputs % (channels / inputs)) {
      throw invalidArgument(`the filter's ${outputs} outputs do not divide among ${channels / inputs} groups`);
    }
  }
  return outputs;
}

function outputShape(family: Family, attrs: ConvolutionAttrs, input: PartialShape, filter: PartialShape): Shape {
  input = withRank(input, family.rank, 'the input');
  filter = withRank(filter, family.rank, 'the filter');
  const geometry = convolutionGeometry(attrs, input, filter);
  return windowedShape(geometry, input[0], outputChannels(family, channelsOf(input, geometry.channelsFirst), filter));
}

export const conv2DShape = (attrs: ConvolutionAttrs, input: PartialShape, filter: PartialShape): Shape =>
  outputShape(PLANAR, attrs, input, filter);

function plan(family: Family, context: CheckedContext<ConvolutionAttrs>, input: Shape, filter: Shape): Convolution {
  const { axes, channelsFirst } = convolutionGeometry(context.attrs, input, filter);
  const walk = new WindowWalk(axes, input[0], context.environment);
  const [inputs, outputs] = filter.slice(-2);
  if (family.depthwise) return { walk, groups: inputs, inputs: 1, outputs };
  const groups = channelsOf(input, channelsFirst) / inputs;
  return { walk, groups, inputs, outputs: outputs / groups };
}

const channelsLastShape = (shape: Shape, channelsFirst: boolean): Shape =>
  channelsFirst ? [shape[0], ...shape.slice(2), shape[1]] : shape;

const forward = (family: Family): ShapeCheckedOp<ConvolutionAttrs> => ({
  shape({ attrs, inputs: [input, filter] }) {
    const shape = outputShape(family, attrs, input.shape, filter.shape);
    if (!family.depthwise && filter.shape?.slice(0, -2).includes(0)) {
      throw invalidArgument(`the filter must not be empty, but has shape ${formatShape(filter.shape)}`);
    }
    return [shape];
  },
  kernel(context, [input, filter], [shape]) {
    const first = isChannelsFirst(context.attrs);
    const convolution = plan(family, context, input.shape, filter.shape);
    const result = convolve(convolution, toChannelsLast(input, first), filter, channelsLastShape(shape, first));
    return [fromChannelsLast(result, first)];
  },
});

/** Finds the shape of the operand that a backprop is for, from the input that stands in its place. */
type OperandShape = (operand: ShapeInput, rank: number, inputs: readonly ShapeInput[], first: boolean) => Shape;

const ownShape: OperandShape = (operand, rank) => withRank(operand.shape, rank, 'the operand');
const statedShape: OperandShape = (sizes, rank) => sizesIn(sizes, rank, 'the sizes of the result');

/** `Conv2DBackpropInput` also takes the height and width alone. */
const statedImageShape: OperandShape = (sizes, rank, [, filter, gradient], channelsFirst) => {
  const length = sizes.shape?.[0] ?? -1;
  if (length !== 2 && length !== -1) return sizesIn(sizes, rank, 'input_sizes');
  const spatial = length === 2 ? sizesIn(sizes, 2, 'input_sizes') : [-1, -1];
  const batch = gradient.shape?.[0] ?? -1;
  const channels = length === 2 ? (filter.shape?.[2] ?? -1) : -1;
  return channelsFirst ? [batch, channels, ...spatial] : [batch, ...spatial, channels];
};

const inputBackprop = (family: Family, shapeOf: OperandShape): ShapeCheckedOp<ConvolutionAttrs> => ({
  shape({ attrs, inputs }) {
    const [operand, filter, gradient] = inputs;
    const shape = shapeOf(operand, family.rank, inputs, isChannelsFirst(attrs));
    const [batch] = expectShape(gradient, outputShape(family, attrs, shape, filter.shape), 'out_backprop');
    return [[batch, ...shape.slice(1)]];
  },
  kernel(context, [, filter, gradient], [shape]) {
    const first = isChannelsFirst(context.attrs);
    const convolution = plan(family, context, shape, filter.shape);
    const dy = toChannelsLast(gradient, first);
    return [fromChannelsLast(backpropToInput(convolution, filter, dy, channelsLastShape(shape, first)), first)];
  },
});

const filterBackprop = (family: Family, shapeOf: OperandShape): ShapeCheckedOp<ConvolutionAttrs> => ({
  shape({ attrs, inputs }) {
    const [input, operand, gradient] = inputs;
    const shape = shapeOf(operand, family.rank, inputs, isChannelsFirst(attrs));
    expectShape(gradient, outputShape(family, attrs, input.shape, shape), 'out_backprop');
    return [shape];
  },
  kernel(context, [input, , gradient], [shape]) {
    const first = isChannelsFirst(context.attrs);
    const convolution = plan(family, context, input.shape, shape);
    return [backpropToFilter(convolution, toChannelsLast(input, first), toChannelsLast(gradient, first), shape)];
  },
});

implementShapeChecked('Conv2D', forward(PLANAR));
implementShapeChecked('Conv2DBackpropInput', inputBackprop(PLANAR, statedImageShape));
implementShapeChecked('Conv2DBackpropInputV2', inputBackprop(PLANAR, ownShape));
implementShapeChecked('Conv2DBackpropFilter', filterBackprop(PLANAR, statedShape));
implementShapeChecked('Conv2DBackpropFilterV2', filterBackprop(PLANAR, ownShape));

implementShapeChecked('Conv3D', forward(VOLUMETRIC));
implementShapeChecked('Conv3DBackpropInput', inputBackprop(VOLUMETRIC, ownShape));
implementShapeChecked('Conv3DBackpropInputV2', inputBackprop(VOLUMETRIC, statedShape));
implementShapeChecked('Conv3DBackpropFilter', filterBackprop(VOLUMETRIC, ownShape));
implementShapeChecked('Conv3DBackpropFilterV2', filterBackprop(VOLUMETRIC, statedShape));

implementShapeChecked('DepthwiseConv2dNative', forward(DEPTHWISE));
implementShapeChecked('DepthwiseConv2dNativeBackpropInput', inputBackprop(DEPTHWISE, statedShape));
implementShapeChecked('DepthwiseConv2dNativeBackpropFilter', filterBackprop(DEPTHWISE, statedShape));

/** A convolution is linear in each operand, so its three ops are one another's gradients. */
function implementGradients(convolution: OpName, toInput: OpName[], toFilter: OpName[]): void {
  const bound = ({
    attrs,
  }: GradientCall<object>): Record<'y' | 'dx' | 'dw', (...operands: Tensor[]) => () => Tensor> => ({
    y: (x, w) => () => ops.related(convolution, [x, w], attrs)[0],
    dx: (x, w, dy) => () => ops.related(toInput[0], [ops.dims(x), w, dy], attrs)[0],
    dw: (x, w, dy) => () => ops.related(toFilter[0], [x, ops.dims(w), dy], attrs)[0],
  });
  implementGradient(convolution, (call, [dy]) => {
    const [{ dx, dw }, [x, w]] = [bound(call), call.inputs];
    return ops.ifWanted(call, dx(x, w, dy), dw(x, w, dy));
  });
  implementGradient(toInput, (call, [x]) => {
    const [{ y, dw }, [, w, dy]] = [bound(call), call.inputs];
    return ops.ifWanted(call, null, dw(x, w, dy), y(x, w));
  });
  implementGradient(toFilter, (call, [w]) => {
    const [{ y, dx }, [x, , dy]] = [bound(call), call.inputs];
    return ops.ifWanted(call, dx(x, w, dy), null, y(x, w));
  });
}

implementGradients(
  'Conv2D',
  ['Conv2DBackpropInput', 'Conv2DBackpropInputV2'],
  ['Conv2DBackpropFilter', 'Conv2DBackpropFilterV2'],
);
implementGradients(
  'Conv3D',
  ['Conv3DBackpropInputV2', 'Conv3DBackpropInput'],
  ['Conv3DBackpropFilterV2', 'Conv3DBackpropFilter'],
);
implementGradients(
  'DepthwiseConv2dNative',
  ['DepthwiseConv2dNativeBackpropInput'],
  ['DepthwiseConv2dNativeBackpropFilter'],
);
