// Sums that take their products two at a time. Each back end is told that it has spare adders, whether or not it has.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  assertSameTensor,
  BACKENDS,
  compiledSession,
  EFFORT,
  plainSession,
  SEED,
  Sketch,
} from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const withAdders = (backend, hasSpareAdders, rest) => ({
  ...backend,
  target: { ...backend.target, hasSpareAdders, ...rest },
});

function resultOn(session, s, output) {
  const [result] = session.run({ feeds: s.feeds, fetches: [output.name] });
  session.close();
  return result;
}

/** A product of 40 rows, on the plain path, and on each back end in the usual way and in pairs. */
function productOf(random, { input, weight = () => random.float(-0.1, 0.1), depth = 200, columns = 64 }) {
  const s = new Sketch(random);
  const x = s.input([40, depth], (_, i) => input(Math.floor(i / depth), i % depth));
  const w = s.constant(s.values([depth, columns], (_, i) => weight(Math.floor(i / columns), i % columns)));
  const y = s.op('MatMul', [x, w]);
  const exact = resultOn(plainSession(s.graph), s, y).data();
  return BACKENDS.map((backend) => {
    const [usual, paired] = [false, true].map((isOn) =>
      resultOn(compiledSession(s.graph, withAdders(backend, isOn)), s, y).data(),
    );
    return { name: backend.target.name, exact, usual, paired };
  });
}

const distance = (a, b) => Math.sqrt(a.reduce((sum, value, i) => sum + (value - b[i]) ** 2, 0));

const LAYERS = {
  dense(s, { random, input, depth, width, weights }) {
    const transpose_b = random.chance(0.3);
    const x = input([random.int(32, 150), depth]);
    return s.op('MatMul', [x, weights(transpose_b ? [width, depth] : [depth, width])], { transpose_b });
  },
  'strided convolution'(s, { random, input, depth, width, weights }) {
    const x = input([random.int(1, 2), random.int(11, 16), random.int(11, 16), depth]);
    const stride = random.int(1, 2);
    return s.op('Conv2D', [x, weights([1, 1, depth, width])], { strides: [1, stride, stride, 1], padding: 'SAME' });
  },
  'overlapping windows'(s, { random, input, depth, width, weights }) {
    const [x, filter] = [input([2, 1, random.int(20, 40), depth >> 1]), weights([1, 3, depth >> 1, width])];
    return s.op('Conv2D', [x, filter], { strides: [1, 1, 1, 1], padding: 'SAME' });
  },
  'windows of several rows'(s, { random, input, width, weights }) {
    const channels = random.pick([16, 24, 48]);
    const x = input([1, random.int(3, 5), random.int(4, 7), random.int(8, 11), channels]);
    const filter = weights([random.int(1, 3), 3, 3, channels, width]);
    return s.op('Conv3D', [x, filter], { strides: [1, 1, 1, random.int(1, 2), 1], padding: 'SAME' });
  },
  'a few groups'(s, { random, input, depth, width, weights }) {
    const groups = random.int(2, 4);
    const x = input([1, random.int(6, 8), random.int(6, 8), groups * depth]);
    return s.op('Conv2D', [x, weights([1, 1, depth, groups * width])], { strides: [1, 1, 1, 1], padding: 'SAME' });
  },
  'a few matrices'(s, { random, input, depth, width, weights }) {
    const count = random.int(2, 4);
    return s.op('BatchMatMulV2', [input([count, random.int(32, 50), depth]), weights([count, depth, width])]);
  },
  'rows that repeat'(s, { random, input, depth, width, weights }) {
    const rows = random.int(4, 9);
    const x = s.op('BroadcastTo', [input([rows, 1, depth]), [rows, 9, depth]]);
    return s.op('BatchMatMulV2', [x, weights([depth, width])]);
  },
  gates(s, { random, input, depth, weights }) {
    const sums = s.op('MatMul', [input([random.int(32, 40), depth]), weights([depth, 256])]);
    const [a, b] = s.ops('Split', [1, sums], { num_split: 2 }).outputs;
    return s.op('Mul', [s.op('Relu', [a]), b]);
  },
};

