// Growers of convolutions, pools, their gradients, and resizing.
import { range, sizeOf } from '../../../dist/core/shape.js';
import {
  convolutionMixing,
  extreme,
  filterGradientMixing,
  FUNCTION_ERROR,
  multiplied,
  ofShapeOnly,
  overall,
  ROUNDING_ERROR,
  summed,
} from './bounds.js';
import { FAR, first, withRank } from './grow-movement.js';
import { requireAffordable, widthOf } from './grow-sums.js';

/** The attrs of a window over `rank` axes, and `x` in their format. */
function windowOver(r, input, rank, { isPlain = false, mayBeExplicit = rank === 2 } = {}) {
  const { random } = r;
  const x = withRank(r, input, rank + 2);
  const isFirst = !isPlain && random.chance(0.15);
  const full = (space, other) => (isFirst ? [other, other, ...space] : [other, ...space, other]);
  const perAxis = (choices) =>
    random.chance(0.6) ? new Array(rank).fill(random.pick(choices)) : range(rank).map(() => random.pick(choices));
  const window = isPlain ? [3, 3] : perAxis(rank === 2 ? [1, 2, 2, 3, 3, 3, 4, 5, 7] : [1, 2, 3]);
  const space = rank === 2 ? 'HW' : 'DHW';
  const attrs = {
    data_format: isFirst ? `NC${space}` : `N${space}C`,
    strides: full(perAxis(isPlain ? [1] : [1, 1, 1, 2, 2, 3, 4, random.chance(0.3) ? random.pick(FAR) : 1]), 1),
    padding: random.pick(['SAME', 'SAME', 'VALID', mayBeExplicit ? 'EXPLICIT' : 'VALID']),
  };
  if (attrs.padding === 'EXPLICIT') {
    const margins = window.map((size) => [0, 1].map(() => random.int(0, random.chance(0.8) ? size - 1 : size + 1)));
    attrs.explicit_paddings = full(margins, [0, 0]).flat();
  }
  const dilations = full(
    perAxis(isPlain ? [1, 1, 1, 2, 3] : [1, 1, 1, 1, 2, 3, random.chance(0.1) ? random.pick(FAR) : 1]),
    1,
  );
  return { x, window, attrs, dilations, ksize: full(window, 1), channels: x.shape.at(isFirst ? 1 : -1) };
}

const shapeOf = (r, x) => (r.random.chance(0.7) ? r.op('Shape', ofShapeOnly, [x]) : r.ints(x.shape));
const gradientOf = (r, y) => (r.random.chance(0.3) ? y : r.fed(y.shape));
const perOutput = (_, filter) => filter.size / (filter.shape.at(-1) || 1);
const perInput = (_, filter) => filter.size / (filter.shape.at(-2) || 1);
const perWeight = (_, dy) => dy.size / (Math.min(dy.shape[1], dy.shape.at(-1)) || 1);

/** `names` are those of the op and of its two gradients. */
function convolve(r, names, { x, attrs: common, dilations }, filterShape, mayGoBack) {
  const attrs = { ...common, dilations };
  const isDepthwise = names[0].startsWith('Depthwise');
  const count = sizeOf(filterShape.slice(0, isDepthwise ? -2 : -1));
  requireAffordable((sizeOf(x.shape) * sizeOf(filterShape)) / (filterShape.at(-2) || 1));
  const filter = r.weights(filterShape, count);
  const y = r.op(
    names[0],
    multiplied(0, 1, isDepthwise ? () => count : perOutput, convolutionMixing),
    [x, filter],
    attrs,
  );
  if (!mayGoBack || r.random.chance(0.5)) return y;
  const dy = gradientOf(r, y);
  if (r.random.chance(0.6))
    return r.op(names[1], multiplied(2, 1, perInput, convolutionMixing), [shapeOf(r, x), filter, dy], attrs);
  return r.op(names[2], multiplied(0, 2, perWeight, filterGradientMixing), [x, shapeOf(r, filter), dy], attrs);
}

const namesOf = (stem, suffix = '') => [stem, `${stem}BackpropInput${suffix}`, `${stem}BackpropFilter${suffix}`];

function convolution(r, input, rank, mayGoBack = true) {
  const over = windowOver(r, input, rank);
  const { window, channels } = over;
  const divisors = [2, 3, 4, channels].filter((count) => count && channels % count === 0);
  const groups = rank === 2 && r.random.chance(0.25) ? r.random.pick([1, ...divisors]) : 1;
  const outputs = groups * Math.ceil(widthOf(r) / groups);
  const names = rank === 2 ? namesOf('Conv2D') : namesOf('Conv3D', 'V2');
  return convolve(r, names, over, [...window, channels / groups, outputs], mayGoBack);
}

/** Of the kind that Winograd's method takes, if there are enough channels. */
export function plainConvolution(r, input, mayGoBack = true) {
  const over = windowOver(r, input, 2, { isPlain: true });
  const outputs = r.random.pick([16, 32, 48, 64, 64, r.random.int(16, 80), r.random.int(48, 80)]);
  return convolve(r, namesOf('Conv2D'), over, [3, 3, over.channels, outputs], mayGoBack);
}

function depthwise(r, input, mayGoBack = true) {
  const over = windowOver(r, input, 2);
  const shape = [...over.window, over.channels, r.random.pick([1, 1, 1, 2, 3])];
  return convolve(r, namesOf('DepthwiseConv2dNative'), over, shape, mayGoBack);
}

const CONVOLUTION_LAYERS = [
  (r, x) => convolution(r, x, 2, false),
  (r, x) => plainConvolution(r, x, false),
  (r, x) => depthwise(r, x, false),
];

