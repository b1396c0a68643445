// What the ops that sample images at computed positions share.
import { sizeOf, type Shape } from '../../core/shape.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { expanded } from '../primitives/view.js';

export const between = (g: PrimitiveGraph, near: View, far: View, weight: View): View =>
  g.map('add', near, g.map('multiply', g.map('subtract', far, near), weight));

/** A value for each pixel, lined up with its channels. */
export const forChannels = (x: View): View => expanded(x, x.shape.length);

/** Which pixels of a batch of images these are. `image` is an integer, and the row and the column are whole floats. */
export const pixelNumbers = (g: PrimitiveGraph, shape: Shape, image: View, row: View, column: View): View =>
  [row, column].reduce(
    (outer, position, i) =>
      g.map('addInt', g.map('multiplyInt', outer, g.int(shape[i + 1])), g.map('floatToInt', position)),
    image,
  );

/** The channels of such pixels. */
export function pixelsAt(g: PrimitiveGraph, images: View, image: View, row: View, column: View): View {
  const { shape } = images;
  const index = pixelNumbers(g, shape, image, row, column);
  return g.gather(g.reshape(images, [sizeOf(shape, 0, 3), shape[3]]), 0, index);
}
