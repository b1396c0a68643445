// Joining tensors along an axis, and taking them apart.
import { copyBox, extractBox, joinRuns } from '../../core/movement.js';
import { addDims, formatShape, isCompatible, mergeDims, mergeShapes, normalizeAxis } from '../../core/shape.js';
import { range, relaxShapes, sizeOf, stridesOf, unknownShape, withRank, withRankAtLeast } from '../../core/shape.js';
import type { PartialShape, Shape, TensorSpec } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numberOf, vector, vectorOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import * as ops from '../algebra/index.js';
import { holding, knownList, knownNumber, knownSingle, lenientScalar, type Operand } from './operands.js';

const shapesOf = (specs: readonly TensorSpec[]): PartialShape[] => specs.map((spec) => spec.shape);

function concatShape(shapes: readonly PartialShape[], dim: number | undefined): PartialShape {
  const first = shapes.find((shape) => shape);
  if (!first) return null;
  if (!first.length) throw invalidArgument('scalars cannot be concatenated: stack them instead');
  for (const shape of shapes) withRank(shape, first.length, 'like the first, each input');
  if (dim === undefined) return unknownShape(first.length);
  const axis = normalizeAxis(dim, first.length);
  let merged: PartialShape = first.toSpliced(axis, 1, -1);
  let total = 0;
  shapes.forEach((shape, i) => {
    const others = shape && shape.toSpliced(axis, 1, -1);
    if (!isCompatible(merged, others)) {
      throw invalidArgument(
        `shapes may differ only in dimension ${axis}, but input ${i} has ${formatShape(shape)} after ${formatShape(first)}`,
      );
    }
    merged = mergeShapes(merged, others);
    total = addDims(total, shape?.[axis] ?? -1);
  });
  return merged.toSpliced(axis, 1, total);
}

/** Lays `parts` side by side in a tensor of `shape`. They agree in the dimensions before `axis`. */
function joined(parts: readonly Tensor[], shape: Shape, axis: number): Tensor {
  const [outer, width] = [sizeOf(shape, 0, axis), sizeOf(shape, axis)];
  if (outer === 1) return joinRuns(parts[0].dtype, shape, parts);
  const result = Tensor.allocate(parts[0].dtype, shape);
  let offset = 0;
  for (const part of parts) {
    const run = sizeOf(part.shape, axis);
    copyBox([outer, run], result, { offset, strides: [width, 1] }, part, { offset: 0, strides: [run, 1] });
    offset += run;
  }
  return result;
}

export function concatenated(parts: readonly Tensor[], axis: number): Tensor {
  const shape = concatShape(shapesOf(parts), axis)!;
  return joined(parts, shape, normalizeAxis(axis, shape.length));
}

implementOp('Concat', {
  shape: ({ inputs: [axis, ...parts] }) => [concatShape(shapesOf(parts), knownNumber(axis, 'concat_dim'))],
  kernel: (_, [axis, ...parts]) => [concatenated(parts, numberOf(lenientScalar(axis), 'concat_dim'))],
});

implementOp('ConcatV2', {
  shape: ({ inputs }) => [concatShape(shapesOf(inputs.slice(0, -1)), knownNumber(inputs.at(-1)!, 'axis'))],
  kernel: (_, inputs) => [concatenated(inputs.slice(0, -1), numberOf(lenientScalar(inputs.at(-1)!), 'axis'))],
});

implementOp('ConcatOffset', {
  shape({ inputs: [, ...inputs], ...context }) {
    for (const { shape } of inputs) withRank(shape, 1, 'each shape');
    return unchangedShapes({ inputs, ...context });
  },
  kernel({ attrs }, [dim, ...inputs]) {
    const shapes = inputs.map((input) => vectorOf(input, 'each shape'));
    const axis = normalizeAxis(numberOf(dim, 'concat_dim'), shapes[0].length);
    concatShape(shapes, axis);
    let end = 0;
    return shapes.map((shape) => {
      const offsets = shape.map((_, i) => (i === axis ? end : 0));
      end += shape[axis];
      return vector(attrs.shape_type, offsets);
    });
  },
});

function packShape(shapes: readonly PartialShape[], axis: number): PartialShape {
  const shape = shapes.reduce((a, b) => mergeShapes(a, b, 'the shapes of all inputs'));
  return shape && shape.toSpliced(normalizeAxis(axis, shape.length + 1), 0, shapes.length);
}

/** Stacks one or more tensors of one shape along a new axis. */
export function stacked(parts: readonly Tensor[], axis = 0): Tensor {
  const shape = packShape(shapesOf(parts), axis)!;
  return joined(parts, shape, normalizeAxis(axis, shape.length));
}

/** What holds for the contents of every one of `inputs`. */
function sharedHandleData(inputs: readonly ShapeInput[]): readonly TensorSpec[] | null {
  return inputs
    .map((input) => input.handleData)
    .reduce((a, b) =>
      a && b?.length === a.length && a.every((spec, i) => spec.dtype === b[i].dtype)
        ? a.map(({ dtype, shape }, i) => ({ dtype, shape: relaxShapes(shape, b[i].shape) }))
        : null,
    );
}

implementOp('Pack', {
  shape: ({ inputs, attrs }) => [
    { shape: packShape(shapesOf(inputs), attrs.axis), handleData: sharedHandleData(inputs) },
  ],
  kernel: ({ attrs }, inputs) => [stacked(inputs, attrs.axis)],
});

