import { range, sameShape } from '../../core/shape.js';
import { vector } from '../../core/values.js';
import { bicubicFilter, type Tap } from '../../ops/image/resize-filters.js';
import { resizeSources } from '../../ops/image/resize.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { alongAxis } from './elementwise.js';
import { defineLowering, withT } from './lowering.js';

defineLowering(['ResizeNearestNeighbor', 'ResizeBilinear'], {
  accepts: withT('float32'),
  lower({ op, attrs, graph, view, outputShape }, [images]) {
    const shape = outputShape();
    if (sameShape(shape, images.shape)) return [images];
    const method = op.type === 'ResizeBilinear' ? 'bilinear' : 'nearest';
    const resizeAxis = (x: View, axis: number): View => {
      const { lower, upper, weight } = resizeSources(method, attrs, images.shape[axis], shape[axis]);
      const take = (indices: Int32Array): View => graph.gather(x, axis, graph.constant(vector('int32', indices)));
      const near = take(lower);
      if (method === 'nearest') return near;
      const weights = alongAxis(graph.constant(vector('float32', weight)), axis, shape.length);
      return graph.map('add', near, graph.map('multiply', graph.map('subtract', take(upper), near), weights));
    };
    return [[2, 1].reduce(resizeAxis, view(images))];
  },
});

const CUBIC_TAPS = 4;

/** A pixel near the edge has fewer taps. One is split in two, since a weight of zero would turn an infinity into NaN. */
function filledUp([{ index, weight }, ...others]: readonly Tap[]): Tap[] {
  if (others.length === CUBIC_TAPS - 1) return [{ index, weight }, ...others];
  const half = { index, weight: weight / 2 };
  return filledUp([half, half, ...others]);
}

defineLowering('ResizeBicubic', {
  accepts: withT('float32'),
  lower({ attrs, graph, view, outputShape }, [images]) {
    const shape = outputShape();
    const resizeAxis = (x: View, axis: number): View => {
      const taps = range(shape[axis])
        .map(bicubicFilter(attrs, images.shape[axis], shape[axis]))
        .map(filledUp);
      const terms = range(CUBIC_TAPS).map((i) => {
        const indices = graph.constant(
          vector(
            'int32',
            taps.map((own) => own[i].index),
          ),
        );
        const weights = graph.constant(
          vector(
            'float32',
            taps.map((own) => own[i].weight),
          ),
        );
        return graph.map('multiply', graph.gather(x, axis, indices), alongAxis(weights, axis, shape.length));
      });
      return terms.reduce((sum, term) => graph.map('add', sum, term));
    };
    return [[2, 1].reduce(resizeAxis, view(images))];
  },
});

defineLowering('ResizeNearestNeighborGrad', {
  accepts: withT('float32'),
  lower({ attrs, graph, view, outputShape }, [gradient]) {
    const shape = outputShape();
    const blocks = [1, 2].flatMap((axis) => {
      const factor = gradient.shape[axis] / shape[axis];
      const { lower } = resizeSources('nearest', attrs, shape[axis], gradient.shape[axis]);
      if (!Number.isInteger(factor) || lower.some((source, i) => source !== Math.floor(i / factor)))
        throw new Refusal('its pixels are not repeated evenly');
      return [shape[axis], factor];
    });
    const sums = graph.reduce('add', graph.reshape(view(gradient), [shape[0], ...blocks, shape[3]]), [2, 4]);
    return [graph.reshape(sums, shape)];
  },
});
