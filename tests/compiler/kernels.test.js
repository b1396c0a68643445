// Each generated kernel against its plain kernel, on odd shapes.
import { test } from 'node:test';
import { Sketch } from '../support/fast-path.js';
import { property, repeat, SPECIAL } from '../support/kernel-property.js';
import { drawWindow } from '../support/windows.js';

property('matrix products', 16, (s, { random, size, special }) => {
  const [m, k, n] = repeat(3, () => size(130));
  const [transpose_a, transpose_b] = repeat(2, () => random.chance(0.3));
  const a = s.input(transpose_a ? [k, m] : [m, k], random.chance(0.2) ? special : undefined);
  const product = s.op('MatMul', [a, s.weights(transpose_b ? [n, k] : [k, n])], { transpose_a, transpose_b });
  return random.chance(0.5) ? product : s.op('Relu', [s.op('BiasAdd', [product, s.weights([n])])]);
});

property('products too large for one tile', 2, (s, { random }) => {
  const [m, k, n] = [random.int(20, 60), 256 * random.int(1, 3), random.int(300, 600)];
  return s.op('MatMul', [s.input([m, k]), s.weights([k, n])]);
});

property('batched products, broadcast', 8, (s, { random, size }) => {
  const [m, k, n] = repeat(3, () => size(40));
  const batch = repeat(random.int(0, 2), () => size(4));
  const part = () => batch.map((extent) => (random.chance(0.3) ? 1 : extent)).slice(random.int(0, 1));
  const [adj_x, adj_y] = repeat(2, () => random.chance(0.3));
  const inputs = [
    s.input([...part(), ...(adj_x ? [k, m] : [m, k])]),
    s.weights([...part(), ...(adj_y ? [n, k] : [k, n])]),
  ];
  return s.op('BatchMatMulV2', inputs, { adj_x, adj_y });
});

property('einsum', 12, (s, { random, size }) => {
  const sizes = { a: size(4), b: size(20), c: size(6), d: size(35), e: size(3) };
  const some = () => random.shuffled(Object.keys(sizes)).slice(0, random.int(1, 4));
  const operands = repeat(random.int(1, 2), some);
  if (random.chance(0.1)) operands[0].push(operands[0][0]);
  const output = random.shuffled([...new Set(operands.flat())]).filter(() => random.chance(0.6));
  const inputs = operands.map((labels, i) => s[i ? 'weights' : 'input'](labels.map((label) => sizes[label])));
  return s.op('Einsum', inputs, { equation: `${operands.map((labels) => labels.join(''))}->${output.join('')}` });
});

function convolutionAndGradients(s, { random }, [forward, toInput, toFilter], attrs, inputShape, filterShape) {
  const [x, filter] = [s.input(inputShape), s.weights(filterShape)];
  const y = s.op(forward, [x, filter], attrs);
  const dy = s.input(y.shape);
  const gradients = [
    () => s.op(toInput, [inputShape, filter, dy], attrs),
    () => s.op(toFilter, [x, filterShape, dy], attrs),
  ];
  return [random.chance(0.5) ? y : s.op('Relu6', [y]), random.pick(gradients)()];
}

property('convolutions, and their gradients', 16, (s, tools) => {
  const { attrs, window, shapeWith } = drawWindow(tools, 2);
  const [groups, inputs, outputs] = [tools.random.pick([1, 1, 1, 2, 3]), tools.size(18), tools.size(36)];
  const ops = ['Conv2D', 'Conv2DBackpropInput', 'Conv2DBackpropFilter'];
  return convolutionAndGradients(s, tools, ops, attrs, shapeWith(groups * inputs), [
    ...window,
    inputs,
    groups * outputs,
  ]);
});

property(
  "3x3 convolutions by Winograd's method",
  3,
  (s, tools) => {
    const { random } = tools;
    const [inputs, outputs] = repeat(2, () => random.int(56, 75));
    const attrs = { strides: [1, 1, 1, 1], padding: random.pick(['SAME', 'VALID']) };
    const [x, filter] = [
      s.input([random.pick([1, 7]), random.int(17, 21), random.int(17, 21), inputs]),
      s.weights([3, 3, inputs, outputs]),
    ];
    const y = s.op('Conv2D', [x, filter], attrs);
    return random.chance(0.5)
      ? s.op('Relu', [y])
      : s.op('Conv2DBackpropInput', [x.shape, filter, s.input(y.shape)], attrs);
  },
  { expectedKind: /\b(\d+x(16|36)|(16|36)x\d+)x\d+ over/ },
);

