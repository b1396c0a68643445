// Ops that give the same bytes another shape or type.
import { byteWidthOf, type DType, type TypedArray } from '../../core/dtype.js';
import { bytesOf } from '../../core/elements.js';
import { checkedSize, formatShape, isFullyDefined, normalizeAxis, sizeOf } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { vectorOf } from '../../core/values.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { holding, knownList, knownSingle, lenientVector, type Operand } from './operands.js';

const cannotReshape = (shape: Shape, wanted: Shape): Error =>
  invalidArgument(`cannot reshape a tensor of shape ${formatShape(shape)} to [${wanted.join(', ')}]`);

const positiveProduct = (shape: Shape): number => sizeOf(shape.filter((size) => size > 0));
const countUnknown = (shape: Shape): number => shape.filter((size) => size === -1).length;

/** `wanted`, with its -1 worked out. */
function resolveReshape(shape: Shape, wanted: Shape): Shape {
  if (wanted.some((size) => size < -1) || countUnknown(wanted) > 1) {
    throw invalidArgument(`the sizes must not be negative, but for one -1, and are [${wanted.join(', ')}]`);
  }
  // Where both shapes have a zero, the other dimensions decide.
  const total = wanted.includes(0) ? positiveProduct(shape) : sizeOf(shape);
  const result = wanted.map((size) => (size === -1 ? Math.floor(total / positiveProduct(wanted)) : size));
  if (checkedSize(result) !== sizeOf(shape)) throw cannotReshape(shape, wanted);
  return result;
}

implementOp('Reshape', {
  shape({ inputs: [input, sizes] }) {
    const { shape } = input;
    const constant = knownList(sizes, 'shape');
    const wanted = constant ?? sizes.valueAsShape;
    if (!wanted) return [holding(null, input)];
    if (isFullyDefined(shape) && (constant || (countUnknown(wanted) <= 1 && !wanted.includes(0)))) {
      return [holding(resolveReshape(shape, wanted), input)];
    }
    if (shape && countUnknown(shape) === 1 && isFullyDefined(wanted) && !shape.includes(0)) {
      if (sizeOf(wanted) % positiveProduct(shape)) throw cannotReshape(shape, wanted);
    }
    return [holding(sizes.valueAsShape, input)];
  },
  kernel: (_, [input, sizes]) => [input.reshaped(resolveReshape(input.shape, vectorOf(lenientVector(sizes), 'shape')))],
});

function expandedShape(shape: PartialShape, dim: Operand): PartialShape {
  const axis = knownSingle(dim, 'dim');
  return shape && axis !== undefined ? shape.toSpliced(normalizeAxis(axis, shape.length + 1, 'dim'), 0, 1) : null;
}

implementOp('ExpandDims', {
  shape: ({ inputs: [input, dim] }) => [holding(expandedShape(input.shape, dim), input)],
  kernel: (_, [input, dim]) => [input.reshaped(expandedShape(input.shape, dim)!)],
});

function squeezedShape(shape: PartialShape, dims: readonly number[]): PartialShape {
  if (!shape) return null;
  if (!dims.length) return isFullyDefined(shape) ? shape.filter((size) => size !== 1) : null;
  const axes = dims.map((dim) => normalizeAxis(dim, shape.length, 'squeeze_dims'));
  for (const axis of axes) {
    if (Math.abs(shape[axis]) !== 1) {
      throw invalidArgument(`cannot squeeze dimension ${axis} of shape ${formatShape(shape)}, which is not 1`);
    }
  }
  return shape.filter((_, axis) => !axes.includes(axis));
}

implementOp('Squeeze', {
  shape: ({ inputs: [input], attrs }) => [holding(squeezedShape(input.shape, attrs.squeeze_dims), input)],
  kernel: ({ attrs }, [input]) => [input.reshaped(squeezedShape(input.shape, attrs.squeeze_dims)!)],
});

function bitcastShape(shape: PartialShape, from: DType, to: DType): PartialShape {
  const ratio = byteWidthOf(to) / byteWidthOf(from);
  if (!shape || ratio === 1) return shape;
  if (ratio < 1) return [...shape, 1 / ratio];
  if (shape.at(-1) !== ratio && shape.at(-1) !== -1) {
    throw invalidArgument(
      `a bitcast from ${from} to ${to} needs a last dimension of ${ratio}, not ${formatShape(shape)}`,
    );
  }
  return shape.slice(0, -1);
}

implementOp('Bitcast', {
  shape: ({ inputs: [input], attrs }) => [bitcastShape(input.shape, attrs.T, attrs.type)],
  kernel: ({ attrs }, [input]) => [
    Tensor.fromBytes(
      attrs.type,
      bitcastShape(input.shape, attrs.T, attrs.type)!,
      bytesOf(input.elements as TypedArray),
    ),
  ],
});

implementGradient(['Reshape', 'ExpandDims', 'Squeeze'], ({ inputs: [x] }, [dy]) => [ops.reshapeLike(dy, x)]);
