// Calls of ops at points where they are smooth.
import { toTensor } from '../../dist/core/literal.js';
import { executeOp } from '../../dist/index.js';
import { randomTensor } from './gradients.js';
import { seededRandom } from './random.js';

const random = seededRandom(5);
const maker =
  (dtype, low, high) =>
  (...shape) =>
    randomTensor(random, dtype, shape, low, high);
const [real, complex, single] = ['float64', 'complex128', 'float32'].map((dtype) => maker(dtype, -1, 1));
const [positive, positiveSingle] = ['float64', 'float32'].map((dtype) => maker(dtype, 0.2, 0.9));
const int = (values) => toTensor(values, 'int32');
const long = (values) => toTensor(values, 'int64');
const run = (op, inputs, attrs) => executeOp(op, inputs, attrs)[0];
const each = (names) => names.split(' ');
const BOTH = [false, true];

/** `constant` lists the float inputs that get no gradient, and `once` says that there is no second derivative. */
export const SMOOTH_CALLS = [];

function call(
  op,
  inputs,
  attrs = {},
  { constant = [], once = false, then = (outputs) => outputs, prepare = (xs) => xs } = {},
) {
  SMOOTH_CALLS.push({ op, inputs, attrs, constant, once, f: (xs) => then(executeOp(op, prepare(xs), attrs)) });
}

const only =
  (...positions) =>
  (outputs) =>
    positions.map((i) => outputs[i]);
const ANALYTIC =
  'Neg Square Reciprocal Inv Sqrt Rsqrt Exp Expm1 Log Log1p Sigmoid Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Atanh';

function elementwise() {
  for (const op of each(ANALYTIC)) for (const x of [positive(3), complex(2)]) call(op, [x]);
  call('Acosh', [maker('float64', 1.5, 3)(3)]);
  for (const op of each(
    'Abs Erf Erfc Erfinv Relu Relu6 LeakyRelu Elu Selu Softplus Softsign Dawsn FresnelCos FresnelSin',
  ))
    call(op, [real(5)]);
  for (const op of each('Ndtri Lgamma Digamma Expint Spence')) call(op, [positive(3)]);
  for (const kind of each('I0 I1 I0e I1e K0 K1 K0e K1e J0 J1 Y0 Y1')) call(`Bessel${kind}`, [positive(3)]);
  for (const op of each('AddV2 Sub Mul RealDiv DivNoNan MulNoNan Pow Xdivy Xlogy Xlog1py')) {
    call(op, [positive(2, 1), positive(3)]);
    call(op, [complex(2), complex()]);
  }
  for (const op of each('SquaredDifference Maximum Minimum Atan2 FloorMod Mod TruncateMod'))
    call(op, [real(2, 1, 2), real(3, 1)]);
  for (const op of each('Igamma Igammac')) call(op, [positive(2), positive(2, 1)], {}, { once: true });
  call('Polygamma', [toTensor([1, 2], 'float64'), positive(2)], {}, { constant: [0] });
  call('Zeta', [toTensor(2.5, 'float64'), positive(2)], {}, { constant: [0] });
  call('Betainc', [positive(), positive(2), positive(2)], {}, { constant: [0, 1] });
  for (const op of each('Real Imag Angle ComplexAbs')) call(op, [complex(3)], { Tout: 'float64' });
  call('Conj', [complex(2)]);
  call('Complex', [real(2, 1), real(2)], { Tout: 'complex128' });
  call('Cast', [real(2)], { DstT: 'complex128' });
  call('AddN', [real(2), real(2)]);
  call('CheckNumerics', [real(2)], { message: 'x' });
  call('EnsureShape', [real(2)], { shape: [2] });
  call('SelectV2', [toTensor([[true], [false]]), real(3), real()]);
  call('Select', [toTensor([true, false]), real(2, 2), real(2, 2)]);
  call('ClipByValue', [real(8), toTensor(-0.4, 'float64'), positive(8)]);
}

