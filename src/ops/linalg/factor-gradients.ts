// The gradients of the factorizations in factor.ts.
import { isComplex } from '../../core/dtype.js';
import { unimplemented } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { emit, emitAll } from '../../kernel/builder.js';
import { implementGradient } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { sidesOf } from './batch.js';

const { add, sub, mul, matMul, adjoint, expand, withDiagonal, diagonalOf } = ops;

const plusAdjoint = (x: Tensor): Tensor => add(x, adjoint(x));
const asMatrices = (scalars: Tensor): Tensor => expand(expand(scalars, -1), -1);
const realPart = (x: Tensor): Tensor => mul(add(x, ops.conj(x)), 0.5);
const imaginaryPart = (x: Tensor): Tensor => mul(sub(x, ops.conj(x)), 0.5);
const inverseAdjoint = (x: Tensor): Tensor => emit('MatrixInverse', [x], { adjoint: true });

/** The lower triangle, with half the diagonal. */
const lowerHalf = (x: Tensor): Tensor => withDiagonal(ops.triangle(x, true), mul(diagonalOf(x), 0.5));

/** Zero, not infinity, at zero, so that equal values do not spoil the gradients that do not depend on their vectors. */
const softReciprocal = (x: Tensor): Tensor => ops.divNoNan(x, add(ops.square(x), 1e-20));

/** Element `i, j` is `1 / (values[j] - values[i])`, and the diagonal is zero. */
const inverseGaps = (values: Tensor): Tensor =>
  withDiagonal(softReciprocal(sub(expand(values, -2), expand(values, -1))), ops.zerosLike(values));

implementGradient('Cholesky', ({ outputs: [l] }, [dl]) => {
  const solve = (x: Tensor): Tensor => emit('MatrixTriangularSolve', [l, x], { lower: true, adjoint: true });
  return [mul(plusAdjoint(solve(adjoint(solve(lowerHalf(matMul(l, dl, 'a')))))), 0.5)];
});

implementGradient('MatrixDeterminant', ({ inputs: [a], outputs: [determinant] }, [dy]) => [
  mul(asMatrices(mul(dy, ops.conj(determinant))), inverseAdjoint(a)),
]);

implementGradient('LogMatrixDeterminant', ({ inputs: [a], outputs: [sign] }, gradients) => {
  let weight = gradients[1];
  // The outputs are the real part of the determinant's logarithm, and the phase that its imaginary part gives.
  if (isComplex(a.dtype)) weight = add(realPart(weight), imaginaryPart(mul(gradients[0], ops.conj(sign))));
  return [mul(asMatrices(weight), inverseAdjoint(a))];
});

// The root of [[A, E], [0, A]] has in its corner the derivative of the root of A in the direction E.
implementGradient('MatrixSquareRoot', ({ inputs: [a] }, [dy]) => {
  const [diagonal, halves] = [adjoint(a), [ops.dim(a, -1), -1]];
  const blocks = ops.concat([ops.concat([diagonal, dy], -1), ops.concat([ops.zerosLike(a), diagonal], -1)], -2);
  const [top] = ops.split(emit('MatrixSquareRoot', [blocks]), halves, -2);
  return [ops.split(top, halves, -1)[1]];
});

// The op reads only the lower triangle, so that gets the gradient of both.
implementGradient('SelfAdjointEigV2', ({ inputs, outputs, attrs }, gradients) => {
  const [values, v] = attrs.compute_v ? outputs : emitAll('SelfAdjointEigV2', inputs);
  let inner = emit('MatrixDiag', [gradients[0]]);
  if (attrs.compute_v) inner = add(inner, mul(inverseGaps(values), matMul(v, gradients[1], 'a')));
  return [lowerHalf(plusAdjoint(matMul(v, matMul(inner, v, 'b'))))];
});

/** For a square `r`. */
function qrGradient(q: Tensor, r: Tensor, dq: Tensor, dr: Tensor): Tensor {
  const mixed = sub(matMul(r, dr, 'b'), matMul(dq, q, 'a'));
  const timesAdjointOfR = add(dq, matMul(q, plusAdjoint(lowerHalf(mixed))));
  return adjoint(emit('MatrixTriangularSolve', [r, adjoint(timesAdjointOfR)], { lower: false }));
}

implementGradient('Qr', ({ inputs: [a], outputs: [q, r], attrs }, [dq, dr]) => {
  const [rows, columns] = sidesOf(a);
  if (attrs.full_matrices && rows > columns) {
    throw unimplemented('the extra columns of q are arbitrary, so they have no derivative: unset full_matrices');
  }
  if (rows >= columns) return [qrGradient(q, r, dq, dr)];
  // The leading square of a wide matrix decides q.
  const [[, rest], [square], [dSquare, dRest]] = [a, r, dr].map((x) => ops.split(x, [rows, -1], -1));
  return [ops.concat([qrGradient(q, square, add(dq, matMul(rest, dRest, 'b')), dSquare), matMul(q, dRest)], -1)];
});

/** For a matrix with no more rows than columns. `v` may have one column more than there are values. */
function svdGradient(s: Tensor, ds: Tensor, [u, fullV]: Tensor[], [du, fullDv]: Tensor[], rows: number): Tensor {
  const [[v, spare], [dv, dSpare]] = [fullV, fullDv].map((x) => ops.split(x, [rows, -1], -1));
  const [gaps, inverses] = [inverseGaps(ops.square(s)), softReciprocal(s)];
  const [turnOfU, turnOfV] = [matMul(u, du, 'a'), matMul(v, dv, 'a')];
  const turns = add(
    mul(plusAdjoint(mul(gaps, turnOfU)), expand(s, -2)),
    mul(expand(s, -1), plusAdjoint(mul(gaps, turnOfV))),
  );
  const phases = mul(imaginaryPart(diagonalOf(turnOfV)), inverses);
  const within = matMul(add(turns, emit('MatrixDiag', [sub(ds, phases)])), v, 'b');
  if (ops.dim(v, -2) === rows) return matMul(u, within);
  const outward = sub(sub(dv, matMul(v, turnOfV)), matMul(spare, matMul(dSpare, v, 'a')));
  return matMul(u, add(within, mul(expand(inverses, -1), adjoint(outward))));
}

implementGradient('Svd', ({ inputs: [a], outputs, attrs, reached }, gradients) => {
  // The values are real, even in a complex dtype.
  const ds = realPart(gradients[0]);
  if (!attrs.compute_uv || !(reached[1] || reached[2])) {
    const [, u, v] = attrs.compute_uv && !attrs.full_matrices ? outputs : emitAll('Svd', [a]);
    return [matMul(mul(u, expand(ds, -2)), v, 'b')];
  }
  const [rows, columns] = sidesOf(a);
  if (attrs.full_matrices && Math.abs(rows - columns) > 1) {
    throw unimplemented('the extra singular vectors are arbitrary, so they have no derivative: unset full_matrices');
  }
  const [vectors, dVectors] = [outputs.slice(1), gradients.slice(1)];
  if (rows <= columns) return [svdGradient(outputs[0], ds, vectors, dVectors, rows)];
  return [adjoint(svdGradient(outputs[0], ds, vectors.reverse(), dVectors.reverse(), columns))];
});
