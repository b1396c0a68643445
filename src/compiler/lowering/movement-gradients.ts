// The gradient that puts elements back where a slice took them from.
import { sameShape } from '../../core/shape.js';
import { resolveStridedSlice } from '../../ops/array/strided-slice-spec.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { expanded, reversed, sliced } from '../primitives/view.js';
import { defineLowering } from './lowering.js';

export function padAxis(graph: PrimitiveGraph, x: View, axis: number, before: number, after: number): View {
  const none = x.shape.map(() => 0);
  return graph.pad(x, none.with(axis, before), none.with(axis, after), graph.int(0));
}

/** With zeros between the elements along `axis`, so that they lie `step` apart. */
function spread(graph: PrimitiveGraph, x: View, step: number, axis: number): View {
  const size = x.shape[axis];
  if (step === 1 || size === 1) return x;
  const spaced = padAxis(graph, expanded(x, axis + 1), axis + 1, 0, step - 1);
  return sliced(graph.reshape(spaced, x.shape.with(axis, size * step)), axis, 0, (size - 1) * step + 1);
}

defineLowering('StridedSliceGrad', {
  lower({ attrs, graph, view, ints, outputShape }, [, begin, end, strides, gradient]) {
    const shape = outputShape();
    const slice = resolveStridedSlice(shape, ints(begin), ints(end), ints(strides), attrs);
    if (!sameShape(slice.shape, gradient.shape)) throw new Refusal('the slice has another shape');
    const box = slice.strides.reduce(
      (y, step, axis) => spread(graph, step < 0 ? reversed(y, axis) : y, Math.abs(step), axis),
      graph.reshape(view(gradient), slice.sizes),
    );
    const before = slice.begin.map((first, axis) => (slice.strides[axis] < 0 ? first + 1 - box.shape[axis] : first));
    const after = shape.map((size, axis) => size - before[axis] - box.shape[axis]);
    return [graph.pad(box, before, after, graph.int(0))];
  },
});
