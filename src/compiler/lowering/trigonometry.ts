// Inverse circular functions, and hyperbolic ones, from the operations that lanes have.
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { defineLowering, withT } from './lowering.js';
import { from, half, plus, polynomial, withSignOf } from './shorthand.js';

/** A minimax fit of atan(t) / t in powers of t^2, lowest first, for t to 1. */
const ARCTANGENT = [1, -0.33332393, 0.19974214, -0.14041327, 0.09968471, -0.060203098, 0.024734037, -0.004822526];
/** From here on, a one beside the square of a number is lost. */
const LARGE = 2 ** 13;
/** Past this, the hyperbolic sine is infinite. */
const OVERFLOWING = 90;

export function atan2(g: PrimitiveGraph, y: View, x: View): View {
  const [rise, run] = [g.map('abs', y), g.map('abs', x)];
  // Two zeros, or two infinities, have no quotient.
  const diagonal = g.map('and', g.map('less', g.float(0), run), g.float(1));
  const quotient = g.map('divide', g.map('minimum', rise, run), g.map('maximum', rise, run));
  const slope = g.map('select', g.map('equal', rise, run), diagonal, quotient);
  const shallow = g.map('multiply', slope, polynomial(g, ARCTANGENT, g.map('multiply', slope, slope)));
  const acute = g.map('select', g.map('less', run, rise), from(g, Math.PI / 2, shallow), shallow);
  return withSignOf(g, g.map('select', g.map('lessInt', x, g.int(0)), from(g, Math.PI, acute), acute), y);
}

/** sqrt(1 - x^2) */
const otherLeg = (g: PrimitiveGraph, x: View): View => g.map('sqrt', g.map('multiply', from(g, 1, x), plus(g, x, 1)));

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
const FORMULAS = {
  Atan2: atan2,
  Atan: (g, x) => atan2(g, x, g.float(1)),
  Asin: (g, x) => atan2(g, x, otherLeg(g, x)),
  Acos: (g, x) => atan2(g, otherLeg(g, x), x),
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
} satisfies Record<string, (g: PrimitiveGraph, ...args: View[]) => View>;

for (const [name, formula] of Object.entries(FORMULAS)) {
  defineLowering(name as keyof typeof FORMULAS, {
    accepts: withT('float32'),
    lower: ({ graph, view }, [x, y = x]) => [formula(graph, view(x), view(y))],
  });
}
