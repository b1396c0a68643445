// Batches of matrices that are factored in machine code have the bits that the plain kernels give.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertSameBits, LENDING, property, sessionWithLoops, skip } from '../support/fast-loops.js';
import { SEED, Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const sideOf = ({ pick, int }) => pick([1, 2, 3, int(4, 9), int(4, 9), int(10, 20), int(10, 45)]);

/** `build` gives the outputs, from a function that makes a batch of matrices. Those that it `eliminates` are not singular. */
function agrees(name, build, eliminates = false) {
  property(name, 'factorEach', (s, random) => {
    const { pick, int, float, chance } = random;
    const [dtype, batch] = [pick(['float32', 'float64']), pick([[], [1], [int(2, 6)], [2, 2]])];
    const scale = pick([1, 1, 1, ...(dtype === 'float32' ? [1e-39, 1e30] : [1e-200, 1e200, 1e-310])]);
    const wild = [() => int(-1, 1), () => (chance(0.8) ? pick([0, -0]) : float(-1, 1))];
    const next = pick([() => float(-1, 1), () => float(-1, 1) * 10 ** int(-4, 0), ...(eliminates ? [] : wild)]);
    const matrices = (...sides) => s.fed(s.values([...batch, ...sides], () => scale * next(), dtype));
    return build(s, matrices, random);
  });
}

agrees(
  'systems and inverses',
  (s, matrices, random) => {
    const [size, adjoint] = [sideOf(random), random.chance(0.5)];
    const matrix = matrices(size, size);
    return [
      s.op('MatrixSolve', [matrix, matrices(size, sideOf(random))], { adjoint }),
      s.op('MatrixInverse', [matrix], { adjoint }),
    ];
  },
  true,
);

agrees(
  'determinants',
  (s, matrices, random) => {
    const size = sideOf(random);
    return s.ops(random.pick(['MatrixDeterminant', 'LogMatrixDeterminant']), [matrices(size, size)]).outputs;
  },
  true,
);

agrees(
  'QR factors',
  (s, matrices, random) =>
    s.ops('Qr', [matrices(sideOf(random), sideOf(random))], { full_matrices: random.chance(0.5) }).outputs,
);

agrees('eigenvalues and vectors', (s, matrices, random) => {
  const size = sideOf(random);
  return s.ops('SelfAdjointEigV2', [matrices(size, size)], { compute_v: random.chance(0.7) }).outputs;
});

agrees('singular values and vectors', (s, matrices, random) => {
  const attrs = { compute_uv: random.chance(0.7), full_matrices: random.chance(0.5) };
  return s.ops('Svd', [matrices(sideOf(random), sideOf(random))], attrs).outputs;
});

/** Their factors are not unique, so the least difference in rounding would show. */
const DEGENERATE = {
  zeros: () => 0,
  ones: () => 1,
  identity: (i, j) => Number(i === j),
  'repeated values': (i, j) => Number(i === j) + 1,
  reversal: (i, j) => Number(i + j === 5),
  'rank two': (i, j) => i + j,
  'dead channels': (i, j) => (i % 3 && j % 3 ? Math.sin(i * j) : 0),
  Hilbert: (i, j) => 1 / (1 + i + j),
  graded: (i, j) => Math.cos(i * j) * 10 ** -(3 * (i + j)),
  Wilkinson: (i, j) => (i === j ? Math.abs(i - 10) : Number(Math.abs(i - j) === 1)),
};

for (const [name, entry] of Object.entries(DEGENERATE)) {
  test(`a degenerate matrix: ${name}`, { skip }, () => {
    for (const [rows, columns] of [3, 6, 21].flatMap((size) => [size, 2, 17].map((other) => [size, other]))) {
      for (const type of ['Qr', 'Svd', ...(rows === columns ? ['SelfAdjointEigV2'] : [])]) {
        const s = new Sketch(seededRandom(SEED));
        const matrix = s.values([rows, columns], (_, i) => entry(Math.floor(i / columns), i % columns), 'float64');
        const users = assertSameBits(s, s.ops(type, [s.fed(matrix)]).outputs, 'factorEach');
        assert.equal(users.length, LENDING.length, `${type} of ${rows} by ${columns} was left to JavaScript`);
      }
    }
  });
}

test('a batch with a matrix that is singular or not finite is left to the plain kernel', { skip }, () => {
  for (const odd of [NaN, Infinity, -Infinity, 0]) {
    for (const type of [
      'MatrixInverse',
      'MatrixDeterminant',
      ...(odd === 0 ? [] : ['Qr', 'SelfAdjointEigV2', 'Svd']),
    ]) {
      const s = new Sketch(seededRandom(SEED));
      const matrices = s.input([5, 7, 7], (_, i) => (i >= 3 * 49 && i < 4 * 49 && i % 7 === 2 ? odd : Math.sin(i * i)));
      const { outputs } = s.ops(type, [matrices]);
      if (/Inverse|Eig/.test(type)) {
        const session = sessionWithLoops(s.graph, LENDING[0], []);
        assert.throws(() => session.run({ feeds: s.feeds, fetches: [outputs[0].name] }), { code: 'INVALID_ARGUMENT' });
        session.close();
      } else assert.deepEqual(assertSameBits(s, outputs, 'factorEach'), []);
    }
  }
});

test('a large batch takes several calls, and a large or very narrow matrix the plain kernel', { skip }, () => {
  for (const [type, shape, isFast] of [
    ['LogMatrixDeterminant', [5, 420, 420], true],
    ['Svd', [9, 150, 140], true],
    ['LogMatrixDeterminant', [520, 520], false],
    ['Qr', [1, 2 ** 20], false],
  ]) {
    const s = new Sketch(seededRandom(SEED));
    const users = assertSameBits(s, s.ops(type, [s.input(shape)]).outputs, 'factorEach', LENDING.slice(0, 1));
    assert.equal(users.length > 0, isFast, `${type} of ${shape}`);
  }
});
