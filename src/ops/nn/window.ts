// Where sliding windows lie, for any number of spatial dimensions. An unknown size is -1, as in shapes.
import { withRank, type Shape } from '../../core/shape.js';
import { invalidArgument, unimplemented } from '../../core/status.js';

/** Window `i` reads the positions `i * stride - before + k * dilation`, for each `k` below `window`. */
export interface WindowAxis {
  input: number;
  window: number;
  stride: number;
  dilation: number;
  /** The padding on each side. */
  before: number;
  after: number;
  output: number;
}

export interface WindowGeometry {
  channelsFirst: boolean;
  /** The spatial axes only. */
  axes: WindowAxis[];
}

interface WindowAttrs {
  readonly strides: readonly number[];
  readonly padding: string;
  readonly explicit_paddings?: readonly number[];
  readonly data_format?: string;
}

export interface ConvolutionAttrs extends WindowAttrs {
  readonly dilations?: readonly number[];
}

export interface PoolAttrs extends WindowAttrs {
  readonly ksize: readonly number[];
}

const MAX_EXTENT = 2 ** 31 - 1;

export function isChannelsFirst({ data_format }: { readonly data_format?: string }): boolean {
  if (data_format === 'NCHW_VECT_C') throw unimplemented('data_format NCHW_VECT_C is not supported');
  return data_format?.startsWith('NC') ?? false;
}

/** The entries of a shape, or of a list like `strides`, that belong to the spatial axes. */
export const spatialPart = <T>(list: readonly T[], channelsFirst: boolean): T[] =>
  channelsFirst ? list.slice(2) : list.slice(1, -1);

export const channelsOf = <T>(list: readonly T[], channelsFirst: boolean): T =>
  list[channelsFirst ? 1 : list.length - 1];

/** The shape that has one position for each window. */
export function windowedShape({ channelsFirst, axes }: WindowGeometry, batch: number, channels: number): number[] {
  const spatial = axes.map((axis) => axis.output);
  return channelsFirst ? [batch, channels, ...spatial] : [batch, ...spatial, channels];
}

/** Checks a list that has a positive entry for each dimension. */
export function checkExtents(list: readonly number[], rank: number, name: string): void {
  if (list.length !== rank) throw invalidArgument(`${name} must have ${rank} entries, but has ${list.length}`);
  if (list.some((value) => value < 1 || value > MAX_EXTENT)) {
    throw invalidArgument(`the entries of ${name} must be from 1 to ${MAX_EXTENT}, not [${list.join(', ')}]`);
  }
}

/** The spatial entries of a list like `strides`, whose other entries must be 1. */
export function spatialExtents(list: readonly number[], rank: number, channelsFirst: boolean, name: string): number[] {
  checkExtents(list, rank, name);
  if (list[0] !== 1 || channelsOf(list, channelsFirst) !== 1) {
    throw unimplemented(`${name} must be 1 for the batch and the channels, but is [${list.join(', ')}]`);
  }
  return spatialPart(list, channelsFirst);
}

/** The padding before and after each spatial axis; zeros unless it is explicit. */
function statedPadding(attrs: WindowAttrs, rank: number, channelsFirst: boolean): number[][] {
  const flat = attrs.explicit_paddings ?? [];
  const expected = attrs.padding === 'EXPLICIT' ? 2 * rank : 0;
  if (flat.length !== expected) {
    throw invalidArgument(
      `explicit_paddings must have ${expected} entries when padding is ${attrs.padding}, but has ${flat.length}`,
    );
  }
  if (flat.some((size) => size < 0 || size > MAX_EXTENT)) {
    throw invalidArgument(`the entries of explicit_paddings must be from 0 to ${MAX_EXTENT}, not [${flat.join(', ')}]`);
  }
  const pairs = Array.from({ length: rank }, (_, i) => [flat[2 * i] ?? 0, flat[2 * i + 1] ?? 0]);
  if ([...pairs[0], ...channelsOf(pairs, channelsFirst)].some((size) => size !== 0)) {
    throw invalidArgument(`explicit_paddings must be 0 for the batch and the channels, but is [${flat.join(', ')}]`);
  }
  return spatialPart(pairs, channelsFirst);
}

function placeWindows(axis: Omit<WindowAxis, 'output'>, padding: string): WindowAxis {
  const { input, window, stride, dilation, before, after } = axis;
  const span = (window - 1) * dilation + 1;
  if (input < 0 || (window < 0 && padding !== 'SAME')) return { ...axis, output: -1 };
  if (padding === 'SAME') {
    const output = Math.ceil(input / stride);
    const total = Math.max(0, (output - 1) * stride + span - input);
    return { ...axis, before: Math.floor(total / 2), after: Math.ceil(total / 2), output };
  }
  // Rounding toward zero lets a window that is slightly too large give an empty result, as in TensorFlow.
  const output = Math.trunc((before + input + after - span + stride) / stride) || 0;
  if (output < 0) {
    throw invalidArgument(
      `a window that spans ${span} positions does not fit in a dimension of ${before + input + after}`,
    );
  }
  return { ...axis, output };
}

/** Windows of the given spatial sizes over an input with a batch and channels. */
export function windowGeometry(attrs: ConvolutionAttrs, inputShape: Shape, windows: readonly number[]): WindowGeometry {
  const rank = windows.length + 2;
  const channelsFirst = isChannelsFirst(attrs);
  const strides = spatialExtents(attrs.strides, rank, channelsFirst, 'strides');
  const dilations = attrs.dilations && spatialExtents(attrs.dilations, rank, channelsFirst, 'dilations');
  const paddings = statedPadding(attrs, rank, channelsFirst);
  const axes = spatialPart(withRank(inputShape, rank, 'the input'), channelsFirst).map((input, i) => {
    const [before, after] = paddings[i];
    const dilation = dilations?.[i] ?? 1;
    return placeWindows({ input, window: windows[i], stride: strides[i], dilation, before, after }, attrs.padding);
  });
  return { channelsFirst, axes };
}

/** For convolutions and their backprops. The filter's spatial axes come first, then its two for channels. */
export function convolutionGeometry(attrs: ConvolutionAttrs, inputShape: Shape, filterShape: Shape): WindowGeometry {
  const rank = attrs.data_format?.length ?? inputShape.length;
  return windowGeometry(attrs, inputShape, withRank(filterShape, rank, 'the filter').slice(0, -2));
}

export function dilationGeometry(
  { strides, rates, padding }: WindowAttrs & { readonly rates: readonly number[] },
  inputShape: Shape,
  filterShape: Shape,
): WindowGeometry {
  return windowGeometry({ strides, dilations: rates, padding }, inputShape, filterShape.slice(0, 2));
}

/** For pools over space. One that pools across channels is `UNIMPLEMENTED` here. */
export function poolGeometry(attrs: PoolAttrs, inputShape: Shape): WindowGeometry {
  const channelsFirst = isChannelsFirst(attrs);
  const rank = attrs.data_format?.length ?? inputShape.length;
  const geometry = windowGeometry(attrs, inputShape, spatialExtents(attrs.ksize, rank, channelsFirst, 'ksize'));
  const padded = geometry.axes.find(({ window, before, after }) => window > 0 && Math.max(before, after) >= window);
  if (padded) {
    throw invalidArgument(
      `the padding of ${padded.before} and ${padded.after} must be smaller than the window of ${padded.window}`,
    );
  }
  return geometry;
}
