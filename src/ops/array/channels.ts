// What the quantization ops share: a range for the whole tensor or for each channel, and rounding.
import { mergeDims, sizeOf, withRank, withRankAtLeast, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numbersOf } from '../../core/values.js';
import type { Operand } from './operands.js';

/** The shape of the ranges of `input`: a scalar for `axis` -1, and otherwise a vector along that axis. */
export function rangeShape(input: Operand, ranges: readonly Operand[], axis: number): Shape {
  if (axis < -1) throw invalidArgument(`axis must be -1 or more, but is ${axis}`);
  let depth = withRankAtLeast(input.shape, axis + 1, `an input with channels on axis ${axis}`)?.[axis] ?? -1;
  for (const range of ranges) {
    const [length = -1] = withRank(range.shape, axis < 0 ? 0 : 1, 'each end of the range');
    depth = mergeDims(depth, length, 'the numbers of channels and of ranges');
  }
  return axis < 0 ? [] : [depth];
}

/** Visits the runs of elements that share a channel, with `axis` -1 making one channel of everything. */
export function forEachChannelRun(
  shape: Shape,
  axis: number,
  visit: (channel: number, start: number, end: number) => void,
): void {
  const [size, depth, run] = [sizeOf(shape), shape[axis] ?? 1, sizeOf(shape, axis + 1)];
  for (let start = 0, channel = 0; start < size; start += run, channel = (channel + 1) % depth) {
    visit(channel, start, start + run);
  }
}

/** Maps each element by the function of its channel. */
export function mapChannels(input: Tensor, axis: number, maps: readonly ((x: number) => number)[]): Float64Array {
  const values = numbersOf(input);
  const results = Tensor.allocate('float64', input.shape).elements;
  forEachChannelRun(input.shape, axis, (channel, start, end) => {
    const map = maps[channel];
    for (let i = start; i < end; i++) results[i] = map(values[i]);
  });
  return results;
}

export const clamp = (x: number, low: number, high: number): number => Math.max(Math.min(x, high), low);

export const roundHalfAway = (x: number): number => (x < 0 ? -Math.round(-x) : Math.round(x));
