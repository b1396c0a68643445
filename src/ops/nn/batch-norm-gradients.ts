// The gradients of the ops in batch-norm.ts. As in TensorFlow, none flows into or out of the statistics.
import type { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { isChannelsFirst } from './window.js';

const { add, sub, mul, product, widen } = ops;

/** Moves between images and vectors with an entry for each channel, in float32. */
class Channels {
  readonly #axes: Tensor;
  readonly #vectorRank: ops.Size;

  constructor(images: Tensor, attrs: { readonly data_format: string }) {
    const rank = ops.rank(images);
    const isFirst = isChannelsFirst(attrs);
    this.#axes = isFirst ? ops.ints(0, ops.count(rank, 2)) : ops.count(ops.minus(rank, 1));
    this.#vectorRank = isFirst ? ops.minus(rank, 1) : 1;
  }

  /** Makes a vector broadcast against the images. */
  spread(vector: Tensor): Tensor {
    return this.#vectorRank === 1 ? vector : ops.withRank(vector, this.#vectorRank);
  }

  sum(images: Tensor): Tensor {
    return ops.sum(images, this.#axes);
  }

  /** Already spread. */
  mean(images: Tensor): Tensor {
    return emit('Mean', [images, this.#axes], { keep_dims: true });
  }
}

implementGradient(['FusedBatchNorm', 'FusedBatchNormV2', 'FusedBatchNormV3'], (call, [upstream]) => {
  const {
    inputs: [x, scale, , mean, variance],
    outputs,
    attrs,
  } = call;
  if (attrs.is_training) {
    const saved = [outputs[3], outputs[4], outputs.at(-1)!];
    return ops.related('FusedBatchNormGradV3', [upstream, x, scale, ...saved], attrs).slice(0, 3);
  }
  const [channels, dy, inverse] = [new Channels(x, attrs), widen(upstream), ops.rsqrt(add(variance, attrs.epsilon))];
  return ops.ifWanted(
    call,
    () => ops.cast(mul(dy, channels.spread(mul(scale, inverse))), x.dtype),
    () => mul(channels.sum(mul(dy, sub(widen(x), channels.spread(mean)))), inverse),
    () => channels.sum(dy),
  );
});

// With `unit` for the normalized x, the op gives scale * inverse * project(dy), sum(dy * unit) and sum(dy).
implementGradient(
  ['FusedBatchNormGrad', 'FusedBatchNormGradV2', 'FusedBatchNormGradV3'],
  ({ inputs, attrs }, gradients) => {
    const channels = new Channels(inputs[1], attrs);
    const isTraining = attrs.is_training;
    const [dy, x, byDx] = [inputs[0], inputs[1], gradients[0]].map(widen);
    const [scale, byScale, byOffset] = [inputs[2], gradients[1], gradients[2]].map((vector) => channels.spread(vector));
    const centered = sub(x, isTraining ? channels.mean(x) : channels.spread(inputs[3]));
    const variance = isTraining ? channels.mean(ops.square(centered)) : channels.spread(inputs[4]);
    const inverse = ops.rsqrt(add(variance, attrs.epsilon));
    const [unit, factor] = [mul(centered, inverse), mul(scale, inverse)];

    const alongUnit = (v: Tensor): Tensor => channels.mean(mul(v, unit));
    /** Takes out of a gradient what the batch's own mean and variance absorb. */
    const project = (v: Tensor): Tensor => (isTraining ? sub(sub(v, channels.mean(v)), mul(unit, alongUnit(v))) : v);

    const byFactor = mul(byDx, project(dy));
    let byUnit = mul(byScale, dy);
    if (isTraining) byUnit = sub(byUnit, mul(factor, add(mul(byDx, alongUnit(dy)), mul(dy, alongUnit(byDx)))));
    let dx = mul(inverse, project(byUnit));
    if (isTraining) dx = sub(dx, product(unit, factor, inverse, channels.mean(byFactor)));
    const ddy = add(add(mul(factor, project(byDx)), mul(byScale, unit)), byOffset);
    return [ops.cast(ddy, attrs.T), ops.cast(dx, attrs.T), channels.sum(mul(byFactor, inverse))];
  },
);

implementGradient('BatchNormWithGlobalNormalization', ({ inputs: [x, mean, variance, , gamma], attrs }, [dy]) => {
  const axes = ops.count(3);
  const inverse = ops.rsqrt(add(variance, attrs.variance_epsilon));
  const factor = attrs.scale_after_normalization ? mul(inverse, gamma) : inverse;
  const [total, moment] = [ops.sum(dy, axes), ops.sum(mul(dy, sub(x, mean)), axes)];
  return [
    mul(dy, factor),
    product(total, factor, -1),
    product(moment, factor, ops.square(inverse), -0.5),
    total,
    attrs.scale_after_normalization ? mul(moment, inverse) : ops.zerosLike(gamma),
  ];
});
