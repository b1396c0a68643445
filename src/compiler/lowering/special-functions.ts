// The functions of statistics that lanes lack. The ratios are minimax fits for relative error, lowest power first.
import { SINE } from '../../codegen/vector-math.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { defineLowering, withT } from './lowering.js';
import { from, plus, polynomial, times } from './shorthand.js';

type Ratio = readonly [above: readonly number[], below: readonly number[]];

/** ln(gamma(1 + u)) / (u (u - 1)), and digamma(1 + u) / (1 + u - its root), for u to 7. */
const LOG_GAMMA: Ratio = [
  [0.5772157, 0.68917716, 0.20985419, 0.014537957, 5.4394553e-5],
  [1, 1.618853, 0.782134, 0.12094782, 0.0043059327],
];
const DIGAMMA: Ratio = [
  [1.2503802, 1.2645128, 0.32169938, 0.018709823, 5.287185e-5],
  [1, 1.6948487, 0.81400746, 0.12284783, 0.004266474],
];
const DIGAMMA_ROOT = 1.461632144968362;
const ASYMPTOTIC_FROM = 8;
/** erfinv(x) / x in powers of sqrt(-ln(1 - x^2)), to 9.4. */
const INVERSE_ERF: Ratio = [
  [0.8862271, -0.5192362, 0.4528012, -0.15368661, 0.07281694, -0.012216155, 0.0052278615, -8.24967e-4, 4.8355758e-4],
  [1, -0.5858829, 0.24894945, -0.018969927, 7.82571e-4, 0.0043085623, -7.34385e-4, 4.8168798e-4],
];

const ratio = (g: PrimitiveGraph, [above, below]: Ratio, x: View): View =>
  g.map('divide', polynomial(g, above, x), polynomial(g, below, x));
const isBelow = (g: PrimitiveGraph, x: View, bound: number): View => g.map('less', x, g.float(bound));
const isInfinite = (g: PrimitiveGraph, x: View): View => g.map('equal', x, g.float(Infinity));

/** sin(pi r), for |r| to 1/2. */
const sineOfTurns = (g: PrimitiveGraph, r: View): View =>
  g.map('multiply', r, polynomial(g, SINE, g.map('multiply', r, r)));
const pastWhole = (g: PrimitiveGraph, x: View): View => g.map('subtract', x, g.map('round', x));

/** Of a number that is not negative. */
export function logGammaBelowEight(g: PrimitiveGraph, x: View): View {
  const [isSmall, less] = [isBelow(g, x, 1), plus(g, x, -1)];
  // Below one, gamma(x) is gamma(1 + x) / x.
  const roots = g.map('multiply', less, g.map('select', isSmall, x, plus(g, x, -2)));
  const fitted = g.map('multiply', roots, ratio(g, LOG_GAMMA, g.map('select', isSmall, x, less)));
  return g.map('add', fitted, g.map('and', isSmall, g.map('negate', g.map('log', x))));
}

/** Where the roots are close together, as they are below -2, the error is relative to the terms of the reflection. */
function logGamma(g: PrimitiveGraph, x: View): View {
  const size = g.map('abs', x);
  const [log, near] = [g.map('log', size), logGammaBelowEight(g, size)];
  const inverse = g.map('divide', g.float(1), size);
  const series = g.map('multiply', inverse, polynomial(g, [1 / 12, -1 / 360], g.map('multiply', inverse, inverse)));
  const leading = g.map('multiply', plus(g, size, -0.5), plus(g, log, -1));
  const far = g.map('add', leading, plus(g, series, (Math.log(2 * Math.PI) - 1) / 2));
  const positive = g.map('select', isBelow(g, size, ASYMPTOTIC_FROM), near, far);

  const sine = g.map('abs', sineOfTurns(g, pastWhole(g, x)));
  const logs = g.map('add', g.map('log', times(g, sine, 1 / Math.PI)), g.map('add', log, positive));
  const isPole = g.map('equal', size, g.map('floor', size));
  const negative = g.map('select', isPole, g.float(Infinity), g.map('negate', logs));
  return g.map('select', isBelow(g, x, 0), negative, positive);
}

function digamma(g: PrimitiveGraph, x: View): View {
  const isReflected = g.map('lessOrEqual', x, g.float(0));
  const y = g.map('select', isReflected, from(g, 1, x), x);
  const [isSmall, inverse] = [isBelow(g, y, 1), g.map('divide', g.float(1), y)];
  // Below one, digamma(y) is digamma(1 + y) - 1 / y.
  const u = g.map('select', isSmall, y, plus(g, y, -1));
  const root = Math.fround(DIGAMMA_ROOT - 1);
  const distance = plus(g, plus(g, u, -root), root - (DIGAMMA_ROOT - 1));
  const near = g.map('subtract', g.map('multiply', distance, ratio(g, DIGAMMA, u)), g.map('and', isSmall, inverse));
  const far = g.map('subtract', g.map('log', y), polynomial(g, [0, 1 / 2, 1 / 12, 0, -1 / 120], inverse));
  const positive = g.map('select', isBelow(g, y, ASYMPTOTIC_FROM), near, far);

  const r = pastWhole(g, x);
  const cotangent = g.map('divide', sineOfTurns(g, from(g, 0.5, g.map('abs', r))), sineOfTurns(g, r));
  const reflection = g.map('select', g.map('equal', r, g.float(0)), g.float(NaN), times(g, cotangent, Math.PI));
  return g.map('subtract', positive, g.map('and', isReflected, reflection));
}

/** `rest` is 1 - x^2, which the caller can compute without cancelling. */
function inverseErf(g: PrimitiveGraph, x: View, rest: View): View {
  const root = g.map('sqrt', g.map('abs', g.map('log', rest)));
  return g.map('multiply', x, g.map('select', isInfinite(g, root), root, ratio(g, INVERSE_ERF, root)));
}

const FORMULAS = {
  Lgamma: logGamma,
  Digamma: digamma,
  Erfinv: (g, x) => inverseErf(g, x, g.map('multiply', from(g, 1, x), plus(g, x, 1))),
  Ndtri: (g, p) =>
    times(g, inverseErf(g, plus(g, times(g, p, 2), -1), g.map('multiply', times(g, p, 4), from(g, 1, p))), Math.SQRT2),
  Tan: (g, x) => g.map('divide', g.map('sin', x), g.map('cos', x)),
} satisfies Record<string, (g: PrimitiveGraph, x: View) => View>;

for (const [name, formula] of Object.entries(FORMULAS)) {
  defineLowering(name as keyof typeof FORMULAS, {
    accepts: withT('float32'),
    needsHost: true,
    lower: ({ graph, view }, [x]) => [formula(graph, view(x))],
  });
}
