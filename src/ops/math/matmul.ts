import { isComplex, isFloat, isHalf, type DType, type Elements, type FloatArray } from '../../core/dtype.js';
import { allocateZeros, type MatrixView } from '../../core/fast-loops.js';
import { broadcastShapes, formatShape, mergeShapes, withRank, withRankAtLeast } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { widened } from '../../kernel/compose.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { multiplyMatrices, rowMajor, transposedView } from '../../numerics/matrix-product.js';
import * as ops from '../algebra/index.js';
import { forEachBroadcastRun } from './broadcast.js';
import { cast } from './cast.js';
import { binaryLoop } from './loops.js';
import { domainOf, unsupported } from './scalar-functions.js';
import { conjugated } from './unary.js';

type View = MatrixView<Elements>;
type Product = (a: View, b: View, target: View) => void;

/** The real or the imaginary parts of a complex matrix. */
function part({ values, offset, rowStride, columnStride }: View, which: number): MatrixView {
  return {
    values: values as FloatArray,
    offset: 2 * offset + which,
    rowStride: 2 * rowStride,
    columnStride: 2 * columnStride,
  };
}

/** Multiplies one pair of matrices into a target that holds zeros. */
function productFor(dtype: DType, rows: number, depth: number, columns: number, poll?: () => void): Product {
  const real = (a: View, b: View, target: View, scale = 1): void =>
    multiplyMatrices(rows, depth, columns, a as MatrixView, b as MatrixView, target as MatrixView, {
      accumulate: isComplex(dtype),
      scale,
      poll,
    });
  if (isFloat(dtype)) return real;
  if (isComplex(dtype)) {
    return (a, b, target) => {
      real(part(a, 0), part(b, 0), part(target, 0));
      real(part(a, 1), part(b, 1), part(target, 0), -1);
      real(part(a, 0), part(b, 1), part(target, 1));
      real(part(a, 1), part(b, 0), part(target, 1));
    };
  }
  if (domainOf(dtype) === 'string' || dtype === 'bool') throw unsupported(dtype);
  const [multiply, add] = [binaryLoop('Mul', dtype), binaryLoop('AddV2', dtype)];
  const terms = Tensor.allocate(dtype, [columns]).elements;
  return (a, b, { values, offset }) => {
    for (let row = 0, at = offset; row < rows; row++, at += columns) {
      poll?.();
      for (let p = 0; p < depth; p++) {
        const factor = a.offset + row * a.rowStride + p * a.columnStride;
        multiply(columns, terms, 0, 1, a.values, factor, 0, b.values, b.offset + p * b.rowStride, b.columnStride);
        add(columns, values, at, 1, values, at, 1, terms, 0, 1);
      }
    }
  };
}

const batchOf = (shape: PartialShape): PartialShape => shape && shape.slice(0, -2);

function matrixDims(shape: PartialShape, transpose: boolean): Shape {
  const dims = shape?.slice(-2) ?? [-1, -1];
  return transpose ? dims.reverse() : dims;
}

function productShape(a: PartialShape, b: PartialShape, transposeA: boolean, transposeB: boolean): PartialShape {
  const [rows, depth] = matrixDims(withRankAtLeast(a, 2, 'the first operand'), transposeA);
  const [otherDepth, columns] = matrixDims(withRankAtLeast(b, 2, 'the second operand'), transposeB);
  if (depth !== otherDepth && depth >= 0 && otherDepth >= 0) {
    throw invalidArgument(
      `the inner dimensions of ${formatShape(a)} and ${formatShape(b)} must be equal, but are ${depth} and ${otherDepth}`,
    );
  }
  const batch = broadcastShapes(batchOf(a), batchOf(b));
  return batch && [...batch, rows, columns];
}

/** As at the first step of a recurrent layer. The engine's own search is quick even in a process that has just begun. */
const isZeroProduct = ({ elements: a }: Tensor, { elements: b }: Tensor): boolean =>
  a instanceof Float32Array &&
  a.every((value) => value === 0) &&
  ![NaN, Infinity, -Infinity].some((value) => (b as Float32Array).includes(value));

/** Multiplies matrices of one dtype, broadcasting the dimensions before them. */
export function matMul(a: Tensor, b: Tensor, transposeA = false, transposeB = false, poll?: () => void): Tensor {
  const shape = productShape(a.shape, b.shape, transposeA, transposeB)!;
  const result = allocateZeros(isHalf(a.dtype) ? 'float32' : a.dtype === 'complex64' ? 'complex128' : a.dtype, shape);
  const [height, depth] = matrixDims(a.shape, transposeA);
  const columns = shape.at(-1)!;
  if (!result.size || !depth || isZeroProduct(a, b)) return cast(result, a.dtype);
  // Where all of `a` meets the same matrix, its batch is just more rows.
  const isStacked = !transposeA && b.size === depth * columns;
  const rows = isStacked ? a.size / depth : height;
  const product = productFor(a.dtype, rows, depth, columns, poll);
  const viewer = (tensor: Tensor, size: number, transpose: boolean) => (index: number) => {
    const view = rowMajor(tensor.elements, tensor.shape.at(-1)!, index * size);
    return transpose ? transposedView(view) : view;
  };
  const left = viewer(widened(a), rows * depth, transposeA);
  const right = viewer(widened(b), depth * columns, transposeB);
  const target = viewer(result, rows * columns, false);
  if (isStacked) product(left(0), right(0), target(0));
  else {
    const batches = [shape, a.shape, b.shape].map((dims) => dims.slice(0, -2));
    forEachBroadcastRun(batches[0], batches, ([at, i, j], [, di, dj], length) => {
      for (; length--; i += di, j += dj) {
        poll?.();
        product(left(i), right(j), target(at++));
      }
    });
  }
  return cast(result, a.dtype);
}

