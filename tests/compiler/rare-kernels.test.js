// The generated kernels of ops that few models have, against their plain kernels.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fromNumbers } from '../../dist/core/values.js';
import { BACKENDS, compiledSession, plainOps, Sketch } from '../support/fast-path.js';
import { property, repeat, SPECIAL } from '../support/kernel-property.js';
import { seededRandom } from '../support/random.js';

property('norms, cross products and whole quotients', 6, (s, { random, size, special }) => {
  const shape = [size(9), size(20), 3];
  const [x, y] = repeat(2, () => s.input(shape, special));
  return [
    s.op('EuclideanNorm', [x, random.pick([0, -1, [1, 2]])], { keep_dims: random.chance(0.5) }),
    ...['Cross', 'FloorDiv', 'Xdivy'].map((type) => s.op(type, [x, y])),
  ];
});

property('powers with a constant whole exponent', 4, (s, { size, special }) => {
  const x = s.input([size(9), size()], special);
  return [1, 2, 3, 4].map((exponent) => s.op('Pow', [x, s.constant(fromNumbers('float32', [], [exponent]))]));
});

/** Many inputs lie on the border between two levels. */
function drawQuantizing(s, { random, size }) {
  const shape = [size(30), size(40)];
  const x = s.input(shape, () => random.pick([random.float(-4, 4), random.int(-800, 800) / 200]));
  const bound = (sign) => sign * random.pick([random.float(0.1, 3), random.int(1, 3), 1.275]);
  const shift = random.pick([0, 0, 0, 4, -4]);
  const ends = (endShape) => [-1, 1].map((sign) => s.input(endShape, () => bound(sign) + shift));
  const attrs = { num_bits: random.pick([8, 8, 2, 4, 16]), narrow_range: random.chance(0.4) };
  return { x, attrs, endsBySuffix: Object.entries({ Vars: ends([]), VarsPerChannel: ends([shape[1]]) }) };
}

property(
  'fake quantization to ranges that move picks the same levels',
  16,
  (s, tools) => {
    const { x, attrs, endsBySuffix } = drawQuantizing(s, tools);
    return endsBySuffix.map(([suffix, ends]) => s.op(`FakeQuantWithMinMax${suffix}`, [x, ...ends], attrs));
  },
  { tolerance: 0 },
);

property('the gradients of fake quantization', 8, (s, tools) => {
  const { x, attrs, endsBySuffix } = drawQuantizing(s, tools);
  const dy = s.input(x.shape);
  return [
    s.op('FakeQuantWithMinMaxArgsGradient', [dy, x], { ...attrs, min: -1, max: 2 }),
    ...endsBySuffix.flatMap(
      ([suffix, ends]) => s.ops(`FakeQuantWithMinMax${suffix}Gradient`, [dy, x, ...ends], attrs).outputs,
    ),
  ];
});

property('running products', 12, (s, { random, size }) => {
  const shape = random.shuffled([size(600), ...repeat(random.int(0, 2), () => size(20))]);
  const [exclusive, reverse] = repeat(2, () => random.chance(0.4));
  const shrinking = () => (random.chance(0.01) ? 0 : random.pick([1, -1]) * random.float(0, 1) ** 0.1);
  const x = s.input(shape, random.chance(0.5) ? shrinking : () => random.float(0.9, 1.1));
  return s.op('Cumprod', [x, random.int(-shape.length, shape.length - 1)], { exclusive, reverse });
});

property('searches in sorted rows', 16, (s, { random, size }) => {
  const [rows, length] = [size(5), size(random.pick([40, 300, 6000]))];
  const next = () => (random.chance(0.02) ? random.pick([Infinity, -Infinity, -0]) : random.int(-length, length) >> 1);
  const sorted = repeat(rows, () => [...Float32Array.from({ length }, next).sort()]).flat();
  const inputs = [s.input([rows, length], (_, i) => sorted[i]), s.input([rows, size()], next)];
  return ['LowerBound', 'UpperBound'].map((type) => s.op(type, inputs, { out_type: random.pick(['int32', 'int64']) }));
});

property(
  'remainders of floats are exact',
  24,
  (s, { random, size }) => {
    const [rows, columns, scale] = [size(20), size(40), 2 ** random.pick([0, 0, -90, 90])];
    const sized = () => random.pick([random.float(1, 2), 1, 2 - 2 ** -23, 3, 0.1, 2 * Math.PI]);
    const divisors = repeat(columns, () => Math.fround(random.pick([scale, -scale]) * sized()));
    // Many lie on a multiple of their divisor, or just beside one.
    const quotient = () => Math.floor(2 ** random.float(-1, 23.9)) + random.pick([0, 0, random.float(0, 1)]);
    const nudge = () => random.pick([1, -1]) * (1 + random.int(-2, 2) * 2 ** -24);
    const x = s.input([rows, columns], (_, i) => divisors[i % columns] * quotient() * nudge());
    const y = s.values([columns], (_, i) => divisors[i]);
    const operands = [x, random.chance(0.5) ? s.constant(y) : s.fed(y)];
    return ['FloorMod', 'Mod', 'TruncateMod'].map((type) => s.op(type, operands));
  },
  { tolerance: 0 },
);

