// Reading and writing boxes of a tensor.
import { copyBox, denseLayout, extractBox, extractRun, type Layout } from '../../core/movement.js';
import {
  formatShape,
  isCompatible,
  mergeDims,
  mergeShapes,
  sameShape,
  stridesOf,
  unknownShape,
  withRank,
} from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { listOf, vectorOf } from '../../core/values.js';
import { shapeVector, staticShape } from '../../kernel/builder.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { holding, knownList, knownSizes } from './operands.js';
import { resolveStridedSlice, type SliceMasks, type StridedSlice } from './strided-slice-spec.js';
import { broadcastTo } from './tile.js';

/** Where a box that starts at `begin` and moves by `steps` lies in a tensor of `shape`. */
export function boxLayout(shape: Shape, begin: readonly number[], steps?: readonly number[]): Layout {
  const strides = stridesOf(shape);
  return {
    offset: begin.reduce((offset, index, axis) => offset + index * strides[axis], 0),
    strides: steps ? strides.map((stride, axis) => stride * steps[axis]) : strides,
  };
}

/** The box of `sizes` at `begin`, which the caller has checked. */
export const sliced = (source: Tensor, begin: readonly number[], sizes: Shape): Tensor =>
  sameShape(sizes, source.shape) ? source : extractBox(source, sizes, boxLayout(source.shape, begin));

/** `sizes`, with each -1 worked out where it can be. */
function sliceShape(shape: Shape, begin: readonly number[] | null, sizes: readonly number[]): Shape {
  if (sizes.length !== shape.length || (begin && begin.length !== shape.length)) {
    throw invalidArgument(`begin and size need one entry for each dimension of ${formatShape(shape)}`);
  }
  return sizes.map((size, axis) => {
    const [length, first] = [shape[axis], begin?.[axis] ?? 0];
    if (first < 0 || size < -1 || (length >= 0 && first + Math.max(size, 0) > length)) {
      throw invalidArgument(`begin ${first} and size ${size} do not fit dimension ${axis} of ${formatShape(shape)}`);
    }
    return size === -1 && begin && length >= 0 ? length - first : size;
  });
}

const commonLength = (vectors: readonly ShapeInput[], what: string): number =>
  vectors.reduce((length, { shape }) => mergeDims(length, withRank(shape, 1, what)[0], `the lengths of ${what}`), -1);

implementOp('Slice', {
  shape({ inputs: [input, begin, size] }) {
    const length = commonLength([begin, size], 'begin and size');
    const shape = length < 0 ? input.shape : withRank(input.shape, length, 'the input');
    const sizes = knownList(size, 'size');
    if (!shape) return [null];
    if (!sizes) return [mergeShapes(size.valueAsShape, unknownShape(shape.length))];
    return [sliceShape(shape, knownList(begin, 'begin'), sizes)];
  },
  kernel: (_, [input, begin, size]) => [
    sliced(input, listOf(begin), sliceShape(input.shape, vectorOf(begin, 'begin'), vectorOf(size, 'size'))),
  ],
});

const resolveOperands = (shape: Shape, [begin, end, strides]: readonly Tensor[], masks: SliceMasks): StridedSlice =>
  resolveStridedSlice(shape, vectorOf(begin, 'begin'), vectorOf(end, 'end'), vectorOf(strides, 'strides'), masks);

function stridedSliceShape(shape: PartialShape, bounds: readonly ShapeInput[], masks: SliceMasks): PartialShape {
  commonLength(bounds, 'begin, end and strides');
  const [begin, end, strides] = bounds.map(({ value }) => value && listOf(value));
  return shape && strides && resolveStridedSlice(shape, begin, end, strides, masks).shape;
}

implementOp('StridedSlice', {
  shape: ({ inputs: [input, ...bounds], attrs }) => [holding(stridedSliceShape(input.shape, bounds, attrs), input)],
  kernel({ attrs }, [input, ...bounds]) {
    const { shape, begin, strides, sizes } = resolveOperands(input.shape, bounds, attrs);
    if (sameShape(sizes, input.shape) && !strides.some((stride) => stride < 0)) return [input.reshaped(shape)];
    return [extractBox(input, sizes, boxLayout(input.shape, begin, strides)).reshaped(shape)];
  },
});

function writeSlice(target: Tensor, { begin, strides, sizes }: StridedSlice, value: Tensor): void {
  copyBox(sizes, target, boxLayout(target.shape, begin, strides), value, denseLayout(sizes));
}

