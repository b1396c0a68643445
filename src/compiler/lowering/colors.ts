// Colour spaces, and adjustments of colours. A hue is in turns.
import { vector } from '../../core/values.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { sliced } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';
import { mean } from './reductions.js';
import { isNegative, isPositive, times } from './shorthand.js';

const accepts = withT('float32');

const channelsOf = (pixels: View): View[] => [0, 1, 2].map((i) => sliced(pixels, pixels.shape.length - 1, i, 1));
const fractionOf = (g: PrimitiveGraph, x: View): View => g.map('subtract', x, g.map('floor', x));
const toUnitRange = (g: PrimitiveGraph, x: View): View => g.map('minimumOrFirst', g.map('relu', x), g.float(1));

/** `chroma` is how far the least channel is below the greatest, which is `value`. */
function describe(g: PrimitiveGraph, pixels: View): Record<'hue' | 'saturation' | 'value' | 'chroma', View> {
  const [red, green, blue] = channelsOf(pixels);
  const [value, least] = (['maximum', 'minimum'] as const).map((op) => g.map(op, g.map(op, red, green), blue));
  const chroma = g.map('subtract', value, least);
  const byGreatest = (ifRed: View, ifGreen: View, ifBlue: View): View =>
    g.map('select', g.map('equal', red, value), ifRed, g.map('select', g.map('equal', green, value), ifGreen, ifBlue));
  const lean = g.map('subtract', byGreatest(green, blue, red), byGreatest(blue, red, green));
  const sixths = g.map('add', g.map('divide', lean, chroma), byGreatest(g.float(0), g.float(2), g.float(4)));
  const hue = g.map('add', times(g, sixths, 1 / 6), g.map('and', isNegative(g, sixths), g.float(1)));
  return {
    hue: g.map('and', isPositive(g, chroma), hue),
    saturation: g.map('and', isPositive(g, value), g.map('divide', chroma, value)),
    value,
    chroma,
  };
}

/** Green and blue fall off away from their own hues. Red falls off toward cyan's. */
function colorOf(g: PrimitiveGraph, hue: View, value: View, chroma: View): View {
  const perChannel = (...values: number[]): View => g.constant(vector('float32', values));
  const distance = g.map('abs', g.map('subtract', times(g, hue, 6), perChannel(3, 2, 4)));
  const loss = g.map('add', g.map('multiply', distance, perChannel(-1, 1, 1)), perChannel(2, -1, -1));
  return g.map('subtract', value, g.map('multiply', chroma, toUnitRange(g, loss)));
}

defineLowering('RGBToHSV', {
  accepts,
  lower({ graph, view }, [images]) {
    const { hue, saturation, value } = describe(graph, view(images));
    return [graph.concat([hue, saturation, value], images.shape.length - 1)];
  },
});

defineLowering('HSVToRGB', {
  accepts,
  lower({ graph, view }, [images]) {
    const [hue, saturation, value] = channelsOf(view(images));
    return [colorOf(graph, hue, value, graph.map('multiply', saturation, value))];
  },
});

defineLowering('AdjustHue', {
  accepts,
  lower({ graph, view }, [images, turns]) {
    const { hue, value, chroma } = describe(graph, view(images));
    return [colorOf(graph, fractionOf(graph, graph.map('add', hue, fractionOf(graph, view(turns)))), value, chroma)];
  },
});

defineLowering('AdjustSaturation', {
  accepts,
  lower({ graph, view }, [images, factor]) {
    const { hue, saturation, value } = describe(graph, view(images));
    const adjusted = toUnitRange(graph, graph.map('multiply', saturation, view(factor)));
    return [colorOf(graph, hue, value, graph.map('multiply', value, adjusted))];
  },
});

defineLowering('AdjustContrastv2', {
  accepts,
  lower({ graph, view }, [images, factor]) {
    const [x, rank] = [view(images), images.shape.length];
    const center = mean(graph, x, [rank - 3, rank - 2]);
    return [graph.map('add', graph.map('multiply', graph.map('subtract', x, center), view(factor)), center)];
  },
});
