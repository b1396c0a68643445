// Winograd's method for 3x3 convolutions: each tile of outputs takes (tile + 2)² products, not 9 tile².
import { range, sizeOf } from '../../core/shape.js';
import type { WindowAxis } from '../../ops/nn/window.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { Circuit, View } from '../primitives/primitive.js';
import { broadcastTo, expanded, indexed, permuted, sliced, withLayout } from '../primitives/view.js';
import { padSpace } from './windows.js';
import { TILES, transformsFor, type Transforms } from './winograd-transforms.js';

/** In multiply-adds: what it costs to transform one element, and to fetch one weight from memory. */
const TRANSFORM_COST = 20;
const WEIGHT_COST = 14;
const LEAST_CHANNELS = 16;

/** Undefined where a direct convolution is about as quick. */
function chooseTransforms(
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

/** The tiles of a 3x3 convolution, with `before` zeros on each spatial axis and a result of `size` on them. */
class Tiles {
  /** Along the height and the width. */
  readonly #counts: number[];
  readonly #span: number;

  constructor(
    private readonly graph: PrimitiveGraph,
    private readonly transforms: Transforms,
    private readonly before: readonly number[],
    private readonly size: readonly number[],
  ) {
    this.#counts = size.map((extent) => Math.ceil(extent / transforms.tile));
    this.#span = transforms.tile + 2;
  }

  /** `x` is `[batch, height, width, inputs]`, and `filter` is `[3, 3, inputs, outputs]`. */
  convolve(x: View, filter: View): View {
    const { graph, transforms, size } = this;
    const [batch, [inputs, outputs]] = [x.shape[0], filter.shape.slice(2)];
    const space = [this.#span ** 2, inputs, outputs, 3, 3];
    const factors = withLayout(graph.constant(transforms.filter), space, [9, 0, 0, 3, 1]);
    const weights = graph.dot(factors, broadcastTo(permuted(filter, [2, 3, 0, 1]), space), 3);

    const rows = this.#spectrum(x, this.before, this.#span, transforms.input);
    const flat = graph.dot(expanded(rows, 2, outputs), expanded(permuted(weights, [0, 2, 1]), 0, rows.shape[0]), 3);
    const products = graph.reshape(flat, [batch, ...this.#counts, this.#span ** 2, outputs]);
    const shape = [batch, ...this.#counts.map((count) => count * transforms.tile), outputs];
    const whole = this.graph.stencil(transforms.output, this.#frequencies(products), shape, (image) =>
      this.#positions(image, transforms.tile),
    );
    return sliced(sliced(whole, 1, 0, size[0]), 2, 0, size[1]);
  }

  /** The gradient of `convolve` by its filter, given that by its result. */
  filterGradient(x: View, dy: View): View {
    const { graph, transforms } = this;
    const [inputs, outputs] = [x.shape[3], dy.shape[3]];
    const rows = permuted(this.#spectrum(x, this.before, this.#span, transforms.input), [1, 2, 0]);
    const columns = permuted(this.#spectrum(dy, [0, 0], transforms.tile, transforms.gradient), [1, 2, 0]);
    const sums = graph.dot(expanded(rows, 2, outputs), expanded(columns, 1, inputs), 3);
    const space = [3, 3, inputs, outputs, this.#span ** 2];
    const factors = withLayout(graph.constant(transforms.filter), space, [3, 1, 0, 0, 9]);
    return graph.dot(factors, broadcastTo(permuted(sums, [1, 2, 0]), space), 4);
  }

  /** Transforms the square of `side` at each tile, to `[tiles, frequencies, channels]`. */
  #spectrum(image: View, before: readonly number[], side: number, transform: Circuit): View {
    const [batch, , , channels] = image.shape;
    const after = this.#counts.map(
      (count, i) => (count - 1) * this.transforms.tile + side - before[i] - image.shape[i + 1],
    );
    const pixels = this.#positions(padSpace(this.graph, image, before, after, 0), side);
    const shape = [batch, ...this.#counts, this.#span ** 2, channels];
    const spectrum = this.graph.stencil(transform, pixels, shape, (whole) => this.#frequencies(whole));
    return this.graph.reshape(spectrum, [sizeOf(shape, 0, 3), ...shape.slice(3)]);
  }

  /** One view for each position in a square, which has that position of every tile. */
  #positions(image: View, side: number): View[] {
    const [[rows, columns], { tile }] = [this.#counts, this.transforms];
    return range(side).flatMap((row) =>
      range(side).map((column) => sliced(sliced(image, 1, row, rows, tile), 2, column, columns, tile)),
    );
  }

  #frequencies(spectrum: View): View[] {
    return range(this.#span ** 2).map((i) => indexed(spectrum, 3, i));
  }
}

/** The number of groups, and the channels that each takes and gives. */
export interface Groups {
  readonly groups: number;
  readonly inputs: number;
  readonly outputs: number;
}

/** Undefined where the method does not apply or pay. */
export function tilesFor(
  graph: PrimitiveGraph,
  batch: number,
  axes: readonly WindowAxis[],
  { groups, inputs, outputs }: Groups,
): Tiles | undefined {
  const isPlain = ({ window, stride, dilation, before }: WindowAxis): boolean =>
    window === 3 && stride === 1 && dilation === 1 && before >= 0;
  if (!graph.isForHost || groups !== 1 || axes.length !== 2 || !axes.every(isPlain)) return undefined;
  const [before, size] = [axes.map((axis) => axis.before), axes.map((axis) => axis.output)];
  const transforms = chooseTransforms([batch, ...size], inputs, outputs);
  return transforms && new Tiles(graph, transforms, before, size);
}
