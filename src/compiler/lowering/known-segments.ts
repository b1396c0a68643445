// Sorted segments. Their number is that of the last id, so the ids must be known.
import { numbersOf, vector } from '../../core/values.js';
import { sortedSegmentLengths } from '../../ops/math/segment-lengths.js';
import type { View } from '../primitives/primitive.js';
import { alongAxis } from './elementwise.js';
import { defineLowering, withT } from './lowering.js';

const COMBINERS = { SegmentSum: 'add', SegmentMean: 'add', SegmentMax: 'maximum', SegmentMin: 'minimum' } as const;

defineLowering(Object.keys(COMBINERS) as (keyof typeof COMBINERS)[], {
  accepts: withT('float32'),
  sizingInputs: [1],
  needsHost: true,
  lower({ op, graph, view, known }, [data, ids]) {
    const combiner = COMBINERS[op.type as keyof typeof COMBINERS];
    const lengths = sortedSegmentLengths(numbersOf(known(ids))).elements;
    const totals = graph.scatter(combiner, view(data), view(ids), lengths.length);
    const ofRows = (dtype: 'float32' | 'int32', entryOf: (length: number) => number): View =>
      alongAxis(graph.constant(vector(dtype, lengths.map(entryOf))), 0, data.shape.length);
    if (op.type === 'SegmentSum') return [totals];
    if (op.type === 'SegmentMean') {
      const divisors = ofRows('float32', (length) => length || 1);
      return [graph.map('divide', totals, divisors)];
    }
    // An empty segment's extreme is zero.
    const isFilled = ofRows('int32', (length) => (length ? -1 : 0));
    return [graph.map('and', totals, isFilled)];
  },
});