property(
  "the gradient of a 3x3 filter by Winograd's method",
  4,
  (s, { random }) => {
    const [inputs, outputs] = repeat(2, () => random.int(56, 75));
    const attrs = { strides: [1, 1, 1, 1], padding: random.pick(['SAME', 'VALID']) };
    // The small images take the smaller tile.
    const [batch, side] = random.pick([
      [1, random.int(19, 23)],
      [6, random.int(12, 14)],
      [256, attrs.padding === 'SAME' ? 2 : 4],
    ]);
    const x = s.input([batch, side, side, inputs]);
    const { shape } = s.op('Conv2D', [x, s.weights([3, 3, inputs, outputs])], attrs);
    return s.op('Conv2DBackpropFilter', [x, [3, 3, inputs, outputs], s.input(shape)], attrs);
  },
  { expectedKind: /Conv2DBackpropFilter [\dx]+ over (16|36)\b/ },
);

property(
  'sums over rows, in stages',
  3,
  (s, { random, size }) => {
    const rows = [4 * random.int(2, 5), random.int(200, 300)];
    const [x, y] = repeat(2, () => s.input([...rows, 24 + size(20)]));
    return [s.op('Einsum', [x, y], { equation: 'abc,abd->cd' }), s.op('Mean', [s.op('Relu', [x]), [0, 1]])];
  },
  { expectedKind: /Einsum.*Einsum/ },
);

property('volume convolutions', 3, (s, tools) => {
  const { attrs, window, shapeWith } = drawWindow(tools, 3, { most: 3 });
  const [inputs, outputs] = [tools.size(6), tools.size(20)];
  const ops = ['Conv3D', 'Conv3DBackpropInputV2', 'Conv3DBackpropFilterV2'];
  return convolutionAndGradients(s, tools, ops, attrs, shapeWith(inputs), [...window, inputs, outputs]);
});

property('depthwise convolutions', 10, (s, tools) => {
  const { attrs, window, shapeWith } = drawWindow(tools, 2, { most: 5 });
  const first = attrs.data_format === 'NCHW' ? 2 : 1;
  attrs.strides[first + 1] = attrs.strides[first];
  const channels = tools.size(50);
  const ops = ['', 'BackpropInput', 'BackpropFilter'].map((suffix) => `DepthwiseConv2dNative${suffix}`);
  return convolutionAndGradients(s, tools, ops, attrs, shapeWith(channels), [
    ...window,
    channels,
    tools.random.pick([1, 1, 2, 3]),
  ]);
});

property('max pools', 14, (s, tools) => {
  const { attrs, ksize, shapeWith } = drawWindow(tools, 2, { dilates: false, most: 3 });
  const x = s.input(shapeWith(tools.size(40)), tools.random.chance(0.5) ? tools.special : () => tools.random.int(0, 2));
  if (tools.random.chance(0.4)) attrs.strides = ksize;
  const y = s.op('MaxPool', [x], { ...attrs, ksize });
  const dy = s.input(y.shape);
  const outputs = [y, s.op('MaxPoolGrad', [x, y, dy], { ...attrs, ksize })];
  if (attrs.padding === 'EXPLICIT') return outputs;
  const { strides, padding, data_format } = attrs;
  outputs.push(s.op('MaxPoolV2', [x, ksize, strides], { padding, data_format }));
  outputs.push(s.op('MaxPoolGradV2', [x, y, dy, ksize, strides], { padding, data_format }));
  if (data_format === 'NCHW') return outputs;
  const include_batch_in_index = tools.random.chance(0.5);
  return [...outputs, ...s.ops('MaxPoolWithArgmax', [x], { ksize, strides, padding, include_batch_in_index }).outputs];
});

