// Generated casts and integer arithmetic against the plain kernels, and the way out where an int64 outgrows its lane.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, compiledSession, plainOps, Sketch } from '../support/fast-path.js';
import { property, repeat, SPECIAL } from '../support/kernel-property.js';
import { seededRandom } from '../support/random.js';

const RANGES = {
  int8: [-128, 127],
  uint8: [0, 255],
  int16: [-32768, 32767],
  uint16: [0, 65535],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  int64: [-9e8, 9e8],
};

function integers(s, dtype, shape, [low, high] = RANGES[dtype]) {
  const draw = () => s.random.pick([low, high, 0, s.random.int(low, high), s.random.int(low, high)]);
  return s.fed(s.values(shape, draw, dtype));
}

property('casts between integers', 8, (s, { random, size }) => {
  const x = integers(s, random.pick(Object.keys(RANGES)), [size()]);
  const casts = Object.keys(RANGES).map((DstT) => s.op('Cast', [x], { DstT }));
  return [...casts, ...casts.map((y) => s.op('Cast', [y], { DstT: 'float32' }))];
});

property('casts of floats', 6, (s, { random, size }) => {
  const draw = () => random.float(-1, 1) * 10 ** random.int(0, 8);
  const wild = s.input([size()], () => (random.chance(0.2) ? random.pick([...SPECIAL, 3e9, -3e9]) : draw()));
  const narrow = Object.keys(RANGES).filter((dtype) => dtype !== 'int64');
  return [
    ...narrow.map((DstT) => s.op('Cast', [wild], { DstT })),
    s.op('Cast', [s.input([size()], draw)], { DstT: 'int64' }),
  ];
});

property(
  'the bits of floats',
  4,
  (s, { size, special }) => {
    const x = s.input([size(), 3], special);
    const bits = s.op('Bitcast', [x], { type: 'int32' });
    const halved = s.op('Bitcast', [s.op('BitwiseAnd', [bits, -65536])], { type: 'float32' });
    return [bits, halved, s.op('Bitcast', [bits], { type: 'float32' })];
  },
  { tolerance: 0 },
);

property('signs, squares and bitwise ops', 8, (s, { random, size }) => {
  const shape = [size(4), size(40)];
  const [x, y] = repeat(2, () => integers(s, 'int32', shape));
  const count = random.pick([0, 1, 30, 31, random.int(2, 29)]);
  return [
    ...['Neg', 'Abs', 'Sign', 'Square', 'Invert'].map((type) => s.op(type, [x])),
    ...['BitwiseAnd', 'BitwiseOr', 'BitwiseXor', 'AddN'].map((type) => s.op(type, [x, y])),
    ...['LeftShift', 'RightShift'].map((type) => s.op(type, [x, count])),
  ];
});

property('int64 arithmetic whose bound is not known beforehand', 8, (s, { random, size }) => {
  const shape = [size(6), size(40)];
  const [x, y] = repeat(2, () => integers(s, 'int64', shape, [-3000, 3000]));
  const [product, axis] = [s.op('Mul', [x, y]), random.int(-2, 1)];
  const count = s.op('Sum', [s.op('Cast', [s.op('Less', [x, y])], { DstT: 'int64' }), [0, 1]]);
  return [
    ...['Neg', 'Abs', 'Sign', 'Square'].map((type) => s.op(type, [x])),
    s.op('AddN', [product, x, y, product]),
    s.op('Sum', [product, axis], { keep_dims: random.chance(0.5) }),
    s.op('Cumsum', [x, axis], { exclusive: random.chance(0.5) }),
    count,
  ];
});

property('matrix products of integers are exact', 14, (s, { random, size }) => {
  const [m, k, n] = [size(20), random.pick([size(), size(), 257, 1025, 2100]), size(40)];
  const [adj_x, adj_y] = repeat(2, () => random.chance(0.3));
  const dtypes = random.pick([
    ['int8', 'int8'],
    ['uint8', 'uint8'],
    ['uint8', 'int8'],
    ['int32', 'int32'],
  ]);
  // All at one end of their range, the sums are far too large for a float32 to hold their last digits.
  const isExtreme = random.chance(0.5);
  const [a, b] = [[size(3), ...(adj_x ? [k, m] : [m, k])], adj_y ? [n, k] : [k, n]].map((shape, i) => {
    const [low, high] = RANGES[dtypes[i]];
    return s.values(shape, () => random.int(isExtreme ? high - 2 : low, high), dtypes[i]);
  });
  const factors = [s.fed(a), random.chance(0.5) ? s.fed(b) : s.constant(b)];
  return s.op('BatchMatMulV3', factors, { adj_x, adj_y, Tout: 'int32' });
});

test('an int64 that outgrows its lane is still right, and the floats beside it are still compiled', () => {
  const fed = (s, dtype, values) => s.fed(s.values([values.length], (_, i) => values[i], dtype));
  const cases = {
    Cast: (s) => s.op('Cast', [fed(s, 'float32', [1.5, 3e9, -7e12])], { DstT: 'int64' }),
    'Cast of a half': (s) => s.op('Cast', [fed(s, 'bfloat16', [1.5, 3e9])], { DstT: 'int64' }),
    Mul: (s) =>
      s.op(
        'Mul',
        repeat(2, () => fed(s, 'int64', [3, 65536])),
      ),
    Neg: (s) => s.op('Neg', [s.op('Cast', [fed(s, 'int32', [5, -(2 ** 31)])], { DstT: 'int64' })]),
    Sum: (s) => s.op('Sum', [fed(s, 'int64', [9e8, 9e8, 9e8]), 0]),
    Cumsum: (s) => s.op('Cumsum', [fed(s, 'int64', [-9e8, -9e8, -9e8]), 0]),
  };
  for (const [type, build] of Object.entries(cases)) {
    const s = new Sketch();
    const steps = s.check([build(s), s.op('Tanh', [fed(s, 'float32', [1, 2])])], { allowPlain: true });
    assert.deepEqual(plainOps(steps), [type.split(' ')[0]]);
  }
});

test('a hash that outgrows 32 bits leaves a lookup beside it compiled, whose bad index is still reported', () => {
  const s = new Sketch(seededRandom(1));
  const [ids, rows] = [1e6, 8].map((most) => integers(s, 'int64', [40], [0, most]));
  const hashes = s.op('Mul', [ids, s.constant(s.values([], () => 1000003, 'int64'))]);
  const [found, missing] = [9, 2].map((count) => s.op('GatherV2', [s.constant(s.values([count, 8])), rows, 0]));
  assert.deepEqual(plainOps(s.check([hashes, found], { allowPlain: true })), ['Mul']);
  const session = compiledSession(s.graph, BACKENDS[0]);
  const request = { feeds: s.feeds, fetches: [hashes.name, missing.name] };
  assert.throws(() => session.run(request), { code: 'INVALID_ARGUMENT', message: /not in \[0, 2\)/ });
  session.close();
});

test("Python's == is compiled, and gives one answer for shapes that do not broadcast", () => {
  for (const [type, otherShape, expected] of [
    ['Equal', [3], []],
    ['NotEqual', [2, 1], []],
    ['Equal', [2], ['Equal']],
  ]) {
    const s = new Sketch();
    const operands = [[2, 3], otherShape].map((shape) => s.input(shape, (_, i) => i % 2));
    const steps = s.check([s.op(type, operands, { incompatible_shape_error: false })], { allowPlain: true });
    assert.deepEqual(plainOps(steps), expected);
  }
});
