// Searches in sorted rows, which count the bounds that a key is past instead of halving them.
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { expanded, indexed, sliced } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';
import { Pending } from './operand.js';

/** A longer row is searched by blocks: first among their last bounds, and then in one of them. */
const [MOST_COUNTED, BLOCK] = [128, 32];

/** `bounds` are `[row, bound]`, and `keys` are `[row, key]`. */
function placesAmong(g: PrimitiveGraph, isPast: 'less' | 'lessOrEqual', bounds: View, keys: View): View {
  const [rows, length] = bounds.shape;
  // A mask is -1.
  const minusCount = (candidates: View): View =>
    g.reshape(g.reduce('addInt', g.map(isPast, candidates, expanded(keys, 2)), [2]), keys.shape);
  if (length <= MOST_COUNTED) return g.map('subtractInt', g.int(0), minusCount(expanded(bounds, 1)));
  const count = Math.ceil(length / BLOCK);
  const blocks = g.reshape(g.pad(bounds, [0, 0], [0, count * BLOCK - length], g.float(NaN)), [rows, count, BLOCK]);
  const block = placesAmong(g, isPast, g.materialize(sliced(indexed(blocks, 2, BLOCK - 1), 1, 0, count - 1)), keys);
  return g.map('subtractInt', g.map('multiplyInt', block, g.int(BLOCK)), minusCount(g.gather(blocks, 1, block, 1)));
}

defineLowering(['LowerBound', 'UpperBound'], {
  accepts: withT('float32'),
  needsHost: true,
  lower({ op, attrs, graph: g, view, assume }, inputs) {
    const [bounds, keys] = inputs.map(view);
    const length = bounds.shape[1];
    // Counting finds what halving does only where all are in order.
    const [earlier, later] =
      length > 1 ? [0, 1].map((first) => sliced(bounds, 1, first, length - 1)) : [bounds, bounds];
    assume(g.map('lessOrEqual', earlier, later));
    assume(g.map('equal', keys, keys));
    const places = placesAmong(g, op.type === 'LowerBound' ? 'less' : 'lessOrEqual', bounds, keys);
    return [new Pending(attrs.out_type, places, length)];
  },
});
