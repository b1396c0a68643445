// The gradients of the ops in solve.ts.
import { unimplemented } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient, type OpName } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { sidesOf } from './batch.js';

const { add, sub, mul, neg, conj, matMul } = ops;

implementGradient('MatrixInverse', ({ outputs: [y], attrs }, [dy]) => [
  neg(attrs.adjoint ? matMul(y, matMul(dy, y, 'a')) : matMul(y, matMul(dy, y, 'b'), 'a')),
]);

implementGradient(['MatrixSolve', 'MatrixTriangularSolve'], ({ type, inputs: [a, b], outputs: [x], attrs }, [dx]) => {
  const [db] = ops.related(type as OpName, [a, dx], { ...attrs, adjoint: !attrs.adjoint });
  const da = neg(attrs.adjoint ? matMul(x, db, 'b') : matMul(db, x, 'b'));
  if (!('lower' in attrs)) return [da, db];
  return [ops.unbroadcast(ops.triangle(da, Boolean(attrs.lower)), a), ops.unbroadcast(db, b)];
});

implementGradient('MatrixSolveLs', ({ inputs: [a, b, ridge], outputs: [x], attrs }, [dx]) => {
  if (!attrs.fast) throw unimplemented('it is known only for a matrix of full rank: set fast');
  const [rows, columns] = sidesOf(a);
  const gram = matMul(a, a, rows >= columns ? 'a' : 'b');
  const root = emit('Cholesky', [ops.withDiagonal(gram, add(ops.diagonalOf(gram), ops.cast(ridge, a.dtype)))]);
  const solve = (rhs: Tensor): Tensor =>
    emit('MatrixTriangularSolve', [root, emit('MatrixTriangularSolve', [root, rhs])], { adjoint: true });
  const byRidge = (p: Tensor, q: Tensor): Tensor => ops.cast(neg(ops.sumAll(mul(conj(p), q))), ridge.dtype);
  if (rows >= columns) {
    const z = solve(dx);
    const outer = matMul(x, z, 'b');
    // TensorFlow adds the transpose, although the derivative for complex matrices has the adjoint.
    const symmetric = add(outer, conj(ops.adjoint(outer)));
    return [sub(matMul(b, z, 'b'), matMul(a, symmetric)), matMul(a, z), byRidge(z, x)];
  }
  const [w, db] = [solve(b), solve(matMul(a, dx))];
  return [sub(matMul(w, sub(dx, matMul(a, db, 'a')), 'b'), matMul(db, x, 'b')), db, byRidge(db, w)];
});

/** Moves the elements `by` places along an axis. Zeros take the places that they leave. */
function shifted(x: Tensor, by: number, axis: number): Tensor {
  const rolled = emit('Roll', [ops.concat([x, ops.zerosLike(x)], axis), by, axis]);
  return emit('Split', [axis, rolled], { num_split: 2 });
}

/** Three diagonals are always the upper, the main and the lower one, each a matrix of one row. */
const adjointDiagonals = ([upper, main, lower]: readonly Tensor[]): Tensor[] =>
  [shifted(lower, -1, -1), main, shifted(upper, 1, -1)].map(conj);

/** The gradients of the diagonals in their product with `x`. */
const diagonalGradients = (dy: Tensor, x: Tensor): Tensor[] =>
  [shifted(x, -1, -2), x, shifted(x, 1, -2)].map((rows) => ops.expand(ops.sum(mul(dy, conj(rows)), -1), -2));

implementGradient('TridiagonalMatMul', ({ inputs }, [dy]) => [
  ...diagonalGradients(dy, inputs[3]),
  emit('TridiagonalMatMul', [...adjointDiagonals(inputs), dy]),
]);

implementGradient('TridiagonalSolve', ({ inputs: [diagonals], outputs: [x], attrs }, [dx]) => {
  const adjoint = ops.concat(adjointDiagonals(ops.split(diagonals, [1, 1, 1], -2)), -2);
  const [db] = ops.related('TridiagonalSolve', [adjoint, dx], attrs);
  return [neg(ops.concat(diagonalGradients(db, x), -2)), db];
});
