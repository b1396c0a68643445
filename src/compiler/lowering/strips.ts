// A map that a product has just widened may have left the cache by the time that a window goes over it. So it is computed
// in strips that each have all the rows of their windows, and a chain takes one strip at a time through both.
import { costOf } from '../../codegen/kernels/lane-ops.js';
import { ELEMENT_BYTES } from '../../codegen/kernels/loops.js';
import { range, sizeOf } from '../../core/shape.js';
import { vector } from '../../core/values.js';
import type { WindowAxis } from '../../ops/nn/window.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { Primitive, PrimitiveOf, View } from '../primitives/primitive.js';
import type { Host } from '../primitives/stages.js';
import { isWhole, restrided, withLayout } from '../primitives/view.js';
import { padSpace, reach, windowsOf } from './windows.js';

/** In second-level caches: the most that a strip takes, and the least of a thread's share of the map that calls for them. */
const [LARGEST_STRIP, LEAST_SHARE] = [1 / 2, 3 / 4];
/** What an element loses on its way through the shared cache, in vector instructions. */
const TRIP_COST = 3 / 16;
const MAX_MAPS = 32;

/** A map of `[batch, height, width, channels]`, each pixel of which depends only on that pixel of another. */
interface Widening {
  readonly product: Primitive;
  /** The product's factors, with the terms of its sum as a fifth axis. */
  readonly pixels: View;
  readonly weights: View;
  /** What follows the product, in order. */
  readonly maps: readonly PrimitiveOf<'map'>[];
}

const isSameForAllPixels = (view?: View): view is View => !!view && !view.strides.slice(0, 3).some(Boolean);

function wideningOf(x: View): Widening | undefined {
  const found = new Set([x.source]);
  for (const { kind, args } of found) {
    for (const arg of kind === 'map' ? args : []) {
      if (isWhole(arg) && found.size <= MAX_MAPS) found.add(arg.source);
      else if (!isSameForAllPixels(restrided(arg, x.shape))) return undefined;
    }
  }
  const [product, ...maps] = [...found].sort((a, b) => a.id - b.id);
  if (product.kind !== 'reduce' || product.args[1]?.source.kind !== 'constant') return undefined;
  if (!maps.every((map) => map.kind === 'map')) return undefined;
  const depth = sizeOf(product.args[0].shape, product.keptRank);
  const [pixels, weights] = product.args.map((arg) => restrided(arg, [...x.shape, depth]));
  return pixels?.strides[3] === 0 && isSameForAllPixels(weights) ? { product, pixels, weights, maps } : undefined;
}

/** The rows of outputs that a strip is for; undefined where strips are of no use. */
function outputsInStrip({ shape }: View, rows: WindowAxis, { threads, target }: Host): number | undefined {
  if (sizeOf(shape) * ELEMENT_BYTES < LEAST_SHARE * threads * target.l2Bytes) return undefined;
  const fitting = (LARGEST_STRIP * target.l2Bytes) / ELEMENT_BYTES / sizeOf(shape, 2);
  const most = Math.min(rows.output, Math.floor((fitting - reach({ ...rows, output: 0 })) / rows.stride));
  const outputs = range(Math.max(0, most), 1).findLast(
    (count) => rows.output % count === 0 && (shape[0] * rows.output) % (count * threads) === 0,
  );
  return outputs === rows.output ? undefined : outputs;
}

/** As `[batch, strips, height, width, channels]`, with zeros in the rows that are padding. */
function inStrips(graph: PrimitiveGraph, x: View, widening: Widening, rows: WindowAxis, outputs: number): View {
  const { product, pixels, weights, maps } = widening;
  const shape = x.shape.toSpliced(1, 1, rows.output / outputs, reach({ ...rows, output: outputs }));
  const [step, space] = [outputs * rows.stride, [...shape, pixels.shape[4]]];
  const narrow = withLayout(pixels, pixels.shape.toSpliced(3, 1), pixels.strides.toSpliced(3, 1));
  const padded = padSpace(graph, narrow, [rows.before, 0], [Math.max(0, reach(rows) - rows.before - rows.input), 0], 0);
  const [image, row, pixel, term] = padded.strides;
  const forAllStrips = (view: View, like: readonly number[]): View => withLayout(view, like, [0, ...view.strides]);

  const { provenance } = graph;
  graph.provenance = product.provenance;
  const overlapping = withLayout(padded, space, [image, step * row, row, pixel, 0, term]);
  const copies = new Map([[product, graph.dot(overlapping, forAllStrips(weights, space), shape.length)]]);
  const copyOf = (view: View): View =>
    isWhole(view) ? copies.get(view.source)! : forAllStrips(restrided(view, x.shape)!, shape);
  for (const map of maps) {
    graph.provenance = map.provenance;
    copies.set(map, graph.map(map.op, ...map.args.map(copyOf)));
  }
  graph.provenance = provenance;

  const masks = range(reach(rows), -rows.before).map((at) => (at >= 0 && at < rows.input ? -1 : 0));
  return graph.map('and', copyOf(x), withLayout(graph.constant(vector('int32', masks)), shape, [0, step, 1, 0, 0]));
}

/** As `windowsOf` with zeros for padding, but each strip counts as an image. Undefined where that does not pay. */
export function windowsInStrips(graph: PrimitiveGraph, x: View, axes: readonly WindowAxis[]): View | undefined {
  const [{ host }, [rows, columns]] = [graph, axes];
  if (!host || axes.length !== 2 || !isWhole(x)) return undefined;
  const [outputs, shared] = [outputsInStrip(x, rows, host), reach({ ...rows, output: 0 })];
  const widening = outputs && shared > 0 && wideningOf(x);
  if (!widening) return undefined;
  const cost = widening.maps.reduce((sum, { op }) => sum + costOf(op), widening.pixels.shape[4]) / host.target.lanes;
  if ((cost * shared) / (outputs * rows.stride) > TRIP_COST) return undefined;
  const strips = inStrips(graph, x, widening, rows, outputs);
  const images = graph.reshape(strips, [sizeOf(strips.shape, 0, 2), ...strips.shape.slice(2)]);
  return windowsOf(graph, images, [{ ...rows, input: images.shape[1], output: outputs, before: 0 }, columns], 0);
}