property('average and volume pools', 12, (s, tools) => {
  const rank = tools.random.pick([2, 2, 3]);
  const { attrs, ksize, shapeWith } = drawWindow(tools, rank, { dilates: false, explicit: false, most: 3 });
  const x = s.input(shapeWith(tools.size(20)), tools.special);
  const name = rank === 2 ? 'AvgPool' : 'AvgPool3D';
  const y = s.op(name, [x], { ...attrs, ksize });
  const dx = s.op(`${name}Grad`, [x.shape, s.input(y.shape)], { ...attrs, ksize });
  if (rank === 2) return [y, dx];
  const levels = s.input(x.shape, () => tools.random.int(0, 5));
  const maxima = s.op('MaxPool3D', [levels], { ...attrs, ksize });
  const routed = s.op('MaxPool3DGrad', [levels, maxima, s.input(y.shape)], { ...attrs, ksize });
  return [y, dx, s.op('MaxPool3D', [x], { ...attrs, ksize }), routed];
});

property('reductions', 20, (s, { random, size, special }) => {
  const shape = repeat(random.int(1, 4), (i) => size(i % 2 ? 9 : 40));
  const type = random.pick(['Sum', 'Mean', 'Max', 'Min', 'Prod']);
  const x = s.input(shape, type === 'Prod' ? () => random.float(0.99, 1.01) : random.chance(0.4) ? special : undefined);
  const axes = shape.flatMap((_, axis) => (random.chance(0.5) ? [axis - (random.chance(0.3) ? shape.length : 0)] : []));
  if (type === 'Prod' && shape.reduce((a, b) => a * b) > 500) return undefined;
  const reduce = (name, input) => s.op(name, [input, axes], { keep_dims: random.chance(0.5) });
  const signs = s.op('Less', [x, s.input([])]);
  return [reduce(type, random.chance(0.5) ? x : s.op('Abs', [x])), reduce(random.pick(['All', 'Any']), signs)];
});

property('long sums', 3, (s, { random }) => {
  const shape = random.pick([[random.int(50_000, 90_000)], [random.int(17_000, 20_000), 3], [150, 2, 151]]);
  return s.op('Sum', [s.input(shape, () => random.float(0, 1)), shape.length === 3 ? [0, 2] : [0]]);
});

property('softmax and cross-entropy', 6, (s, { random, size, special }) => {
  const shape = [size(9), size(100)];
  const [logits, tame] = [s.input(shape, special), s.input(shape, () => random.float(-30, 30))];
  const labels = s.fed(s.values([shape[0]], () => random.int(0, shape[1] - 1), random.pick(['int32', 'int64'])));
  return [
    s.op('Softmax', [logits]),
    s.op('LogSoftmax', [logits]),
    ...s.ops('SparseSoftmaxCrossEntropyWithLogits', [tame, labels]).outputs,
    ...s.ops('SoftmaxCrossEntropyWithLogits', [tame, s.input(shape, random.next)]).outputs,
  ];
});

property('batch normalization', 5, (s, { random, size }) => {
  const [channels, data_format] = [size(40), random.pick(['NHWC', 'NCHW'])];
  const x = s.input([size(3), 3, size(9)].toSpliced(data_format === 'NHWC' ? 3 : 1, 0, channels));
  const vectors = repeat(4, () => s.weights([channels], () => random.float(0.5, 2)));
  const attrs = {
    data_format,
    is_training: random.chance(0.5),
    exponential_avg_factor: random.pick([1, 0.25]),
    epsilon: 0.1,
  };
  const { outputs } = s.ops('FusedBatchNormV3', [x, ...vectors], attrs);
  return [
    ...outputs,
    ...s.ops('FusedBatchNormGradV3', [s.input(x.shape), x, vectors[0], ...outputs.slice(3)], {
      data_format,
      is_training: attrs.is_training,
      epsilon: 0.1,
    }).outputs,
    s.op('BiasAddGrad', [s.op('BiasAdd', [x, vectors[0]], { data_format })], { data_format }),
  ];
});

property('transposes', 12, (s, { random, size, special }) => {
  const shape = repeat(random.int(2, 4), (i) => size(i < 2 ? 40 : 6));
  const y = s.op('Transpose', [
    s.input(random.shuffled(shape), special),
    random.shuffled(shape.map((_, axis) => axis)),
  ]);
  return random.chance(0.5) ? y : s.op('AddV2', [y, s.input(y.shape)]);
});

