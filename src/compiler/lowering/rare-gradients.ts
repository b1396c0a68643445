// Gradients of ops that few models train through.
import type { View } from '../primitives/primitive.js';
import { reversed, sliced } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';
import { padAxis } from './movement-gradients.js';
import { margins } from './movement.js';
import { dampingOf, nearbySums } from './neighbourhoods.js';
import { times } from './shorthand.js';

defineLowering('LRNGrad', {
  accepts: withT('float32'),
  lower({ attrs, graph: g, view }, inputs) {
    const [dy, x, y] = inputs.map(view);
    const { base, factor } = dampingOf(g, x, attrs);
    const shares = times(g, g.map('divide', g.map('multiply', y, dy), base), -2 * attrs.alpha * attrs.beta);
    const throughEnergy = g.map('multiply', x, nearbySums(g, shares, attrs.depth_radius));
    return [g.map('add', throughEnergy, g.map('multiply', dy, factor))];
  },
});

defineLowering('MirrorPadGrad', {
  accepts: withT('float32'),
  lower({ attrs, graph, view, ints, outputShape }, [gradient, paddings]) {
    const [before, after] = margins(ints(paddings));
    const skipped = attrs.mode === 'REFLECT' ? 1 : 0;
    const foldAxis = (y: View, size: number, axis: number): View => {
      const borders = [
        { from: 0, width: before[axis], to: skipped },
        { from: before[axis] + size, width: after[axis], to: size - skipped - after[axis] },
      ];
      return borders
        .filter(({ width }) => width)
        .map(({ from, width, to }) =>
          padAxis(graph, reversed(sliced(y, axis, from, width), axis), axis, to, size - to - width),
        )
        .reduce((sum, border) => graph.map('add', sum, border), sliced(y, axis, before[axis], size));
    };
    return [outputShape().reduce(foldAxis, view(gradient))];
  },
});