/** Broadcasts `value` into a strided slice of a tensor that the caller may write. `bounds` are begin, end and strides. */
export function assignStridedSlice(target: Tensor, bounds: readonly Tensor[], value: Tensor, masks: SliceMasks): void {
  const slice = resolveOperands(target.shape, bounds, masks);
  if (slice.sizes.includes(0)) return;
  // As in NumPy, the value may have further leading dimensions of 1.
  let { shape } = value;
  while (shape.length > slice.shape.length && shape[0] === 1) shape = shape.slice(1);
  writeSlice(target, slice, broadcastTo(value.reshaped(shape), slice.shape));
}

/** A copy that the caller may write. */
export const writableCopy = (tensor: Tensor): Tensor => extractRun(tensor, 0, tensor.shape);

implementOp('TensorStridedSliceUpdate', {
  shape({ inputs: [input, begin, end, strides], attrs }) {
    stridedSliceShape(input.shape, [begin, end, strides], attrs);
    return [input.shape];
  },
  kernel({ attrs }, [input, begin, end, strides, value]) {
    const result = writableCopy(input);
    assignStridedSlice(result, [begin, end, strides], value, attrs);
    return [result];
  },
});

// What `keras.ops.slice_update` writes. A start that would put the update past an edge is moved back.
implementOp('XlaDynamicUpdateSlice', {
  shape: ({ inputs: [input] }) => [input.shape],
  kernel(_, [input, update, indices]) {
    const [{ shape }, starts] = [input, vectorOf(indices, 'indices')];
    const room = withRank(update.shape, shape.length, 'the update').map((size, axis) => shape[axis] - size);
    if (starts.length !== shape.length || room.some((spare) => spare < 0))
      throw invalidArgument(
        `${formatShape(update.shape)} at [${starts.join(', ')}] does not fit in ${formatShape(shape)}`,
      );
    const begin = starts.map((start, axis) => Math.max(0, Math.min(start, room[axis])));
    const result = writableCopy(input);
    copyBox(update.shape, result, boxLayout(shape, begin), update, denseLayout(update.shape));
    return [result];
  },
});

implementOp('StridedSliceGrad', {
  shape({ inputs: [sizes, begin, end, strides, dy], attrs }) {
    const shape = knownSizes(sizes, 'shape');
    mergeShapes(dy.shape, stridedSliceShape(shape, [begin, end, strides], attrs), 'the shapes of dy and of the slice');
    return [shape];
  },
  kernel({ attrs }, [sizes, begin, end, strides, dy]) {
    const shape = knownSizes(sizes, 'shape')!;
    const slice = resolveOperands(shape, [begin, end, strides], attrs);
    mergeShapes(dy.shape, slice.shape, 'the shapes of dy and of the slice');
    const result = Tensor.allocate(dy.dtype, shape);
    writeSlice(result, slice, dy);
    return [result];
  },
});

implementGradient('Slice', ({ inputs: [x, begin] }, [dy]) => [
  ops.reshapeLike(ops.placed(dy, ops.dims(x), ops.ints(begin)), x),
]);

implementGradient('StridedSlice', ({ inputs: [x, ...bounds], attrs }, [dy]) =>
  ops.related('StridedSliceGrad', [shapeVector(x, attrs.Index), ...bounds, dy], attrs),
);

implementGradient('StridedSliceGrad', ({ inputs, attrs }, [dy]) => [
  ...inputs.slice(0, 4).map(() => null),
  ...ops.related('StridedSlice', [dy, ...inputs.slice(1, 4)], attrs),
]);

/** An empty slice takes a value of any shape, so one that its value does not broadcast to is empty. */
function mustBeEmpty(slice: PartialShape, value: PartialShape): boolean {
  const fits = (size: number, room = 1): boolean => size === 1 || isCompatible([size], [room]);
  return !!slice && (slice.includes(0) || !!value?.some((size, i) => !fits(size, slice.at(i - value.length))));
}

implementGradient('TensorStridedSliceUpdate', (call, [dy]) => {
  const [bounds, value] = [call.inputs.slice(1, 4), call.inputs[4]];
  const [slice] = ops.related('StridedSlice', [dy, ...bounds], call.attrs);
  return ops.ifWanted(
    call,
    () => ops.related('TensorStridedSliceUpdate', [dy, ...bounds, ops.zerosLike(slice)], call.attrs)[0],
    ...bounds.map(() => null),
    () => (mustBeEmpty(staticShape(slice), staticShape(value)) ? ops.zerosLike(value) : ops.unbroadcast(slice, value)),
  );
});
