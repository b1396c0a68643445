// Reductions over segments whose ids come in any order.
import { GREATEST_FINITE } from '../../core/dtype.js';
import { Refusal } from '../primitives/primitive.js';
import { sliced } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';

const COMBINERS = { UnsortedSegmentSum: 'add', UnsortedSegmentMax: 'maximum', UnsortedSegmentMin: 'minimum' } as const;
type Name = keyof typeof COMBINERS;

defineLowering(Object.keys(COMBINERS) as Name[], {
  accepts: withT('float32'),
  lower({ op, graph, view, outputShape, check }, [data, ids]) {
    if (!graph.isForHost) throw new Refusal('a GPU would add its rows in no fixed order');
    const combiner = COMBINERS[op.type as Name];
    const [count, ...row] = outputShape();
    const given = graph.reshape(view(ids), [ids.size]);
    // A negative id is skipped, so it gets a row past the last. One that is too large must still fail.
    const checked = graph.map('select', graph.map('lessInt', given, graph.int(count)), given, graph.int(-1));
    const targets = graph.map('select', graph.map('lessInt', given, graph.int(0)), graph.int(count), checked);
    const rows = graph.reshape(view(data), [ids.size, ...row]);
    const totals = sliced(graph.scatter(combiner, rows, targets, count + 1), 0, 0, count);
    check(totals);
    if (combiner === 'add') return [totals];
    // An empty segment's extreme is the farthest finite value.
    return [graph.map(combiner, totals, graph.float((combiner === 'minimum' ? 1 : -1) * GREATEST_FINITE.float32!))];
  },
});
