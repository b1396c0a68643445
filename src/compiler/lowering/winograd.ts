// Winograd's method for 3x3 convolutions: each tile of outputs takes (tile + 2)² products, not 9 tile².
import { range, sizeOf } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { fromNumbers } from '../../core/values.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { broadcastTo, expanded, indexed, permuted, sliced, withLayout } from '../primitives/view.js';
import { padSpace } from './windows.js';

type Matrix = readonly (readonly number[])[];

interface Transforms {
  readonly tile: number;
  readonly input: Matrix;
  readonly output: Matrix;
  /** For both axes at once: from the nine weights to the (tile + 2)² that are multiplied. */
  readonly filter: Tensor;
}

/** The coefficients, lowest first, of the monic polynomial with these roots. */
const polynomialWith = (roots: readonly number[]): number[] =>
  roots.reduce((factors, root) => [...factors, 0].map((factor, i) => (factors[i - 1] ?? 0) - root * factor), [1]);

/** The Cook-Toom construction, which interpolates at `points` and at infinity. */
function transformsAt(points: readonly number[]): Transforms {
  const tile = points.length - 1;
  const othersOf = (i: number): number[] => points.toSpliced(i, 1);
  const filter = points
    .map((point, i) =>
      range(3).map((power) => point ** power / othersOf(i).reduce((product, other) => product * (point - other), 1)),
    )
    .concat([[0, 0, 1]]);
  const square = filter.flatMap((row) => filter.flatMap((column) => row.flatMap((y) => column.map((x) => y * x))));
  return {
    tile,
    input: [...points.map((_, i) => polynomialWith(othersOf(i))), polynomialWith(points)],
    output: range(tile).map((power) => [...points.map((point) => point ** power), power === tile - 1 ? 1 : 0]),
    filter: fromNumbers('float32', [filter.length ** 2, 9], square),
  };
}

/** The larger tile's points are exact in binary, and keep its rounding error near that of a direct sum. */
const TRANSFORMS = [transformsAt([0, 1, -1]), transformsAt([0, 0.625, -0.625, 1.5, -1.5])];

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
  let best: Transforms | undefined;
  let least = 0.8 * 9 * inputs * outputs * Math.max(batch * height * width, WEIGHT_COST);
  for (const transforms of TRANSFORMS) {
    const tiles = batch * Math.ceil(height / transforms.tile) * Math.ceil(width / transforms.tile);
    const cost =
      (transforms.tile + 2) ** 2 *
      (inputs * outputs * (tiles + WEIGHT_COST) + TRANSFORM_COST * tiles * (inputs + outputs));
    if (cost < least) [best, least] = [transforms, cost];
  }
  return best;
}

function combination(graph: PrimitiveGraph, factors: readonly number[], terms: readonly View[]): View {
  // Starting from a term that needs no multiplication leaves only multiply-adds.
  const first = factors.includes(1) ? factors.indexOf(1) : factors.findIndex(Boolean);
  const scaled = (i: number): View =>
    factors[i] === 1 ? terms[i] : graph.map('multiply', terms[i], graph.float(factors[i]));
  return factors.reduce((sum, factor, i) => {
    if (i === first || factor === 0) return sum;
    return factor === -1 ? graph.map('subtract', sum, terms[i]) : graph.map('add', sum, scaled(i));
  }, scaled(first));
}

/** `matrix * square * matrixᵀ`. */
function transform(
  graph: PrimitiveGraph,
  matrix: Matrix,
  at: (row: number, column: number) => View,
  size: number,
): View[][] {
  return matrix.map((rowFactors) => {
    const row = range(size).map((column) =>
      combination(
        graph,
        rowFactors,
        range(size).map((i) => at(i, column)),
      ),
    );
    return matrix.map((factors) => combination(graph, factors, row));
  });
}

/** `padded` is whole tiles and a margin of two; `weights` are transformed already. */
function convolvePadded(graph: PrimitiveGraph, { tile, input, output }: Transforms, padded: View, weights: View): View {
  const span = tile + 2;
  const [inputs, outputs] = weights.shape.slice(1);
  const counts = padded.shape.slice(1, 3).map((extent) => (extent - 2) / tile);
  const tiles = [padded.shape[0], ...counts];

  const pixels = (row: number, column: number): View =>
    sliced(sliced(padded, 1, row, counts[0], tile), 2, column, counts[1], tile);
  const spectra = transform(graph, input, pixels, span).flat();
  const pieces = spectra.map((value, i) => ({ value: expanded(value, 3), begin: [0, 0, 0, i, 0] }));
  const spectrum = graph.assemble([...tiles, span ** 2, inputs], pieces, true);

  const rows = graph.reshape(spectrum, [sizeOf(tiles), span ** 2, inputs]);
  const flat = graph.dot(expanded(rows, 2, outputs), expanded(permuted(weights, [0, 2, 1]), 0, sizeOf(tiles)), 3);
  const products = graph.reshape(flat, [...tiles, span ** 2, outputs]);

  const results = transform(graph, output, (row, column) => indexed(products, 3, row * span + column), span);
  const places = results.flatMap((values, row) =>
    values.map((value, column) => ({ value, begin: [0, row, column, 0], steps: [1, tile, tile, 1] })),
  );
  return graph.assemble([tiles[0], ...counts.map((count) => count * tile), outputs], places, true);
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
