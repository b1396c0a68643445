import { isFloat, type FloatArray } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { sizeOf, withRank, type Shape } from '../../core/shape.js';
import { unimplemented } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, scalar, vector } from '../../core/values.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { expectShape } from './operands.js';
import { fromChannelsLast, toChannelsLast } from './window-walk.js';
import { channelsOf, isChannelsFirst } from './window.js';

/** The shape of `x`, and that of the named vectors, which have an entry for each channel. */
function channelShapes(x: Shape, channelsFirst: boolean, vectors: Record<string, ShapeInput>): [Shape, Shape] {
  const perChannel = Object.entries(vectors).reduce<Shape>(
    (shape, [name, input]) => expectShape(input, shape, name),
    [channelsOf(x, channelsFirst)],
  );
  return [x.with(channelsFirst ? 1 : -1, perChannel[0]), perChannel];
}

/** Kernels take four or five dimensions, whichever of the two the data format spells. */
const imageShape = ({ shape }: ShapeInput, dataFormat: string): Shape =>
  withRank(shape, shape?.length === 4 || shape?.length === 5 ? shape.length : dataFormat.length, 'x');

function channelSums(values: FloatArray, channels: number): Float64Array {
  const sums = allocateArray(Float64Array, channels);
  for (let at = 0; at < values.length; at += channels) for (let c = 0; c < channels; c++) sums[c] += values[at + c];
  return sums;
}

/** For each channel, the sum of `(a - aCenter) * (b - bCenter)`. */
function centeredProducts(a: FloatArray, aCenter: FloatArray, b: FloatArray, bCenter: FloatArray): Float64Array {
  const channels = aCenter.length;
  const sums = allocateArray(Float64Array, channels);
  for (let at = 0; at < a.length; at += channels) {
    for (let c = 0; c < channels; c++) sums[c] += (a[at + c] - aCenter[c]) * (b[at + c] - bCenter[c]);
  }
  return sums;
}

const inverseDeviations = (variance: FloatArray, epsilon: number): Float64Array =>
  Float64Array.from(variance, (value) => 1 / Math.sqrt(value + epsilon));

function normalize(input: Tensor, mean: FloatArray, factor: FloatArray, offset: FloatArray): Tensor {
  const result = Tensor.allocate(input.dtype, input.shape);
  const x = floatsOf(input);
  const y = floatsOf(result);
  const channels = mean.length;
  for (let at = 0; at < x.length; at += channels) {
    for (let c = 0; c < channels; c++) y[at + c] = (x[at + c] - mean[c]) * factor[c] + offset[c];
  }
  return result;
}

implementShapeChecked(['FusedBatchNorm', 'FusedBatchNormV2', 'FusedBatchNormV3'], {
  shape({ attrs, inputs: [x, scale, offset, mean, variance], outputTypes }) {
    const usesEstimates = !attrs.is_training || attrs.exponential_avg_factor !== 1;
    withRank(mean.shape, 1, 'mean');
    withRank(variance.shape, 1, 'variance');
    const vectors = { scale, offset, ...(usesEstimates ? { mean, variance } : {}) };
    const [y, perChannel] = channelShapes(imageShape(x, attrs.data_format), isChannelsFirst(attrs), vectors);
    return [y, perChannel, perChannel, perChannel, perChannel, null].slice(0, outputTypes.length);
  },
  kernel({ attrs }, [input, ...vectors], shapes) {
    const { is_training: isTraining, exponential_avg_factor: weight } = attrs;
    const channelsFirst = isChannelsFirst(attrs);
    const [scale, offset, oldMean, oldVariance] = vectors.map(floatsOf);
    const x = toChannelsLast(input, channelsFirst);
    const count = sizeOf(x.shape, 0, x.shape.length - 1);
    let [mean, variance, newMean, newVariance] = [oldMean, oldVariance, oldMean, oldVariance];
    // An empty batch has no statistics, even for inference: they come out as NaN.
    if (isTraining || !count) {
      const values = floatsOf(x);
      mean = channelSums(values, scale.length).map((sum) => sum / count);
      variance = centeredProducts(values, mean, values, mean).map((sum) => sum / count);
      const blend = (old: FloatArray, current: FloatArray): FloatArray =>
        weight === 1 ? current : current.map((value, c) => (1 - weight) * old[c] + weight * value);
      const besselCorrection = count / Math.max(1, count - 1);
      newMean = blend(oldMean, mean);
      newVariance = blend(
        oldVariance,
        variance.map((value) => value * besselCorrection),
      );
    }
    const factor = inverseDeviations(variance, attrs.epsilon).map((value, c) => value * scale[c]);
    return [
      fromChannelsLast(normalize(x, mean, factor, offset), channelsFirst),
      ...[newMean, newVariance, mean, variance].map((values) => vector('float32', values)),
      scalar('float32', 0),
    ].slice(0, shapes.length);
  },
});

implementShapeChecked(['FusedBatchNormGrad', 'FusedBatchNormGradV2', 'FusedBatchNormGradV3'], {
  shape({ attrs, inputs: [gradient, x, scale, reserve_space_1, reserve_space_2] }) {
    const shape = expectShape(gradient, imageShape(x.shape ? x : gradient, attrs.data_format), 'y_backprop');
    const [dx, perChannel] = channelShapes(shape, isChannelsFirst(attrs), { scale, reserve_space_1, reserve_space_2 });
    return [dx, perChannel, perChannel, [0], [0]];
  },
  kernel({ attrs }, [upstream, input, ...vectors]) {
    const channelsFirst = isChannelsFirst(attrs);
    const [scale, mean, variance] = vectors.map(floatsOf);
    const channels = scale.length;
    const gradient = toChannelsLast(upstream, channelsFirst);
    const dy = floatsOf(gradient);
    const x = floatsOf(toChannelsLast(input, channelsFirst));
    const zeros = allocateArray(Float64Array, channels);
    const inverse = inverseDeviations(variance, attrs.epsilon);
    const factor = inverse.map((value, c) => value * scale[c]);
    const dOffset = channelSums(dy, channels);
    const dScale = centeredProducts(dy, zeros, x, mean).map((sum, c) => sum * inverse[c]);
    const result = attrs.is_training
      ? Tensor.allocate('float32', gradient.shape)
      : normalize(gradient, zeros, factor, zeros);
    if (attrs.is_training) {
      const dx = floatsOf(result);
      const count = dy.length / channels;
      for (let at = 0; at < dx.length; at += channels) {
        for (let c = 0; c < channels; c++) {
          const throughStatistics = (dOffset[c] + (x[at + c] - mean[c]) * inverse[c] * dScale[c]) / count;
          dx[at + c] = factor[c] * (dy[at + c] - throughStatistics);
        }
      }
    }
    return [
      fromChannelsLast(result, channelsFirst),
      ...[dScale, dOffset, [], []].map((values) => vector('float32', values)),
    ];
  },
});

implementShapeChecked('BatchNormWithGlobalNormalization', {
  shape({ attrs, inputs: [t, m, v, beta, gamma] }) {
    if (!isFloat(attrs.T)) throw unimplemented(`${attrs.T} values cannot be normalized`);
    return [channelShapes(withRank(t.shape, 4, 't'), false, { m, v, beta, gamma })[0]];
  },
  kernel({ attrs }, [x, ...vectors]) {
    const [mean, variance, beta, gamma] = vectors.map(floatsOf);
    const inverse = inverseDeviations(variance, attrs.variance_epsilon);
    const factor = attrs.scale_after_normalization ? inverse.map((value, c) => value * gamma[c]) : inverse;
    return [normalize(x, mean, factor, beta)];
  },
});