function reductions() {
  for (const op of each('Sum Mean Prod Max Min EuclideanNorm'))
    for (const keep_dims of BOTH) call(op, [real(2, 3, 2)], { keep_dims }, { prepare: ([x]) => [x, int([0, -1])] });
  for (const op of each('Cumsum Cumprod CumulativeLogsumexp'))
    for (const reverse of BOTH) call(op, [real(2, 3), int(1)], { reverse }, { once: op === 'CumulativeLogsumexp' });
  call('Cumprod', [complex(3), int(0)], { exclusive: true });
  for (const how of each('Sum Mean Prod Max Min')) call(`Segment${how}`, [real(4, 2), int([0, 0, 2, 2])]);
  for (const how of each('Sum Prod Max Min'))
    call(`UnsortedSegment${how}`, [
      real(2, 2, 2),
      int([
        [1, -1],
        [0, 1],
      ]),
      int(2),
    ]);
  call('UnsortedSegmentProd', [complex(3), int([1, 1, 1]), int(2)]);
  call('TopKV2', [real(2, 4), int(2)]);
  call('NthElement', [real(2, 4), int(1)]);
  call('L2Loss', [real(2, 2)]);
}

function products() {
  for (const a of BOTH) {
    for (const b of BOTH) {
      call('MatMul', [complex(2, 2), complex(2, 2)], { transpose_a: a, transpose_b: b });
      call('BatchMatMulV2', [complex(2, 1, 2, 2), complex(3, 2, 2)], { adj_x: a, adj_y: b });
      call('BatchMatMulV2', [real(2, 3, 3), real(3, 3)], { adj_x: a, adj_y: b });
    }
  }
  call('Einsum', [real(2, 3, 4), real(4, 2, 2)], { equation: 'abc,cde->abde' });
  call('Einsum', [complex(2, 2, 1, 3), complex(2, 2, 4)], { equation: 'aa...b,...c->c...' });
  call('Einsum', [real(3), real(2, 3)], { equation: 'a,...a->...' });
  call('Cross', [real(2, 3), real(2, 3)]);
}

function movement() {
  call('ConcatV2', [real(2, 1), real(2, 2), int(-1)]);
  call('Pack', [real(2), real(2)], { axis: -1 });
  call('Unpack', [real(2, 3)], { num: 3, axis: 1 }, { then: only(0, 2) });
  call('Split', [int(1), real(2, 4)], { num_split: 2 });
  call('SplitV', [real(4), int([1, -1]), int(0)], { num_split: 2 });
  call('Slice', [real(3, 3), long([1, 0]), long([-1, 2])]);
  call('StridedSlice', [real(3, 4), int([1, 3]), int([2, 0]), int([1, -2])], { shrink_axis_mask: 1 });
  call('TensorStridedSliceUpdate', [real(3, 2), int([0]), int([3]), int([2]), real(2)]);
  call('PadV2', [
    real(2, 2),
    int([
      [1, 0],
      [0, 2],
    ]),
    real(),
  ]);
  call('MirrorPad', [real(3), int([[2, 1]])], { mode: 'REFLECT' });
  call('Tile', [real(2, 2), int([2, 3])]);
  call('BroadcastTo', [real(2, 1), int([2, 2, 3])]);
  call('ConjugateTranspose', [complex(2, 3, 2), int([1, -1, 0])]);
  call('Roll', [real(2, 3), int([1, 2]), int([0, 1])]);
  call('Fill', [int([2, 2]), real()]);
  call('OneHot', [int([0, 2, -1]), int(3), real(), real()]);
  for (const axis of [0, 1])
    call('GatherV2', [
      real(3, 3),
      int([
        [2, 2],
        [0, 1],
      ]),
      int(axis),
    ]);
  call(
    'GatherV2',
    [
      real(2, 2, 3),
      long([
        [2, 2],
        [0, 1],
      ]),
      int(-1),
    ],
    { batch_dims: -1 },
  );
  for (const indices of [
    [1, 0],
    [1],
    [[1], [1]],
    [
      [0, 1],
      [0, 1],
    ],
  ])
    call('GatherNd', [real(2, 2), int(indices)]);
  for (const how of each('Add Sub Update Max Min'))
    call(`TensorScatter${how}`, [real(3, 2), int([[2], [0]]), real(2, 2)]);
  call('DynamicPartition', [real(3, 2), int([2, 0, 2])], { num_partitions: 3 });
  call('DynamicStitch', [int([2, 0]), int(1), real(2, 2), real(2)]);
  call('SpaceToDepth', [real(1, 2, 2, 1)], { block_size: 2 });
  call('SpaceToBatchND', [real(1, 3, 1), int([2]), int([[1, 0]])]);
  call('Diag', [real(2)]);
  for (const version of ['V2', 'V3']) {
    call(`MatrixDiag${version}`, [real(3, 3), int([-1, 1]), int(-1), int(-1), real()]);
    call(`MatrixDiagPart${version}`, [real(3, 3), int([-1, 1]), real()]);
    call(`MatrixSetDiag${version}`, [real(3, 3), real(3, 3), int([-1, 1])]);
  }
  call('StatelessShuffle', [real(4, 2), toTensor([1], 'uint64'), toTensor([2, 3], 'uint64'), int(1)]);
}

