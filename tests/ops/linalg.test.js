// Factors of rank-deficient matrices are not unique, so these check what defines them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fromNumbers, scalar, vector } from '../../dist/core/values.js';
import { executeOp } from '../../dist/index.js';
import { BoundOp } from '../../dist/kernel/bound-op.js';
import { assertClose } from '../support/compare.js';
import { seededRandom } from '../support/random.js';

const random = seededRandom(2);
const run = (op, inputs, attrs) => executeOp(op, inputs, attrs)[0];
const times = (x, y, attrs) => run('BatchMatMulV2', [x, y], attrs);

function build(dtype, rows, columns, part) {
  const slots = dtype === 'complex128' ? 2 : 1;
  const parts = Array.from({ length: rows * columns * slots }, (_, i) => part(i / slots));
  return fromNumbers(dtype, [rows, columns], parts);
}

const dense = (dtype, rows, columns) => build(dtype, rows, columns, () => random.float(-1, 1));
const identity = (dtype, size) => build(dtype, size, size, (i) => Number(i % (size + 1) === 0));
const scaledBy = (x, factor) => run('Mul', [x, run('Cast', [scalar('float64', factor)], { DstT: x.dtype })]);
const plusAdjoint = (x) => run('AddV2', [x, run('ConjugateTranspose', [x, vector('int32', [1, 0])])]);
const assertOrthonormal = (q) => assertClose(times(q, q, { adj_x: true }), identity(q.dtype, q.shape[1]));

function forRandomMatrices(check) {
  for (let round = 0; round < 30; round++) {
    const [dtype, rows, columns] = [random.pick(['float64', 'complex128']), random.int(1, 14), random.int(1, 14)];
    const rank = random.pick([0, 1, 3, 20]);
    check(times(dense(dtype, rows, rank), dense(dtype, rank, columns)));
  }
}

test('Qr gives an orthonormal basis that rebuilds the matrix', () => {
  forRandomMatrices((matrix) => {
    const [q, r] = executeOp('Qr', [matrix], { full_matrices: random.chance(0.5) });
    assertOrthonormal(q);
    assertClose(times(q, r), matrix);
  });
});

test('Svd gives orthonormal bases that rebuild the matrix', () => {
  forRandomMatrices((matrix) => {
    const [s, u, v] = executeOp('Svd', [matrix]);
    [u, v, ...executeOp('Svd', [matrix], { full_matrices: true }).slice(1)].forEach(assertOrthonormal);
    assertClose(times(run('Mul', [u, s]), v, { adj_y: true }), matrix);
  });
});

test('SelfAdjointEigV2 copes with repeated and negative eigenvalues', () => {
  forRandomMatrices((factor) => {
    const matrix = run('Sub', [times(factor, factor, { adj_y: true }), identity(factor.dtype, factor.shape[0])]);
    const [e, v] = executeOp('SelfAdjointEigV2', [matrix]);
    assertOrthonormal(v);
    assertClose(times(run('Mul', [v, e]), v, { adj_y: true }), matrix);
  });
});

test('eigenvalues and singular values of graded, banded and clustered matrices', () => {
  const entries = {
    graded: (i, j) => 10 ** (-6 * (i + j)) * random.float(-1, 1),
    banded: (i, j) => Number(Math.abs(i - j) === 1),
    // Wilkinson's matrices, whose eigenvalues come in close pairs.
    clustered: (i, j, size) => (i === j ? Math.abs(i - (size - 1) / 2) : Number(Math.abs(i - j) === 1)),
    blocks: (i, j) => (i >> 2 === j >> 2 ? random.float(-1, 1) : 0),
    reversal: (i, j, size) => Number(i + j === size - 1),
  };
  for (const entry of Object.values(entries)) {
    for (const size of [2, 7, 21, 40]) {
      const dtype = random.pick(['float64', 'complex128']);
      const half = build(dtype, size, size, (at) => entry(Math.floor(at / size), Math.floor(at) % size, size));
      const matrix = run('AddV2', [half, run('ConjugateTranspose', [half, vector('int32', [1, 0])])]);
      const [e, w] = executeOp('SelfAdjointEigV2', [matrix]);
      const [s, u, v] = executeOp('Svd', [matrix]);
      [w, u, v].forEach(assertOrthonormal);
      assertClose(times(run('Mul', [w, e]), w, { adj_y: true }), matrix);
      assertClose(times(run('Mul', [u, s]), v, { adj_y: true }), matrix);
      assertClose(run('SelfAdjointEigV2', [matrix], { compute_v: false }), e);
      assertClose(run('Svd', [matrix], { compute_uv: false }), s);
    }
  }
});

