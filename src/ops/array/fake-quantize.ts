// Ops that round floats to the levels of an integer type, and leave them floats.
import type { DType } from '../../core/dtype.js';
import { rounderOf } from '../../core/half.js';
import { allocateArray } from '../../core/meter.js';
import { mergeShapes, range, sizeOf, withRank, withRankAtLeast, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromNumbers, listOf, numberOf, scalar } from '../../core/values.js';
import { implementGradient, implementOp, type OpName } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import * as ops from '../algebra/index.js';
import { roundHalfToEven } from '../math/unary.js';
import { clamp, forEachChannelRun, mapChannels, rangeShape } from './channels.js';
import { nudgedRanges, rangeInAttrs, symmetricLevels, type Nudged, type Scaling } from './nudged-ranges.js';
import type { Operand } from './operands.js';

const float = Math.fround;

/** TensorFlow divides by the step in one op and multiplies by its inverse in the others, which settles ties differently. */
function fakeQuantize(input: Tensor, axis: number, ranges: readonly (Nudged | null)[], divides = false): Tensor {
  const maps = ranges.map((nudged) => {
    if (!nudged) return () => 0;
    const { low, high, step, inverseStep, zero } = nudged;
    return (x: number) => {
      const shifted = float(clamp(x, low, high) - low);
      // The product is not rounded, because TensorFlow fuses it with the subtraction.
      const level = divides ? float(shifted / step) : shifted * inverseStep;
      return Math.floor(float(float(level - zero) + 0.5)) * step;
    };
  });
  return fromNumbers('float32', input.shape, mapChannels(input, axis, maps));
}

/** The gradients of the elements inside their channel's range, and the sums of those below it and above it. */
function rangeGradients(
  [gradients, input]: readonly Tensor[],
  axis: number,
  ranges: readonly (Pick<Nudged, 'low' | 'high'> | null)[],
): Tensor[] {
  mergeShapes(gradients.shape, input.shape, 'the shapes of gradients and inputs');
  const [upstream, values] = [floatsOf(gradients), floatsOf(input)];
  const inside = upstream.slice();
  const [below, above] = [allocateArray(Float64Array, ranges.length), allocateArray(Float64Array, ranges.length)];
  forEachChannelRun(input.shape, axis, (channel, start, end) => {
    const bounds = ranges[channel];
    for (let i = start; bounds && i < end; i++) {
      inside[i] *= Number(values[i] >= bounds.low && values[i] <= bounds.high);
      if (values[i] < bounds.low) below[channel] += upstream[i];
      if (values[i] > bounds.high) above[channel] += upstream[i];
    }
  });
  const shape = axis < 0 ? [] : [ranges.length];
  return [
    fromNumbers(input.dtype, input.shape, inside),
    ...[below, above].map((sums) => fromNumbers(input.dtype, shape, sums)),
  ];
}

implementOp('FakeQuantWithMinMaxArgs', {
  shape: unchangedShapes,
  kernel: ({ attrs }, [input]) => [fakeQuantize(input, -1, rangeInAttrs(attrs))],
});

implementOp('FakeQuantWithMinMaxArgsGradient', {
  shape: unchangedShapes,
  kernel: ({ attrs }, inputs) => rangeGradients(inputs, -1, rangeInAttrs(attrs)).slice(0, 1),
});

for (const name of ['FakeQuantWithMinMaxVars', 'FakeQuantWithMinMaxVarsPerChannel'] as const) {
  const isPerChannel = name === 'FakeQuantWithMinMaxVarsPerChannel';
  const axisOf = ({ shape }: Operand): number =>
    isPerChannel ? (withRankAtLeast(shape, 1, 'inputs')?.length ?? 1) - 1 : -1;
  const rangeShapeOf = ([input, ...ends]: readonly Operand[]): PartialShape => rangeShape(input, ends, axisOf(input));
  implementOp(name, {
    shape({ inputs }) {
      rangeShapeOf(inputs);
      return [inputs[0].shape];
    },
    kernel({ attrs }, [input, ...ends]) {
      rangeShapeOf([input, ...ends]);
      return [fakeQuantize(input, axisOf(input), nudgedRanges(ends, attrs), !isPerChannel)];
    },
  });
  implementOp(`${name}Gradient`, {
    shape({ inputs: [gradients, input, ...ends] }) {
      const shape = mergeShapes(rangeShapeOf([gradients, ...ends]), rangeShapeOf([input, ...ends]));
      return [mergeShapes(gradients.shape, input.shape, 'the shapes of gradients and inputs'), shape, shape];
    },
    kernel({ attrs }, [gradients, input, ...ends]) {
      rangeShapeOf([input, ...ends]);
      return rangeGradients([gradients, input], axisOf(input), nudgedRanges(ends, attrs));
    },
  });
}

function symmetricQuantizer(dtype: DType, min: number, max: number, scaling: Scaling): (x: number) => number {
  const { low, high, scale, step } = symmetricLevels(dtype, min, max, scaling);
  const narrow = rounderOf(dtype);
  const round = scaling.round_mode === 'HALF_UP' ? Math.round : roundHalfToEven;
  return (x) => round(narrow((scaling.range_given ? clamp(x, low, high) : x) * scale)) * step;
}

