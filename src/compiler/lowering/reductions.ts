// Reductions, and the softmax and losses that are built from them.
import type { Combiner } from '../../codegen/kernels/lane-ops.js';
import type { DType } from '../../core/dtype.js';
import { normalizeAxis, range, sizeOf } from '../../core/shape.js';
import type { OpName } from '../../kernel/registry.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, expanded } from '../primitives/view.js';
import { alongAxis, channelAxis } from './elementwise.js';
import { defineLowering, withT } from './lowering.js';
import { Pending } from './operand.js';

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

export function mean(graph: PrimitiveGraph, x: View, axes: readonly number[]): View {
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

defineLowering(['ArgMax', 'ArgMin'], {
  accepts: (op) => op.attrs.T === 'float32' && ['int32', 'int64'].includes(op.outputs[0].dtype),
  lower({ op, attrs, graph, view, ints, outputShape }, [input, dimension]) {
    const axis = normalizeAxis(ints(dimension)[0], input.shape.length);
    const x = op.type === 'ArgMax' ? view(input) : graph.map('negate', view(input));
    // The first of the greatest wins. Where all are NaN or minus infinity, that is the very first.
    const greatest = graph.reduce('maximumOrFirst', x, [axis]);
    const positions = alongAxis(graph.sequence(x.shape[axis]), axis, x.shape.length);
    const candidates = graph.map('select', graph.map('equal', x, greatest), positions, graph.int(x.shape[axis]));
    const first = graph.reduce('minimumInt', candidates, [axis]);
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

export const otherAxes = (rank: number, axis: number): number[] => range(rank).toSpliced(axis, 1);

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
    const classes = graph.sequence(logits.shape[1]);
    const isLabel = graph.map('equalInt', expanded(view(labels), 1), classes);
    const picked = graph.gather(logSoftmax, 1, view(labels), 1);
    check(picked);
    return [graph.map('negate', picked), graph.map('subtract', softmax, graph.map('and', isLabel, graph.float(1)))];
  },
});
