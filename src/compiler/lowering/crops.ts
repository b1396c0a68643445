// Boxes cut from images. Positions round as the plain kernel's do, since that decides which samples lie inside.
import { range, sizeOf, type Shape } from '../../core/shape.js';
import { vector } from '../../core/values.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { broadcastTo, indexed } from '../primitives/view.js';
import { alongAxis } from './elementwise.js';
import { refuseLargeCopy } from './gathers.js';
import { defineLowering, withT } from './lowering.js';
import { between, forChannels, pixelNumbers, pixelsAt } from './pixels.js';
import { from, isWithin, roundedProduct } from './shorthand.js';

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
  const [start, end] = [axis - 1, axis + 1].map((edge) => alongAxis(indexed(boxes, 1, edge), 0, 3));
  const last = g.float(size - 1);
  const times = (x: View, y: View): View => roundedProduct(g, x, y);
  const step = g.map('divide', times(g.map('subtract', end, start), last), g.float(count - 1));
  const exact =
    count === 1
      ? times(times(g.map('add', start, end), g.float(0.5)), last)
      : g.map('add', times(start, last), times(alongAxis(g.constant(vector('float32', range(count))), axis, 3), step));
  const isInside = isWithin(g, exact, g.float(0), last);
  const position = g.map('and', isInside, exact);
  const sides = [g.map('floor', position), g.map('ceil', position)];
  const weight = g.map('subtract', position, sides[0]);
  const pixels = isNearest ? [g.map('select', g.map('less', weight, g.float(0.5)), ...sides)] : sides;
  return { isInside, pixels, weight };
}

/** Where the samples of crops lie in images of `imageShape`. */
function samplesOf(
  g: PrimitiveGraph,
  [boxes, boxImages]: readonly View[],
  imageShape: Shape,
  cropShape: Shape,
  method: string,
): { image: View; rows: Samples; columns: Samples; isInside: View } {
  const [rows, columns] = [1, 2].map((axis) =>
    samplesAlong(g, boxes, axis, imageShape[axis], cropShape[axis], method === 'nearest'),
  );
  // A bad box has the image -1, whose pixels the gather or the scatter then reports.
  const isFinite = g.reduce('and', g.map('less', g.map('abs', boxes), g.float(Infinity)), [1]);
  const isGood = g.map('and', indexed(isFinite, 1, 0), g.map('lessInt', boxImages, g.int(imageShape[0])));
  const image = g.map('select', isGood, g.map('maximumInt', boxImages, g.int(-1)), g.int(-1));
  return {
    image: alongAxis(image, 0, 3),
    rows,
    columns,
    isInside: forChannels(g.map('and', rows.isInside, columns.isInside)),
  };
}

defineLowering('CropAndResize', {
  accepts: withT('float32'),
  needsHost: true,
  lower({ attrs, graph: g, view, outputShape }, inputs) {
    const [images, ...boxes] = inputs.slice(0, 3).map(view);
    refuseLargeCopy(g, images, outputShape());
    const { image, rows, columns, isInside } = samplesOf(g, boxes, images.shape, outputShape(), attrs.method);
    const blend = ({ pixels, weight }: Samples, valueAt: (pixel: View) => View): View =>
      pixels.map(valueAt).reduce((near, far) => between(g, near, far, forChannels(weight)));
    const crops = blend(rows, (row) => blend(columns, (column) => pixelsAt(g, images, image, row, column)));
    return [g.map('select', isInside, crops, g.float(attrs.extrapolation_value))];
  },
});

defineLowering('CropAndResizeGradImage', {
  accepts: withT('float32'),
  needsHost: true,
  lower({ attrs, graph: g, view, outputShape, check }, inputs) {
    const [[dy, ...boxes], shape] = [inputs.slice(0, 3).map(view), outputShape()];
    const { image, rows, columns, isInside } = samplesOf(g, boxes, shape, dy.shape, attrs.method);
    const sharesOf = ({ pixels, weight }: Samples): View[] =>
      pixels.length > 1 ? [from(g, 1, weight), weight] : [g.float(1)];
    const corners = (of: (samples: Samples) => readonly View[], join: (row: View, column: View) => View): View =>
      g.stack(
        of(rows).flatMap((row) => of(columns).map((column) => broadcastTo(join(row, column), dy.shape.slice(0, 3)))),
        0,
      );
    const places = corners(
      ({ pixels }) => pixels,
      (row, column) => pixelNumbers(g, shape, image, row, column),
    );
    const shares = corners(sharesOf, (row, column) => g.map('multiply', row, column));
    const terms = g.map('multiply', forChannels(shares), g.map('and', isInside, dy));
    const count = sizeOf(places.shape);
    const dx = g.scatter('add', g.reshape(terms, [count, shape[3]]), g.reshape(places, [count]), sizeOf(shape, 0, 3));
    check(dx);
    return [g.reshape(dx, shape)];
  },
});