implementOp(['MatMul', 'SparseMatMul'], {
  shape: ({ inputs: [a, b], attrs }) => [
    productShape(withRank(a.shape, 2, 'a'), withRank(b.shape, 2, 'b'), attrs.transpose_a, attrs.transpose_b),
  ],
  kernel({ attrs, op, environment }, inputs) {
    const [a, b] = inputs.map((input) => cast(input, op.outputs[0].dtype));
    withRank(a.shape, 2, 'a');
    withRank(b.shape, 2, 'b');
    return [matMul(a, b, attrs.transpose_a, attrs.transpose_b, () => environment.checkDeadline())];
  },
});

/** The first version does not broadcast. */
function withEqualBatches(x: PartialShape, y: PartialShape): PartialShape[] {
  const batch = mergeShapes(batchOf(x), batchOf(y), 'the batch dimensions');
  return [x, y].map((shape) => batch && [...batch, ...matrixDims(shape, false)]);
}

for (const name of ['BatchMatMul', 'BatchMatMulV2', 'BatchMatMulV3'] as const) {
  implementOp(name, {
    shape({ inputs, attrs }) {
      const shapes = inputs.map(({ shape }, i) => withRankAtLeast(shape, 2, i ? 'y' : 'x'));
      const [x, y] = name === 'BatchMatMul' ? withEqualBatches(shapes[0], shapes[1]) : shapes;
      return [productShape(x, y, attrs.adj_x, attrs.adj_y)];
    },
    kernel({ attrs: { adj_x, adj_y }, op, environment }, inputs) {
      const [x, y] = inputs.map((input) => cast(input, op.outputs[0].dtype));
      if (name === 'BatchMatMul') withEqualBatches(x.shape, y.shape);
      const poll = (): void => environment.checkDeadline();
      return [matMul(adj_x ? conjugated(x) : x, adj_y ? conjugated(y) : y, adj_x, adj_y, poll)];
    },
  });
}

type Multiply = (a: Tensor, b: Tensor, flipA: boolean, flipB: boolean) => Tensor;

/** The gradient of operand 0 or 1 of a product, given the other operand and which of the two were flipped. */
function factorGradient(multiply: Multiply, operand: number, dz: Tensor, other: Tensor, flips: boolean[]): Tensor {
  const [flipA, flipB] = flips;
  if (operand === 0) return flipA ? multiply(other, dz, flipB, true) : multiply(dz, other, false, !flipB);
  return flipB ? multiply(dz, other, true, flipA) : multiply(other, dz, !flipA, false);
}

const transposing: Multiply = (a, b, transpose_a, transpose_b) => emit('MatMul', [a, b], { transpose_a, transpose_b });
const adjoining: Multiply = (x, y, adj_x, adj_y) => emit('BatchMatMulV2', [x, y], { adj_x, adj_y });
const asRows = (x: Tensor): Tensor => ops.reshape(x, ops.size(x, 0, -1), ops.dim(x, -1));

implementGradient(['MatMul', 'SparseMatMul'], ({ inputs, attrs, wanted }, [dz]) =>
  inputs.map((x, i) => {
    if (!wanted[i]) return null;
    const other = ops.conj(ops.cast(inputs[1 - i], dz.dtype));
    return ops.cast(factorGradient(transposing, i, dz, other, [attrs.transpose_a, attrs.transpose_b]), x.dtype);
  }),
);

implementGradient(['BatchMatMul', 'BatchMatMulV2', 'BatchMatMulV3'], ({ inputs, attrs, wanted }, [dz]) =>
  inputs.map((x, i) => {
    if (!wanted[i]) return null;
    const other = ops.cast(inputs[1 - i], dz.dtype);
    // One matrix that meets a whole batch gets one tall product, and not a product for each member to add up.
    const isShared = i === 1 && !attrs.adj_x && ops.rank(x) === 2;
    const [upstream, factor] = isShared ? [asRows(dz), asRows(other)] : [dz, other];
    const gradient = factorGradient(adjoining, i, upstream, factor, [attrs.adj_x, attrs.adj_y]);
    return ops.cast(ops.unbroadcast(gradient, x), x.dtype);
  }),
);
