// Matrix products and einsum.
import { broadcastShapes, range, sizeOf } from '../../core/shape.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { parseEinsum } from '../../ops/math/einsum-equation.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, expanded, indexed, permuted, withLayout } from '../primitives/view.js';
import { gainsFromTurning } from './few-rows.js';
import { defineLowering, type LoweringContext } from './lowering.js';
import { Pending, type Operand } from './operand.js';

const isFloat32 = ({ inputs, outputs }: BoundOp): boolean =>
  [...inputs, ...outputs].every((port) => port.dtype === 'float32');

export function transposedIf(isTransposed: boolean, matrices: View): View {
  const rank = matrices.shape.length;
  return isTransposed ? permuted(matrices, [...range(rank - 2), rank - 1, rank - 2]) : matrices;
}

/** The two factors of every term of a matrix product. The terms of one sum lie along the last axis. */
export function factorsOf(a: View, b: View): View[] {
  const left = expanded(a, a.shape.length - 1);
  const right = expanded(transposedIf(true, b), b.shape.length - 2);
  const space = broadcastShapes(left.shape, right.shape);
  return [broadcastTo(left, space), broadcastTo(right, space)];
}

export function matrixProduct(graph: PrimitiveGraph, a: View, b: View): View {
  const [left, right] = factorsOf(a, b);
  return graph.dot(left, right, left.shape.length - 1);
}

/**
 * Where a loop multiplies each row of a tensor by the same weights, as a recurrent layer does with its inputs, all
 * the rows are multiplied at once. Equal primitives are one, so each iteration finds the same product.
 */
function multiply(
  { graph, view, isInCall }: LoweringContext<unknown>,
  a: Operand,
  b: Operand,
  transposeA: boolean,
  transposeB: boolean,
): View {
  const weights = transposedIf(transposeB, view(b));
  const { kind, size } = weights.source;
  const isLoopInvariant =
    (kind === 'constant' || (kind === 'input' && size === sizeOf(weights.shape))) && b.shape.length === 2;
  if (!(a instanceof Pending && a.row && isLoopInvariant) || (b instanceof Pending && b.row)) {
    const rows = transposedIf(transposeA, view(a));
    return !isInCall && gainsFromTurning(rows, weights, graph.host)
      ? transposedIf(true, matrixProduct(graph, transposedIf(true, weights), transposedIf(true, rows)))
      : matrixProduct(graph, rows, weights);
  }
  return indexed(matrixProduct(graph, transposedIf(transposeA, a.row.of), weights), 0, a.row.index);
}

defineLowering('MatMul', {
  accepts: isFloat32,
  lower: (context, [a, b]) => [multiply(context, a, b, context.attrs.transpose_a, context.attrs.transpose_b)],
});

defineLowering(['BatchMatMul', 'BatchMatMulV2', 'BatchMatMulV3'], {
  accepts: isFloat32,
  lower: (context, [a, b]) => [multiply(context, a, b, context.attrs.adj_x, context.attrs.adj_y)],
});

defineLowering('Einsum', {
  accepts: isFloat32,
  lower({ attrs, graph, view }, operands) {
    const { inputs, output, sizes } = parseEinsum(
      attrs.equation,
      operands.map((operand) => operand.shape),
    );
    if (new Set(output).size < output.length) throw new Refusal('its result has a diagonal');
    const labels = [...new Set([...output, ...inputs.flat()])];
    const space = labels.map((label) => sizes[label]);
    // A label that an operand repeats takes its diagonal.
    const [a, b] = operands.map(view).map((operand, i) => {
      const strideOf = (label: number): number =>
        inputs[i].reduce(
          (stride, own, axis) => stride + (own === label && operand.shape[axis] > 1 ? operand.strides[axis] : 0),
          0,
        );
      return withLayout(operand, space, labels.map(strideOf));
    });
    if (b) return [graph.dot(a, b, output.length)];
    return [
      graph.reshape(graph.reduce('add', a, range(labels.length).slice(output.length)), space.slice(0, output.length)),
    ];
  },
});