function networks() {
  for (const op of each('Softmax LogSoftmax')) call(op, [real(2, 3)]);
  call(
    'SoftmaxCrossEntropyWithLogits',
    [real(2, 3), run('Softmax', [real(2, 3)])],
    {},
    { prepare: ([x, y]) => [x, run('Softmax', [y])] },
  );
  call('SparseSoftmaxCrossEntropyWithLogits', [real(2, 3), int([2, 0])]);
  const explicit = { padding: 'EXPLICIT', explicit_paddings: [0, 0, 1, 0, 0, 1, 0, 0] };
  for (const data_format of ['NHWC', 'NCHW']) {
    const strides = data_format === 'NHWC' ? [1, 2, 1, 1] : [1, 1, 2, 1];
    const window = { data_format, strides, padding: 'SAME' };
    call('BiasAdd', [real(2, 3, 2, 3), real(3)], { data_format });
    for (const op of each('Conv2D DepthwiseConv2dNative')) call(op, [real(1, 2, 3, 2), real(2, 2, 2, 2)], window);
    for (const op of each('MaxPool AvgPool')) call(op, [real(1, 3, 3, 2)], { ...window, ksize: strides });
    for (const is_training of BOTH) {
      const inputs = [single(2, 2, 3, 2), single(2), single(2), single(2), positiveSingle(2)];
      call('FusedBatchNormV3', inputs, { data_format, is_training }, { constant: [3, 4], then: only(0) });
      const attrs = { data_format, is_training };
      if (!is_training)
        call('FusedBatchNormGradV2', [single(2, 2, 3, 2), ...inputs.toSpliced(2, 1)], attrs, {
          constant: [3, 4],
          then: only(0, 1, 2),
        });
    }
  }
  const [planar, volume] = [4, 5].map((rank) => ({
    strides: Array(rank).fill(1),
    ksize: [1, 2, 2, 2, 1].slice(0, rank).with(-1, 1),
    padding: 'VALID',
  }));
  call('Conv2D', [real(1, 3, 3, 4), real(2, 2, 2, 2)], {
    strides: planar.strides,
    dilations: [1, 2, 1, 1],
    ...explicit,
  });
  call('Conv3D', [real(1, 2, 3, 2, 1), real(2, 2, 1, 1, 2)], { strides: volume.strides, padding: 'SAME' });
  call('MaxPool', [real(1, 3, 3, 1)], { ...planar, ...explicit });
  call('MaxPoolV2', [real(1, 3, 3, 1), int(planar.ksize), int(planar.strides)], { padding: 'SAME' });
  call('MaxPoolWithArgmax', [real(2, 3, 3, 1)], planar);
  call('AvgPool3D', [real(1, 2, 3, 2, 1)], volume);
  call('ExtractImagePatches', [real(2, 3, 3, 2)], {
    ksizes: planar.ksize,
    strides: planar.strides,
    rates: [1, 1, 2, 1],
    padding: 'SAME',
  });
  call('ExtractVolumePatches', [real(1, 2, 3, 2, 2)], {
    ksizes: volume.ksize,
    strides: volume.strides,
    padding: 'SAME',
  });
  for (const scale_after_normalization of BOTH)
    call('BatchNormWithGlobalNormalization', [real(1, 2, 2, 2), real(2), positive(2), real(2), real(2)], {
      variance_epsilon: 0.01,
      scale_after_normalization,
    });

  const cell = [single(2, 2), single(2, 2), single(5, 8), single(2), single(2), single(2), single(8)];
  const states = { once: true, then: only(1, 6) };
  call('LSTMBlockCell', [single(2, 3), ...cell], { use_peephole: true }, states);
  for (const op of each('BlockLSTM BlockLSTMV2'))
    call(op, [long(2), single(2, 2, 3), ...cell], { use_peephole: true }, states);
  call(
    'GRUBlockCell',
    [single(2, 3), single(2, 2), single(5, 4), single(5, 2), single(4), single(2)],
    {},
    { once: true, then: only(3) },
  );
}

