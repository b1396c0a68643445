// The ranges that the fake quantization ops round to.
import { GREATEST_FINITE, type DType } from '../../core/dtype.js';
import { rounderOf } from '../../core/half.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { floatsOf, listOf, scalar } from '../../core/values.js';
import type { AttrsOf } from '../../kernel/registry.js';
import { clamp } from './channels.js';

const float = Math.fround;

export type Ranged = AttrsOf<'FakeQuantWithMinMaxVars'>;

/** A range, moved so that zero falls on a level. */
export interface Nudged {
  readonly low: number;
  readonly high: number;
  readonly step: number;
  readonly inverseStep: number;
  /** The level of zero, counted from `low`. */
  readonly zero: number;
}

export function outerLevels({ num_bits: bits, narrow_range: isNarrow }: Ranged): [first: number, last: number] {
  if (bits < 2 || bits > 16) throw invalidArgument(`num_bits must be from 2 to 16, but is ${bits}`);
  return [isNarrow ? 1 : 0, 2 ** bits - 1];
}

/** One for each channel; null where the range is [0, 0], as it is before any training. */
export function nudgedRanges([mins, maxes]: readonly Tensor[], attrs: Ranged): (Nudged | null)[] {
  const [first, last] = outerLevels(attrs);
  return listOf(mins).map((min, channel) => {
    const max = floatsOf(maxes)[channel];
    if (min === 0 && max === 0) return null;
    const width = float(max - min);
    const step = float(width / (last - first));
    const level = Math.round(clamp(float(first - float(min / step)), first, last));
    const [low, high] = [float((first - level) * step), float((last - level) * step)];
    const inverseStep = float((last - first) / width);
    return { low, high, step, inverseStep, zero: Math.floor(float(float(-low * inverseStep) + 0.5)) };
  });
}

export function rangeInAttrs(attrs: AttrsOf<'FakeQuantWithMinMaxArgs'>): (Nudged | null)[] {
  if (!(attrs.min < attrs.max)) throw invalidArgument(`min, ${attrs.min}, must be less than max, ${attrs.max}`);
  return nudgedRanges([scalar('float32', attrs.min), scalar('float32', attrs.max)], attrs);
}

export type Scaling = Omit<AttrsOf<'QuantizeAndDequantizeV2'>, 'T'>;
export type SymmetricLevels = Readonly<Record<'low' | 'high' | 'scale' | 'step', number>>;

/** Evenly spaced levels, with one at zero, that reach both `min` and `max`. */
export function symmetricLevels(dtype: DType, min: number, max: number, scaling: Scaling): SymmetricLevels {
  // Which level a value lands on depends on each step being rounded as TensorFlow rounds it.
  const narrow = rounderOf(dtype);
  const count = 2 ** (scaling.num_bits - Number(scaling.signed_input));
  const [first, last] = [scaling.signed_input ? Number(scaling.narrow_range) - count : 0, count - 1].map(narrow);
  const scaleFor = (level: number, end: number): number =>
    level * end > 0 ? narrow(level / end) : GREATEST_FINITE[dtype]!;
  const minDecides = scaleFor(first, min) < scaleFor(last, max);
  const [level, end] = minDecides ? [first, min] : [last, max];
  const [scale, step] = [scaleFor(level, end), narrow(end / level)];
  const [low, high] = minDecides ? [min, narrow(last * step)] : [narrow(first * step), max];
  return { low, high, scale, step };
}
