// Remainders of floats. They are exact, as C's are, and need no fused multiply-add for it.
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { defineLowering, withT } from './lowering.js';
import { halvesOf, isNegative, isPositive, times, withSignOf } from './shorthand.js';

/** A whole number up to this has an exact product with half of a float. */
const DIGIT = 2 ** 12;
/** Between these, no part of a divisor underflows, and no multiple of it overflows. */
const [LEAST_DIVISOR, MOST_DIVISOR] = [2 ** -100, 2 ** 100];

/** Of magnitudes whose quotient is below `DIGIT`. */
function shortRemainder(g: PrimitiveGraph, dividend: View, divisor: View): View {
  const quotient = g.map('floor', g.map('divide', dividend, divisor));
  const rest = halvesOf(g, divisor).reduce(
    (left, part) => g.map('subtract', left, g.map('multiply', quotient, part)),
    dividend,
  );
  // The quotient may have been rounded up to a whole number.
  return g.map('select', isNegative(g, rest), g.map('add', rest, divisor), rest);
}

defineLowering(['FloorMod', 'Mod', 'TruncateMod'], {
  accepts: withT('float32'),
  needsHost: true,
  lower({ op, graph: g, view, assume }, inputs) {
    const [x, y] = inputs.map(view);
    const [dividend, divisor] = [g.map('abs', x), g.map('abs', y)];
    assume(g.map('and', g.map('less', g.float(LEAST_DIVISOR), divisor), g.map('less', divisor, g.float(MOST_DIVISOR))));
    assume(g.map('less', dividend, times(g, divisor, DIGIT ** 2)));
    const size = shortRemainder(g, shortRemainder(g, dividend, times(g, divisor, DIGIT)), divisor);
    const rest = withSignOf(g, size, x);
    if (op.type !== 'FloorMod') return [rest];
    const wraps = g.map('and', g.map('lessInt', g.map('xor', x, y), g.int(0)), isPositive(g, size));
    return [g.map('select', wraps, g.map('add', rest, y), rest)];
  },
});
