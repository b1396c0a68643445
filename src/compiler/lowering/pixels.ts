// What the ops that sample images at computed positions share.
import { sizeOf } from '../../core/shape.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { expanded } from '../primitives/view.js';

export const between = (g: PrimitiveGraph, near: View, far: View, weight: View): View =>
  g.map('add', near, g.map('multiply', g.map('subtract', far, near), weight));

/** A value for each pixel, lined up with its channels. */
export const forChannels = (x: View): View => expanded(x, x.shape.length);

/** The channels of some pixels. `image` is an integer, and the row and the column are whole floats. */
export function pixelsAt(g: PrimitiveGraph, images: View, image: View, row: View, column: View): View {
  const { shape } = images;
  const index = [row, column].reduce(
    (outer, position, i) =>
      g.map('addInt', g.map('multiplyInt', outer, g.int(shape[i + 1])), g.map('floatToInt', position)),
    image,
  );
  return g.gather(g.reshape(images, [sizeOf(shape, 0, 3), shape[3]]), 0, index);
}
