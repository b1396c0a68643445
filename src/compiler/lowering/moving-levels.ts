import { outerLevels, type Nudged, type Ranged } from '../../ops/array/nudged-ranges.js';
import type { View } from '../primitives/primitive.js';
import type { LoweringContext } from './lowering.js';
import type { Operand } from './operand.js';
import { clamped, from, plus, roundedProduct } from './shorthand.js';

export type Levels = Readonly<Record<keyof Nudged, View>>;

/** As `nudgedRanges`, for ends that training moves. The plain kernels take a range that is empty or extreme. */
export function movingLevels(
  { attrs, graph: g, view, assume }: LoweringContext<Ranged>,
  ends: readonly Operand[],
): Levels {
  const [[min, max], [first, last]] = [ends.map(view), outerLevels(attrs)];
  const width = g.map('subtract', max, min);
  assume(g.map('and', g.map('less', g.float(2 ** -60), width), g.map('less', width, g.float(2 ** 60))));
  const step = g.map('divide', width, g.float(last - first));
  const exact = clamped(g, from(g, first, g.map('divide', min, step)), g.float(first), g.float(last));
  const whole = g.map('floor', exact);
  const level = g.map('select', g.map('less', g.map('subtract', exact, whole), g.float(0.5)), whole, plus(g, whole, 1));
  const [low, high] = [first, last].map((end) => roundedProduct(g, from(g, end, level), step));
  const inverseStep = g.map('divide', g.float(last - first), width);
  const zero = g.map('floor', from(g, 0.5, roundedProduct(g, low, inverseStep)));
  return { low, high, step, inverseStep, zero };
}