/** A factor for each column can undo the scaling of the weights, but only where nothing else uses it or the sum. */
const FINISHES = [
  (s, sums, forColumns) => s.op('AddV2', [sums, forColumns()]),
  (s, sums, forColumns) => s.op('AddV2', [s.op('Mul', [sums, forColumns()]), forColumns()]),
  (s, sums, forColumns) => s.op('AddV2', [s.op('Mul', [forColumns(), sums]), sums]),
  (s, sums, forColumns, factor = forColumns()) => s.op('Maximum', [s.op('Mul', [sums, factor]), factor]),
  (s, sums) => s.op('Mul', [sums, s.input([...sums.shape.slice(0, -1), 1])]),
  (s, sums) => {
    const width = sums.shape.at(-1);
    const both = s.input([width + 16]);
    const [factor, shift] = [0, 16].map((begin) => s.op('Slice', [both, [begin], [width]]));
    return s.op('AddV2', [s.op('Mul', [sums, factor]), shift]);
  },
];

for (const [name, layer] of Object.entries(LAYERS)) {
  test(`paired sums give what the plain kernels do: ${name}`, () => {
    const random = seededRandom(SEED + name.length);
    for (let i = 0; i < 6 * EFFORT; i++) {
      const s = new Sketch(random);
      const weights = (shape) => s.constant(s.values(shape, () => random.float(-0.1, 0.1)));
      // Blocks of large inputs are left to the usual loop.
      const scale = random.pick([1, 1, 50]);
      const input = (shape) => s.input(shape, () => scale * random.float(-2, 2));
      const sizes = random.chance(0.6)
        ? { depth: random.int(96, 300), width: random.int(17, 130) }
        : { depth: random.int(24, 95), width: random.int(96, 200) };
      const sums = layer(s, { random, input, weights, ...sizes });
      const y = s.op('Relu', [FINISHES[i % FINISHES.length](s, sums, () => s.weights(sums.shape.slice(-1)))]);
      const [expected, l2Bytes] = [resultOn(plainSession(s.graph), s, y), 2 ** random.int(15, 20)];
      for (const backend of BACKENDS) {
        const label = `${backend.target.name}, cache of ${l2Bytes}: ${s.notes.join('')}`;
        assertSameTensor(
          resultOn(compiledSession(s.graph, withAdders(backend, true, { l2Bytes })), s, y),
          expected,
          label,
        );
      }
    }
  });
}

test('inputs of any size keep the error within a few times the usual, and those near one are paired', () => {
  const random = seededRandom(SEED);
  for (const scale of [1e-20, 1e-3, 0.1, 0.25, 1, 3, 9, 100, 1e20]) {
    for (const least of [-1, 0]) {
      for (const { name, exact, usual, paired } of productOf(random, { input: () => scale * random.float(least, 1) })) {
        const label = `${name}, inputs from ${least * scale} to ${scale}`;
        assert.ok(distance(paired, exact) <= 8 * distance(usual, exact), label);
        if (scale === 1) assert.ok(distance(paired, usual) > 0, label);
      }
    }
  }
});

test('a wide product is paired at any depth from 24, with an error within a few times the usual', () => {
  const random = seededRandom(SEED);
  for (const depth of [24, 32, 64, random.int(25, 95), random.int(25, 95)]) {
    const weight = () => random.pick([-1, 1]) * random.float(0.01, 0.1);
    const product = productOf(random, { input: () => random.float(-1, 1), weight, depth, columns: 112 });
    for (const { name, exact, usual, paired } of product) {
      assert.ok(distance(paired, usual) > 0, `${name}, depth ${depth}`);
      assert.ok(distance(paired, exact) <= 8 * distance(usual, exact), `${name}, depth ${depth}`);
    }
  }
});

test('one unfit column among fit ones gives the usual bits, wherever it is', () => {
  const random = seededRandom(SEED);
  for (const unfit of [0, 1, 7, 15, 16, 47, 63]) {
    const weight = (_, column) => (column === unfit ? random.float(-50, 50) : random.float(-0.1, 0.1));
    const columnOf = (values) => values.filter((_, i) => i % 64 === unfit);
    for (const { name, usual, paired } of productOf(random, { input: () => random.float(-1, 1), weight }))
      assert.deepEqual(columnOf(paired), columnOf(usual), `${name}, column ${unfit}`);
  }
});