property('gathers', 10, (s, { random, size }) => {
  const shape = repeat(random.int(1, 3), () => size(20));
  const axis = random.int(0, shape.length - 1);
  const batch_dims = random.int(0, axis);
  const indexShape = [...shape.slice(0, batch_dims), ...repeat(random.int(0, 2), () => size(6))];
  const table = s.weights(shape);
  const [a, b] = repeat(2, () => {
    const indices = s.values(indexShape, () => random.int(0, shape[axis] - 1), random.pick(['int32', 'int64']));
    return s.op('GatherV2', [table, s.fed(indices), axis], { batch_dims });
  });
  return random.pick([() => a, () => s.op('Sub', [a, b]), () => s.op('Mean', [a, a.shape.length ? [0] : []])])();
});

property('gathers by coordinates', 8, (s, { random, size }) => {
  const shape = repeat(random.int(1, 4), () => size(9));
  const depth = random.int(1, shape.length);
  const indexShape = [...repeat(random.int(0, 2), () => size(20)), depth];
  const coordinate = (_, i) => random.int(0, shape[i % depth] - 1);
  return s.op('GatherNd', [s.weights(shape), s.fed(s.values(indexShape, coordinate, random.pick(['int32', 'int64'])))]);
});

property('scatters by coordinates', 6, (s, { random, size, special }) => {
  const shape = repeat(random.int(1, 4), () => size(9));
  const [depth, outer] = [random.int(1, shape.length), repeat(random.int(1, 2), () => size(12))];
  const coordinates = s.values([...outer, depth], (_, i) => random.int(0, shape[i % depth] - 1), 'int32');
  return s.op('ScatterNd', [s.fed(coordinates), s.input([...outer, ...shape.slice(depth)], special), shape]);
});

property('scatters into a tensor', 20, (s, { random, size, special }) => {
  const shape = repeat(random.int(1, 4), () => size(9));
  const [depth, outer] = [random.int(1, shape.length), repeat(random.int(1, 2), () => size(12))];
  const coordinates = s.values([...outer, depth], (_, i) => random.int(0, shape[i % depth] - 1), 'int32');
  const type = `TensorScatter${random.pick(['Update', 'Add', 'Sub', 'Min', 'Max'])}`;
  return s.op(type, [
    s.weights(shape, special),
    s.fed(coordinates),
    s.input([...outer, ...shape.slice(depth)], special),
  ]);
});

property('segments', 16, (s, { random, size, special }) => {
  const [count, idShape] = [size(20), repeat(random.int(0, 2), () => size(20))];
  const row = repeat(random.int(0, 2), () => size(40));
  const indices = (least, most) =>
    s.fed(s.values(idShape, () => random.int(least, most), random.pick(['int32', 'int64'])));
  const messages = () => s.op('Mul', [s.op('GatherV2', [s.weights([9, ...row]), indices(0, 8), 0]), s.input(row)]);
  const data = random.chance(0.5) ? messages() : s.input([...idShape, ...row], special);
  const totals = s.op(`UnsortedSegment${random.pick(['Sum', 'Sum', 'Max', 'Min'])}`, [
    data,
    indices(-2, count - 1),
    count,
  ]);
  return random.chance(0.5) ? totals : s.op('Tanh', [totals]);
});

property('running sums', 12, (s, { random, size, special }) => {
  const shape = random.shuffled([size(600), ...repeat(random.int(0, 2), () => size(20))]);
  const [exclusive, reverse] = repeat(2, () => random.chance(0.4));
  const integers = () => s.op('Cast', [s.input(shape, () => random.int(-(2 ** 30), 2 ** 30))], { DstT: 'int32' });
  const x = random.chance(0.3) ? integers() : s.input(shape, random.chance(0.3) ? special : undefined);
  return s.op('Cumsum', [x, random.int(-shape.length, shape.length - 1)], { exclusive, reverse });
});

property('the greatest elements', 16, (s, { random, size }) => {
  const shape = [...repeat(random.int(0, 2), () => size(6)), size(random.pick([40, 3000]))];
  const [spread, share] = [random.pick([1, 9, 1e4]), random.pick([0, 0.01, 0.3])];
  const x = s.input(shape, () => (random.chance(share) ? random.pick(SPECIAL) : random.int(-spread, spread)));
  return s.ops('TopKV2', [x, size(Math.min(100, shape.at(-1)))]).outputs;
});

