// Generated Fourier transforms, and the complex arithmetic around them, against the plain kernels.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { plainOps, Sketch } from '../support/fast-path.js';
import { property, repeat, SPECIAL } from '../support/kernel-property.js';
import { seededRandom } from '../support/random.js';

const complexInput = (s, shape, next) => s.op('Complex', [s.input(shape, next), s.input(shape, next)]);
const partsOf = (s, z) => [s.op('Real', [z]), s.op('Imag', [z])];

function drawLengths({ random, size }) {
  const rank = random.pick([1, 1, 1, 2, 3]);
  const length = () =>
    rank === 1 ? random.pick([size(70), 97, 256, 400, 512, 1000, 1536, 2048, 6000]) : size(rank === 2 ? 48 : 12);
  return {
    suffix: rank === 1 ? '' : `${rank}D`,
    batch: repeat(random.int(0, 2), () => size(6)),
    lengths: repeat(rank, length),
  };
}

property('complex transforms', 10, (s, tools) => {
  const { suffix, batch, lengths } = drawLengths(tools);
  const shape = [...batch, ...lengths];
  const z = tools.random.chance(0.3) ? s.op('Cast', [s.input(shape)], { DstT: 'complex64' }) : complexInput(s, shape);
  return partsOf(s, s.op(tools.random.pick(['FFT', 'IFFT']) + suffix, [z]));
});

property('transforms of real signals, which may be cropped', 10, (s, tools) => {
  const { suffix, batch, lengths } = drawLengths(tools);
  const x = s.input([...batch, ...lengths.map((length) => length + tools.random.int(0, 2))]);
  const bins = s.op(`RFFT${suffix}`, [x, lengths]);
  return tools.random.chance(0.5) ? partsOf(s, bins) : s.op('ComplexAbs', [bins]);
});

property('transforms to real signals', 10, (s, tools) => {
  const { suffix, batch, lengths } = drawLengths(tools);
  const bins = lengths.with(-1, Math.floor(lengths.at(-1) / 2) + 1);
  const z = complexInput(s, [...batch, ...bins.map((count) => count + tools.random.int(0, 2))], () =>
    tools.random.float(-30, 30),
  );
  return s.op(`IRFFT${suffix}`, [z, lengths]);
});

property(
  'the bins that are their own mirror images are exactly real',
  4,
  (s, { random }) => {
    const length = random.pick([30, 400, 512, 1000, 1536, 4096]);
    const phases = s.op('Imag', [s.op('RFFT', [s.input([5, length]), [length]])]);
    return s.op('GatherV2', [phases, [0, length / 2], 1]);
  },
  { tolerance: 0 },
);

property('complex arithmetic and moves', 4, (s, { size }) => {
  const shape = [size(5), 1 + size(20)];
  const [z, w] = [complexInput(s, shape), complexInput(s, shape.slice(1))];
  const known = s.op(
    'Complex',
    repeat(2, () => s.constant(s.values(shape))),
  );
  const sum = s.op('Sub', [s.op('AddV2', [s.op('Mul', [z, s.op('Conj', [w])]), known]), s.op('Neg', [z])]);
  const joined = s.op('ConcatV2', [
    s.op('Pad', [
      sum,
      [
        [1, 0],
        [0, 0],
      ],
    ]),
    s.op('ExpandDims', [w, 0]),
    0,
  ]);
  const moved = s.op('Reshape', [s.op('Slice', [s.op('Transpose', [joined, [1, 0]]), [1, 0], [-1, -1]]), [-1]]);
  return [...partsOf(s, moved), s.op('Angle', [z]), s.op('Cast', [sum], { DstT: 'float32' })];
});

test('magnitudes neither overflow nor vanish on the way', () => {
  for (const values of [
    [...SPECIAL, 1, -3],
    [0, 1e-30, -3e-25],
    [1e25, -2e38, 1],
  ]) {
    const s = new Sketch();
    const z = s.op(
      'Complex',
      [[values.length, 1], [values.length]].map((shape) => s.input(shape, (_, i) => values[i])),
    );
    s.check([s.op('Log', [s.op('ComplexAbs', [z])])], { tolerance: 1e-6 });
  }
});

