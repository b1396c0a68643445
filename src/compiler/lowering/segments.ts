// Reductions into rows that indices name, in any order.
import { GREATEST_FINITE } from '../../core/dtype.js';
import { sizeOf } from '../../core/shape.js';
import { Refusal } from '../primitives/primitive.js';
import { sliced } from '../primitives/view.js';
import { reportsBadIndices, rowsAt } from './gathers.js';
import { defineLowering, withT } from './lowering.js';

const COMBINERS = {
  UnsortedSegmentSum: { float32: 'add', int32: 'addInt' },
  UnsortedSegmentMax: { float32: 'maximum', int32: 'maximumInt' },
  UnsortedSegmentMin: { float32: 'minimum', int32: 'minimumInt' },
} as const;
type Name = keyof typeof COMBINERS;

defineLowering(Object.keys(COMBINERS) as Name[], {
  accepts: withT('float32', 'int32'),
  needsHost: true,
  lower({ op, graph, view, outputShape, check }, [data, ids]) {
    const combiner = COMBINERS[op.type as Name][data.dtype as 'float32' | 'int32'];
    const [count, ...row] = outputShape();
    const given = graph.reshape(view(ids), [ids.size]);
    // A negative id is skipped, so it gets a row past the last. One that is too large must still fail.
    const checked = graph.map('select', graph.map('lessInt', given, graph.int(count)), given, graph.int(-1));
    const targets = graph.map('select', graph.map('lessInt', given, graph.int(0)), graph.int(count), checked);
    const rows = graph.reshape(view(data), [ids.size, ...row]);
    const totals = sliced(graph.scatter(combiner, rows, targets, count + 1), 0, 0, count);
    check(totals);
    if (combiner !== 'maximum' && combiner !== 'minimum') return [totals];
    // An empty segment's extreme is the farthest finite value.
    return [graph.map(combiner, totals, graph.float((combiner === 'minimum' ? 1 : -1) * GREATEST_FINITE.float32!))];
  },
});

defineLowering('ScatterNd', {
  accepts: (op) => withT('float32', 'int32')(op) && reportsBadIndices(op),
  needsHost: true,
  lower({ graph, view, outputShape, check }, [indices, updates]) {
    if (indices.shape.length < 2) throw new Refusal('its indices are a vector');
    const [shape, depth] = [outputShape(), indices.shape.at(-1)!];
    const [count, sizes] = [indices.size / depth, shape.slice(0, depth)];
    const targets = graph.reshape(rowsAt(graph, view(indices), sizes), [count]);
    const totals = graph.scatter(
      updates.dtype === 'float32' ? 'add' : 'addInt',
      graph.reshape(view(updates), [count, ...shape.slice(depth)]),
      targets,
      sizeOf(sizes),
    );
    check(totals);
    return [graph.reshape(totals, shape)];
  },
});
