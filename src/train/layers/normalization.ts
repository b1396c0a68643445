import { range } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import type { Input } from '../../eager/execute.js';
import { ops } from '../../eager/ops.js';
import { checkOptions } from '../../core/options.js';
import { fraction, positive } from '../checks.js';
import { currentReplica } from '../replicas.js';
import { widthOf, type Layer, type Scope } from './layer.js';

export interface LayerNormOptions {
  /** Added to the variance. By default 0.001. */
  readonly epsilon?: number;
}

export interface BatchNormOptions extends LayerNormOptions {
  /** The share of the moving statistics that each training step keeps. By default 0.99. */
  readonly momentum?: number;
}

function moments(x: Tensor, axes: number[], keepDims: boolean): [mean: Tensor, variance: Tensor] {
  const mean = ops.mean(x, axes, { keepDims });
  return [mean, ops.mean(ops.squaredDifference(x, mean), axes, { keepDims })];
}

function normalizer(scope: Scope, width: number, epsilon: number): (x: Tensor, mean: Input, variance: Input) => Tensor {
  const [gamma, beta] = [scope.filled('gamma', width, 1), scope.filled('beta', width, 0)];
  return (x, mean, variance) => {
    const scale = ops.mul(ops.rsqrt(ops.addV2(variance, epsilon)), gamma);
    return ops.addV2(ops.mul(ops.sub(x, mean), scale), beta);
  };
}

/** Normalises each channel: by the batch in training, and otherwise by the moving statistics of training. */
export function batchNorm(options: BatchNormOptions = {}): Layer {
  checkOptions('batchNorm', options, { epsilon: 'number', momentum: 'number' });
  const epsilon = positive(options.epsilon ?? 1e-3, 'batchNorm: epsilon');
  const momentum = fraction(options.momentum ?? 0.99, 'batchNorm: momentum');
  return {
    kind: 'batchNorm',
    build(shape, scope) {
      const width = widthOf(shape);
      const normalize = normalizer(scope, width, epsilon);
      const moving = [scope.filled('moving_mean', width, 0, false), scope.filled('moving_variance', width, 1, false)];
      return {
        shape,
        apply(x, { training }) {
          if (!training) return normalize(x, moving[0], moving[1]);
          const batch = moments(x, range(shape.length), false);
          moving.forEach((average, i) =>
            ops.assignSubVariableOp(average.handle, ops.mul(ops.sub(average, batch[i]), 1 - momentum)),
          );
          for (const average of moving) currentReplica()?.statistics.add(average);
          return normalize(x, ...batch);
        },
      };
    },
  };
}

/** Normalises the last axis of each example. */
export function layerNorm(options: LayerNormOptions = {}): Layer {
  checkOptions('layerNorm', options, { epsilon: 'number' });
  const epsilon = positive(options.epsilon ?? 1e-3, 'layerNorm: epsilon');
  return {
    kind: 'layerNorm',
    build(shape, scope) {
      const normalize = normalizer(scope, widthOf(shape), epsilon);
      return { shape, apply: (x) => normalize(x, ...moments(x, [shape.length], true)) };
    },
  };
}
