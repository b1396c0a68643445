// Windowed ops that are neither convolutions nor pools.
import type { AttrsOf } from '../../kernel/registry.js';
import { patchGeometry } from '../../ops/nn/patches.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { permuted, withLayout } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';
import { plus, square, times } from './shorthand.js';
import { windowsOf } from './windows.js';

defineLowering('ExtractImagePatches', {
  lower({ attrs, graph, view, outputShape }, [images]) {
    const windows = windowsOf(graph, view(images), patchGeometry(attrs, images.shape).axes, 0);
    return [graph.reshape(permuted(windows, [0, 1, 2, 4, 5, 3]), outputShape())];
  },
});

/** For each element, the sum of those within `radius` channels of it. */
export function nearbySums(graph: PrimitiveGraph, x: View, radius: number): View {
  const reach = Math.min(radius, x.shape[3] - 1);
  const margin = [0, 0, 0, reach];
  const padded = graph.pad(x, margin, margin, graph.float(0));
  const windows = withLayout(padded, [...x.shape, 2 * reach + 1], [...padded.strides, padded.strides[3]]);
  return graph.reshape(graph.reduce('add', windows, [4]), x.shape);
}

export function dampingOf(g: PrimitiveGraph, x: View, attrs: AttrsOf<'LRN'>): { base: View; factor: View } {
  const base = plus(g, times(g, nearbySums(g, square(g, x), attrs.depth_radius), attrs.alpha), attrs.bias);
  return { base, factor: g.map('pow', base, g.float(-attrs.beta)) };
}

defineLowering('LRN', {
  accepts: withT('float32'),
  lower: ({ attrs, graph, view }, [x]) => [graph.map('multiply', view(x), dampingOf(graph, view(x), attrs).factor)],
});