test('values that a kernel is not made for take the plain path', () => {
  const row = (s, values) => s.input([1, values.length], (_, i) => values[i]);
  const swing = (factor) => [factor, ...repeat(15, () => 1), 1 / factor, 1 / factor, factor, 1];
  const cases = [
    ...[1e30, 1e-30].map((factor) => (s) => s.op('Cumprod', [row(s, swing(factor)), 1])),
    (s) => s.op('FakeQuantWithMinMaxVars', [row(s, [1, 2]), ...repeat(2, () => s.input([], () => 0))]),
    ...[2 ** 26, Infinity, NaN].map((x) => (s) => s.op('FloorMod', [row(s, [1, x]), row(s, [3])])),
    ...[0, 1e-35, 1e35, NaN].map((y) => (s) => s.op('FloorMod', [row(s, [1e-36, 0]), row(s, [y])])),
    (s) => s.op('LowerBound', [row(s, [3, 1, 2]), row(s, [2])]),
    (s) => s.op('UpperBound', [row(s, [1, NaN, 3]), row(s, [2])]),
    (s) => s.op('UpperBound', [row(s, [1, 2, 3]), row(s, [NaN])]),
  ];
  for (const build of cases) {
    const s = new Sketch();
    const y = build(s);
    assert.deepEqual(plainOps(s.check([y], { allowPlain: true })), [y.operation.type]);
  }
});

property('running log-sums', 12, (s, { random, size, special }) => {
  const shape = repeat(random.int(1, 3), () => size(40));
  const x = s.input(shape, random.chance(0.3) ? special : () => random.float(-200, 200));
  const [exclusive, reverse] = repeat(2, () => random.chance(0.5));
  return s.op('CumulativeLogsumexp', [x, random.int(-shape.length, shape.length - 1)], { exclusive, reverse });
});

property('main diagonals', 10, (s, { random, size, special }) => {
  const [batch, rows, columns] = [repeat(random.int(0, 2), () => size(4)), size(20), size(20)];
  const [matrices, padding] = [s.input([...batch, rows, columns], special), s.input([])];
  const diagonal = s.input([...batch, Math.min(rows, columns)], special);
  return [
    s.op('MatrixDiag', [diagonal]),
    s.op('MatrixDiagV3', [diagonal, 0, rows, columns, padding]),
    s.op('MatrixSetDiagV3', [matrices, diagonal, [0, 0]]),
    s.op('MatrixDiagPartV3', [s.op('Transpose', [matrices, [...batch.keys(), -1, -2]]), 0, padding]),
  ];
});

property('boxes that are written where the data says', 12, (s, { random, size, special }) => {
  const shape = repeat(random.int(1, 4), () => size(18));
  const box = shape.map((length) => random.pick([1, length, random.int(1, length)]));
  const starts = s.values(
    [shape.length],
    (_, axis) => random.int(-2, shape[axis] + 1),
    random.pick(['int32', 'int64']),
  );
  const indices = random.chance(0.7) ? s.fed(starts) : s.constant(starts);
  return s.op('XlaDynamicUpdateSlice', [s.input(shape, special), s.input(box, special), indices]);
});

const SORTED = ['SegmentSum', 'SegmentMean', 'SegmentMax', 'SegmentMin'];

function sortedIds(s, count) {
  let id = 0;
  return s.values([count], () => (id += s.random.pick([0, 0, 0, 1, 3])), s.random.pick(['int32', 'int64']));
}

property('sorted segments whose ids are known', 8, (s, { random, size, special }) => {
  const data = s.input([size(), ...repeat(random.int(0, 2), () => size(20))], special);
  const ids = s.constant(sortedIds(s, data.shape[0]));
  return SORTED.map((type) => s.op(type, [data, ids]));
});

test('sorted segments whose ids are fed stay out of clusters, and say why', () => {
  const s = new Sketch(seededRandom(1));
  const sums = s.op('SegmentSum', [s.op('Tanh', [s.input([9, 4])]), s.fed(sortedIds(s, 9))]);
  const plain = s.check([sums], { allowPlain: true }).filter((step) => step.reason);
  assert.deepEqual(plainOps(plain), ['SegmentSum']);
  assert.match(plain[0].reason, /size of its result depends on the data/);
});

property('segments and scatters of integers', 6, (s, { random, size }) => {
  const [count, limit] = [size(), size(12)];
  const data = s.fed(s.values([count, size(20)], () => random.int(-(2 ** 31), 2 ** 31 - 1), 'int32'));
  const ids = s.fed(s.values([count], () => random.int(0, limit - 1), 'int32'));
  return [
    ...['Sum', 'Max', 'Min'].map((name) => s.op(`UnsortedSegment${name}`, [data, ids, limit])),
    s.op('ScatterNd', [s.op('ExpandDims', [ids, 1]), data, [limit, data.shape[1]]]),
  ];
});

