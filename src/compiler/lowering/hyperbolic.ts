// Hyperbolic functions and their inverses, from the operations that lanes have.
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { from, half, plus, withSignOf } from './shorthand.js';
import { defineFormulas } from './trigonometry.js';

/** From here on, a one beside the square of a number is lost. */
const LARGE = 2 ** 13;
/** Past this, the hyperbolic sine is infinite. */
const OVERFLOWING = 90;

/** ln(1 + excess), where that is ln(2 x) for a large `x`. */
function areaOf(g: PrimitiveGraph, x: View, excess: View): View {
  const isLarge = g.map('less', g.float(LARGE), x);
  return g.map(
    'add',
    g.map('log1p', g.map('select', isLarge, plus(g, x, -1), excess)),
    g.map('and', isLarge, g.float(Math.LN2)),
  );
}

// The hyperbolic sine and cosine go by half the argument, since they are finite for a while after its exponential is not.
defineFormulas({
  Sinh(g, x) {
    const excess = g.map('expm1', half(g, g.map('minimumOrFirst', g.map('abs', x), g.float(OVERFLOWING))));
    const root = plus(g, excess, 1);
    const sine = half(g, g.map('add', excess, g.map('divide', excess, root)));
    return withSignOf(g, g.map('multiply', sine, g.map('add', root, g.map('divide', g.float(1), root))), x);
  },
  Cosh(g, x) {
    const root = g.map('exp', half(g, g.map('abs', x)));
    return g.map(
      'add',
      g.map('multiply', half(g, root), root),
      g.map('divide', g.float(0.5), g.map('multiply', root, root)),
    );
  },
  Asinh(g, x) {
    const [size, square] = [g.map('abs', x), g.map('multiply', x, x)];
    const rest = g.map('divide', square, plus(g, g.map('sqrt', plus(g, square, 1)), 1));
    return withSignOf(g, areaOf(g, size, g.map('add', size, rest)), x);
  },
  Acosh(g, x) {
    const [below, above] = [plus(g, x, -1), plus(g, x, 1)];
    return areaOf(g, x, g.map('add', below, g.map('multiply', g.map('sqrt', below), g.map('sqrt', above))));
  },
  Atanh(g, x) {
    const size = g.map('abs', x);
    return withSignOf(g, half(g, g.map('log1p', g.map('divide', g.map('add', size, size), from(g, 1, size)))), x);
  },
});