test('MatrixSquareRoot squares to the matrix', () => {
  for (let size = 1; size <= 14; size++) {
    const shift = run('Mul', [identity('float64', size), scalar('float64', size)]);
    for (const matrix of [dense('complex128', size, size), run('AddV2', [dense('float64', size, size), shift])]) {
      const root = run('MatrixSquareRoot', [matrix]);
      assertClose(times(root, root), matrix);
    }
  }
});

test('MatrixSquareRoot of a Hermitian matrix is the root with no negative eigenvalue', () => {
  forRandomMatrices((matrix) => {
    const [gram, ones] = [times(matrix, matrix, { adj_y: true }), identity(matrix.dtype, matrix.shape[0])];
    const root = run('AddV2', [plusAdjoint(gram), ones]);
    assertClose(run('MatrixSquareRoot', [plusAdjoint(times(root, root))]), scaledBy(root, Math.SQRT2));
  });
});

test('MatrixSquareRoot of a Hermitian matrix with a negative eigenvalue is complex, or NaN', () => {
  const real = fromNumbers('float64', [2, 2], [1, 2, 2, 1]);
  assertClose(run('MatrixSquareRoot', [real]), fromNumbers('float64', [2, 2], [NaN, NaN, NaN, NaN]));
  const matrix = fromNumbers('complex128', [2, 2], [1, 0, 2, 1, 2, -1, 1, 0]);
  const root = run('MatrixSquareRoot', [matrix]);
  assertClose(times(root, root), matrix);
});

test('MatrixSquareRoot is NaN for a repeated eigenvalue that has no real root, as in TensorFlow', () => {
  for (const entries of [
    [0, -1, 1, -1, 1, 1, -1, 1, 1],
    [1, 0, 0, -1, -1, 0, 1, -1, -1],
  ]) {
    const root = run('MatrixSquareRoot', [fromNumbers('float64', [3, 3], entries)]);
    assertClose(root, fromNumbers('float64', [3, 3], Array(9).fill(NaN)));
  }
});

test('a long factorization or product stops at the deadline', () => {
  const matrix = dense('float64', 130, 130);
  for (const [op, ...inputs] of [
    ['Svd', matrix],
    ['MatrixInverse', matrix],
    ['MatMul', matrix, matrix],
  ]) {
    let polls = 0;
    const checkDeadline = () => {
      if (++polls > 2) throw new Error('too late');
    };
    const bound = BoundOp.of(
      op,
      inputs.map((input) => input.dtype),
    );
    assert.throws(() => bound.compute(inputs, { checkDeadline }), /too late/);
  }
});

test('zeros times a matrix are zeros, but NaN in each column that has an infinity or a NaN', () => {
  for (const odd of [5, Infinity, -Infinity, NaN]) {
    const b = fromNumbers('float32', [2, 2], [1, 2, odd, 4]);
    const first = Number.isFinite(odd) ? 0 : NaN;
    assert.deepEqual([...times(fromNumbers('float32', [1, 2], [0, 0]), b).data()], [first, 0]);
  }
});

test('Cholesky gives a lower factor of the matrix, or NaN if a late pivot is not positive', () => {
  forRandomMatrices((matrix) => {
    const [{ dtype }, [size]] = [matrix, matrix.shape];
    const gram = run('AddV2', [times(matrix, matrix, { adj_y: true }), identity(dtype, size)]);
    const factor = run('Cholesky', [gram]);
    assertClose(times(factor, factor, { adj_y: true }), gram);
    assertClose(run('MatrixBandPart', [factor, scalar('int32', -1), scalar('int32', 0)]), factor);
    const sunk = run('Sub', [gram, build(dtype, size, size, (i) => (i === size * size - 1 ? 1e9 : 0))]);
    assert.ok(Number.isNaN(run('Cholesky', [sunk]).elements[0]));
  });
});
