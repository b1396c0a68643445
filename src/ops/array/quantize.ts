// Converting between floats and the quantized dtypes. Each step rounds to float32, as it does in TensorFlow.
import { GREATEST_FINITE, integerRange, type DType } from '../../core/dtype.js';
import type { Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { fromNumbers, listOf } from '../../core/values.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { roundHalfToEven } from '../math/unary.js';
import { clamp, mapChannels, rangeShape, roundHalfAway } from './channels.js';
import { lenientScalar } from './operands.js';

const float = Math.fround;

const levelsOf = (dtype: DType): number[] => integerRange(dtype).map(Number);

/** Each channel's range, and the shape of the ranges. */
function rangesOf([input, ...ends]: readonly Tensor[], axis: number): { shape: Shape; ranges: number[][] } {
  const shape = rangeShape(input, axis < 0 ? ends.map(lenientScalar) : ends, axis);
  const [mins, maxes] = ends.map(listOf);
  return { shape, ranges: mins.map((min, channel) => [min, maxes[channel]]) };
}

interface Quantizer {
  /** The range that the levels really stand for. */
  readonly min: number;
  readonly max: number;
  readonly map: (x: number) => number;
}

function scaledQuantizer(min: number, max: number, attrs: AttrsOf<'QuantizeV2'>): Quantizer {
  const [least, greatest] = levelsOf(attrs.T);
  const [first, last] = [least + Number(attrs.narrow_range), greatest].map(float);
  const scaleFor = (level: number, end: number): number => (level * end > 0 ? float(level / end) : Infinity);
  const scale = Math.min(scaleFor(first, min), scaleFor(last, max), GREATEST_FINITE.float32!);
  const [low, high] = [float(first / scale), float(last / scale)];
  const round = attrs.round_mode === 'HALF_TO_EVEN' ? roundHalfToEven : roundHalfAway;
  return { min: low, max: high, map: (x) => round(float(clamp(x, low, high) * scale)) };
}

function quantizerFor([givenMin, givenMax]: readonly number[], attrs: AttrsOf<'QuantizeV2'>): Quantizer {
  if (givenMax < givenMin) throw invalidArgument(`min_range, ${givenMin}, must not exceed max_range, ${givenMax}`);
  // The range always holds zero, and has some width.
  const min = Math.min(0, givenMin);
  const leastWidth = float(Math.max(1, Math.abs(givenMin), Math.abs(givenMax)) * attrs.ensure_minimum_range);
  const max = Math.max(0, givenMax, float(min + leastWidth));
  if (attrs.mode === 'SCALED') return scaledQuantizer(min, max, attrs);
  const [first, last] = levelsOf(attrs.T);
  const scale = max === min ? 0 : float((last - first) / float(max - min));
  if (attrs.mode === 'MIN_FIRST') {
    const offset = float(roundHalfAway(float(min * scale)) - first);
    return { min, max, map: (x) => Math.min(float(roundHalfAway(float(x * scale)) - offset), 2 ** 31 - 128) };
  }
  // The product is not rounded, because TensorFlow fuses it with the addition.
  const fromMin = (x: number): number => float(clamp(x, min, max) - min) * scale;
  return { min, max, map: first ? (x) => roundHalfAway(float(fromMin(x) + first)) : (x) => float(fromMin(x) + 0.5) };
}

implementOp('QuantizeV2', {
  shape({ inputs: [input, ...ends], attrs }) {
    const shape = rangeShape(input, ends, attrs.axis);
    return [input.shape, shape, shape];
  },
  kernel({ attrs }, inputs) {
    if (attrs.round_mode === 'HALF_TO_EVEN' && attrs.mode !== 'SCALED') {
      throw invalidArgument(`round_mode HALF_TO_EVEN needs mode SCALED, not ${attrs.mode}`);
    }
    const { shape, ranges } = rangesOf(inputs, attrs.axis);
    const quantizers = ranges.map((range) => quantizerFor(range, attrs));
    const [first, last] = levelsOf(attrs.T);
    const maps = quantizers.map(
      ({ map }) =>
        (x: number) =>
          clamp(map(x), first, last),
    );
    return [
      fromNumbers(attrs.T, inputs[0].shape, mapChannels(inputs[0], attrs.axis, maps)),
      fromNumbers(
        'float32',
        shape,
        quantizers.map(({ min }) => min),
      ),
      fromNumbers(
        'float32',
        shape,
        quantizers.map(({ max }) => max),
      ),
    ];
  },
});

function dequantizerFor([min, max]: readonly number[], attrs: AttrsOf<'Dequantize'>): (level: number) => number {
  const [first, last] = levelsOf(attrs.T);
  if (attrs.mode === 'SCALED') {
    const step = float(first ? Math.max(min / (first + Number(attrs.narrow_range)), max / last) : max / last);
    return (level) => float(level) * step;
  }
  const step = float(float(max - min) / (last - first));
  if (attrs.mode === 'MIN_COMBINED') return (level) => float(float(float(level) - first) * step) + min;
  const start = max === min ? min : float(roundHalfAway(float(min / step)) * step);
  return (level) => float(start - float(first * step)) + float(float(level) * step);
}

implementOp('Dequantize', {
  shape({ inputs: [input, ...ends], attrs }) {
    rangeShape(input, ends, attrs.axis);
    return [input.shape];
  },
  kernel({ attrs }, inputs) {
    const maps = rangesOf(inputs, attrs.axis).ranges.map((range) => dequantizerFor(range, attrs));
    return [fromNumbers(attrs.dtype, inputs[0].shape, mapChannels(inputs[0], attrs.axis, maps))];
  },
});