function observedRanges(input: Tensor, axis: number): Float64Array[] {
  const depth = sizeOf(rangeShape(input, [], axis));
  const [values, mins, maxes] = [
    floatsOf(input),
    allocateArray(Float64Array, depth).fill(Infinity),
    allocateArray(Float64Array, depth).fill(-Infinity),
  ];
  forEachChannelRun(input.shape, axis, (channel, start, end) => {
    for (let i = start; i < end; i++) {
      if (values[i] < mins[channel]) mins[channel] = values[i];
      if (values[i] > maxes[channel]) maxes[channel] = values[i];
    }
  });
  return [mins, maxes];
}

function quantizeAndDequantize([input, ...ends]: readonly Tensor[], scaling: Scaling): Tensor {
  const { axis, num_bits: bits } = scaling;
  const mostBits = scaling.signed_input ? 61 : 62;
  if (bits < 1 || bits > mostBits) throw invalidArgument(`num_bits must be from 1 to ${mostBits}, but is ${bits}`);
  rangeShape(input, scaling.range_given ? ends : [], axis);
  if (!input.size) return input;
  const [mins, maxes] = scaling.range_given ? ends.map(floatsOf) : observedRanges(input, axis);
  if (scaling.range_given && axis < 0 && !(mins[0] <= maxes[0])) {
    throw invalidArgument(`input_min, ${mins[0]}, must not exceed input_max, ${maxes[0]}`);
  }
  const maps = range(mins.length).map((channel) =>
    symmetricQuantizer(input.dtype, mins[channel], maxes[channel], scaling),
  );
  return fromNumbers(input.dtype, input.shape, mapChannels(input, axis, maps));
}

function checkedInputShape(
  [input, min, max]: readonly Operand[],
  { axis, range_given }: Pick<Scaling, 'axis' | 'range_given'>,
): PartialShape {
  rangeShape(input, range_given || axis < 0 ? [min, max] : [], axis);
  return input.shape;
}

implementOp('QuantizeAndDequantize', {
  shape: unchangedShapes,
  kernel({ attrs }, [input]) {
    const ends = [attrs.input_min, attrs.input_max].map((end) => scalar(input.dtype, end));
    return [
      quantizeAndDequantize([input, ...ends], { ...attrs, round_mode: 'HALF_TO_EVEN', narrow_range: false, axis: -1 }),
    ];
  },
});

implementOp(['QuantizeAndDequantizeV2', 'QuantizeAndDequantizeV4'], {
  shape: ({ inputs, attrs }) => [checkedInputShape(inputs, attrs)],
  kernel: ({ attrs }, inputs) => [quantizeAndDequantize(inputs, attrs)],
});

implementOp('QuantizeAndDequantizeV3', {
  shape({ inputs, attrs }) {
    withRank(inputs[3].shape, 0, 'num_bits');
    return [checkedInputShape(inputs, attrs)];
  },
  kernel: ({ attrs }, [input, min, max, bits]) => [
    quantizeAndDequantize([input, min, max], {
      ...attrs,
      num_bits: numberOf(bits, 'num_bits'),
      round_mode: 'HALF_TO_EVEN',
    }),
  ],
});

implementOp('QuantizeAndDequantizeV4Grad', {
  shape({ inputs: [gradients, input, ...ends], attrs }) {
    const shape = rangeShape(input, ends, attrs.axis);
    return [mergeShapes(gradients.shape, input.shape, 'the shapes of gradients and inputs'), shape, shape];
  },
  kernel({ attrs }, [gradients, input, min, max]) {
    const zeros = Tensor.allocate(input.dtype, rangeShape(input, [min, max], attrs.axis));
    const highs = floatsOf(max);
    const ranges = listOf(min).map((low, channel) => ({ low, high: highs[channel] }));
    return [rangeGradients([gradients, input], attrs.axis, ranges)[0], zeros, zeros];
  },
});

// Rounding has no slope, so training looks straight through it, and sees only the clamping.
implementGradient(['QuantizeAndDequantize', 'QuantizeAndDequantizeV2', 'QuantizeAndDequantizeV3'], (_, [dy]) => [dy]);

for (const [forward, backward] of [
  ['FakeQuantWithMinMaxArgs', 'FakeQuantWithMinMaxArgsGradient'],
  ['FakeQuantWithMinMaxVars', 'FakeQuantWithMinMaxVarsGradient'],
  ['FakeQuantWithMinMaxVarsPerChannel', 'FakeQuantWithMinMaxVarsPerChannelGradient'],
  ['QuantizeAndDequantizeV4', 'QuantizeAndDequantizeV4Grad'],
] as const) {
  implementGradient(forward, ({ inputs, attrs }, [dy]) => ops.related(backward, [dy, ...inputs], attrs));
}

implementGradient(['FakeQuantWithMinMaxArgsGradient', 'QuantizeAndDequantizeV4Grad'], ({ type, inputs, attrs }, [dz]) =>
  ops.related(type as OpName, inputs.with(0, dz), attrs).slice(0, 1),
);