property('buckets', 4, (s, { random, size }) => {
  const boundaries = repeat(size(40), () => random.int(-9, 9) / 2).sort((a, b) => a - b);
  const level = () => (random.chance(0.1) ? random.pick(SPECIAL) : random.int(-20, 20) / 4);
  return s.op(
    'Bucketize',
    [
      s.input(
        repeat(random.int(0, 2), () => size(30)),
        level,
      ),
    ],
    { boundaries },
  );
});

property('a sparse matrix times a dense one', 8, (s, { random, size, special }) => {
  const [adjoint_a, adjoint_b] = repeat(2, () => random.chance(0.4));
  const [shape, count, width] = [[size(30), size(30)], size(90), size(70)];
  const indices = s.values([count, 2], (_, i) => random.int(0, shape[i % 2] - 1), 'int64');
  const sizes = s.constant(s.values([2], (_, i) => shape[i], 'int64'));
  const inner = shape[adjoint_a ? 0 : 1];
  const b = s.input(adjoint_b ? [width, inner] : [inner, width], special);
  const inputs = [s[random.pick(['fed', 'constant'])](indices), s.weights([count]), sizes, b];
  return s.op('SparseTensorDenseMatMul', inputs, { adjoint_a, adjoint_b });
});

property(
  'rounding to symmetric levels',
  8,
  (s, { random, size, special }) => {
    const x = s.input(
      repeat(3, () => size(20)),
      random.pick([special, () => random.int(-64, 64) / 16]),
    );
    const axis = random.int(-1, 2);
    const ends = [() => random.pick([0, -2, random.float(-4, 0)]), () => random.pick([2, random.float(0.1, 4)])].map(
      (draw) => s.constant(s.values(axis < 0 ? [] : [x.shape[axis]], draw)),
    );
    const [signed_input, narrow_range] = repeat(2, () => random.chance(0.5));
    const attrs = { range_given: true, num_bits: random.int(2, 16), signed_input, narrow_range, axis };
    return s.op(random.pick(['QuantizeAndDequantizeV2', 'QuantizeAndDequantizeV4']), [x, ...ends], attrs);
  },
  { tolerance: 0 },
);

property('reversed sequences', 8, (s, { random, size }) => {
  const shape = repeat(random.int(2, 4), () => size(20));
  const [batch_dim, seq_dim] = random.shuffled(shape.map((_, axis) => axis));
  const lengths = s.values([shape[batch_dim]], () => random.int(0, shape[seq_dim]), random.pick(['int32', 'int64']));
  return s.op('ReverseSequence', [s.input(shape), s.fed(lengths)], { batch_dim, seq_dim });
});

property('the first forms of bias and batch normalization', 4, (s, { random, size }) => {
  const x = s.input(repeat(4, () => size(9)));
  const [center, offset, scale] = repeat(3, () => s.weights([x.shape[3]]));
  const variance = s.weights([x.shape[3]], () => random.float(0, 2));
  const attrs = { variance_epsilon: random.pick([1e-6, 0.1]), scale_after_normalization: random.chance(0.5) };
  const y = s.op('BatchNormWithGlobalNormalization', [x, center, variance, offset, scale], attrs);
  return [y, s.op('BiasAddV1', [x, offset])];
});

property('gradients of slices', 8, (s, { random, size }) => {
  const shape = repeat(3, () => size(20));
  const begin = shape.map((extent) => random.int(0, extent - 1));
  const shrink_axis_mask = random.int(0, 3);
  const strides = shape.map((_, axis) => (shrink_axis_mask & (1 << axis) ? 1 : random.pick([1, 1, 2, 3, -1, -2])));
  const end = begin.map((start, axis) =>
    strides[axis] > 0 ? random.int(start + 1, shape[axis]) : random.int(-1, start - 1) - shape[axis],
  );
  const [bounds, attrs] = [[begin, end, strides], { shrink_axis_mask }];
  const dy = s.input(s.op('StridedSlice', [s.input(shape), ...bounds], attrs).shape);
  return s.op('StridedSliceGrad', [shape, ...bounds, dy], attrs);
});

property('gradients of mirrored borders', 6, (s, { random, size }) => {
  const [shape, mode] = [repeat(random.int(1, 4), () => 1 + size(9)), random.pick(['REFLECT', 'SYMMETRIC'])];
  const paddings = shape.map((extent) => repeat(2, () => random.int(0, extent - (mode === 'REFLECT' ? 1 : 0))));
  const dy = s.input(shape.map((extent, axis) => paddings[axis][0] + extent + paddings[axis][1]));
  return s.op('MirrorPadGrad', [dy, paddings], { mode });
});

