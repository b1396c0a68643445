import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { from, polynomial, withSignOf } from './shorthand.js';

/** A minimax fit of atan(t) / t in powers of t^2, lowest first, for t to 1. */
const ARCTANGENT = [1, -0.33332393, 0.19974214, -0.14041327, 0.09968471, -0.060203098, 0.024734037, -0.004822526];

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
