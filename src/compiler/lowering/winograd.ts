// Winograd's method for 3x3 convolutions: each tile of outputs takes (tile + 2)² products, not 9 tile².
import { range, sizeOf } from '../../core/shape.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { broadcastTo, expanded, indexed, permuted, sliced, withLayout } from '../primitives/view.js';
import { padSpace } from './windows.js';
import { TILES, transformsFor, type Transform, type Transforms } from './winograd-transforms.js';

/** In multiply-adds: what it costs to transform one element, and to fetch one weight from memory. */
const TRANSFORM_COST = 20;
const WEIGHT_COST = 14;
const LEAST_CHANNELS = 16;

/** Undefined where a direct convolution is about as quick. */
export function chooseTransforms(
  [batch, height, width]: readonly number[],
  inputs: number,
  outputs: number,
): Transforms | undefined {
  if (Math.min(inputs, outputs) < LEAST_CHANNELS) return undefined;
  let best: number | undefined;
  let least = 0.8 * 9 * inputs * outputs * Math.max(batch * height * width, WEIGHT_COST);
  for (const tile of TILES) {
    const tiles = batch * Math.ceil(height / tile) * Math.ceil(width / tile);
    const cost =
      (tile + 2) ** 2 * (inputs * outputs * (tiles + WEIGHT_COST) + TRANSFORM_COST * tiles * (inputs + outputs));
    if (cost < least) [best, least] = [tile, cost];
  }
  return best ? transformsFor(best) : undefined;
}

/** `padded` is whole tiles and a margin of two; `weights` are transformed already. */
function convolvePadded(graph: PrimitiveGraph, { tile, input, output }: Transforms, padded: View, weights: View): View {
  const span = tile + 2;
  const [inputs, outputs] = weights.shape.slice(1);
  const counts = padded.shape.slice(1, 3).map((extent) => (extent - 2) / tile);
  const tiles = [padded.shape[0], ...counts];

  /** One view for each position in a square, which has that position of every tile. */
  const positions = (image: View, size: number): View[] =>
    range(size).flatMap((row) =>
      range(size).map((column) => sliced(sliced(image, 1, row, counts[0], tile), 2, column, counts[1], tile)),
    );
  const frequencies = (spectrum: View): View[] => range(span ** 2).map((i) => indexed(spectrum, 3, i));
  const argsOf = ({ factors }: Transform, square: View[]): View[] => [...square, ...factors.map((x) => graph.float(x))];

  const pixels = argsOf(input, positions(padded, span));
  const spectrum = graph.stencil(input.circuit, pixels, [...tiles, span ** 2, inputs], frequencies);
  const rows = graph.reshape(spectrum, [sizeOf(tiles), span ** 2, inputs]);
  const flat = graph.dot(expanded(rows, 2, outputs), expanded(permuted(weights, [0, 2, 1]), 0, sizeOf(tiles)), 3);
  const products = graph.reshape(flat, [...tiles, span ** 2, outputs]);

  const shape = [tiles[0], ...counts.map((count) => count * tile), outputs];
  return graph.stencil(output.circuit, argsOf(output, frequencies(products)), shape, (image) => positions(image, tile));
}

/**
 * Convolves `x`, `[batch, height, width, inputs]`, after `before` zeros on each spatial axis, with `filter`,
 * `[3, 3, inputs, outputs]`, to a result of `size` on those axes.
 */
export function convolveInTiles(
  graph: PrimitiveGraph,
  transforms: Transforms,
  x: View,
  filter: View,
  before: readonly number[],
  size: readonly number[],
): View {
  const { tile } = transforms;
  const [inputs, outputs] = filter.shape.slice(2);
  const weightSpace = [(tile + 2) ** 2, inputs, outputs, 3, 3];
  const factors = withLayout(graph.constant(transforms.filter), weightSpace, [9, 0, 0, 3, 1]);
  const weights = graph.dot(factors, broadcastTo(permuted(filter, [2, 3, 0, 1]), weightSpace), 3);

  const counts = size.map((extent) => Math.ceil(extent / tile));
  const after = counts.map((count, i) => count * tile + 2 - before[i] - x.shape[i + 1]);
  const whole = convolvePadded(graph, transforms, padSpace(graph, x, before, after, 0), weights);
  return sliced(sliced(whole, 1, 0, size[0]), 2, 0, size[1]);
}
