// Ops that move blocks of the spatial dimensions into the batch or the channels, and back.
import { transposed } from '../../core/movement.js';
import {
  addDims,
  mergeShapes,
  multiplyDims,
  range,
  sizeOf,
  unknownShape,
  withRank,
  withRankAtLeast,
} from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { listOf, vector } from '../../core/values.js';
import { implementGradient, implementOp, type AttrsOf } from '../../kernel/registry.js';
import { shapeInputOf } from '../../kernel/shapes.js';
import * as ops from '../algebra/index.js';
import { knownList, type Operand } from './operands.js';
import { knownBorders, padded, type Borders } from './pad.js';
import { sliced } from './slice.js';

function divideDim(size: number, divisor: number, what: string): number {
  if (size < 0 || divisor < 0) return -1;
  if (size % divisor) throw invalidArgument(`${what}, ${size}, must be divisible by ${divisor}`);
  return size / divisor;
}

/** The block's sizes, with -1 for unknown ones, and the borders; null where not even their number is known. */
function blockOperands(
  shape: PartialShape,
  blockShape: Operand,
  matrix: Operand,
  what: string,
): { block: Shape; borders: Borders | null } | null {
  const known = knownList(blockShape, 'block_shape');
  const count = blockShape.shape?.[0] ?? -1;
  if (known?.some((size) => size < 1))
    throw invalidArgument(`block_shape must be positive, but is [${known.join(', ')}]`);
  const borders = knownBorders(matrix, count, what);
  withRankAtLeast(shape, count + 1, 'the input');
  return count < 0 ? null : { block: known ?? unknownShape(count), borders };
}

function spaceToBatchShape([{ shape }, blockShape, paddings]: readonly Operand[]): PartialShape {
  const operands = blockOperands(shape, blockShape, paddings, 'paddings');
  if (!shape || !operands) return null;
  const { block, borders } = operands;
  const spatial = block.map((size, i) =>
    divideDim(addDims(shape[i + 1], ...(borders?.[i] ?? [-1])), size, `padded dimension ${i + 1}`),
  );
  return [multiplyDims([shape[0], ...block]), ...spatial, ...shape.slice(block.length + 1)];
}

function batchToSpaceShape([{ shape }, blockShape, crops]: readonly Operand[]): PartialShape {
  const operands = blockOperands(shape, blockShape, crops, 'crops');
  if (!shape || !operands) return null;
  const { block, borders } = operands;
  const spatial = block.map((size, i) => {
    const whole = multiplyDims([shape[i + 1], size]);
    if (whole < 0 || !borders) return -1;
    const [before, after] = borders[i];
    if (before + after > whole)
      throw invalidArgument(`cannot crop ${before} and ${after} from a dimension of ${whole}`);
    return whole - before - after;
  });
  return [divideDim(shape[0], multiplyDims(block), 'the batch size'), ...spatial, ...shape.slice(block.length + 1)];
}

/** The borders of all dimensions, given those of the spatial ones. */
function allBorders(matrix: Tensor, rank: number): Borders {
  const spatial = knownBorders(matrix, -1, 'borders')!;
  return range(rank).map((axis) => spatial[axis - 1] ?? [0, 0]);
}

function spaceToBatch([input, blockShape, paddings]: readonly Tensor[]): Tensor {
  const shape = spaceToBatchShape([input, blockShape, paddings])!;
  const block = listOf(blockShape);
  const split = [input.shape[0], ...block.flatMap((size, i) => [shape[i + 1], size]), sizeOf(shape, block.length + 1)];
  const order = [...block.map((_, i) => 2 * i + 2), 0, ...block.map((_, i) => 2 * i + 1), split.length - 1];
  return transposed(padded(input, allBorders(paddings, shape.length)).reshaped(split), order).reshaped(shape);
}

function batchToSpace([input, blockShape, crops]: readonly Tensor[]): Tensor {
  const shape = batchToSpaceShape([input, blockShape, crops])!;
  const block = listOf(blockShape);
  const count = block.length;
  const split = [...block, shape[0], ...input.shape.slice(1, count + 1), sizeOf(shape, count + 1)];
  const order = [count, ...block.flatMap((_, i) => [count + 1 + i, i]), split.length - 1];
  const borders = allBorders(crops, shape.length);
  const whole = borders.map(([before, after], axis) => before + shape[axis] + after);
  const begin = borders.map(([before]) => before);
  return sliced(transposed(input.reshaped(split), order).reshaped(whole), begin, shape);
}

