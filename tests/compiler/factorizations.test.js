// Batches of matrices that are factored in machine code agree with the plain kernels, signs included.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LENDING, sessionWithLoops, skip } from '../support/fast-loops.js';
import { EFFORT, plainSession, SEED, Sketch } from '../support/fast-path.js';
import { interpretedBackend } from '../support/interpreted-backend.js';
import { seededRandom } from '../support/random.js';

const CASES = 40 * EFFORT;
const MOST_INTERPRETED = 200;
const TOLERANCES = { float32: 1e-6, float64: 1e-9 };

function assertNear(got, want, tolerance, label) {
  assert.equal(got.length, want.length, label);
  const largest = want.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const at = want.findIndex((value, i) => got[i] !== value && !(Math.abs(got[i] - value) <= tolerance * largest));
  assert.equal(at, -1, `${label}: element ${at} is ${got[at]}, and should be ${want[at]}`);
}

/** Gives the results on each back end, and whether each factored in machine code. */
function* runs(s, outputs, backends = LENDING) {
  for (const backend of backends) {
    const used = [];
    const session = sessionWithLoops(s.graph, backend, used);
    try {
      const results = session.run({ feeds: s.feeds, fetches: outputs.map(({ name }) => name) });
      yield { results, isFast: used.includes('factorEach'), label: `${backend.target.name}: ${s.notes.join('')}` };
    } finally {
      session.close();
    }
  }
}

const plainResults = (s, outputs) =>
  plainSession(s.graph).run({ feeds: s.feeds, fetches: outputs.map(({ name }) => name) });

const sideOf = ({ pick, int }) => pick([1, 2, 3, int(4, 9), int(4, 9), int(10, 40)]);

/** `build` gives the outputs, from a function that makes a batch of random matrices. */
function agrees(name, build) {
  test(name, { skip }, () => {
    for (let seed = SEED; seed < SEED + CASES; seed++) {
      const s = new Sketch(seededRandom(seed));
      const { pick, int, float } = s.random;
      const [dtype, batch] = [pick(['float32', 'float32', 'float64']), pick([[], [1], [int(2, 30)], [2, 3]])];
      const scale = pick([1, 1, ...(dtype === 'float32' ? [1e-30, 1e30] : [1e-200, 1e200])]);
      const matrices = (...sides) => s.fed(s.values([...batch, ...sides], () => scale * float(-1, 1), dtype));
      const outputs = build(s, matrices, s.random);
      const expected = plainResults(s, outputs);
      const isSmall = Object.values(s.feeds).every(({ size }) => size <= MOST_INTERPRETED);
      const backends = [...LENDING, ...(isSmall ? [4, 16].map(interpretedBackend) : [])];
      for (const { results, isFast, label } of runs(s, outputs, backends)) {
        assert.ok(isFast, label);
        results.forEach((result, i) => {
          assert.deepEqual([result.dtype, result.shape], [dtype, expected[i].shape], label);
          assertNear(result.data(), expected[i].data(), TOLERANCES[dtype], `seed ${seed}, output ${i} on ${label}`);
        });
      }
    }
  });
}

agrees('systems and inverses', (s, matrices, random) => {
  const [size, adjoint] = [sideOf(random), random.chance(0.5)];
  const matrix = matrices(size, size);
  return [
    s.op('MatrixSolve', [matrix, matrices(size, sideOf(random))], { adjoint }),
    s.op('MatrixInverse', [matrix], { adjoint }),
  ];
});

agrees('determinants', (s, matrices, random) => {
  const size = sideOf(random);
  return s.ops(random.pick(['MatrixDeterminant', 'LogMatrixDeterminant']), [matrices(size, size)]).outputs;
});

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

/** Each gives an element, and makes a symmetric matrix where that is square. Their factors are not unique. */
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
  test(`the factors of a matrix are orthogonal, and make it up: ${name}`, { skip }, () => {
    for (const [rows, columns] of [3, 6, 21].flatMap((size) => [size, 2, 17].map((other) => [size, other]))) {
      const s = new Sketch(seededRandom(SEED));
      const matrix = s.fed(s.values([rows, columns], (_, i) => entry(Math.floor(i / columns), i % columns), 'float64'));
      const [q, r] = s.ops('Qr', [matrix]).outputs;
      const [singular, u, v] = s.ops('Svd', [matrix]).outputs;
      const [values, vectors] = rows === columns ? s.ops('SelfAdjointEigV2', [matrix]).outputs : [];
      const scaled = (left, by, right) => s.op('MatMul', [s.op('Mul', [left, by]), right], { transpose_b: true });
      const wholes = [s.op('MatMul', [q, r]), scaled(u, singular, v)];
      if (values) wholes.push(scaled(vectors, values, vectors));
      const grams = [q, u, v, vectors ?? v].map((x) => s.op('MatMul', [x, x], { transpose_a: true }));
      const lists = [singular, values ?? singular];

      const rank = Math.min(rows, columns);
      const identity = Array.from({ length: rank * rank }, (_, i) => Number(i % (rank + 1) === 0));
      const expected = [
        ...wholes.map(() => s.feeds[matrix.name].data()),
        ...plainResults(s, lists).map((result) => result.data()),
        ...grams.map(() => identity),
      ];
      for (const { results, isFast, label } of runs(s, [...wholes, ...lists, ...grams])) {
        assert.ok(isFast, label);
        results.forEach((result, i) => assertNear(result.data(), expected[i], 1e-13, `output ${i} on ${label}`));
      }
    }
  });
}

test('a batch with a matrix that is singular or not finite is left to the plain kernel', { skip }, () => {
  const outcomeOf = (run) => {
    try {
      return run().map((result) => result.data());
    } catch (error) {
      return error.message;
    }
  };
  for (const type of ['MatrixInverse', 'MatrixDeterminant', 'Qr', 'SelfAdjointEigV2', 'Svd']) {
    for (const odd of [NaN, Infinity, -Infinity, ...(type.startsWith('Matrix') ? [0] : [])]) {
      const s = new Sketch(seededRandom(SEED));
      const matrices = s.input([5, 7, 7], (_, i) => (i >= 3 * 49 && i < 4 * 49 && i % 7 === 2 ? odd : Math.sin(i * i)));
      const { outputs } = s.ops(type, [matrices]);
      const expected = outcomeOf(() => plainResults(s, outputs));
      for (const backend of LENDING)
        assert.deepEqual(
          outcomeOf(() => [...runs(s, outputs, [backend])][0].results),
          expected,
          `${type} with ${odd}`,
        );
    }
  }
});

test('a large batch takes several calls, and a large matrix the plain kernel', { skip }, () => {
  for (const [shape, isSmall] of [
    [[5, 420, 420], true],
    [[520, 520], false],
  ]) {
    const s = new Sketch(seededRandom(SEED));
    const { outputs } = s.ops('LogMatrixDeterminant', [s.input(shape)]);
    const expected = plainResults(s, outputs);
    for (const { results, isFast, label } of runs(s, outputs, LENDING.slice(0, 1))) {
      assert.equal(isFast, isSmall);
      results.forEach((result, i) => assertNear(result.data(), expected[i].data(), TOLERANCES.float32, label));
    }
  }
});
