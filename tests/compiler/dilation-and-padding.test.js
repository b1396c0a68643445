// Dilated and padded convolutions, in each of the ways that graphs spell them, against the plain kernels.
import { property, repeat } from '../support/kernel-property.js';

const ones = (count) => repeat(count, () => 1);
/** Matches the steps of a run in which no blocks were moved. */
const IN_PLACE = /^(?!.*(SpaceToBatchND|BatchToSpaceND))/;

/** An input in blocks, padded as `tf.nn.convolution` pads it, and what puts a result of the blocks together again. */
function inBlocks(s, { random, size }, window, channels) {
  const blocks = window.map(() => random.int(1, 6));
  const margins = window.map((extent, i) => repeat(2, () => random.int(0, (extent - 1) * blocks[i])));
  const space = window.map(
    (extent, i) =>
      Math.max(0, (extent - 1) * blocks[i] - margins[i][0] - margins[i][1]) + size(window.length > 2 ? 4 : 14),
  );
  const crops = blocks.map((block, i) => [0, block - 1 - ((margins[i][0] + space[i] + margins[i][1] - 1) % block)]);
  const paddings = margins.map(([before, after], i) => [before, after + crops[i][1]]);
  return {
    blocks,
    batched: s.op('SpaceToBatchND', [s.input([size(2), ...space, channels]), blocks, paddings]),
    together: (y) => s.op('BatchToSpaceND', [y, blocks, crops]),
  };
}

property(
  'a convolution between SpaceToBatchND and BatchToSpaceND is a dilated one',
  24,
  (s, tools) => {
    const { random, size } = tools;
    const type = random.pick(['Conv2D', 'Conv2D', 'DepthwiseConv2dNative', 'Conv3D']);
    const rank = type === 'Conv3D' ? 3 : 2;
    const isRow = random.chance(0.3);
    const window = repeat(isRow ? rank - 1 : rank, () => random.int(1, 5 - rank));
    const [inputs, outputs] = [size(18), type === 'DepthwiseConv2dNative' ? size(2) : size(20)];
    const { batched, together } = inBlocks(s, tools, window, inputs);
    const filter = s.weights([...(isRow ? [1] : []), ...window, inputs, outputs]);
    const attrs = { strides: ones(rank + 2), padding: random.pick(['VALID', 'VALID', 'SAME']) };
    const y = s.op(type, [isRow ? s.op('ExpandDims', [batched, 1]) : batched, filter], attrs);
    return s.op('Relu', [together(isRow ? s.op('Squeeze', [y], { squeeze_dims: [1] }) : y)]);
  },
  { expectedKind: IN_PLACE },
);

property('what only looks like a dilated convolution keeps its meaning', 21, (s, { random, size }) => {
  const channels = size(6);
  const x = s.input([size(2), 12, 12, channels]);
  const none = repeat(2, () => [0, 0]);
  const split = (blocks = [2, 3]) => s.op('SpaceToBatchND', [x, blocks, none.slice(0, blocks.length)]);
  const convolve = (input, attrs) =>
    s.op('Conv2D', [input, s.weights([2, 2, input.shape[attrs?.data_format ? 1 : 3], 4])], {
      strides: ones(4),
      padding: 'SAME',
      ...attrs,
    });
  const join = (y, blocks = [2, 3], crops = none) => s.op('BatchToSpaceND', [y, blocks, crops.slice(0, blocks.length)]);
  return random.pick([
    () => join(convolve(split()), [3, 2]),
    () => join(convolve(split(), { strides: [1, 2, 1, 1] })),
    () => join(convolve(split(), { data_format: 'NCHW' })),
    () => join(convolve(split()), [2, 3], [none[0], [2, 1]]),
    () => join(convolve(s.op('Reshape', [split(), [-1, 4, 6, channels]]))),
    () => join(s.op('Reshape', [convolve(split()), [-1, 4, 6, 4]])),
    () => join(convolve(split([2])), [2]),
  ])();
});