property('the gradient of local response normalization', 5, (s, { random, size }) => {
  const shape = [size(2), size(5), size(5), size(40)];
  const attrs = { depth_radius: random.int(0, 6), bias: 1.5, alpha: 0.2, beta: random.pick([0.5, 0.75]) };
  const x = s.input(shape);
  return s.op('LRNGrad', [s.input(shape), x, s.op('LRN', [x], attrs)], attrs);
});

property('resizing images of integers', 8, (s, { random, size }) => {
  const shape = [size(2), size(20), size(20), 3];
  const images = s.fed(s.values(shape, () => random.int(0, 255), random.pick(['uint8', 'int32'])));
  const wanted = random.chance(0.2) ? shape.slice(1, 3) : [size(30), size(30)];
  return ['Bilinear', 'NearestNeighbor', 'Bicubic', 'Area'].map((name) => s.op(`Resize${name}`, [images, wanted]));
});

property('the greatest elements, with int64 indices', 3, (s, { size }) => {
  return s.ops('TopKV2', [s.input([size(5), 9 + size()]), size(9)], { index_type: 'int64' }).outputs;
});

property('the element at one place in the order', 12, (s, { random, size }) => {
  const [shape, spread] = [
    [...repeat(random.int(0, 2), () => size(6)), size(random.pick([12, 900]))],
    random.pick([2, 1e4]),
  ];
  const x = s.input(shape, () => (random.chance(0.05) ? random.pick(SPECIAL) : random.int(-spread, spread)));
  return [false, true].map((reverse) => s.op('NthElement', [x, random.int(0, shape.at(-1) - 1)], { reverse }));
});

property('whether targets are among the greatest', 6, (s, { random, size, special }) => {
  const [rows, classes, dtype] = [size(30), size(30), random.pick(['int32', 'int64'])];
  const scores = s.input([rows, classes], () => Math.round(special()));
  const targets = s.fed(s.values([rows], () => random.int(-1, classes), dtype));
  return s.op('InTopKV2', [scores, targets, s.constant(s.values([], () => random.int(0, 5), dtype))]);
});

test('the gradient of fake quantization does not broadcast', () => {
  const s = new Sketch(seededRandom(1));
  const [dy, x] = [6, 1].map((size) => s.op('Tanh', [s.input([size])]));
  const request = { feeds: s.feeds, fetches: [s.op('FakeQuantWithMinMaxArgsGradient', [dy, x]).name] };
  for (const backend of BACKENDS) {
    const session = compiledSession(s.graph, backend);
    assert.throws(() => session.run(request), { code: 'INVALID_ARGUMENT', message: /must be equal/ });
    session.close();
  }
});

test('a check of numbers is compiled, and its failure is reported by name', () => {
  const s = new Sketch(seededRandom(1));
  const x = s.input([5, 40]);
  const y = s.op('Tanh', [s.op('CheckNumerics', [s.op('Exp', [x])], { message: 'the powers' })]);
  s.check([y]);
  for (const backend of BACKENDS) {
    const session = compiledSession(s.graph, backend);
    const feeds = { [x.name]: s.values([5, 40], (_, i) => (i === 199 ? 100 : 0)) };
    assert.throws(() => session.run({ feeds, fetches: [y.name] }), {
      code: 'INVALID_ARGUMENT',
      message: /the powers: the tensor had \+Inf/,
    });
    session.close();
  }
});

test('complex tensors are fed and fetched exactly', () => {
  const s = new Sketch(seededRandom(1));
  const z = s.fed(
    fromNumbers(
      'complex64',
      [2, 3],
      repeat(12, (i) => i - 4.5),
    ),
  );
  const outputs = [s.op('Conj', [s.op('Transpose', [z, [1, 0]])]), s.op('Identity', [z]), s.op('Imag', [z])];
  const sums = s.op('UnsortedSegmentSum', [z, [1, 1], 3]);
  s.check([...outputs, sums, s.op('Complex', [s.input([4]), s.input([])])]);
});

test('a scan whose axis is not a scalar is refused, as the plain kernel refuses it', () => {
  for (const type of ['Cumsum', 'CumulativeLogsumexp']) {
    const s = new Sketch(seededRandom(1));
    const fetches = [s.op(type, [s.input([3, 4]), [0]]).name];
    const session = compiledSession(s.graph, BACKENDS[0]);
    assert.throws(() => session.run({ feeds: s.feeds, fetches }), {
      code: 'INVALID_ARGUMENT',
      message: /axis must be a scalar/,
    });
    session.close();
  }
});

test('unpacking no complex tensors gives none', () => {
  const s = new Sketch(seededRandom(1));
  const unpacking = s.ops('Unpack', [s.fed(fromNumbers('complex64', [0], []))], { num: 0 });
  const session = compiledSession(s.graph, BACKENDS[0]);
  assert.deepEqual(session.run({ feeds: s.feeds, targets: [unpacking.name] }), []);
  session.close();
});
