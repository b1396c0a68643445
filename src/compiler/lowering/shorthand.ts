// Short ways to write a few maps.
import { SIGN_BIT, TOP_TWELVE_BITS } from '../../codegen/vector-math.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';

export const times = (g: PrimitiveGraph, x: View, factor: number): View => g.map('multiply', x, g.float(factor));
export const plus = (g: PrimitiveGraph, x: View, addend: number): View => g.map('add', x, g.float(addend));
export const from = (g: PrimitiveGraph, whole: number, x: View): View => g.map('subtract', g.float(whole), x);
export const half = (g: PrimitiveGraph, x: View): View => times(g, x, 0.5);
export const square = (g: PrimitiveGraph, x: View): View => g.map('multiply', x, x);
export const reciprocal = (g: PrimitiveGraph, x: View): View => g.map('divide', g.float(1), x);
export const isPositive = (g: PrimitiveGraph, x: View): View => g.map('less', g.float(0), x);
export const isNegative = (g: PrimitiveGraph, x: View): View => g.map('less', x, g.float(0));
/** The ends count, and a NaN does not. */
export const isWithin = (g: PrimitiveGraph, x: View, low: View, high: View): View =>
  g.map('and', g.map('lessOrEqual', low, x), g.map('lessOrEqual', x, high));
export const withSignOf = (g: PrimitiveGraph, magnitude: View, x: View): View =>
  g.map('or', magnitude, g.map('and', x, g.int(SIGN_BIT)));
/** A NaN stays. */
export const clamped = (g: PrimitiveGraph, x: View, low: View, high: View): View =>
  g.map('maximumOrFirst', g.map('minimumOrFirst', x, high), low);

/** Two floats of twelve bits each that add up to `x`. The product of two such is exact. */
export function halvesOf(g: PrimitiveGraph, x: View): View[] {
  const top = g.map('and', x, g.int(TOP_TWELVE_BITS));
  return [top, g.map('subtract', x, top)];
}

/** The copy keeps it from being fused with the sum that takes it. */
export const roundedProduct = (g: PrimitiveGraph, x: View, y: View): View => g.materialize(g.map('multiply', x, y));

/** The lowest power comes first. */
export const polynomial = (g: PrimitiveGraph, coefficients: readonly number[], x: View): View =>
  coefficients
    .map((value) => g.float(value))
    .reduceRight((sum, value) => g.map('add', g.map('multiply', sum, x), value));