property('complex functions', 6, (s, { random, size }) => {
  const shape = [size(5), size(30)];
  const onAxes = () => (random.chance(0.3) ? random.pick([0, -0]) : random.float(-3, 3));
  const [z, w] = [complexInput(s, shape, onAxes), complexInput(s, shape.slice(1), onAxes)];
  const apart = complexInput(s, shape, () => random.pick([-1, 1]) * random.float(0.2, 3));
  return [
    ...['Square', 'Exp', 'Sqrt', 'Log'].map((type) => s.op(type, [z])),
    ...['DivNoNan', 'MulNoNan', 'RealDiv'].map((type) => s.op(type, [z, w])),
    s.op('Reciprocal', [apart]),
  ].flatMap((result) => partsOf(s, result));
});

test('complex quotients, roots and powers of e do not overflow on the way', () => {
  const s = new Sketch();
  const of = (re, im) =>
    s.op(
      'Complex',
      [re, im].map((value) => s.input([], () => value)),
    );
  const results = [
    s.op('RealDiv', [of(1e30, 2e30), of(3e30, -1e30)]),
    s.op('RealDiv', [of(1e-30, 2e-30), of(-1e-30, 3e-30)]),
    s.op('Sqrt', [of(-3e38, 3e38)]),
    s.op('Sqrt', [of(1, -Infinity)]),
    s.op('Exp', [of(88.9, 0.8)]),
    s.op('Exp', [of(200, 0)]),
    s.op('Exp', [of(-Infinity, 1)]),
  ];
  s.check(results.flatMap((result) => partsOf(s, result)));
});

property('complex products', 8, (s, { random, size }) => {
  const [batch, m, k, n] = [size(3), size(20), size(20), size(20)];
  const [adj_x, adj_y] = repeat(2, () => random.chance(0.4));
  const [a, b] = [complexInput(s, [batch, ...(adj_x ? [k, m] : [m, k])]), complexInput(s, adj_y ? [n, k] : [k, n])];
  return [
    s.op('BatchMatMulV2', [a, b], { adj_x, adj_y }),
    s.op('MatMul', [b, s.op('ConjugateTranspose', [b, [1, 0]])]),
    s.op('MatMul', [b, b], { transpose_a: true }),
    s.op('Einsum', [a, a], { equation: 'bij,bik->kj' }),
  ].flatMap((result) => partsOf(s, result));
});

property('complex sums, choices and moves', 4, (s, { random, size }) => {
  const shape = [2 * size(3), 2 + size(20)];
  const [z, w] = repeat(2, () => complexInput(s, shape));
  const [ids, one] = [repeat(shape[0], () => random.int(0, 1)), complexInput(s, [])];
  const margins = repeat(2, () => [1, 1]);
  return [
    ...['Sum', 'Mean', 'Cumsum'].map((type) => s.op(type, [z, 1])),
    ...['Add', 'AddN', 'Pack'].map((type) => s.op(type, [z, w])),
    ...['Select', 'SelectV2'].map((type) => s.op(type, [s.op('Less', partsOf(s, w)), z, s.op('ZerosLike', [z])])),
    ...s.ops('Split', [0, z], { num_split: 2 }).outputs,
    ...s.ops('Unpack', [z], { num: shape[0] }).outputs,
    s.op('BiasAdd', [z, complexInput(s, shape.slice(1))]),
    s.op('GatherV2', [z, ids, 1]),
    s.op('Tile', [s.op('Roll', [s.op('ReverseV2', [z, [0]]), 3, 1]), [2, 1]]),
    s.op('BroadcastTo', [s.op('Fill', [[3], one]), [2, 3]]),
    s.op('PadV2', [s.op('MirrorPad', [z, margins], { mode: 'REFLECT' }), margins, one]),
    s.op('StridedSliceGrad', [shape.with(0, 2 * shape[0]), [0], [2 * shape[0]], [2], z]),
  ].flatMap((result) => partsOf(s, result));
});

test('complex numbers go out of a cluster to a plain kernel, and come back', () => {
  const s = new Sketch(seededRandom(1));
  const bins = s.op('RFFT', [s.op('Tanh', [s.input([3, 32])]), [32]]);
  const y = s.op('IRFFT', [s.op('Mul', [s.op('Asinh', [bins]), bins]), [32]]);
  assert.deepEqual(plainOps(s.check([y], { allowPlain: true })), ['Asinh']);
});
