// Windowed ops that are neither convolutions nor pools.
import { patchGeometry } from '../../ops/nn/patches.js';
import { permuted, withLayout } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';
import { windowsOf } from './windows.js';

defineLowering('ExtractImagePatches', {
  lower({ attrs, graph, view, outputShape }, [images]) {
    const windows = windowsOf(graph, view(images), patchGeometry(attrs, images.shape).axes, 0);
    return [graph.reshape(permuted(windows, [0, 1, 2, 4, 5, 3]), outputShape())];
  },
});

defineLowering('LRN', {
  accepts: withT('float32'),
  lower({ attrs, graph, view }, [input]) {
    const x = view(input);
    const radius = Math.min(attrs.depth_radius, x.shape[3] - 1);
    const margin = [0, 0, 0, radius];
    const squares = graph.pad(graph.map('multiply', x, x), margin, margin, graph.float(0));
    const windows = withLayout(squares, [...x.shape, 2 * radius + 1], [...squares.strides, squares.strides[3]]);
    const energy = graph.reshape(graph.reduce('add', windows, [4]), x.shape);
    const base = graph.map('add', graph.map('multiply', energy, graph.float(attrs.alpha)), graph.float(attrs.bias));
    return [graph.map('multiply', x, graph.map('pow', base, graph.float(-attrs.beta)))];
  },
});
