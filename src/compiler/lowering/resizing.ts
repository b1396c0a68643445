import { range, sameShape } from '../../core/shape.js';
import { fromNumbers, vector } from '../../core/values.js';
import { filtersOf, isGradient, type Tap } from '../../ops/image/resize-filters.js';
import { resizeSources } from '../../ops/image/resize.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { splitAxis } from '../primitives/view.js';
import { alongAxis } from './elementwise.js';
import { defineLowering, withT, type LoweringContext } from './lowering.js';
import type { Operand } from './operand.js';
import { between } from './pixels.js';

const accepts = withT('float32', 'uint8', 'int32');

/** All but nearest neighbours give floats, whatever they are given. */
const asResult = ({ op, apply }: LoweringContext<unknown>, images: Operand): Operand =>
  op.outputs[0].dtype === 'float32' && images.dtype !== 'float32'
    ? apply('Cast', [images], { DstT: 'float32' })
    : images;

defineLowering(['ResizeNearestNeighbor', 'ResizeBilinear'], {
  accepts,
  lower(context, [given]) {
    const { op, attrs, graph, view, outputShape } = context;
    const [shape, images] = [outputShape(), asResult(context, given)];
    if (sameShape(shape, images.shape)) return [images];
    const method = op.type === 'ResizeBilinear' ? 'bilinear' : 'nearest';
    const resizeAxis = (x: View, axis: number): View => {
      const { lower, upper, weight } = resizeSources(method, attrs, images.shape[axis], shape[axis]);
      const take = (indices: Int32Array): View => graph.gather(x, axis, graph.constant(vector('int32', indices)));
      const near = take(lower);
      if (method === 'nearest') return near;
      const weights = alongAxis(graph.constant(vector('float32', weight)), axis, shape.length);
      return between(graph, near, take(upper), weights);
    };
    return [[2, 1].reduce(resizeAxis, view(images))];
  },
});

/** Bounds the time that listing the taps takes, and then their tables. */
const [MAX_SIDE, MAX_TAPS] = [2 ** 14, 2 ** 20];

/** For each of `size` sources, the positions that read it. */
function transposed(taps: readonly Tap[][], size: number): Tap[][] {
  const readers = range(size).map((): Tap[] => []);
  taps.forEach((own, position) => own.forEach(({ index, weight }) => readers[index].push({ index: position, weight })));
  return readers;
}

/** Each position along `axis` becomes the weighted sum of its taps. */
function filtered(graph: PrimitiveGraph, x: View, axis: number, taps: readonly Tap[][]): View {
  const count = taps.reduce((most, own) => Math.max(most, own.length), 1);
  if (taps.length * count > MAX_TAPS) throw new Refusal('its filters are too wide');
  const tableOf = (dtype: 'int32' | 'float32', entryOf: (tap?: Tap) => number): View =>
    graph.constant(
      fromNumbers(
        dtype,
        [taps.length, count],
        taps.flatMap((own) => range(count).map((i) => entryOf(own[i]))),
      ),
    );
  const along = (table: View): View => alongAxis(table, axis + 1, x.shape.length + 1);
  const pixels = graph.gather(
    x,
    axis,
    tableOf('int32', (tap) => tap?.index ?? 0),
  );
  let terms = graph.map('multiply', pixels, along(tableOf('float32', (tap) => tap?.weight ?? 0)));
  // A weight of zero would turn an infinity into NaN.
  if (taps.some((own) => own.length < count))
    terms = graph.map('and', terms, along(tableOf('int32', (tap) => (tap ? -1 : 0))));
  return graph.reshape(graph.reduce('add', terms, [axis + 1]), x.shape.with(axis, taps.length));
}

defineLowering(
  [
    'ResizeArea',
    'ResizeBicubic',
    'ScaleAndTranslate',
    'ResizeBicubicGrad',
    'ResizeBilinearGrad',
    'ScaleAndTranslateGrad',
  ],
  {
    accepts,
    lower(context, [pixels, , ...placement]) {
      const { op, graph, view, known, outputShape } = context;
      const images = asResult(context, pixels);
      const [shape, filters] = [outputShape(), filtersOf(op, placement.map(known))];
      const resizeAxis = (x: View, axis: number): View => {
        const [given, wanted] = [x.shape[axis], shape[axis]];
        if (Math.max(given, wanted) > MAX_SIDE) throw new Refusal(`a side has more than ${MAX_SIDE} pixels`);
        const [input, output] = isGradient(op) ? [wanted, given] : [given, wanted];
        const taps = range(output).map(filters(axis, input, output));
        return filtered(graph, x, axis, isGradient(op) ? transposed(taps, input) : taps);
      };
      // Across a row, a vector has only the channels of one pixel. So that is done while the rows are fewest.
      return [(shape[1] < images.shape[1] ? [1, 2] : [2, 1]).reduce(resizeAxis, view(images))];
    },
  },
);

defineLowering('ResizeNearestNeighborGrad', {
  accepts: withT('float32'),
  lower({ attrs, graph, view, outputShape }, [gradient]) {
    const shape = outputShape();
    const sumAxis = (x: View, axis: number): View => {
      const [given, factor] = [x.shape[axis], x.shape[axis] / shape[axis]];
      if (Math.max(given, shape[axis]) > MAX_SIDE) throw new Refusal(`a side has more than ${MAX_SIDE} pixels`);
      const { lower } = resizeSources('nearest', attrs, shape[axis], given);
      if (Number.isInteger(factor) && lower.every((source, i) => source === Math.floor(i / factor))) {
        const sums = graph.reduce('add', splitAxis(x, axis, shape[axis], factor), [axis + 1]);
        return graph.reshape(sums, x.shape.with(axis, shape[axis]));
      }
      const taps = Array.from(lower, (index) => [{ index, weight: 1 }]);
      return filtered(graph, x, axis, transposed(taps, shape[axis]));
    };
    return [[1, 2].reduce(sumAxis, view(gradient))];
  },
});