test('a small row among ordinary ones keeps its own precision, and a row of zeros gives zeros', () => {
  const random = seededRandom(SEED);
  const input = (row) => random.float(-1, 1) * (row === 5 ? 1e-6 : row === 30 ? 0 : 1);
  for (const { name, usual, paired } of productOf(random, { input })) {
    for (const row of [5, 30])
      assert.deepEqual(paired.subarray(64 * row, 64 * row + 64), usual.subarray(64 * row, 64 * row + 64), name);
    assert.ok(distance(paired, usual) > 0, name);
  }
});

test('infinities and NaNs among the inputs or the weights give what they do on the plain path', () => {
  const random = seededRandom(SEED);
  const now = (share, value) => (random.chance(share) ? random.pick([Infinity, -Infinity, NaN]) : value);
  const kindsOf = (values) => Array.from(values, (value) => (Number.isFinite(value) ? 0 : value));
  for (const [ofInputs, ofWeights] of [
    [1e-3, 0],
    [0, 5e-4],
  ]) {
    const [input, weight] = [() => now(ofInputs, random.float(-1, 1)), () => now(ofWeights, random.float(-0.1, 0.1))];
    for (const { name, exact, paired } of productOf(random, { input, weight })) {
      assert.ok(exact.includes(Infinity));
      assert.deepEqual(kindsOf(paired), kindsOf(exact), name);
    }
  }
});

test('weights that are unfit for pairing give the usual bits', () => {
  const random = seededRandom(SEED);
  const UNFIT = {
    'whole numbers, over a power of two': () => random.int(-127, 127) / 1024,
    'a filter bank': (term, column) => Math.max(0, 1 - Math.abs(term - 3 * column) / 30.1),
    'large weights': () => random.float(-50, 50),
    'tiny weights': () => random.float(-1e-6, 1e-6),
  };
  for (const [kind, weight] of Object.entries(UNFIT))
    for (const { name, usual, paired } of productOf(random, { input: () => random.float(-1, 1), weight }))
      assert.deepEqual(paired, usual, `${kind} on ${name}`);
});

test('inputs whose excess would pile up give the usual bits', () => {
  const random = seededRandom(SEED);
  for (const [i, { target }] of BACKENDS.entries()) {
    const isNegated = (term) => term % 2 === 0 && Math.floor(term / target.lanes) % 3 === 1;
    const input = (_, term) => random.float(3.9, 4.1) * (isNegated(term) ? -1 : 1);
    const { usual, paired } = productOf(random, { input })[i];
    assert.deepEqual(paired, usual, target.name);
  }
});

test('a column of zeros gives zeros, and leaves its neighbours paired', () => {
  const random = seededRandom(SEED);
  const weight = (_, column) => (column % 4 === 3 ? 0 : random.float(-0.1, 0.1));
  for (const { name, usual, paired } of productOf(random, { input: () => random.float(-1, 1), weight })) {
    assert.ok(
      paired.every((value, i) => i % 4 !== 3 || value === 0),
      name,
    );
    assert.ok(distance(paired, usual) > 0, name);
  }
});

test('one row and many share their packed weights', () => {
  const [random, backend] = [seededRandom(SEED), withAdders(BACKENDS[0], true)];
  const s = new Sketch(random);
  const x = s.fed(s.values([1, 256]), [-1, 256]);
  const y = s.op('MatMul', [x, s.constant(s.values([256, 512], () => random.float(-0.1, 0.1)))]);
  const [session, plain] = [compiledSession(s.graph, backend), plainSession(s.graph)];
  for (const rows of [1, 64]) {
    const request = { feeds: { [x.name]: s.values([rows, 256]) }, fetches: [y.name] };
    assertSameTensor(session.run(request)[0], plain.run(request)[0], `${rows} rows`);
  }
  assert.equal([...backend.alive].filter(({ byteLength }) => byteLength >= 4 * 256 * 512).length, 1);
  session.close();
});
