// Reductions, and the normalisations that are built from them.
import type { Combiner } from '../../codegen/kernels/lane-ops.js';
import type { DType } from '../../core/dtype.js';
import { normalizeAxis, range, sizeOf } from '../../core/shape.js';
import { scalar, vector } from '../../core/values.js';
import type { OpName } from '../../kernel/registry.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, expanded } from '../primitives/view.js';
import { alongAxis, channelAxis } from './elementwise.js';
import { defineLowering, withT } from './lowering.js';
import { Pending, type Operand } from './operand.js';

const COMBINERS = {
  Sum: { float32: 'add', int32: 'addInt' },
  Mean: { float32: 'add' },
  Prod: { float32: 'multiply', int32: 'multiplyInt' },
  Max: { float32: 'maximum', int32: 'maximumInt', int64: 'maximumInt' },
  Min: { float32: 'minimum', int32: 'minimumInt', int64: 'minimumInt' },
  All: { bool: 'and' },
  Any: { bool: 'or' },
} satisfies Partial<Record<OpName, Partial<Record<DType, Combiner>>>>;

const combinerOf = (name: string, dtype: DType): Combiner | undefined =>
  (COMBINERS[name as keyof typeof COMBINERS] as Partial<Record<DType, Combiner>>)[dtype];

function mean(graph: PrimitiveGraph, x: View, axes: readonly number[]): View {
  const total = graph.reduce('add', x, axes);
  return graph.map('divide', total, graph.float(sizeOf(x.shape) / sizeOf(total.shape)));
}

defineLowering(Object.keys(COMBINERS) as (keyof typeof COMBINERS)[], {
  accepts: (op) => combinerOf(op.type, op.inputs[0].dtype) !== undefined,
  lower({ op, graph, view, ints, outputShape }, [x, axesOperand]) {
    const axes = ints(axesOperand).map((axis) => normalizeAxis(axis, x.shape.length));
    if (new Set(axes).size < axes.length) throw new Refusal('an axis is named twice');
    const total =
      op.type === 'Mean' ? mean(graph, view(x), axes) : graph.reduce(combinerOf(op.type, x.dtype)!, view(x), axes);
    return [graph.reshape(total, outputShape())];
  },
});

/** Each element's own position along `axis`. */
export const positionsAlong = (graph: PrimitiveGraph, { shape }: View, axis: number): View =>
  alongAxis(graph.constant(vector('int32', range(shape[axis]))), axis, shape.length);

/** The first of the `positions` along `axis` at which `mask` is set, or else the length of the axis. */
export function firstWhere(graph: PrimitiveGraph, mask: View, positions: View, axis: number): View {
  const candidates = graph.map('select', mask, positions, graph.int(mask.shape[axis]));
  return graph.reduce('minimumInt', candidates, [axis]);
}

defineLowering(['ArgMax', 'ArgMin'], {
  accepts: (op) => op.attrs.T === 'float32' && ['int32', 'int64'].includes(op.outputs[0].dtype),
  lower({ op, attrs, graph, view, ints, outputShape }, [input, dimension]) {
    const axis = normalizeAxis(ints(dimension)[0], input.shape.length);
    const x = op.type === 'ArgMax' ? view(input) : graph.map('negate', view(input));
    // The first of the greatest wins. Where all are NaN or minus infinity, that is the very first.
    const greatest = graph.reduce('maximumOrFirst', x, [axis]);
    const first = firstWhere(graph, graph.map('equal', x, greatest), positionsAlong(graph, x, axis), axis);
    const winner = graph.map('and', graph.map('less', graph.float(-Infinity), greatest), first);
    return [new Pending(attrs.output_type, graph.reshape(winner, outputShape()), input.shape[axis])];
  },
});

defineLowering('L2Loss', {
  accepts: withT('float32'),
  lower({ graph, view }, [x]) {
    const flat = graph.reshape(view(x), [x.size]);
    return [graph.map('multiply', graph.dot(flat, flat, 0), graph.float(0.5))];
  },
});

const otherAxes = (rank: number, axis: number): number[] => range(rank).toSpliced(axis, 1);

defineLowering('BiasAddGrad', {
  accepts: withT('float32'),
  lower({ attrs, graph, view, outputShape }, [dy]) {
    const rank = dy.shape.length;
    return [graph.reshape(graph.reduce('add', view(dy), otherAxes(rank, channelAxis(attrs, rank))), outputShape())];
  },
});

/** Each is computed only if it is used. */
function softmaxOf(graph: PrimitiveGraph, logits: View): { softmax: View; logSoftmax: View } {
  const last = [logits.shape.length - 1];
  const shifted = graph.map('subtract', logits, graph.reduce('maximumOrFirst', logits, last));
  const powers = graph.map('boundedExp', shifted);
  const total = graph.reduce('add', powers, last);
  return {
    softmax: graph.map('multiply', powers, graph.map('divide', graph.float(1), total)),
    logSoftmax: graph.map('subtract', shifted, graph.map('log', total)),
  };
}

defineLowering(['Softmax', 'LogSoftmax'], {
  accepts: withT('float32'),
  lower: ({ op, graph, view }, [logits]) => [
    softmaxOf(graph, view(logits))[op.type === 'Softmax' ? 'softmax' : 'logSoftmax'],
  ],
});

defineLowering('SoftmaxCrossEntropyWithLogits', {
  accepts: withT('float32'),
  lower({ graph, view, outputShape }, [logits, labels]) {
    const { softmax, logSoftmax } = softmaxOf(graph, broadcastTo(view(logits), outputShape(1)));
    const loss = graph.reduce('add', graph.map('multiply', view(labels), graph.map('negate', logSoftmax)), [1]);
    return [graph.reshape(loss, outputShape()), graph.map('subtract', softmax, view(labels))];
  },
});

defineLowering('SparseSoftmaxCrossEntropyWithLogits', {
  accepts: withT('float32'),
  lower({ graph, view, check }, [logits, labels]) {
    const { softmax, logSoftmax } = softmaxOf(graph, view(logits));
    const classes = graph.constant(vector('int32', range(logits.shape[1])));
    const isLabel = graph.map('equalInt', expanded(view(labels), 1), classes);
    const picked = graph.gather(logSoftmax, 1, view(labels), 1);
    check(picked);
    return [graph.map('negate', picked), graph.map('subtract', softmax, graph.map('and', isLabel, graph.float(1)))];
  },
});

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
