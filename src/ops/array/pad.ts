// Ops that add or remove borders.
import { copyBox, denseLayout, type Layout } from '../../core/movement.js';
import { addDims, mergeShapes, range, sizeOf, unknownShape, withRank } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { emit, shapeVector } from '../../kernel/builder.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { runCombiner } from './combine.js';
import { filled } from './fill.js';
import { knownList, type Operand } from './operands.js';
import { boxLayout } from './slice.js';

/** For each dimension, how much lies before and after. */
export type Borders = readonly (readonly [number, number])[];

/** The rows of a matrix of `count` pairs (-1 for any number), where they are known. */
export function knownBorders(matrix: Operand, count: number, what: string): Borders | null {
  const values = knownList(matrix, what, 2);
  mergeShapes(matrix.shape, [count, 2], `the shape of ${what} and the one needed`);
  if (values?.some((value) => value < 0)) throw invalidArgument(`${what} must not be negative: [${values.join(', ')}]`);
  return values && range(values.length / 2).map((i) => [values[2 * i], values[2 * i + 1]]);
}

type Resize = (size: number, before: number, after: number) => number;

function resizedShape([{ shape }, paddings]: readonly Operand[], resize: Resize): PartialShape {
  const borders = knownBorders(paddings, shape?.length ?? -1, 'paddings');
  if (borders) return borders.map(([before, after], axis) => resize(shape?.[axis] ?? -1, before, after));
  const rank = shape?.length ?? paddings.shape?.[0] ?? -1;
  return rank < 0 ? null : unknownShape(rank);
}

const bordersOf = (paddings: Tensor): Borders => knownBorders(paddings, -1, 'paddings')!;

/** `input` inside borders of the scalar `value`, or of zeros. Where there is a border, the result is a new tensor. */
export function padded(input: Tensor, borders: Borders, value?: Tensor): Tensor {
  if (borders.every(([before, after]) => before + after === 0)) return input;
  const shape = borders.map(([before, after], axis) => before + input.shape[axis] + after);
  const result = value ? filled(shape, value) : Tensor.allocate(input.dtype, shape);
  const begin = borders.map(([before]) => before);
  copyBox(input.shape, result, boxLayout(shape, begin), input, denseLayout(input.shape));
  return result;
}

function padShape(inputs: readonly Operand[]): PartialShape {
  if (inputs[2]) withRank(inputs[2].shape, 0, 'constant_values');
  return resizedShape(inputs, addDims);
}

implementOp(['Pad', 'PadV2'], {
  shape: ({ inputs }) => [padShape(inputs)],
  kernel(_, inputs) {
    padShape(inputs);
    return [padded(inputs[0], bordersOf(inputs[1]), inputs[2])];
  },
});

/** How many elements at the edge are not mirrored. */
const edgeOf = (mode: string): number => (mode === 'REFLECT' ? 1 : 0);

function checkMirror(size: number, before: number, after: number, mode: string): void {
  if (Math.max(before, after) > size - edgeOf(mode)) {
    throw invalidArgument(`paddings ${before} and ${after} are too wide for a dimension of ${size} in ${mode} mode`);
  }
}

const mirrorPadShape = (inputs: readonly Operand[], mode: string): PartialShape =>
  resizedShape(inputs, (size, before, after) => {
    if (size >= 0) checkMirror(size, before, after, mode);
    return addDims(size, before, after);
  });

implementOp('MirrorPad', {
  shape: ({ inputs, attrs }) => [mirrorPadShape(inputs, attrs.mode)],
  kernel({ attrs: { mode } }, [input, paddings]) {
    const shape = mirrorPadShape([input, paddings], mode)!;
    const borders = bordersOf(paddings);
    const result = padded(input, borders);
    borders.forEach(([before, after], axis) => {
      const [outer, inner] = [sizeOf(shape, 0, axis), sizeOf(shape, axis + 1)];
      const layout = (index: number, step: number): Layout =>
        boxLayout([outer, shape[axis], inner], [0, index], [1, step, 1]);
      const end = shape[axis] - after;
      copyBox([outer, before, inner], result, layout(before - 1, -1), result, layout(before + edgeOf(mode), 1));
      copyBox([outer, after, inner], result, layout(end, 1), result, layout(end - 1 - edgeOf(mode), -1));
    });
    return [result];
  },
});

const mirrorPadGradShape = (inputs: readonly Operand[], mode: string): PartialShape =>
  resizedShape(inputs, (size, before, after) => {
    if (size < 0) return -1;
    checkMirror(size - before - after, before, after, mode);
    return size - before - after;
  });

/** Adds the borders of one axis to the elements that they mirror. */
function folded(source: Tensor, axis: number, [before, after]: Borders[number], edge: number): Tensor {
  if (before + after === 0) return source;
  const length = source.shape[axis];
  const size = length - before - after;
  const shape: Shape = source.shape.toSpliced(axis, 1, size);
  const result = Tensor.allocate(source.dtype, shape);
  const add = runCombiner('add', result, source);
  const [outer, inner] = [result.size && sizeOf(shape, 0, axis), sizeOf(shape, axis + 1)];
  for (let row = 0; row < outer; row++) {
    const [at, from] = [row * size * inner, (row * length + before) * inner];
    add(at, from, size * inner);
    for (let i = 0; i < before; i++) add(at + (i + edge) * inner, from - (i + 1) * inner, inner);
    for (let i = 0; i < after; i++) add(at + (size - 1 - edge - i) * inner, from + (size + i) * inner, inner);
  }
  return result;
}

implementOp('MirrorPadGrad', {
  shape: ({ inputs, attrs }) => [mirrorPadGradShape(inputs, attrs.mode)],
  kernel({ attrs: { mode } }, [input, paddings]) {
    mirrorPadGradShape([input, paddings], mode);
    return [bordersOf(paddings).reduce((tensor, border, axis) => folded(tensor, axis, border, edgeOf(mode)), input)];
  },
});

implementGradient(['Pad', 'PadV2'], (call, [dy]) => {
  const [x, paddings] = call.inputs;
  return ops.ifWanted(
    call,
    () => emit('Slice', [dy, ops.unpack(paddings, 2, 1)[0], shapeVector(x, paddings.dtype)]),
    null,
    () => ops.sumAll(ops.mul(dy, emit('PadV2', [ops.zerosLike(x), paddings, 1]))),
  );
});

implementGradient('MirrorPad', ({ inputs, attrs }, [dy]) => ops.related('MirrorPadGrad', [dy, inputs[1]], attrs));
implementGradient('MirrorPadGrad', ({ inputs, attrs }, [dy]) => ops.related('MirrorPad', [dy, inputs[1]], attrs));
