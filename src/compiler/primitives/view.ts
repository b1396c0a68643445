// Views, and the arithmetic of strides.
import { sameShape, sizeOf, stridesOf, type Shape } from '../../core/shape.js';
import { Refusal, type Primitive, type View } from './primitive.js';

export const denseView = (source: Primitive, shape: Shape): View => ({
  source,
  shape,
  offset: 0,
  strides: stridesOf(shape),
});

export const withLayout = (view: View, shape: Shape, strides: readonly number[], offset = view.offset): View => ({
  source: view.source,
  shape,
  strides,
  offset,
});

export const layoutKey = ({ shape, strides, offset }: View): string => `${offset}+${shape.join()}*${strides.join()}`;

export const sameView = (a: View, b: View): boolean =>
  a.source === b.source && a.offset === b.offset && sameShape(a.shape, b.shape) && sameShape(a.strides, b.strides);

/** The same elements in as few dimensions as can be. */
export function compact(view: View): View {
  const [shape, strides] = [view.shape.slice(), view.strides.slice()];
  let rank = 0;
  for (const [axis, size] of view.shape.entries()) {
    if (size === 1) continue;
    if (rank && strides[rank - 1] === view.strides[axis] * size) shape[rank - 1] *= size;
    else shape[rank++] = size;
    strides[rank - 1] = view.strides[axis];
  }
  shape.length = strides.length = rank;
  return withLayout(view, shape, strides);
}

export function isDense(view: View): boolean {
  const { shape, strides } = view;
  for (let axis = shape.length - 1, dense = 1; axis >= 0; dense *= shape[axis--]) {
    if (shape[axis] !== 1 && strides[axis] !== dense) return false;
  }
  return true;
}

/** Whether the view is all of its source, in order. */
export const isWhole = (view: View): boolean => sizeOf(view.shape) === view.source.size && isDense(view);

/** The step between neighbouring elements. */
export const innerStride = (view: View): number => compact(view).strides.at(-1) ?? 1;

/** Whether it has elements, and every axis of one element has the stride 0. */
function isNormal({ shape, strides }: View): boolean {
  for (const [axis, size] of shape.entries()) if (size === 0 || (size === 1 && strides[axis] !== 0)) return false;
  return true;
}

/** The same elements in another shape of the same size; undefined where that takes a copy. */
export function restrided(view: View, shape: Shape): View | undefined {
  if (sameShape(view.shape, shape) && isNormal(view)) return view;
  const from = compact(view);
  const strides = new Array<number>(shape.length);
  let [next, remaining, stride] = [from.shape.length - 1, 1, 0];
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    if (remaining === 1 && next >= 0) [remaining, stride] = [from.shape[next], from.strides[next--]];
    if (remaining % shape[axis] !== 0) return undefined;
    strides[axis] = shape[axis] === 1 ? 0 : stride;
    remaining /= shape[axis];
    stride *= shape[axis];
  }
  return withLayout(view, shape, strides);
}

/** The coarsest shape that each of `shapes`, all of one size, can be split into; undefined if there is none. */
export function commonRefinement(shapes: readonly Shape[]): Shape | undefined {
  const cuts = [1];
  for (const shape of shapes) {
    for (let axis = shape.length - 1, cut = 1; axis >= 0; axis--)
      if (!cuts.includes((cut *= shape[axis]))) cuts.push(cut);
  }
  cuts.sort((a, b) => b - a);
  const shape = cuts.slice(1).map((cut, i) => cuts[i] / cut);
  return shape.every(Number.isInteger) ? shape : undefined;
}

export const permuted = (view: View, order: readonly number[]): View =>
  withLayout(
    view,
    order.map((axis) => view.shape[axis]),
    order.map((axis) => view.strides[axis]),
  );

export function broadcastTo(view: View, shape: Shape): View {
  if (sameShape(view.shape, shape) && isNormal(view)) return view;
  const added = shape.length - view.shape.length;
  const strides = new Array<number>(shape.length).fill(0);
  for (const [axis, size] of view.shape.entries()) {
    if (added < 0 || (size !== 1 && size !== shape[axis + added])) throw new Refusal('the shapes do not broadcast');
    if (size !== 1) strides[axis + added] = view.strides[axis];
  }
  return withLayout(view, shape, strides);
}

/** `size` elements of one axis, from `begin` in steps of `step`. */
export const sliced = (view: View, axis: number, begin: number, size: number, step = 1): View =>
  withLayout(
    view,
    view.shape.with(axis, size),
    view.strides.with(axis, view.strides[axis] * step),
    view.offset + begin * view.strides[axis],
  );

export const reversed = (view: View, axis: number): View =>
  sliced(view, axis, view.shape[axis] - 1, view.shape[axis], -1);

/** One position of an axis, which is dropped. */
export const indexed = (view: View, axis: number, index: number): View =>
  withLayout(
    view,
    view.shape.toSpliced(axis, 1),
    view.strides.toSpliced(axis, 1),
    view.offset + index * view.strides[axis],
  );

/** With a new axis along which the elements repeat. */
export const expanded = (view: View, axis: number, size = 1): View =>
  withLayout(view, view.shape.toSpliced(axis, 0, size), view.strides.toSpliced(axis, 0, 0));

/** With one axis as two. */
export const splitAxis = (view: View, axis: number, outer: number, inner: number): View =>
  withLayout(
    view,
    view.shape.toSpliced(axis, 1, outer, inner),
    view.strides.toSpliced(axis, 0, view.strides[axis] * inner),
  );