property('a window that is larger than its image', 20, (s, { random, size }) => {
  const [window, space] = [5, 4].map((most) => repeat(2, () => random.int(1, most)));
  const [strides, dilations] = [2, 5].map((most) => [1, ...repeat(2, () => random.int(1, most)), 1]);
  const margins = window.map((extent, i) => repeat(2, () => random.int(0, 3) + ((extent * dilations[i + 1]) >> 1)));
  const placing = random.pick([
    { padding: 'SAME' },
    { padding: 'EXPLICIT', explicit_paddings: [0, 0, ...margins.flat(), 0, 0] },
  ]);
  const inputs = size(18);
  const filter = s.weights([...window, inputs, size(20)]);
  return s.op('Conv2D', [s.input([size(3), ...space, inputs]), filter], { strides, dilations, ...placing });
});

property(
  'positions of a window that meet only padding are left out',
  6,
  (s, { random }) => {
    const side = random.int(1, 4);
    const attrs = { strides: ones(4), dilations: [1, side, side, 1], padding: random.pick(['SAME', 'VALID']) };
    const x = s.input([2, side, side, 7]);
    const paddings = [0, side, side, 0].map((width) => [width, width]);
    return s.op('Conv2D', [attrs.padding === 'SAME' ? x : s.op('Pad', [x, paddings]), s.weights([3, 3, 7, 16])], attrs);
  },
  { expectedKind: /Conv2D [\dx]+ over 7$/ },
);

property('a convolution of a padded image', 30, (s, { random, size }) => {
  const data_format = random.pick(['NHWC', 'NHWC', 'NCHW']);
  const inFormat = ([batch, height, width, channels]) =>
    data_format === 'NHWC' ? [batch, height, width, channels] : [batch, channels, height, width];
  const paddings = [0.1, 0.9, 0.9, 0.1].map((chance) =>
    repeat(2, () => (random.chance(chance) ? random.int(1, 4) : 0)),
  );
  const shape = [size(2), size(9), size(9), size(18)];
  const [, height, width, channels] = shape.map((extent, i) => paddings[i][0] + extent + paddings[i][1]);
  const x = s.op('Pad', [s.input(inFormat(shape)), inFormat(paddings)]);
  const filter = s.weights([size(Math.min(height, 5)), size(Math.min(width, 5)), channels, size(3)]);
  const stride = size(3);
  const attrs = { data_format, strides: inFormat([1, stride, stride, 1]), padding: random.pick(['SAME', 'VALID']) };
  return s.op(random.pick(['Conv2D', 'DepthwiseConv2dNative']), [x, filter], attrs);
});

property(
  "dilated 3x3 convolutions and their gradients by Winograd's method",
  6,
  (s, { random }) => {
    const [inputs, outputs] = repeat(2, () => random.int(56, 66));
    const dilations = [1, ...random.shuffled([random.int(1, 3), random.int(2, 3)]), 1];
    const attrs = { strides: ones(4), dilations, padding: random.pick(['SAME', 'VALID']) };
    // Whole blocks of tiles cover a result of 24.
    const space = [1, 2].map((axis) => random.int(22, 24) + (attrs.padding === 'VALID' ? 2 * dilations[axis] : 0));
    const x = s.input([random.int(1, 2), ...space, inputs]);
    const filter = s.weights([3, 3, inputs, outputs]);
    const y = s.op('Conv2D', [x, filter], attrs);
    return random.pick([
      () => s.op('Relu', [y]),
      () => s.op('Conv2DBackpropInput', [x.shape, filter, s.input(y.shape)], attrs),
      () => s.op('Conv2DBackpropFilter', [x, filter.shape, s.input(y.shape)], attrs),
    ])();
  },
  { expectedKind: /\b(\d+x(16|36)|(16|36)x\d+)x\d+ over|over (16|36)\b/ },
);