/** Cuts `source` along `axis` into consecutive pieces of the given shapes. */
function pieces(source: Tensor, shapes: readonly PartialShape[], dim: number): Tensor[] {
  if (shapes.length === 1) return [source.reshaped(shapes[0]!)];
  const axis = normalizeAxis(dim, source.shape.length);
  const strides = stridesOf(source.shape);
  let offset = 0;
  return shapes.map((shape) => {
    const piece = extractBox(source, shape!, { offset, strides });
    offset += shape![axis] * strides[axis];
    return piece;
  });
}

function unpackedShape(shape: PartialShape, num: number, dim: number): PartialShape {
  if (!shape) return null;
  const axis = normalizeAxis(dim, shape.length);
  mergeDims(shape[axis], num, `dimension ${axis} and num`);
  return shape.toSpliced(axis, 1);
}

implementOp('Unpack', {
  shape: ({ inputs: [value], attrs: { num, axis } }) =>
    new Array(num).fill(holding(unpackedShape(value.shape, num, axis), value)),
  kernel({ attrs: { num, axis } }, [value]) {
    const shape = unpackedShape(value.shape, num, axis)!;
    const slab = shape.toSpliced(normalizeAxis(axis, value.shape.length), 0, 1);
    return pieces(value, new Array(num).fill(slab), axis).map((piece) => piece.reshaped(shape));
  },
});

/** The shapes of `count` pieces, whose lengths follow from the length of the axis. */
function splitShapes(
  shape: PartialShape,
  dim: number | undefined,
  count: number,
  lengthsOf: (length: number) => readonly number[],
): PartialShape[] {
  withRankAtLeast(shape, 1, 'the value to split');
  // A vector has only one axis to split.
  if (!shape || (dim === undefined && shape.length > 1))
    return range(count).map(() => shape && unknownShape(shape.length));
  const axis = normalizeAxis(dim ?? 0, shape.length, 'split_dim');
  return lengthsOf(shape[axis]).map((length) => shape.toSpliced(axis, 1, length));
}

function evenSplitShapes([dim, value]: readonly Operand[], count: number): PartialShape[] {
  return splitShapes(value.shape, knownNumber(dim, 'split_dim'), count, (length) => {
    if (length > 0 && length % count)
      throw invalidArgument(`a dimension of ${length} does not split ${count} ways evenly`);
    return new Array<number>(count).fill(length < 0 ? -1 : length / count);
  });
}

implementOp('Split', {
  shape: ({ inputs, attrs }) => evenSplitShapes(inputs, attrs.num_split),
  kernel: ({ attrs }, inputs) =>
    pieces(inputs[1], evenSplitShapes(inputs, attrs.num_split), numberOf(inputs[0], 'split_dim')),
});

function unevenSplitShapes([value, sizeSplits, dim]: readonly Operand[], count: number): PartialShape[] {
  const sizes = knownList(sizeSplits, 'size_splits');
  mergeDims(sizeSplits.shape?.[0] ?? -1, count, 'the length of size_splits and num_split');
  return splitShapes(value.shape, knownSingle(dim, 'split_dim'), count, (length) => {
    if (!sizes) return range(count).fill(-1);
    const fixed = sizes.filter((size) => size >= 0);
    if (fixed.length < count - 1 || sizes.some((size) => size < -1)) {
      throw invalidArgument(`size_splits must not be negative, but for one -1, and is [${sizes.join(', ')}]`);
    }
    if (length < 0) return sizes;
    const rest = fixed.reduce((left, size) => left - size, length);
    if (rest < 0 || (rest > 0 && fixed.length === count)) {
      throw invalidArgument(`size_splits [${sizes.join(', ')}] do not add up to the dimension, ${length}`);
    }
    return sizes.map((size) => (size < 0 ? rest : size));
  });
}

implementOp('SplitV', {
  shape: ({ inputs, attrs }) => unevenSplitShapes(inputs, attrs.num_split),
  kernel({ attrs }, inputs) {
    const shapes = unevenSplitShapes(inputs, attrs.num_split);
    if (attrs.num_split === 1 && knownList(inputs[1], 'size_splits')![0] < 0) {
      throw invalidArgument('the size of a single piece must be given, not -1');
    }
    return pieces(inputs[0], shapes, knownSingle(inputs[2], 'split_dim')!);
  },
});

const unconcat = (dy: Tensor, parts: readonly Tensor[], axis: ops.Size): Tensor[] =>
  ops.split(
    dy,
    parts.map((part) => ops.dim(part, axis)),
    axis,
  );

implementGradient('Concat', ({ inputs: [axis, ...parts] }, [dy]) => [null, ...unconcat(dy, parts, ops.int(axis))]);
implementGradient('ConcatV2', ({ inputs }, [dy]) => unconcat(dy, inputs.slice(0, -1), ops.int(inputs.at(-1)!)));
implementGradient('Pack', ({ attrs }, [dy]) => ops.unpack(dy, attrs.N, attrs.axis));
implementGradient('Unpack', ({ attrs: { axis } }, gradients) => [emit('Pack', gradients, { axis })]);
implementGradient('Split', ({ inputs: [axis] }, gradients) => [null, ops.concat(gradients, ops.int(axis))]);
implementGradient('SplitV', ({ inputs: [, , axis] }, gradients) => [ops.concat(gradients, ops.int(axis))]);
