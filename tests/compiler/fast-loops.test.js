// The machine code that plain kernels use for their inner loops gives the bits that their JavaScript does.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { assertSameBits, LENDING, optimizerOn, property, sessionWithLoops, skip } from '../support/fast-loops.js';
import { plainSession, SEED, Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const widthOf = ({ pick, int }) => pick([1, 2, 3, int(4, 17), int(18, 70), int(71, 300)]);

function table(s, shape) {
  const dtype = s.random.pick(['float32', 'float32', 'int32', 'int64', 'float64', 'float16']);
  return s.fed(s.values(shape, () => s.random.int(-999, 999), dtype));
}

const indices = (s, shape, next, dtype = s.random.pick(['int32', 'int64'])) => s.fed(s.values(shape, next, dtype));

/** Of every size that a float has, down to the subnormal. */
const wildFloats = ({ float, pick, chance }) => {
  const scale = pick([1, 1, 1e-41, 1e-20, 1e15]);
  return () => (chance(0.0002) ? pick([NaN, Infinity, -0]) : scale * float(-1, 1));
};

const EDGES = [0, Number.MIN_VALUE, 1e-310, 1, 20, 709.78, 709.79, 745.13, 746, 747, 1e300, Infinity, NaN];

function wildDoubles(s, shape) {
  const { float, pick, chance } = s.random;
  const next = () => (chance(0.1) ? pick(EDGES) * pick([1, -1]) : pick([1e-9, 1, 1, 25, 800]) * float(-1, 1));
  return s.fed(s.values(shape, next, 'float64'));
}

property('functions of one float64', 'mapDoubles', (s, { int, pick }) => {
  const x = wildDoubles(s, [pick([int(256, 600), int(1024, 3000), 1024])]);
  return ['Neg', 'Square', 'Sqrt', 'Rsqrt', 'Exp', 'Tanh', 'Sigmoid', 'Relu'].map((op) => s.op(op, [x]));
});

property('functions of two float64s, one or both of which may be broadcast', 'mapDoubles', (s, random) => {
  const { int, chance } = random;
  const width = widthOf(random);
  const shape = [2, Math.ceil(int(512, 900) / width), width];
  const [whole, other] = [shape, shape].map((own) => wildDoubles(s, own));
  const [x, y] = [0.2, 0.6].map((share) =>
    wildDoubles(
      s,
      shape.map((size) => (chance(share) ? 1 : size)),
    ),
  );
  return [
    ...['Add', 'AddV2', 'Sub', 'Mul', 'Div', 'RealDiv', 'SquaredDifference'].map((op) =>
      s.op(op, chance(0.5) ? [x, y] : [y, x]),
    ),
    ...['TanhGrad', 'SigmoidGrad', 'ReluGrad'].map((op) => s.op(op, [whole, other])),
    s.op('BiasAdd', [whole, wildDoubles(s, [width])]),
  ];
});

property('sums of float64 along any axes', 'productFor', (s, random) => {
  const { int, pick, chance } = random;
  const width = widthOf(random);
  const shape = [pick([1, 3]), Math.ceil(int(8192, 9000) / width), width];
  const x = s.fed(s.values(shape, wildFloats(random), 'float64'));
  const axes = pick([[0], [1], [2], [2], [0, 1], [0, 1], [0, 2], [1, 2], [0, 1, 2]]);
  return s.op(pick(['Sum', 'Mean']), [x, axes], { keep_dims: chance(0.5) });
});

property('sums of float64 tensors, in place', 'updateDoubles', (s, random) => {
  const shape = [random.int(2, 9), random.int(512, 600)];
  return s.op('AddN', [wildDoubles(s, shape), wildDoubles(s, shape), wildDoubles(s, shape)]);
});

test('the threads share a large map, whose rows are whole or cut', { skip }, () => {
  const s = new Sketch(seededRandom(SEED));
  const x = wildDoubles(s, [301, 233]);
  const outputs = [s.op('Tanh', [x]), s.op('Sub', [wildDoubles(s, [301, 1]), x])];
  assert.deepEqual(assertSameBits(s, outputs, 'mapDoubles'), LENDING);
});

property('matrix products', 'productFor', (s, random) => {
  const { int, pick, chance } = random;
  const dtype = pick(['float64', 'float64', 'float32', 'complex128']);
  const [rows, columns] = [
    pick([1, 3, 4, int(5, 40), int(5, 40)]),
    pick([2, 3, int(4, 17), int(18, 70), int(71, 300)]),
  ];
  const depth = Math.ceil(int(8192, 12000) / rows / columns);
  const [adj_x, adj_y] = [chance(0.3), chance(0.3)];
  const next = wildFloats(random);
  const matrices = (shape, isTurned) => {
    const parts = () => s.fed(s.values([2, ...(isTurned ? shape.toReversed() : shape)], next, 'float64'));
    if (dtype === 'complex128') return s.op('Complex', [parts(), parts()], { Tout: dtype });
    return s.op('Cast', [parts()], { DstT: dtype });
  };
  return s.op('BatchMatMulV2', [matrices([rows, depth], adj_x), matrices([depth, columns], adj_y)], { adj_x, adj_y });
});

test('a product of many rows is made in several calls, by way of float64 or in its place', { skip }, () => {
  for (const [dtype, depth] of [
    ['float32', 5],
    ['float64', 700],
  ]) {
    const s = new Sketch(seededRandom(SEED));
    const factors = [
      [301, depth],
      [depth, 700],
    ].map((shape) => s.fed(s.values(shape, () => s.random.float(-1, 1), dtype)));
    assert.equal(assertSameBits(s, [s.op('MatMul', factors)], 'productFor', [LENDING[0]]).length, 1);
  }
});

test('the threads share the columns of a product of few rows', { skip }, () => {
  const s = new Sketch(seededRandom(SEED));
  const factor = (shape) => s.fed(s.values(shape, () => s.random.float(-1, 1), 'float64'));
  const weights = factor([130, 389]);
  const products = [1, 4, 9, 21].map((rows) => s.op('MatMul', [factor([rows, 130]), weights]));
  assert.deepEqual(assertSameBits(s, products, 'productFor'), LENDING);
});

property('triangular systems, and least squares', 'solveTriangular', (s, random) => {
  const { int, pick, chance, float } = random;
  const [size, dtype] = [int(12, 50), pick(['float64', 'float64', 'float32'])];
  const columns = pick([1, 2, 3, int(4, 17), int(18, 70), int(71, 200)]);
  const matrix = s.fed(s.values([2, size, size], () => float(0.1, 1) * pick([1, -1]), dtype));
  const [rhs, broadcast] = [[2], pick([[], [2], [3, 1]])].map((batch) =>
    s.fed(s.values([...batch, size, columns], wildFloats(random), dtype)),
  );
  const ridge = s.constant(tf.tensor(1, { dtype: 'float64' }));
  return [
    s.op('MatrixTriangularSolve', [matrix, broadcast], { lower: chance(0.5), adjoint: chance(0.5) }),
    s.op('MatrixSolveLs', [matrix, rhs, ridge]),
  ];
});

property("Cholesky's factors, some of which fail", 'factorCholesky', (s, random) => {
  const { int, pick, chance, float } = random;
  const size = pick([1, 2, 3, int(4, 12), int(13, 45), int(13, 45)]);
  const [count, scale] = [Math.ceil(int(1800, 9000) / size ** 3), pick([1, 1, 1e-41, 1e15])];
  const entries = Array.from({ length: count * size * size }, (_, i) => {
    const [row, column] = [Math.floor(i / size) % size, i % size];
    if (column > row) return pick([0, 1, NaN]);
    return scale * (row === column ? size : float(-1, 1));
  });
  if (chance(0.3))
    entries[size * size * int(0, count - 1) + (size + 1) * int(0, size - 1)] = pick([0, -1, NaN, Infinity]);
  return s.op('Cholesky', [
    s.fed(tf.tensor(entries, { shape: [count, size, size], dtype: pick(['float32', 'float64']) })),
  ]);
});

test('large systems are solved, and large matrices factored, in several calls', { skip }, () => {
  const s = new Sketch(seededRandom(SEED));
  const [size, columns] = [660, 470];
  const matrix = s.input([3, size, size], (_, i) => ((i % size ** 2) % (size + 1) ? s.random.float(-0.01, 0.01) : 1));
  const rhs = s.input([size, columns]);
  const solutions = [true, false].map((lower) => s.op('MatrixTriangularSolve', [matrix, rhs], { lower }));
  const fetches = [...solutions, s.op('Cholesky', [matrix])].map(({ name }) => name);
  const used = [];
  const session = sessionWithLoops(s.graph, LENDING[0], used);
  const [actual, expected] = [session, plainSession(s.graph)].map((one) =>
    one.run({ feeds: s.feeds, fetches }).map((result) => Buffer.from(result.data().buffer)),
  );
  session.close();
  assert.ok(actual.every((bytes, i) => bytes.equals(expected[i])));
  assert.ok(used.includes('solveTriangular') && used.includes('factorCholesky'));
});

property('greedy decoding, with ties and NaNs', 'findGreatest', (s, random) => {
  const { int, pick, chance } = random;
  const [steps, batch] = [int(20, 70), int(4, 30)];
  const next = pick([
    wildFloats(random),
    () => int(-9, 9),
    () => pick([NaN, 0, -0, -Infinity, -1, 1e-44 * int(-40, 1)]),
  ]);
  const inputs = [s.input([steps, batch, widthOf(random)], next), indices(s, [batch], () => int(0, steps), 'int32')];
  return s.ops('CTCGreedyDecoder', inputs, { merge_repeated: chance(0.5) }).outputs;
});

property('gathers', 'copyRows', (s, random) => {
  const { int } = random;
  const [batch, rows, count, width] = [int(1, 3), int(1, 200), int(32, 900), widthOf(random)];
  const params = table(s, [batch, rows, width]);
  const places = indices(s, [count, 2], () => int(-1, Math.min(batch, rows)));
  return [
    s.op('GatherV2', [params, indices(s, [count], () => int(0, rows - 1)), 1]),
    s.op('GatherV2', [params, indices(s, [batch, count], () => int(0, rows - 1)), 1], { batch_dims: 1 }),
    s.op('GatherNd', [params, places], { bad_indices_policy: 'IGNORE' }),
  ];
});

property('partitions, and stitches with gaps and repeats', 'copyRows', (s, random) => {
  const [count, parts] = [random.int(32, 1500), random.int(1, 4)];
  const data = table(s, [count, widthOf(random)]);
  const dealt = indices(s, [count], () => random.int(0, parts - 1), 'int32');
  const places = indices(s, [count], () => random.int(0, count), 'int32');
  return [
    ...s.ops('DynamicPartition', [data, dealt], { num_partitions: parts }).outputs,
    s.op('DynamicStitch', [places, data]),
  ];
});

property('ragged rows that are padded or cut', 'copyRows', (s, random) => {
  const { int, pick } = random;
  const [rows, longest] = [int(16, 60), int(4, 12)];
  let end = 0;
  const splits = indices(s, [rows + 1], (_, i) => (end += i && int(0, longest)), 'int64');
  const values = s.input([end, widthOf(random)]);
  const shape = s.constant(
    tf.tensor([pick([-1, rows - 1, rows + 2]), pick([-1, longest - 1]), -1], { dtype: 'int64' }),
  );
  const padding = s.constant(tf.tensor(pick([0, 0, -0, 7])));
  return s.op('RaggedTensorToTensor', [shape, values, padding, splits], { row_partition_types: ['ROW_SPLITS'] });
});

property('boxes', 'copyBox', (s, random) => {
  const { int, pick, shuffled } = random;
  const shape = [int(1, 40), int(2, 40), widthOf(random)];
  const x = table(s, shape);
  const [margins, flips] = [
    shape.map((size) => [int(0, size - 1), int(0, size - 1)]),
    shape.map(() => pick([1, 1, -1, 2])),
  ];
  return [
    s.op('Tile', [x, [1, pick([1, 2]), int(1, 4)]]),
    s.op('Transpose', [x, shuffled([0, 1, 2])]),
    s.op('StridedSlice', [x, [0, 0, 0], [0, 0, 0], flips], { begin_mask: 7, end_mask: 7 }),
    s.op('MirrorPad', [x, margins], { mode: 'REFLECT' }),
    s.op('ConcatV2', [x, x, int(1, 2)]),
  ];
});

property('sums of segments', 'sumSegments', (s, random) => {
  const { int, pick } = random;
  const [rows, count, width] = [int(1, 300), int(300, 2000), widthOf(random)];
  let segment = 0;
  const step = pick([0.01, 0.2, 3]);
  const ids = indices(s, [count], () => Math.floor((segment += random.float(0, step))));
  const taken = indices(s, [count], () => int(0, rows - 1));
  return [
    s.op(pick(['SparseSegmentSum', 'SparseSegmentMean', 'SparseSegmentSqrtN']), [
      s.input([rows, width], wildFloats(random)),
      taken,
      ids,
    ]),
    s.op(pick(['SegmentSum', 'SegmentMean']), [s.input([count, width], wildFloats(random)), ids]),
  ];
});

property('spectrograms', 'spectrogram', (s, random) => {
  const { int, pick, chance, float } = random;
  const window_size = pick([int(2, 20), int(21, 600), 2 ** int(2, 12)]);
  const stride = int(1, 2 * window_size);
  const shape = [window_size + int(0, 12 * stride), int(1, 5)];
  let [phase, pitch] = [0, pick([0, float(0, 1)])];
  const samples = s.input(shape, chance(0.5) ? wildFloats(random) : () => Math.cos((phase += pitch)));
  return s.op('AudioSpectrogram', [samples], { window_size, stride, magnitude_squared: chance(0.5) });
});

test('a spectrogram that takes several calls', { skip }, () => {
  const s = new Sketch(seededRandom(SEED));
  const attrs = { window_size: 2048, stride: 3 };
  const fetches = [s.op('AudioSpectrogram', [s.input([2048 + 3 * 400, 3])], attrs).name];
  const session = sessionWithLoops(s.graph, LENDING[0], []);
  const [actual, expected] = [session, plainSession(s.graph)].map((one) => one.run({ feeds: s.feeds, fetches })[0]);
  session.close();
  assert.ok(Buffer.from(actual.data().buffer).equals(Buffer.from(expected.data().buffer)));
});

test('nothing outside the arrays is touched, whatever is asked for', { skip }, () => {
  for (const backend of LENDING) {
    const optimizer = optimizerOn(backend);
    const { loops } = optimizer;
    const [memory, source] = [new Float32Array(3 * 256), new Float32Array(3 * 256).fill(7).fill(1, 256, 512)];
    const [target, inner] = [memory, source].map((array) => array.subarray(256, 512));
    const rows = Int32Array.from({ length: 64 }, (_, i) => 3 * i - 64);
    const copy = { rows, width: 4, targetOffset: 0, sourceOffset: 0 };
    for (const indexed of ['source', 'target']) {
      assert.equal(loops.copyRows(target, inner, { ...copy, indexed }), true);
      assert.equal(loops.copyRows(target, inner, { ...copy, indexed, width: 5 }), false);
    }
    const box = (step) => [
      { size: 64, steps: [4, step] },
      { size: 4, steps: [1, 1] },
    ];
    for (const step of [5, -1]) assert.equal(loops.copyBox(target, inner, [0, 0], box(step)), false);
    const segments = { lengths: [64], rows, width: 64 };
    assert.equal(
      loops.sumSegments(target, inner, segments, () => 1),
      true,
    );
    assert.equal(
      loops.sumSegments(target, inner, { ...segments, lengths: [65] }, () => 1),
      false,
    );
    const framing = { channels: 1, frames: 3, stride: 97, window: new Float64Array(64), length: 64 };
    assert.equal(loops.spectrogram(target, inner, framing, true), false);
    const doubles = (length) => new Float64Array(length);
    const solve = (arrays, pairs = [0, 0]) =>
      loops.solveTriangular(...arrays, { size: 16, columns: 16, pairs, triangle: 'lower', isTransposed: false });
    const whole = [256, 256, 256].map(doubles);
    assert.equal(solve(whole), true);
    for (const wrong of [doubles(255), new Float32Array(256)])
      for (const at of [0, 1, 2]) assert.equal(solve(whole.with(at, wrong)), false);
    for (const pairs of [
      [1, 0],
      [0, 1],
      [-1, 0],
      [0, 0, 0, 0],
    ])
      assert.equal(solve(whole, pairs), false);
    for (const lengths of [
      [255, 256],
      [256, 255],
    ])
      assert.equal(loops.factorCholesky(...lengths.map(doubles), 16), false);
    assert.equal(loops.findGreatest(new Int32Array(64), new Float32Array(64 * 64 - 1)), false);
    optimizer.close();
    assert.deepEqual(new Set(target), new Set([0, 1]));
    assert.deepEqual(new Set([...memory.subarray(0, 256), ...memory.subarray(512)]), new Set([0]));
  }
});