property('one-hot', 3, (s, { random, size }) => {
  const indices = s.fed(s.values([size(5), size(20)], () => random.int(-1, 9), 'int32'));
  return s.op('OneHot', [indices, size(20), s.weights([]), s.weights([])], { axis: random.int(-1, 2) });
});

property('positions of extremes', 12, (s, { random, size }) => {
  const shape = repeat(random.int(1, 3), () => size(40));
  const x = s.input(shape, () => (random.chance(0.5) ? random.pick(SPECIAL) : random.int(-3, 3)));
  const attrs = { output_type: random.pick(['int32', 'int64']) };
  return s.op(random.pick(['ArgMax', 'ArgMin']), [x, random.int(-shape.length, shape.length - 1)], attrs);
});

property('patches, and local response normalization', 5, (s, { random, size }) => {
  const [ksizes, strides, rates] = repeat(3, () => [1, random.int(1, 3), random.int(1, 3), 1]);
  const x = s.input([size(2), 6 + size(6), 6 + size(6), size(20)]);
  return [
    s.op('ExtractImagePatches', [x], { ksizes, strides, rates, padding: random.pick(['SAME', 'VALID']) }),
    s.op('LRN', [x], { depth_radius: random.int(0, 6), bias: 2, alpha: 0.1, beta: random.pick([0.5, 0.75]) }),
  ];
});

property('rolls, bands and squared norms', 5, (s, { random, size }) => {
  const shape = [size(3), size(20), size(20)];
  const [x, count] = [s.input(shape), random.int(1, 3)];
  return [
    s.op('Neg', [s.op('Roll', [x, repeat(count, () => random.int(-30, 30)), repeat(count, () => random.int(-3, 2))])]),
    s.op('MatrixBandPart', [x, random.int(-2, shape[1]), random.int(-2, shape[2])]),
    s.op('L2Loss', [x]),
  ];
});

property('blocks of space', 5, (s, { random, size }) => {
  const [blocks, block_size] = [repeat(random.int(1, 2), () => random.int(1, 3)), random.int(2, 3)];
  const paddings = blocks
    .map((block) => [random.int(0, block - 1), 0])
    .map(([before], i) => [before, blocks[i] - before]);
  const x = s.input([size(2), ...blocks.map((block) => block * size(4)), size(20)]);
  const batched = s.op('Neg', [s.op('SpaceToBatchND', [x, blocks, paddings])]);
  const deep = s.op('SpaceToDepth', [s.input([size(2), block_size * size(4), block_size * size(4), size(6)])], {
    block_size,
  });
  return [
    batched,
    s.op('BatchToSpaceND', [batched, blocks, paddings]),
    deep,
    s.op('DepthToSpace', [s.op('Neg', [deep])], { block_size }),
  ];
});

const UNARY =
  `Neg Abs Sign Square Sqrt Rsqrt Reciprocal Inv Floor Ceil Round Rint Exp Expm1 Log Log1p Tanh Sigmoid Erf Erfc
  Sin Cos Atan Asin Acos Sinh Cosh Asinh Acosh Atanh Relu Relu6 LeakyRelu Elu Selu Softplus Softsign IsNan IsInf IsFinite`.split(
    /\s+/,
  );
const BINARY =
  `Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan Xlogy Maximum Minimum SquaredDifference Pow Atan2 ReluGrad Relu6Grad
  LeakyReluGrad EluGrad SeluGrad SoftsignGrad ReciprocalGrad SoftplusGrad TanhGrad SigmoidGrad SqrtGrad RsqrtGrad Equal NotEqual Less LessEqual Greater GreaterEqual`.split(
    /\s+/,
  );