function signals() {
  for (const [suffix, lengths] of [
    ['', [4]],
    ['', [5]],
    ['2D', [2, 3]],
    ['3D', [2, 2, 4]],
  ]) {
    const padded = lengths.map((length) => length + 1);
    for (const op of each('FFT IFFT')) call(op + suffix, [complex(2, ...lengths)]);
    call(`RFFT${suffix}`, [real(2, ...padded), int(lengths)], { Tcomplex: 'complex128' });
    call(`IRFFT${suffix}`, [complex(...padded), int(lengths)], { Treal: 'float64' });
  }
  for (const op of each('ResizeNearestNeighbor ResizeBilinear ResizeBicubic'))
    call(op, [single(1, 2, 3, 1), int([3, 2])], { half_pixel_centers: true });
  call('ScaleAndTranslate', [single(1, 2, 3, 1), int([3, 2]), positiveSingle(2), single(2)], {}, { constant: [2, 3] });
  call('RGBToHSV', [positive(6, 3)]);
  call('AdjustContrastv2', [single(2, 2, 2), single()]);
}

function matrices() {
  const adjoint = (x) => run('ConjugateTranspose', [x, int([1, 0])]);
  const outer = (x, y) => run('BatchMatMulV2', [x, y], { adj_y: true });
  /** Does not depend on the phase of each column. */
  const weighted = (u, v, weights) => outer(run('Mul', [u, weights]), v);
  for (const make of [real, complex]) {
    const dominant = (...batch) =>
      run('AddV2', [
        make(...batch, 3, 3),
        toTensor(
          [
            [4, 0, 0],
            [0, 4, 0],
            [0, 0, 4],
          ],
          make().dtype,
        ),
      ]);
    for (const op of each('MatrixDeterminant LogMatrixDeterminant MatrixSquareRoot')) call(op, [dominant(2)]);
    call('Cholesky', [dominant()], {}, { prepare: ([x]) => [outer(x, x)] });
    for (const flag of BOTH) {
      call('MatrixInverse', [dominant()], { adjoint: flag });
      call('MatrixSolve', [dominant(), make(3, 2)], { adjoint: flag });
      for (const lower of BOTH) call('MatrixTriangularSolve', [dominant(), make(2, 3, 1)], { adjoint: flag, lower });
    }
    call('MatrixSolveLs', [make(2, 3), make(2, 2), positive()]);
    call('TridiagonalMatMul', [make(1, 3), make(1, 3), make(1, 3), make(3, 2)]);
    call('TridiagonalSolve', [run('AddV2', [make(3, 4), toTensor([[0], [4], [0]], make().dtype)]), make(4, 2)]);
    const weights = make(3);
    const hermitian = ([x]) => [run('AddV2', [x, adjoint(x)])];
    call('SelfAdjointEigV2', [make(3, 3)], {}, { prepare: hermitian, then: ([e, v]) => [e, weighted(v, v, weights)] });
    call('SelfAdjointEigV2', [make(3, 3)], { compute_v: false }, { prepare: hermitian, then: only(0) });
    for (const shape of [
      [3, 3],
      [5, 3],
      [3, 4],
    ]) {
      call('Qr', [make(...shape)]);
      call('Svd', [make(...shape)], {}, { then: ([s, u, v]) => [s, weighted(u, v, weights)] });
      call('Svd', [make(...shape)], { compute_uv: false }, { then: only(0) });
    }
    const spare = make(3);
    call('Svd', [make(2, 3)], { full_matrices: true }, { then: ([, , v]) => [weighted(v, v, spare)] });
  }
  call('MatrixSolveLs', [real(4, 2), real(4, 2), positive()]);
}

