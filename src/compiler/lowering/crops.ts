// Boxes cut from images. Positions round as the plain kernel's do, since that decides which samples lie inside.
import { range } from '../../core/shape.js';
import { vector } from '../../core/values.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { indexed } from '../primitives/view.js';
import { alongAxis } from './elementwise.js';
import { refuseLargeCopy } from './gathers.js';
import { defineLowering, withT } from './lowering.js';
import { between, forChannels, pixelsAt } from './pixels.js';
import { roundedProduct } from './shorthand.js';

/** For each box, its rows or its columns. */
interface Samples {
  readonly isInside: View;
  /** The nearest pixel, or those on each side. */
  readonly pixels: readonly View[];
  readonly weight: View;
}

/** As `[boxes, rows, 1]` or `[boxes, 1, columns]`. */
function samplesAlong(
  g: PrimitiveGraph,
  boxes: View,
  axis: number,
  size: number,
  count: number,
  isNearest: boolean,
): Samples {
  const [from, to] = [axis - 1, axis + 1].map((edge) => alongAxis(indexed(boxes, 1, edge), 0, 3));
  const last = g.float(size - 1);
  const times = (x: View, y: View): View => roundedProduct(g, x, y);
  const step = g.map('divide', times(g.map('subtract', to, from), last), g.float(count - 1));
  const exact =
    count === 1
      ? times(times(g.map('add', from, to), g.float(0.5)), last)
      : g.map('add', times(from, last), times(alongAxis(g.constant(vector('float32', range(count))), axis, 3), step));
  const isInside = g.map('and', g.map('lessOrEqual', g.float(0), exact), g.map('lessOrEqual', exact, last));
  const position = g.map('and', isInside, exact);
  const sides = [g.map('floor', position), g.map('ceil', position)];
  const weight = g.map('subtract', position, sides[0]);
  const pixels = isNearest ? [g.map('select', g.map('less', weight, g.float(0.5)), ...sides)] : sides;
  return { isInside, pixels, weight };
}

defineLowering('CropAndResize', {
  accepts: withT('float32'),
  needsHost: true,
  lower({ attrs, graph: g, view, outputShape }, inputs) {
    const [images, boxes, boxImages] = inputs.slice(0, 3).map(view);
    const shape = outputShape();
    refuseLargeCopy(g, images, shape);
    const [rows, columns] = [1, 2].map((axis) =>
      samplesAlong(g, boxes, axis, images.shape[axis], shape[axis], attrs.method === 'nearest'),
    );
    // A bad box has the image -1, whose pixels the gather then reports.
    const isFinite = g.reduce('and', g.map('less', g.map('abs', boxes), g.float(Infinity)), [1]);
    const isGood = g.map('and', indexed(isFinite, 1, 0), g.map('lessInt', boxImages, g.int(images.shape[0])));
    const image = g.map('select', isGood, g.map('maximumInt', boxImages, g.int(-1)), g.int(-1));
    const blend = ({ pixels, weight }: Samples, valueAt: (pixel: View) => View): View =>
      pixels.map(valueAt).reduce((near, far) => between(g, near, far, forChannels(weight)));
    const crops = blend(rows, (row) =>
      blend(columns, (column) => pixelsAt(g, images, alongAxis(image, 0, 3), row, column)),
    );
    const isInside = forChannels(g.map('and', rows.isInside, columns.isInside));
    return [g.map('select', isInside, crops, g.float(attrs.extrapolation_value))];
  },
});
