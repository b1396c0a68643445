// The generated kernels that resample images or change their colours, against the plain ones.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, compiledSession, Sketch } from '../support/fast-path.js';
import { property, repeat } from '../support/kernel-property.js';
import { seededRandom } from '../support/random.js';

const PLACINGS = [{}, { align_corners: true }, { half_pixel_centers: true }];

property('resizing', 12, (s, { random, size }) => {
  const images = s.input([size(2), size(9), size(9), size(20)]);
  const type = random.pick(['ResizeArea', 'ResizeBicubic', 'ResizeBilinear', 'ResizeNearestNeighbor']);
  return s.op(type, [images, [size(20), size(20)]], random.pick(PLACINGS.slice(0, type === 'ResizeArea' ? 2 : 3)));
});

property('gradients of resizing', 8, (s, { random, size }) => {
  const [batch, channels] = [size(2), size(20)];
  const [dy, x] = repeat(2, () => s.input([batch, size(20), size(20), channels]));
  return s.op(random.pick(['ResizeBicubicGrad', 'ResizeBilinearGrad']), [dy, x], random.pick(PLACINGS));
});

property('gradients of repeated pixels', 8, (s, { random, size }) => {
  const space = [size(6), size(6)];
  const dy = s.input([
    size(2),
    ...space.map((extent) => (random.chance(0.5) ? extent * random.int(1, 3) : size(15))),
    size(20),
  ]);
  return s.op('ResizeNearestNeighborGrad', [dy, space], { half_pixel_centers: random.chance(0.5) });
});

property('scaling and translating, and its gradient', 8, (s, { random, size }) => {
  const x = s.input([size(2), size(20), size(20), size(20)]);
  const placement = [() => random.float(0.2, 3), () => random.float(-4, 4)].map((draw) =>
    s.constant(s.values([2], draw)),
  );
  const attrs = {
    antialias: random.chance(0.7),
    kernel_type: random.pick(['triangle', 'lanczos3', 'box', 'gaussian']),
  };
  const y = s.op('ScaleAndTranslate', [x, [size(20), size(20)], ...placement], attrs);
  return [y, s.op('ScaleAndTranslateGrad', [s.input(y.shape), x, ...placement], attrs)];
});

property('an infinity spreads only as far as a filter reaches', 3, (s, { random }) => {
  const x = s.input([1, 12, 13, 3], (_, i) => (i ? random.float(-2, 2) : Infinity));
  return s.op('ResizeArea', [x, [random.int(5, 9), random.int(5, 9)]]);
});

property('crops', 12, (s, { random, size }) => {
  const [images, count] = [s.input([size(3), size(20), size(20), size(20)]), size(12)];
  const boxes = s.input([count, 4], () => random.pick([0, 1, 0.5, random.float(-0.2, 1.2), random.next()]));
  const boxImages = s.fed(s.values([count], () => random.int(0, images.shape[0] - 1), 'int32'));
  const attrs = { method: random.pick(['bilinear', 'nearest']), extrapolation_value: 7 };
  const crops = s.op('CropAndResize', [images, boxes, boxImages, [size(12), size(12)]], attrs);
  const gradientInputs = [s.input(crops.shape), boxes, boxImages, images.shape];
  return [crops, s.op('CropAndResizeGradImage', gradientInputs, { T: 'float32', method: attrs.method })];
});

test('a crop of an image that is not there, or by a box that is not finite, is reported', () => {
  for (const [edge, image, message] of [
    [1, 2, /box_ind\[0\] is 2/],
    [1, -1, /box_ind\[0\] is -1/],
    [1, 2 ** 28, /box_ind\[0\] is/],
    [NaN, 0, /must be finite/],
  ]) {
    const s = new Sketch(seededRandom(1));
    const boxImages = s.fed(s.values([1], () => image, 'int32'));
    const boxes = [s.input([1, 4], () => edge), boxImages];
    const outputs = [
      s.op('CropAndResize', [s.input([2, 4, 4, 3]), ...boxes, [2, 2]]),
      s.op('CropAndResizeGradImage', [s.input([1, 2, 2, 3]), ...boxes, [2, 4, 4, 3]], { T: 'float32' }),
    ];
    const session = compiledSession(s.graph, BACKENDS[0]);
    for (const { name } of outputs) assert.throws(() => session.run({ feeds: s.feeds, fetches: [name] }), message);
    session.close();
  }
});

property('projective transforms', 20, (s, { random, size }) => {
  const images = s.input([size(3), size(12), size(12), size(20)]);
  const reach = [2, 2, 30, 2, 2, 30, 0.1, 0.1];
  const entry = random.chance(0.4) ? () => random.int(-4, 4) / 2 : (_, i) => reach[i % 8] * random.float(-1, 1);
  const transforms = s.input([random.pick([1, images.shape[0]]), 8], entry);
  return s.op('ImageProjectiveTransformV3', [images, transforms, [size(20), size(20)], s.weights([])], {
    interpolation: random.pick(['NEAREST', 'BILINEAR']),
    fill_mode: random.pick(['CONSTANT', 'NEAREST', 'REFLECT', 'WRAP']),
  });
});

property('colours', 8, (s, { random, size, special }) => {
  const level = random.pick([special, () => random.int(0, 3), () => random.next()]);
  const images = s.input([size(3), size(9), size(30), 3], level);
  return [
    ...['RGBToHSV', 'HSVToRGB'].map((type) => s.op(type, [images])),
    ...['AdjustHue', 'AdjustSaturation', 'AdjustContrastv2'].map((type) => s.op(type, [images, s.weights([])])),
  ];
});

property('grayscale dilation', 8, (s, { random, size, special }) => {
  const [channels, extents] = [size(20), () => [1, random.int(1, 2), random.int(1, 2), 1]];
  const inputs = [
    s.input([size(2), 6 + size(9), 6 + size(9), channels], special),
    s.weights([size(3), size(3), channels], special),
  ];
  return s.op('Dilation2D', inputs, { strides: extents(), rates: extents(), padding: random.pick(['SAME', 'VALID']) });
});
