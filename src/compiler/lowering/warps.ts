// Images that are rotated, zoomed or sheared. Positions round as the plain kernel's do, since that decides their pixels.
import { range } from '../../core/shape.js';
import { vector } from '../../core/values.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { broadcastTo, indexed } from '../primitives/view.js';
import { alongAxis } from './elementwise.js';
import { defineLowering } from './lowering.js';
import { forChannels, pixelsAt } from './pixels.js';
import { isNegative, plus, roundedProduct } from './shorthand.js';

const inside = (g: PrimitiveGraph, position: View, size: number): View =>
  g.map('maximum', g.map('minimum', position, g.float(size - 1)), g.float(0));

/** How many whole periods lie between zero and the position. */
function periodsOf(g: PrimitiveGraph, position: View, period: number): View {
  const quotient = g.map('divide', position, g.float(period));
  return g.map('select', isNegative(g, quotient), g.map('ceil', quotient), g.map('floor', quotient));
}

/** What each mode makes of a position along an axis. */
const FILL_MODES: Record<string, (g: PrimitiveGraph, position: View, size: number) => View> = {
  CONSTANT: (_, position) => position,
  NEAREST: inside,
  REFLECT(g, position, size) {
    const period = g.float(2 * size);
    const folded = g.map('subtract', position, g.map('multiply', period, periodsOf(g, position, 2 * size)));
    const mirrored = plus(g, g.map('negate', folded), -1);
    const before = g.map('select', g.map('less', folded, g.float(-size)), g.map('add', folded, period), mirrored);
    const after = g.map(
      'select',
      g.map('less', folded, g.float(size)),
      folded,
      plus(g, g.map('subtract', period, folded), -1),
    );
    return inside(g, g.map('select', isNegative(g, position), before, after), size);
  },
  WRAP(g, position, size) {
    if (size === 1) return inside(g, position, size);
    const periods = g.map(
      'subtract',
      periodsOf(g, position, size - 1),
      g.map('and', isNegative(g, position), g.float(1)),
    );
    const wrapped = g.map('subtract', position, g.map('multiply', periods, g.float(size)));
    return inside(g, g.map('select', g.map('equal', inside(g, position, size), position), position, wrapped), size);
  },
};

function roundedAwayFromZero(g: PrimitiveGraph, x: View): View {
  const size = g.map('abs', x);
  const whole = g.map('floor', size);
  const isUp = g.map('lessOrEqual', g.float(0.5), g.map('subtract', size, whole));
  const nearest = g.map('add', whole, g.map('and', isUp, g.float(1)));
  return g.map('select', isNegative(g, x), g.map('negate', nearest), nearest);
}

function blend(g: PrimitiveGraph, position: View, valueAt: (whole: View) => View): View {
  const lower = g.map('floor', position);
  const upper = g.map('add', lower, g.float(1));
  const weighted = (whole: View, weight: View): View => g.map('multiply', valueAt(whole), forChannels(weight));
  return g.map(
    'add',
    weighted(lower, g.map('subtract', upper, position)),
    weighted(upper, g.map('subtract', position, lower)),
  );
}

defineLowering(['ImageProjectiveTransformV2', 'ImageProjectiveTransformV3'], {
  accepts: ({ attrs }) => attrs.dtype === 'float32',
  needsHost: true,
  lower({ attrs, graph: g, view, outputShape }, [input, transforms, , fillValue]) {
    const [images, shape, fill] = [view(input), outputShape(), fillValue ? view(fillValue) : g.float(0)];
    const [image, row, column] = range(3).map((axis) =>
      alongAxis(g.constant(vector(axis ? 'float32' : 'int32', range(shape[axis]))), axis, 3),
    );
    const entries = [...range(8).map((i) => alongAxis(indexed(view(transforms), 1, i), 0, 3)), g.float(1)];
    const [across, down, depth] = [0, 3, 6].map((i) => {
      const linear = g.map('add', roundedProduct(g, entries[i], column), roundedProduct(g, entries[i + 1], row));
      return g.map('add', linear, entries[i + 2]);
    });
    const divisor = g.map('select', g.map('equal', depth, g.float(0)), g.float(NaN), depth);
    const [y, x] = [down, across].map((scaled, i) =>
      FILL_MODES[attrs.fill_mode](g, g.map('divide', scaled, divisor), images.shape[i + 1]),
    );
    const read = (...positions: View[]): View => {
      const bounded = positions.map((position, i) =>
        g.map('minimumOrFirst', g.float(images.shape[i + 1] - 1), g.map('maximumOrFirst', g.float(0), position)),
      );
      const isInside = g.map('and', ...positions.map((position, i) => g.map('equal', position, bounded[i])));
      return g.map('select', forChannels(isInside), pixelsAt(g, images, image, bounded[0], bounded[1]), fill);
    };
    if (attrs.interpolation === 'NEAREST') return [read(roundedAwayFromZero(g, y), roundedAwayFromZero(g, x))];
    const isFinite = g.map(
      'and',
      ...[y, x].map((position) => g.map('less', g.map('abs', position), g.float(Infinity))),
    );
    const blended = blend(g, y, (top) => blend(g, x, (left) => read(top, left)));
    return [broadcastTo(g.map('select', forChannels(isFinite), blended, fill), shape)];
  },
});
