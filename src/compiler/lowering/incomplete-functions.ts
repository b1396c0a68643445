// The regularized incomplete gamma and beta functions. Moderate parameters need only so many terms, so no lane waits
// for another to converge. The plain kernels take all others.
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { defineLowering, withT } from './lowering.js';
import { from, isWithin, plus, polynomial, reciprocal, times } from './shorthand.js';
import { logGammaBelowEight } from './special-functions.js';

/** Below the least, a tail that is one minus the other would lose too many digits. */
const [LEAST_PARAMETER, MOST_PARAMETER] = [1 / 4, 32];
const TERMS = { series: 40, gammaFraction: 24, betaFraction: 24 };

const isModerate = (g: PrimitiveGraph, a: View): View =>
  isWithin(g, a, g.float(LEAST_PARAMETER), g.float(MOST_PARAMETER));

/** ln(a^a e^-a / gamma(a)). It is small, so that a weight's large terms cancel before they are rounded. */
function logPeak(g: PrimitiveGraph, a: View): View {
  const log = g.map('log', a);
  const near = g.map('subtract', g.map('multiply', a, plus(g, log, -1)), logGammaBelowEight(g, a));
  const stirling = polynomial(g, [Math.log(2 * Math.PI) / 2, 1 / 12, 0, -1 / 360, 0, 1 / 1260], reciprocal(g, a));
  return g.map('select', g.map('less', a, g.float(4)), near, g.map('subtract', times(g, log, 0.5), stirling));
}

/** a ln(x / a) */
const logPower = (g: PrimitiveGraph, a: View, x: View): View =>
  g.map('multiply', a, g.map('log', g.map('divide', x, a)));

/** The smaller tail of a gamma distribution, and whether that is the upper one. */
function gammaTail(g: PrimitiveGraph, a: View, x: View): [tail: View, isUpper: View] {
  let series = g.float(1);
  for (let n = TERMS.series; n > 0; n--)
    series = plus(g, g.map('multiply', g.map('divide', x, plus(g, a, n)), series), 1);
  // Legendre's continued fraction, from its end.
  const excess = g.map('subtract', x, a);
  let fraction = plus(g, excess, 2 * TERMS.gammaFraction + 1);
  for (let n = TERMS.gammaFraction; n > 0; n--)
    fraction = g.map('add', plus(g, excess, 2 * n - 1), g.map('divide', times(g, plus(g, a, -n), n), fraction));

  const weight = g.map('exp', g.map('add', g.map('subtract', logPower(g, a, x), excess), logPeak(g, a)));
  const isUpper = g.map('less', g.map('maximum', a, g.float(1)), x);
  return [g.map('divide', weight, g.map('select', isUpper, fraction, g.map('divide', a, series))), isUpper];
}

function betaProbability(g: PrimitiveGraph, first: View, second: View, point: View): View {
  const sum = g.map('add', first, second);
  // The fraction converges quickly below the mean, and the function is symmetric.
  const isLower = g.map('less', g.map('multiply', point, plus(g, sum, 2)), plus(g, first, 1));
  const swapped = (p: View, q: View): View[] => [g.map('select', isLower, p, q), g.map('select', isLower, q, p)];
  const [[a, b], [x, y]] = [swapped(first, second), swapped(point, from(g, 1, point))];
  let fraction = g.float(1);
  for (let n = TERMS.betaFraction; n > 0; n--) {
    const m = n >> 1;
    const above = n % 2 ? g.map('multiply', from(g, -m, a), plus(g, sum, m)) : times(g, plus(g, b, -m), m);
    const below = g.map('multiply', plus(g, a, n - 1), plus(g, a, n));
    fraction = plus(g, g.map('divide', g.map('multiply', x, above), g.map('multiply', below, fraction)), 1);
  }
  const powers = g.map('add', logPower(g, a, g.map('multiply', x, sum)), logPower(g, b, g.map('multiply', y, sum)));
  const peaks = g.map('subtract', g.map('add', logPeak(g, first), logPeak(g, second)), logPeak(g, sum));
  const tail = g.map('divide', g.map('exp', g.map('add', powers, peaks)), g.map('multiply', a, fraction));
  return g.map('select', isLower, tail, from(g, 1, tail));
}

/** Nearer to zero, x / a would vanish though its power does not. */
const isPoint = (g: PrimitiveGraph, x: View, most: number): View =>
  g.map('or', isWithin(g, x, g.float(2 ** -100), g.float(most)), g.map('equal', x, g.float(0)));

defineLowering(['Igamma', 'Igammac'], {
  accepts: withT('float32'),
  needsHost: true,
  lower({ op, graph: g, view, assume }, inputs) {
    const [a, x] = inputs.map(view);
    assume(isModerate(g, a));
    assume(isPoint(g, x, 2 ** 100));
    const [tail, isUpper] = gammaTail(g, a, x);
    const [upper, lower] = op.type === 'Igamma' ? [from(g, 1, tail), tail] : [tail, from(g, 1, tail)];
    return [g.map('select', isUpper, upper, lower)];
  },
});

defineLowering('Betainc', {
  accepts: withT('float32'),
  needsHost: true,
  lower({ graph: g, view, assume }, inputs) {
    const [a, b, x] = inputs.map(view);
    assume(g.map('and', isModerate(g, a), isModerate(g, b)));
    assume(isPoint(g, x, 1));
    return [betaProbability(g, a, b, x)];
  },
});
