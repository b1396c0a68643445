// Float ops that few models have, from commoner ones.
import { normalizeAxis } from '../../core/shape.js';
import { numberOf } from '../../core/values.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { expanded, indexed, sliced } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';

const accepts = withT('float32');

defineLowering('FloorDiv', {
  accepts,
  // The last bit of the quotient decides.
  needsHost: true,
  lower: ({ graph, view }, [x, y]) => [graph.map('floor', graph.map('divide', view(x), view(y)))],
});

defineLowering('EuclideanNorm', {
  accepts,
  lower: ({ attrs, apply }, [x, axes]) => [apply('Sqrt', [apply('Sum', [apply('Square', [x]), axes], attrs)])],
});

defineLowering('Cross', {
  accepts,
  lower({ graph, view }, [a, b]) {
    const axis = a.shape.length - 1;
    const product = (i: number, j: number): View =>
      graph.map('multiply', indexed(view(a), axis, i % 3), indexed(view(b), axis, j % 3));
    const parts = [0, 1, 2].map((i) => graph.map('subtract', product(i + 1, i + 2), product(i + 2, i + 1)));
    return [graph.stack(parts, axis)];
  },
});

function logAddExp(g: PrimitiveGraph, a: View, b: View): View {
  const most = g.map('maximum', a, b);
  const gain = g.map('log1p', g.map('exp', g.map('subtract', g.map('minimumOrFirst', a, b), most)));
  return g.map('select', g.map('equal', most, g.float(-Infinity)), most, g.map('add', most, gain));
}

// Each pass doubles the span that an element has taken in.
defineLowering('CumulativeLogsumexp', {
  accepts,
  lower({ attrs: { exclusive, reverse }, graph, view, known }, [x, axisOperand]) {
    const axis = normalizeAxis(numberOf(known(axisOperand), 'axis'), x.shape.length);
    const [length, none] = [x.shape[axis], x.shape.map(() => 0)];
    const delayed = (y: View, span: number): View => {
      const [before, after] = reverse ? [none, none.with(axis, span)] : [none.with(axis, span), none];
      return sliced(graph.pad(y, before, after, graph.float(-Infinity)), axis, reverse ? span : 0, length);
    };
    let sums = exclusive ? delayed(view(x), 1) : view(x);
    for (let span = 1; span < length; span *= 2) sums = logAddExp(graph, sums, delayed(sums, span));
    return [sums];
  },
});

// A row that has a number which is not finite, or whose target is out of range, is not among them.
defineLowering('InTopKV2', {
  lower({ graph: g, view, apply }, [predictions, targets, k]) {
    if (k.shape.length) throw new Refusal('k is not a scalar');
    const [scores, target] = [view(predictions), view(targets)];
    const inside = g.map('minimumInt', g.map('maximumInt', target, g.int(0)), g.int(scores.shape[1] - 1));
    const beats = g.map('less', expanded(g.gather(scores, 1, inside, 1), 1), scores);
    const place = indexed(g.reduce('addInt', g.map('and', beats, g.int(1)), [1]), 1, 0);
    const isFinite = indexed(g.reduce('and', view(apply('IsFinite', [predictions])), [1]), 1, 0);
    return [g.map('and', g.map('and', isFinite, g.map('equalInt', inside, target)), g.map('lessInt', place, view(k)))];
  },
});