/** A convolution with its padding, or its padding and its dilation, spelt out in other ops. */
function spelledOut(r, input) {
  const { random } = r;
  const x = withRank(r, input, 4);
  const inner = (y) => random.pick(CONVOLUTION_LAYERS)(r, y);
  const margins = [0, 1].map(() => [random.int(0, 6), random.int(0, 6)]);
  if (random.chance(0.4)) return inner(r.op('Pad', first, [x, [[0, 0], ...margins, [0, 0]]]));
  const blocks = margins.map(() => random.int(1, 4));
  const crops = margins.map(([before, after], i) => {
    const rest = (before + x.shape[i + 1] + after) % blocks[i];
    return [random.chance(0.2) ? 1 : 0, rest && blocks[i] - rest];
  });
  const paddings = margins.map(([before, after], i) => [before, after + crops[i][1]]);
  return r.op('BatchToSpaceND', first, [inner(r.op('SpaceToBatchND', first, [x, blocks, paddings])), blocks, crops]);
}

function maxPool(r, input, rank, mayGoBack = true) {
  const { x, attrs: common, ksize, window } = windowOver(r, input, rank);
  const attrs = { ...common, ksize, ...(r.random.chance(0.3) && { strides: ksize }) };
  const type = rank === 2 ? 'MaxPool' : 'MaxPool3D';
  // A window that is all padding has no bound to take, and gives the lowest float.
  const rule = (...call) =>
    extreme(type)(...call).map(
      (bound) => (bound.elements.forEach((error, i, all) => (all[i] = Math.max(0, error))), bound),
    );
  if (rank === 3 || !mayGoBack || r.random.chance(0.5)) return r.op(type, rule, [x], attrs);
  // Which input wins can only be told where all of them are exact.
  const contest = x.estimate.bound ? r.fed(x.shape) : x;
  const y = r.op(type, rule, [contest], attrs);
  return r.op(
    'MaxPoolGrad',
    summed([2], () => sizeOf(window)),
    [contest, y, r.like(y)],
    attrs,
  );
}

function averagePool(r, input, rank, mayGoBack = true) {
  const { x, attrs: common, ksize, window } = windowOver(r, input, rank, { mayBeExplicit: false });
  const attrs = { ...common, ksize };
  const type = rank === 2 ? 'AvgPool' : 'AvgPool3D';
  const y = r.op(
    type,
    summed([0], () => sizeOf(window)),
    [x],
    attrs,
  );
  if (!mayGoBack || r.random.chance(0.5)) return y;
  return r.op(
    `${type}Grad`,
    summed([1], () => sizeOf(window)),
    [shapeOf(r, x), gradientOf(r, y)],
    attrs,
  );
}

function resize(r, input) {
  const x = withRank(r, input, 4);
  const size = x.shape.slice(1, 3).map((old) => r.random.pick([old, 2 * old, r.random.int(1, old + 6)]));
  const attrs = r.random.pick([{}, { align_corners: true }, { half_pixel_centers: true }]);
  if (r.random.chance(0.25)) {
    const smaller = x.shape
      .slice(1, 3)
      .map((old) => Math.ceil(old / r.random.pick([1, 2, 3, 4].filter((k) => !(old % k)))));
    return r.op(
      'ResizeNearestNeighborGrad',
      summed([0], ([dy]) => dy.value.shape[1] * dy.value.shape[2]),
      [x, smaller],
      attrs,
    );
  }
  if (r.random.chance(0.5)) return r.op('ResizeNearestNeighbor', first, [x, size], attrs);
  if (r.random.chance(0.3)) {
    const original = r.fresh([x.shape[0], ...size, x.shape[3]], 'float32');
    const rule = summed([0], ([dy]) => 4 * dy.value.shape[1] * dy.value.shape[2]);
    return r.op('ResizeBilinearGrad', rule, [x, original], attrs);
  }
  // The weights of a cubic add up, without their signs, to under 2 for both axes together.
  const cubicError = (facts) => 2 * (facts.error + 4 * ROUNDING_ERROR * facts.size);
  if (r.random.chance(0.4)) return r.op('ResizeBicubic', overall(cubicError), [x, size], attrs);
  return r.op(
    'ResizeBilinear',
    overall((facts) => facts.error + 4 * ROUNDING_ERROR * facts.size),
    [x, size],
    attrs,
  );
}

/** With a bias of one or more, no result is larger than its input. */
function localResponse(r, x) {
  const { random } = r;
  const attrs = {
    depth_radius: random.int(0, 6),
    bias: random.pick([1, 2]),
    alpha: random.pick([1e-4, 0.1]),
    beta: random.pick([0.5, 0.75, 1]),
  };
  // Only the plain kernel has the range for the squares of the largest floats. TensorFlow's does not either.
  const rule = overall(({ own, error, size }) => (size > 1e18 ? Infinity : 4 * error + 4 * FUNCTION_ERROR * own));
  return r.op('LRN', rule, [withRank(r, x, 4)], attrs);
}

export const WINDOWS = [
  (r, x) => (r.random.chance(0.4) ? localResponse : resize)(r, x),
  (r, x) => convolution(r, x, 2),
  (r, x) => convolution(r, x, 2),
  (r, x) => convolution(r, x, 3),
  plainConvolution,
  depthwise,
  spelledOut,
  (r, x) => maxPool(r, x, r.random.pick([2, 2, 2, 3])),
  (r, x) => averagePool(r, x, r.random.pick([2, 2, 3])),
  resize,
];

/** As a network has them, without gradients. */
export const WINDOW_LAYERS = [...CONVOLUTION_LAYERS, (r, x) => r.random.pick([maxPool, averagePool])(r, x, 2, false)];
