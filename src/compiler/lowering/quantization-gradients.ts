// Training looks straight through the rounding of fake quantization, and sees only its clamping.
import { range, sameShape, type Shape } from '../../core/shape.js';
import { rangeInAttrs } from '../../ops/array/nudged-ranges.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { defineLowering } from './lowering.js';
import type { Levels } from './moving-levels.js';
import { knownLevels, levelsOf } from './quantization.js';
import { isWithin } from './shorthand.js';

/** The gradients of the elements inside the range, and the sums of those below it and above it. */
function rangeGradients(g: PrimitiveGraph, dy: View, x: View, { low, high }: Levels, shape: Shape = []): View[] {
  if (!sameShape(dy.shape, x.shape)) throw new Refusal('the gradients have another shape than the inputs');
  const sumWhere = (mask: View): View =>
    g.reshape(g.reduce('add', g.map('and', mask, dy), range(x.shape.length - shape.length)), shape);
  const inside = g.map('multiply', dy, g.map('and', isWithin(g, x, low, high), g.float(1)));
  return [inside, sumWhere(g.map('less', x, low)), sumWhere(g.map('less', high, x))];
}

defineLowering('FakeQuantWithMinMaxArgsGradient', {
  needsHost: true,
  lower: ({ attrs, graph, view }, [dy, x]) =>
    rangeGradients(graph, view(dy), view(x), knownLevels(graph, rangeInAttrs(attrs))).slice(0, 1),
});

defineLowering(['FakeQuantWithMinMaxVarsGradient', 'FakeQuantWithMinMaxVarsPerChannelGradient'], {
  needsHost: true,
  lower: (context, [dy, x, ...ends]) =>
    rangeGradients(context.graph, context.view(dy), context.view(x), levelsOf(context, ends), context.outputShape(1)),
});
