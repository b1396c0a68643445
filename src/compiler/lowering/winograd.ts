// Winograd's method for 3x3 convolutions: each tile of outputs takes (tile + 2)² products, not 9 tile².
import { range, sizeOf } from '../../core/shape.js';
import type { WindowAxis } from '../../ops/nn/window.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { Circuit, View } from '../primitives/primitive.js';
import { broadcastTo, expanded, indexed, permuted, sliced, splitAxis, withLayout } from '../primitives/view.js';
import { padSpace } from './windows.js';
import { TILES, transformsFor, type Transforms } from './winograd-transforms.js';

/** In multiply-adds: what it costs to transform one element, and to fetch one weight from memory. */
const TRANSFORM_COST = 20;
const WEIGHT_COST = 14;
const LEAST_CHANNELS = 16;

/** Along an axis, how many blocks of tiles there are. With a dilation, that many tiles interleave in each block. */
const blocksAlong = ({ output, dilation }: WindowAxis, tile: number): number => Math.ceil(output / (tile * dilation));

/** Undefined where a direct convolution is about as quick. */
function chooseTransforms(
  batch: number,
  axes: readonly WindowAxis[],
  inputs: number,
  outputs: number,
): Transforms | undefined {
  if (Math.min(inputs, outputs) < LEAST_CHANNELS) return undefined;
  let best: number | undefined;
  let least = 0.8 * 9 * inputs * outputs * Math.max(batch * axes[0].output * axes[1].output, WEIGHT_COST);
  for (const tile of TILES) {
    const tiles = batch * sizeOf(axes.map((axis) => blocksAlong(axis, tile) * axis.dilation));
    const cost =
      (tile + 2) ** 2 * (inputs * outputs * (tiles + WEIGHT_COST) + TRANSFORM_COST * tiles * (inputs + outputs));
    if (cost < least) [best, least] = [tile, cost];
  }
  return best ? transformsFor(best) : undefined;
}

/** The tiles of a 3x3 convolution. */
class Tiles {
  /** For the height and then the width: the blocks, and the tiles in each. */
  readonly #grid: number[];
  readonly #span: number;

  constructor(
    private readonly graph: PrimitiveGraph,
    private readonly transforms: Transforms,
    private readonly axes: readonly WindowAxis[],
  ) {
    this.#grid = axes.flatMap((axis) => [blocksAlong(axis, transforms.tile), axis.dilation]);
    this.#span = transforms.tile + 2;
  }

  /** `x` is `[batch, height, width, inputs]`, and `filter` is `[3, 3, inputs, outputs]`. */
  convolve(x: View, filter: View): View {
    const { graph, transforms, axes } = this;
    const [batch, [inputs, outputs]] = [x.shape[0], filter.shape.slice(2)];
    const space = [this.#span ** 2, inputs, outputs, 3, 3];
    const factors = withLayout(graph.constant(transforms.filter), space, [9, 0, 0, 3, 1]);
    const weights = graph.dot(factors, broadcastTo(permuted(filter, [2, 3, 0, 1]), space), 3);

    const rows = this.#spectrumOfInput(x);
    const flat = graph.dot(expanded(rows, 2, outputs), expanded(permuted(weights, [0, 2, 1]), 0, rows.shape[0]), 3);
    const products = graph.reshape(flat, [batch, ...this.#grid, this.#span ** 2, outputs]);
    const shape = [batch, ...this.#extents(transforms.tile), outputs];
    const whole = this.graph.stencil(transforms.output, this.#frequencies(products), shape, (image) =>
      this.#positions(image, transforms.tile),
    );
    return sliced(sliced(whole, 1, 0, axes[0].output), 2, 0, axes[1].output);
  }

  /** The gradient of `convolve` by its filter, given that by its result. */
  filterGradient(x: View, dy: View): View {
    const { graph, transforms } = this;
    const [inputs, outputs] = [x.shape[3], dy.shape[3]];
    const rows = permuted(this.#spectrumOfInput(x), [1, 2, 0]);
    const columns = permuted(this.#spectrum(dy, [0, 0], transforms.tile, transforms.gradient), [1, 2, 0]);
    const sums = graph.dot(expanded(rows, 2, outputs), expanded(columns, 1, inputs), 3);
    const space = [3, 3, inputs, outputs, this.#span ** 2];
    const factors = withLayout(graph.constant(transforms.filter), space, [3, 1, 0, 0, 9]);
    return graph.dot(factors, broadcastTo(permuted(sums, [1, 2, 0]), space), 4);
  }

  /** The height and the width that squares of `side`, one at each tile, cover. */
  #extents(side: number): number[] {
    const { tile } = this.transforms;
    return this.axes.map((axis) => ((blocksAlong(axis, tile) - 1) * tile + side) * axis.dilation);
  }

  #spectrumOfInput(x: View): View {
    const before = this.axes.map((axis) => axis.before);
    return this.#spectrum(x, before, this.#span, this.transforms.input);
  }

  /** Transforms the square of `side` at each tile, to `[tiles, frequencies, channels]`. */
  #spectrum(image: View, before: readonly number[], side: number, transform: Circuit): View {
    const [batch, , , channels] = image.shape;
    const after = this.#extents(side).map((extent, i) => extent - before[i] - image.shape[i + 1]);
    const pixels = this.#positions(padSpace(this.graph, image, before, after, 0), side);
    const shape = [batch, ...this.#grid, this.#span ** 2, channels];
    const spectrum = this.graph.stencil(transform, pixels, shape, (whole) => this.#frequencies(whole));
    return this.graph.reshape(spectrum, [batch * sizeOf(this.#grid), ...shape.slice(-2)]);
  }

  /** One view for each position in a square, which has that position of every tile. */
  #positions(image: View, side: number): View[] {
    const [[rows, rowRate, columns, columnRate], { tile }] = [this.#grid, this.transforms];
    const [, height, width] = image.shape;
    const phases = splitAxis(splitAxis(image, 2, width / columnRate, columnRate), 1, height / rowRate, rowRate);
    return range(side).flatMap((row) =>
      range(side).map((column) => sliced(sliced(phases, 1, row, rows, tile), 3, column, columns, tile)),
    );
  }

  #frequencies(spectrum: View): View[] {
    return range(this.#span ** 2).map((i) => indexed(spectrum, 5, i));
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
  const isPlain = ({ input, output, window, stride, dilation, before }: WindowAxis): boolean =>
    window === 3 && stride === 1 && before >= 0 && before + input <= output + 2 * dilation;
  if (!graph.isForHost || groups !== 1 || axes.length !== 2 || !axes.every(isPlain)) return undefined;
  const transforms = chooseTransforms(batch, axes, inputs, outputs);
  return transforms && new Tiles(graph, transforms, axes);
}