test('element-wise ops, on every pair of awkward values', () => {
  const awkward = [...SPECIAL, 1, -1, 0.5, -0.5, 1.5, 2.5, 2, -3, 6, 0.01, -0.3];
  const s = new Sketch();
  const count = awkward.length ** 2;
  const x = s.input([count], (_, i) => awkward[i % awkward.length]);
  const y = s.input([count], (_, i) => awkward[Math.floor(i / awkward.length)]);
  const outputs = [...UNARY.map((type) => s.op(type, [x])), ...BINARY.map((type) => s.op(type, [x, y]))];
  const casts = [
    s.op('Cast', [x], { DstT: 'bool' }),
    s.op('Cast', [s.op('Mul', [x, s.input([], () => 170.3)])], { DstT: 'uint8' }),
    s.op('ClipByValue', [x, y, s.op('Abs', [y])]),
    s.op('AddN', [x, y, x]),
  ];
  s.check([...outputs, ...casts], { tolerance: 1e-6 });
});

property('integers and booleans', 6, (s, { random, size }) => {
  const dtype = random.pick(['int32', 'int32', 'int64', 'uint8', 'int16']);
  const [low, high] = { int32: [-(2 ** 31), 2 ** 31 - 1], int64: [-1e9, 1e9], uint8: [0, 255], int16: [-9, 9] }[dtype];
  const shape = [size(4), size(40)];
  const [x, y] = repeat(2, () =>
    s.fed(s.values(shape, () => (random.chance(0.5) ? random.int(0, 2) : random.int(low, high)), dtype)),
  );
  const arithmetic = { int32: ['AddV2', 'Sub', 'Mul'], int64: ['AddV2', 'Sub'] }[dtype] ?? [];
  const types = [
    ...arithmetic,
    'Maximum',
    'Minimum',
    'Equal',
    'NotEqual',
    'Less',
    'LessEqual',
    'Greater',
    'GreaterEqual',
  ];
  const outputs = types.map((type) => s.op(type, [x, y]));
  const [p, q] = outputs.slice(-3);
  const logic = [
    s.op('LogicalAnd', [p, q]),
    s.op('LogicalOr', [p, s.op('LogicalNot', [q])]),
    s.op('SelectV2', [p, x, y]),
  ];
  const casts = [x, p].flatMap((value) =>
    ['float32', 'int32', 'int64', 'uint8', 'bool'].map((DstT) => s.op('Cast', [value], { DstT })),
  );
  const totals =
    dtype === 'int32' ? ['Sum', 'Prod', 'Max', 'Min'].map((type) => s.op(type, [x, random.int(0, 1)])) : [];
  return [...outputs, ...logic, ...casts, ...totals, s.op('Cast', [s.input(shape)], { DstT: 'int32' })];
});

property('division by a constant', 16, (s, { random }) => {
  const dtype = random.pick(['int32', 'int32', 'int64']);
  const most = dtype === 'int32' ? 2 ** 31 - 1 : 2 ** 30 - 1;
  const divisor = random.pick([1, 2, 3, 2 ** random.int(2, 30), random.int(4, 1000), random.int(2 ** 20, 2 ** 31 - 1)]);
  const nearMultiple = () => divisor * Math.trunc(random.int(-most, most) / divisor) + random.int(-1, 1);
  const draw = (_, i) => [-most, most, 0, -1][i] ?? Math.max(-most, Math.min(most, nearMultiple()));
  const operands = [s.fed(s.values([70], draw, dtype)), s.constant(s.values([], () => divisor, dtype))];
  // Two ops on integers would be too little to compile.
  return [s.op('FloorDiv', operands), s.op('FloorMod', operands), s.op('Neg', [s.input([1])])];
});

property(
  'fake quantization',
  12,
  (s, { random, size, special }) => {
    const attrs = { num_bits: random.pick([2, 4, 8, 8, 16]), narrow_range: random.chance(0.5) };
    const shape = [size(60), size(20)];
    // Halves and quarters fall between levels.
    const x = s.input(shape, () => (random.chance(0.5) ? random.int(-16, 16) / 4 : special()));
    const bound = (sign) => sign * random.pick([random.float(0.1, 3), random.int(1, 3), 1.275]);
    const ends = (endShape) => [-1, 1].map((sign) => s.constant(s.values(endShape, () => bound(sign))));
    return [
      s.op('FakeQuantWithMinMaxArgs', [x], { ...attrs, min: random.pick([0, bound(-1)]), max: bound(1) }),
      s.op('FakeQuantWithMinMaxVars', [x, ...ends([])], attrs),
      s.op('FakeQuantWithMinMaxVarsPerChannel', [x, ...ends([shape[1]])], attrs),
    ];
  },
  { tolerance: 0 },
);
