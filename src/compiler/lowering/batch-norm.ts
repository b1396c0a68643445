// Batch normalization, and its gradient.
import { scalar, vector } from '../../core/values.js';
import type { View } from '../primitives/primitive.js';
import { alongAxis, channelAxis } from './elementwise.js';
import { defineLowering, withT } from './lowering.js';
import { Pending, type Operand } from './operand.js';
import { mean, otherAxes } from './reductions.js';

defineLowering(['FusedBatchNorm', 'FusedBatchNormV2', 'FusedBatchNormV3'], {
  accepts: withT('float32'),
  lower({ op, attrs, graph, view, apply }, [input, scale, offset, oldMean, oldVariance]) {
    const [x, rank] = [view(input), input.shape.length];
    const axis = channelAxis(attrs, rank);
    const perChannel = (operand: Operand): View => alongAxis(view(operand), axis, rank);
    const reserved = op.outputs.slice(5).map(() => scalar('float32', 0));
    const normalize = (center: Operand, variance: Operand): View => {
      const factor = apply('Mul', [
        apply('Rsqrt', [apply('AddV2', [variance, scalar('float32', attrs.epsilon)])]),
        scale,
      ]);
      return graph.map(
        'add',
        graph.map('multiply', graph.map('subtract', x, perChannel(center)), perChannel(factor)),
        perChannel(offset),
      );
    };
    if (!attrs.is_training)
      return [normalize(oldMean, oldVariance), oldMean, oldVariance, oldMean, oldVariance, ...reserved];

    const axes = otherAxes(rank, axis);
    const center = mean(graph, x, axes);
    // Its own copy of the difference, which the reduction can then compute on the spot.
    const deviation = graph.map('subtract', center, x);
    const [newMean, variance] = [center, mean(graph, graph.map('multiply', deviation, deviation), axes)].map(
      (statistic) => new Pending('float32', graph.reshape(statistic, scale.shape)),
    );
    const count = input.size / scale.size;
    const unbiased = apply('Mul', [variance, scalar('float32', count / Math.max(1, count - 1))]);
    const weight = attrs.exponential_avg_factor;
    const blend = (old: Operand, current: Operand): Operand =>
      weight === 1
        ? current
        : apply('AddV2', [
            apply('Mul', [old, scalar('float32', 1 - weight)]),
            apply('Mul', [current, scalar('float32', weight)]),
          ]);
    return [
      normalize(newMean, variance),
      blend(oldMean, newMean),
      blend(oldVariance, unbiased),
      newMean,
      variance,
      ...reserved,
    ];
  },
});

defineLowering(['FusedBatchNormGrad', 'FusedBatchNormGradV2', 'FusedBatchNormGradV3'], {
  accepts: withT('float32'),
  lower({ attrs, graph, view }, [gradient, input, scale, center, variance]) {
    const [dy, rank] = [view(gradient), input.shape.length];
    const axis = channelAxis(attrs, rank);
    const perChannel = (operand: Operand): View => alongAxis(view(operand), axis, rank);
    const inverse = graph.map(
      'divide',
      graph.float(1),
      graph.map('sqrt', graph.map('add', perChannel(variance), graph.float(attrs.epsilon))),
    );
    const normalized = graph.map('multiply', graph.map('subtract', view(input), perChannel(center)), inverse);
    const [dScale, dOffset] = [graph.map('multiply', dy, normalized), dy].map((terms) =>
      graph.reduce('add', terms, otherAxes(rank, axis)),
    );
    const [meanScale, meanOffset] = [dScale, dOffset].map((total) =>
      graph.map('divide', total, graph.float(input.size / scale.size)),
    );
    const throughStatistics = graph.map('add', graph.map('multiply', normalized, meanScale), meanOffset);
    const direct = attrs.is_training ? graph.map('subtract', dy, throughStatistics) : dy;
    const dx = graph.map('multiply', direct, graph.map('multiply', inverse, perChannel(scale)));
    return [
      dx,
      graph.reshape(dScale, scale.shape),
      graph.reshape(dOffset, scale.shape),
      vector('float32', []),
      vector('float32', []),
    ];
  },
});

defineLowering('BatchNormWithGlobalNormalization', {
  accepts: withT('float32'),
  lower({ attrs, apply }, [x, center, variance, offset, scale]) {
    const factor = attrs.scale_after_normalization ? scale : apply('OnesLike', [scale]);
    const options = { epsilon: attrs.variance_epsilon, is_training: false };
    return [apply('FusedBatchNorm', [x, factor, offset, center, variance], options)];
  },
});
