// Fake quantization. It rounds as the plain kernels do, since a last bit can decide a level.
import { Tensor } from '../../core/tensor.js';
import { vector } from '../../core/values.js';
import { nudgedRanges, rangeInAttrs, type Nudged, type Ranged } from '../../ops/array/nudged-ranges.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { defineLowering, type LoweringContext } from './lowering.js';
import { movingLevels, type Levels } from './moving-levels.js';
import type { Operand } from './operand.js';
import { clamped, halvesOf } from './shorthand.js';

/** `x * y - z` for a whole `z`, with the product unrounded, whether or not the target can fuse them. */
function productLess(g: PrimitiveGraph, x: View, y: View, z: View): View {
  const product = g.map('multiply', x, y);
  const exactParts = halvesOf(g, x).flatMap((first) =>
    halvesOf(g, y).map((second) => g.map('multiply', first, second)),
  );
  const error = exactParts.reduce((sum, part) => g.map('add', sum, part), g.map('negate', product));
  const difference = g.map('subtract', product, z);
  // Where the subtraction met a tie, the product's error settles it.
  const lost = g.map('subtract', product, g.map('add', difference, z));
  return g.map('add', difference, g.map('add', lost, error));
}

/** There is one range, or one for each position of the last axis. */
export function knownLevels(g: PrimitiveGraph, ranges: readonly (Nudged | null)[]): Levels {
  const [low, high, step, inverseStep, zero] = (['low', 'high', 'step', 'inverseStep', 'zero'] as const).map(
    (field) => {
      const values = ranges.map((nudged) => nudged?.[field] ?? NaN);
      if (!values.every(Number.isFinite)) throw new Refusal('a range is empty or not finite');
      return values.length === 1 ? g.float(values[0]) : g.constant(vector('float32', values));
    },
  );
  return { low, high, step, inverseStep, zero };
}

export const levelsOf = (context: LoweringContext<Ranged>, ends: readonly Operand[]): Levels =>
  ends.every((end) => end instanceof Tensor)
    ? knownLevels(context.graph, nudgedRanges(ends, context.attrs))
    : movingLevels(context, ends);

function quantized(g: PrimitiveGraph, x: View, { low, high, step, inverseStep, zero }: Levels, divides: boolean): View {
  const shifted = g.map('subtract', clamped(g, x, low, high), low);
  const level = divides
    ? g.map('subtract', g.map('divide', shifted, step), zero)
    : productLess(g, shifted, inverseStep, zero);
  return g.map('multiply', g.map('floor', g.map('add', level, g.float(0.5))), step);
}

defineLowering('FakeQuantWithMinMaxArgs', {
  needsHost: true,
  lower: ({ attrs, graph, view }, [x]) => [quantized(graph, view(x), knownLevels(graph, rangeInAttrs(attrs)), false)],
});

defineLowering(['FakeQuantWithMinMaxVars', 'FakeQuantWithMinMaxVarsPerChannel'], {
  needsHost: true,
  lower: (context, [x, ...ends]) => [
    quantized(context.graph, context.view(x), levelsOf(context, ends), context.op.type === 'FakeQuantWithMinMaxVars'),
  ],
});