function sparse() {
  const [ordered, unordered] = [
    [
      [0, 0],
      [0, 2],
      [1, 1],
    ],
    [
      [1, 1],
      [0, 2],
      [0, 0],
    ],
  ].map(long);
  const entries = (indices = ordered, make = real) => [indices, make(3), long([3, 3])];
  for (const how of each('Add Mul Div'))
    for (const dense of [positive(), positive(3, 1), positive(3)])
      call(`SparseDenseCwise${how}`, [...entries(), dense]);
  for (const adjoint_a of BOTH)
    for (const adjoint_b of BOTH)
      call('SparseTensorDenseMatMul', [...entries(ordered, complex), complex(3, 3)], { adjoint_a, adjoint_b });
  call('SparseTensorDenseAdd', [...entries(), real(3, 3)]);
  call('SparseReduceSum', [...entries(), int([-1])]);
  for (const op of each('SparseSoftmax SparseReorder')) call(op, entries(unordered));
  call('SparseSplit', [long(1), ...entries()], { num_split: 2 });
  call('SparseConcat', [ordered, ordered, real(3), real(3), long([3, 3]), long([3, 3])], { concat_dim: 1 });
  for (const values of [real(), real(2)]) call('SparseToDense', [int([0, 2]), int([4]), values, real()]);
  call('SparseFillEmptyRows', [...entries(), real()], {}, { once: true });
  call('RaggedFillEmptyRows', [long([0, 2]), real(2), long(4), real()], {}, { once: true });
  for (const how of each('Sum Mean SqrtN'))
    for (const sparse_gradient of BOTH)
      call(
        `SparseSegment${how}`,
        [real(3, 2), int([2, 0, 2]), int([0, 0, 2])],
        { sparse_gradient },
        { once: sparse_gradient },
      );

  const splits = long([0, 2, 2, 3]);
  call('RaggedGather', [splits, real(3, 2), int([2, 0, 0])], { OUTPUT_RAGGED_RANK: 1 });
  call('RaggedTensorToSparse', [splits, real(3, 2)]);
  call('RaggedTensorToTensor', [long([4, 1, 2]), real(3, 2), real(2), splits], { row_partition_types: ['ROW_SPLITS'] });
  for (const [batched_input, levels] of [
    [false, [splits]],
    [true, [splits]],
    [true, [long([0, 1, 3]), splits]],
    [true, []],
  ]) {
    const attrs = { input_ragged_rank: -1, output_ragged_rank: levels.length, Tvalues: 'float64' };
    const then = (encoded) => executeOp('RaggedTensorFromVariant', encoded, attrs);
    call('RaggedTensorToVariant', [...levels, real(3, 2)], { batched_input }, { once: true, then });
  }
}

for (const list of [elementwise, reductions, products, movement, networks, signals, matrices, sparse]) list();
