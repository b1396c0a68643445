// Transforms over the last one, two or three axes, computed in float64 one axis at a time.
import type { DType } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { denseLayout, extractBox } from '../../core/movement.js';
import { sameShape, sizeOf, withRankAtLeast, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, listOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { Environment } from '../../kernel/context.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { complexFft, realFft } from '../../numerics/fft.js';
import * as ops from '../algebra/index.js';
import { sizesIn } from '../nn/operands.js';

const binsFor = (length: number): number => (length > 0 ? Math.floor(length / 2) + 1 : length);

/** Transforms each line along `axis`. The inverse divides by the length. */
function transformAxis(input: Tensor, axis: number, inverse: boolean, dtype: DType, environment: Environment): Tensor {
  const result = Tensor.allocate(dtype, input.shape);
  const [source, target] = [input, result].map(floatsOf);
  const length = input.shape[axis];
  const step = 2 * sizeOf(input.shape, axis + 1);
  const transform = complexFft(length, inverse);
  const scale = inverse ? 1 / length : 1;
  const line = allocateArray(Float64Array, 2 * length);
  for (let block = 0; block < source.length; block += length * step) {
    for (let start = block; start < block + step; start += 2) {
      environment.checkDeadline();
      for (let i = 0, at = start; i < line.length; i += 2, at += step) {
        line[i] = source[at];
        line[i + 1] = source[at + 1];
      }
      transform(line);
      for (let i = 0, at = start; i < line.length; i += 2, at += step) {
        target[at] = line[i] * scale;
        target[at + 1] = line[i + 1] * scale;
      }
    }
  }
  return result;
}

/** Transforms the axes from `first` up to `end`, and rounds to `dtype` only after the last. */
function transformAxes(
  input: Tensor,
  first: number,
  end: number,
  inverse: boolean,
  dtype: DType,
  environment: Environment,
): Tensor {
  for (let axis = first; axis < end; axis++) {
    input = transformAxis(input, axis, inverse, axis === end - 1 ? dtype : 'complex128', environment);
  }
  return input;
}

/** Fills each innermost row of `result` from the same row of `input`. */
function mapRows(
  input: Tensor,
  result: Tensor,
  scale: number,
  transform: (from: Float64Array, to: Float64Array) => void,
  environment: Environment,
): Tensor {
  const source = floatsOf(input);
  const target = floatsOf(result);
  const rows = sizeOf(input.shape, 0, input.shape.length - 1);
  const from = allocateArray(Float64Array, source.length / rows);
  const to = allocateArray(Float64Array, target.length / rows);
  for (let row = 0; row < rows; row++) {
    environment.checkDeadline();
    for (let i = 0, at = row * from.length; i < from.length; i++) from[i] = source[at + i];
    transform(from, to);
    for (let i = 0, at = row * to.length; i < to.length; i++) target[at + i] = to[i] * scale;
  }
  return result;
}

/** The leading part of each of the last axes. */
function cropped(input: Tensor, sizes: Shape): Tensor {
  const shape = [...input.shape.slice(0, -sizes.length), ...sizes];
  return sameShape(shape, input.shape) ? input : extractBox(input, shape, denseLayout(input.shape));
}

const withBins = (lengths: Shape): Shape => lengths.with(-1, binsFor(lengths[lengths.length - 1]));

function realTransformShape([input, fftLength]: readonly ShapeInput[], rank: number, inverse: boolean): PartialShape {
  const shape = withRankAtLeast(input.shape, rank, 'the input');
  const lengths = sizesIn(fftLength, rank, 'fft_length');
  if (!shape) return null;
  (inverse ? withBins(lengths) : lengths).forEach((needed, i) => {
    const axis = shape.length - rank + i;
    if (shape[axis] > 0 && shape[axis] < needed) {
      throw invalidArgument(`dimension ${axis} of the input must be at least ${needed}, but is ${shape[axis]}`);
    }
  });
  return [...shape.slice(0, -rank), ...(inverse ? lengths : withBins(lengths))];
}

const RANKS = [
  ['', 1],
  ['2D', 2],
  ['3D', 3],
] as const;

for (const [suffix, rank] of RANKS) {
  for (const [name, inverse] of [
    [`FFT${suffix}`, false],
    [`IFFT${suffix}`, true],
  ] as const) {
    implementShapeChecked(name, {
      shape: ({ inputs: [input] }) => [withRankAtLeast(input.shape, rank, 'the input')],
      kernel: ({ environment }, [input], [{ length }]) => [
        input.size ? transformAxes(input, length - rank, length, inverse, input.dtype, environment) : input,
      ],
    });
  }

  implementShapeChecked(`RFFT${suffix}`, {
    shape: ({ inputs }) => [realTransformShape(inputs, rank, false)],
    kernel({ attrs: { Tcomplex }, environment }, [input, fftLength], [shape]) {
      if (!input.size || !sizeOf(shape)) return [Tensor.allocate(Tcomplex, shape)];
      const lengths = listOf(fftLength);
      const bins = Tensor.allocate(rank === 1 ? Tcomplex : 'complex128', shape);
      mapRows(cropped(input, lengths), bins, 1, realFft(lengths[rank - 1]).forward, environment);
      return [transformAxes(bins, shape.length - rank, shape.length - 1, false, Tcomplex, environment)];
    },
  });

  implementShapeChecked(`IRFFT${suffix}`, {
    shape: ({ inputs }) => [realTransformShape(inputs, rank, true)],
    kernel({ attrs: { Treal }, environment }, [input], [shape]) {
      const result = Tensor.allocate(Treal, shape);
      if (!input.size || !result.size) return [result];
      const last = shape.length - 1;
      const spectrum = cropped(input, withBins(shape.slice(-rank)));
      const bins = transformAxes(spectrum, shape.length - rank, last, true, 'complex128', environment);
      return [mapRows(bins, result, 1 / shape[last], realFft(shape[last]).inverse, environment)];
    },
  });
}

for (const [suffix, rank] of RANKS) {
  const points = (signal: Tensor, dtype: DType): Tensor => ops.cast(ops.size(signal, -rank), dtype);
  const adjoint = (bins: Tensor): Tensor => ops.mul(emit(`IFFT${suffix}`, [bins]), points(bins, bins.dtype));

  implementGradient(`FFT${suffix}`, (_, [dy]) => [adjoint(dy)]);
  implementGradient(`IFFT${suffix}`, (_, [dy]) => [ops.div(emit(`FFT${suffix}`, [dy]), points(dy, dy.dtype))]);

  // The real transforms crop their input, and the forward one its output too. Zeros stand for what was cut off.
  implementGradient(`RFFT${suffix}`, ({ inputs: [x, lengths] }, [dy]) => {
    if (ops.size(x) === 0) return [ops.zerosLike(x)];
    const bins = ops.placed(dy, ops.ints(ops.dims(dy, 0, -rank), lengths));
    const dx = ops.cast(adjoint(bins), x.dtype);
    const width = ops.dim(x, -1);
    // TensorFlow has no gradient for a cropped input, unless rows are cropped to one point. Then it spreads that
    // point's gradient, enlarged, over the row: a defect, but the answer that a graph has there.
    if (rank < 3 && ops.dim(dx, -1) === 1 && typeof width === 'number') {
      return [
        ops.placed(ops.mul(dx, emit('Fill', [ops.ints(width), ops.cast((width + 1) / 2, x.dtype)])), ops.dims(x)),
      ];
    }
    return [ops.placed(dx, ops.dims(x))];
  });

  implementGradient(`IRFFT${suffix}`, ({ inputs: [x, lengths] }, [dy]) => {
    if (ops.size(x) === 0) return [ops.zerosLike(x)];
    const bins = emit(`RFFT${suffix}`, [dy, lengths], { Tcomplex: x.dtype });
    // A bin counts twice, unless it is its own mirror image.
    const phases = emit('FloorMod', [ops.mul(ops.count(ops.dim(bins, -1)), 2), ops.dim(dy, -1)]);
    const weights = ops.div(ops.cast(ops.where(ops.equal(phases, 0), 1, 2), x.dtype), points(dy, x.dtype));
    return [ops.placed(ops.mul(bins, weights), ops.dims(x))];
  });
}