for (const [name, shapeOf, compute] of [
  ['SpaceToBatch', spaceToBatchShape, spaceToBatch],
  ['BatchToSpace', batchToSpaceShape, batchToSpace],
] as const) {
  implementOp(`${name}ND`, {
    shape: ({ inputs }) => [shapeOf(inputs)],
    kernel: (_, inputs) => [compute(inputs)],
  });
  const square = (size: number): Tensor => vector('int64', [size, size]);
  implementOp(name, {
    shape({ inputs: [input, borders], attrs }) {
      const image = shapeInputOf({ dtype: input.dtype, shape: withRank(input.shape, 4, 'the input') });
      return [shapeOf([image, square(attrs.block_size), borders])];
    },
    kernel({ attrs }, [input, borders]) {
      withRank(input.shape, 4, 'the input');
      return [compute([input, square(attrs.block_size), borders])];
    },
  });
}

type DepthAttrs = AttrsOf<'SpaceToDepth'>;

/** NCHW_VECT_C keeps four adjacent channels in a fifth dimension, which moves along with each pixel. */
function withImageRank(shape: PartialShape, format: string): Shape {
  const what = `an input in ${format}`;
  if (format !== 'NCHW_VECT_C') return withRank(shape, 4, what);
  return mergeShapes(shape, [-1, -1, -1, -1, 4], `the shape of ${what} and the one needed`)!;
}

function depthShape(
  shape: PartialShape,
  { block_size: block, data_format: format }: DepthAttrs,
  toDepth: boolean,
): Shape {
  const channelAxis = format === 'NHWC' ? 3 : 1;
  return withImageRank(shape, format).map((size, axis) => {
    if (axis === 0 || axis === 4) return size;
    const isDepth = axis === channelAxis;
    const factor = isDepth ? block * block : block;
    return isDepth === toDepth
      ? multiplyDims([size, factor])
      : divideDim(size, factor, isDepth ? 'the depth' : 'the height or width');
  });
}

implementOp('SpaceToDepth', {
  shape: ({ inputs: [input], attrs }) => [depthShape(input.shape, attrs, true)],
  kernel({ attrs }, [input]) {
    const shape = depthShape(input.shape, attrs, true);
    const block = attrs.block_size;
    const moved =
      attrs.data_format === 'NHWC'
        ? transposed(input.reshaped([shape[0] * shape[1], block, shape[2], block * input.shape[3]]), [0, 2, 1, 3])
        : transposed(
            input.reshaped([shape[0], input.shape[1], shape[2], block, shape[3], block, shape[4] ?? 1]),
            [0, 3, 5, 1, 2, 4, 6],
          );
    return [moved.reshaped(shape)];
  },
});

implementOp('DepthToSpace', {
  shape: ({ inputs: [input], attrs }) => [depthShape(input.shape, attrs, false)],
  kernel({ attrs }, [input]) {
    const shape = depthShape(input.shape, attrs, false);
    const [block, from] = [attrs.block_size, input.shape];
    const moved =
      attrs.data_format === 'NHWC'
        ? transposed(input.reshaped([from[0] * from[1], from[2], block, block * shape[3]]), [0, 2, 1, 3])
        : transposed(
            input.reshaped([from[0], block, block, shape[1], from[2], from[3], from[4] ?? 1]),
            [0, 3, 4, 1, 5, 2, 6],
          );
    return [moved.reshaped(shape)];
  },
});

for (const [one, other] of [
  ['SpaceToBatch', 'BatchToSpace'],
  ['SpaceToBatchND', 'BatchToSpaceND'],
  ['SpaceToDepth', 'DepthToSpace'],
] as const) {
  implementGradient(one, ({ inputs, attrs }, [dy]) => ops.related(other, inputs.with(0, dy), attrs));
  implementGradient(other, ({ inputs, attrs }, [dy]) => ops.related(one, inputs.with(0, dy), attrs));
}
