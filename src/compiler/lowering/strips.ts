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
import { indexed, isWhole, restrided, withLayout } from '../primitives/view.js';
import { paddingAfter, padSpace, reach, windowsOf } from './windows.js';

/** In second-level caches: the most that a strip takes with its inputs and outputs, and the least of the map for a thread. */
const [LARGEST_STRIP, LEAST_SHARE] = [2 / 3, 0.75];
/** What an element loses on its way through the shared cache, in vector instructions. Its arithmetic hides some of that. */
const [MOST_TRIP_COST, LEAST_TRIP_COST, HIDDEN_BY_INSTRUCTION] = [1.1, 3 / 16, 1 / 3];
const MAX_MAPS = 32;

/** How a map of `[1, height, width, channels]` is computed, where each pixel depends only on that pixel of another. */
interface Widening {
  readonly product: Primitive;
  /** The other map. */
  readonly narrow: View;
  /** Shaped like the map, with the terms of the sum as a further axis. */
  readonly weights: View;
  /** What follows the product, in order. */
  readonly maps: readonly PrimitiveOf<'map'>[];
}

const isSameForAllPixels = (view?: View): view is View => view?.strides[1] === 0 && view.strides[2] === 0;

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
  if (pixels?.strides[3] !== 0 || !isSameForAllPixels(weights)) return undefined;
  return { product, narrow: indexed(pixels, 3, 0), weights, maps };
}

/** The rows of outputs that a strip is for; undefined where strips do not pay. */
function outputsInStrip({ weights, maps }: Widening, rows: WindowAxis, { threads, target }: Host): number | undefined {
  const [width, channels, depth] = weights.shape.slice(2);
  const inPixel = depth + channels + channels / rows.stride ** 2;
  const fitting = (LARGEST_STRIP * target.l2Bytes) / ELEMENT_BYTES / width / inPixel;
  const shared = reach({ ...rows, output: 0 });
  const most = Math.max(0, Math.min(rows.output / 2, (fitting - shared) / rows.stride));
  const outputs = range(Math.floor(most), 1).findLast((count) => rows.output % (count * threads) === 0);
  const cost = maps.reduce((sum, { op }) => sum + costOf(op), depth) / target.lanes;
  const saving = Math.max(LEAST_TRIP_COST, MOST_TRIP_COST - HIDDEN_BY_INSTRUCTION * cost);
  return outputs && shared > 0 && (cost * shared) / (outputs * rows.stride) <= saving ? outputs : undefined;
}

/** As `[strips, height, width, channels]`, with zeros in the rows that are padding. */
function inStrips(graph: PrimitiveGraph, x: View, widening: Widening, rows: WindowAxis, outputs: number): View {
  const { product, narrow, weights, maps } = widening;
  const shape = [rows.output / outputs, reach({ ...rows, output: outputs }), ...x.shape.slice(2)];
  const [step, space] = [outputs * rows.stride, [...shape, narrow.shape[3]]];
  const padded = padSpace(graph, narrow, [rows.before, 0], [paddingAfter(rows), 0], 0);
  const [, row, pixel, term] = padded.strides;
  const overlapping = withLayout(padded, space, [step * row, row, pixel, 0, term]);

  const { provenance } = graph;
  graph.provenance = product.provenance;
  const copies = new Map([
    [product, graph.dot(overlapping, withLayout(weights, space, weights.strides), shape.length)],
  ]);
  const copyOf = (view: View): View =>
    isWhole(view) ? copies.get(view.source)! : withLayout(view, shape, restrided(view, x.shape)!.strides);
  for (const map of maps) {
    graph.provenance = map.provenance;
    copies.set(map, graph.map(map.op, ...map.args.map(copyOf)));
  }
  graph.provenance = provenance;

  const masks = range(reach(rows), -rows.before).map((at) => (at >= 0 && at < rows.input ? -1 : 0));
  return graph.map('and', copyOf(x), withLayout(graph.constant(vector('int32', masks)), shape, [step, 1, 0, 0]));
}

/**
 * As `windowsOf` with zeros for padding, but each strip counts as an image. Undefined where that does not pay, as in a
 * batch, whose chains take whole images through many layers.
 */
export function windowsInStrips(graph: PrimitiveGraph, x: View, axes: readonly WindowAxis[]): View | undefined {
  const [{ host }, [rows, columns]] = [graph, axes];
  if (!host || axes.length !== 2 || x.shape[0] !== 1 || !isWhole(x)) return undefined;
  if (x.source.size * ELEMENT_BYTES < LEAST_SHARE * host.threads * host.target.l2Bytes) return undefined;
  const widening = wideningOf(x);
  const outputs = widening && outputsInStrip(widening, rows, host);
  if (!outputs) return undefined;
  const strips = inStrips(graph, x, widening, rows, outputs);
  return windowsOf(graph, strips, [{ ...rows, input: strips.shape[1], output: outputs, before: 0 }, columns], 0);
}
