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
    rank === 1 ? random.pick([size(70), 97, 256, 400, 512, 1000, 2048]) : size(rank === 2 ? 48 : 12);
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
    const length = random.pick([30, 400, 512, 1000]);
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

test('complex numbers that are needed outside a cluster, or come from there, take the plain path', () => {
  const s = new Sketch(seededRandom(1));
  const bins = s.op('RFFT', [s.op('Tanh', [s.input([3, 32])]), [32]]);
  const y = s.op('Tanh', [s.op('Real', [s.op('Sqrt', [bins])])]);
  assert.deepEqual(plainOps(s.check([y], { allowPlain: true })), ['RFFT', 'Sqrt', 'Real']);
});
