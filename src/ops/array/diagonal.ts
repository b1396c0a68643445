// Ops on the diagonals of matrices.
import { copyBox, copyRun, extractBox, type Layout } from '../../core/movement.js';
import { formatShape, mergeDims, mergeShapes, sizeOf, withRank, withRankAtLeast } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { listOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { GradientCall } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';
import { filled } from './fill.js';
import { knownNumber, valueOf, type Operand } from './operands.js';
import { writableCopy } from './slice.js';

const diagShape = (shape: PartialShape): PartialShape =>
  withRankAtLeast(shape, 1, 'diagonal') && [...shape!, ...shape!];

implementOp('Diag', {
  shape: ({ inputs: [diagonal] }) => [diagShape(diagonal.shape)],
  kernel(_, [diagonal]) {
    const result = Tensor.allocate(diagonal.dtype, diagShape(diagonal.shape)!);
    copyBox([diagonal.size], result, { offset: 0, strides: [diagonal.size + 1] }, diagonal, {
      offset: 0,
      strides: [1],
    });
    return [result];
  },
});

function diagPartShape(shape: PartialShape): PartialShape {
  if (!shape) return null;
  const half = shape.length / 2;
  if (half % 1) throw invalidArgument(`the rank must be even, but the shape is ${formatShape(shape)}`);
  return mergeShapes(shape.slice(0, half), shape.slice(half), 'the two halves of the shape');
}

implementOp('DiagPart', {
  shape: ({ inputs: [input] }) => [diagPartShape(input.shape)],
  kernel(_, [input]) {
    const shape = diagPartShape(input.shape)!;
    return [extractBox(input, [sizeOf(shape)], { offset: 0, strides: [sizeOf(shape) + 1] }).reshaped(shape)];
  },
});

/** The lowest and highest diagonal: 0 is the main one, and positive ones lie above it. */
type Band = readonly [number, number];

function knownBand(k: Operand | undefined): Band | null {
  if (!k) return [0, 0];
  const value = valueOf(k);
  if ((k.shape && k.shape.length > 1) || (value && value.size !== 1 && value.size !== 2)) {
    throw invalidArgument(`k must be one number or two, but has shape ${formatShape(k.shape)}`);
  }
  if (!value) return null;
  const [lower, upper = lower] = listOf(value);
  if (lower > upper) throw invalidArgument(`k must not descend, but is [${lower}, ${upper}]`);
  return [lower, upper];
}

const longestDiagonal = (rows: number, columns: number, [lower, upper]: Band): number =>
  Math.min(rows + Math.min(upper, 0), columns - Math.max(lower, 0));

/** The shape that holds a band of matrices, one diagonal in a row. */
function packedShape(matrices: Shape, [lower, upper]: Band): Shape {
  const [rows, columns] = matrices.slice(-2);
  const leading = [...matrices.slice(0, -2), ...(lower < upper ? [upper - lower + 1] : [])];
  if (rows < 0 || columns < 0) return [...leading, -1];
  for (const k of [lower, upper]) {
    if (k && (k <= -rows || k >= columns)) throw invalidArgument(`a ${rows} by ${columns} matrix has no diagonal ${k}`);
  }
  return [...leading, longestDiagonal(rows, columns, [lower, upper])];
}

/** Visits each diagonal of the band as a box, with its place in the matrices and in their packed form. */
function forEachDiagonal(
  matrices: Shape,
  [lower, upper]: Band,
  attrs: object,
  visit: (box: Shape, inMatrix: Layout, inPacked: Layout) => void,
): void {
  if (matrices.includes(0)) return;
  // Short diagonals are aligned by one word for those above the main one, and another for those below.
  const [above, below] = ('align' in attrs ? String(attrs.align) : 'LEFT_LEFT').split('_');
  const [rows, columns] = matrices.slice(-2);
  const width = longestDiagonal(rows, columns, [lower, upper]);
  for (let k = lower; k <= upper; k++) {
    const length = Math.max(0, longestDiagonal(rows, columns, [k, k]));
    const indent = (k >= 0 ? above : below) === 'LEFT' ? 0 : width - length;
    visit(
      [sizeOf(matrices.slice(0, -2)), length],
      { offset: k >= 0 ? k : -k * columns, strides: [rows * columns, columns + 1] },
      { offset: (upper - k) * width + indent, strides: [(upper - lower + 1) * width, 1] },
    );
  }
}

function setDiagonals(target: Tensor, packed: Tensor, band: Band, attrs: object): Tensor {
  forEachDiagonal(target.shape, band, attrs, (box, to, from) => copyBox(box, target, to, packed, from));
  return target;
}

const background = (source: Tensor, shape: Shape, padding?: Tensor): Tensor =>
  padding ? filled(shape, padding) : Tensor.allocate(source.dtype, shape);

function matrixDiagPartShape([input, k, padding]: readonly Operand[]): PartialShape {
  const [shape, band] = [withRankAtLeast(input.shape, 2, 'the input'), knownBand(k)];
  if (padding) withRank(padding.shape, 0, 'padding_value');
  return shape && band && packedShape(shape, band);
}

implementOp(['MatrixDiagPart', 'MatrixDiagPartV2', 'MatrixDiagPartV3'], {
  shape: ({ inputs }) => [matrixDiagPartShape(inputs)],
  kernel({ attrs }, [input, k, padding]) {
    const result = background(input, matrixDiagPartShape([input, k, padding])!, padding);
    forEachDiagonal(input.shape, knownBand(k)!, attrs, (box, from, to) => copyBox(box, result, to, input, from));
    return [result];
  },
});

/** The size of the matrices, given the least that hold the band and what the caller asked for (-1 for no wish). */
function matrixSize([leastRows, leastColumns]: Shape, rows: number, columns: number): Shape {
  const side = Math.max(leastRows, leastColumns);
  if (rows === -1 && columns === -1) return [side, side];
  const size = [rows === -1 ? leastRows : rows, columns === -1 ? leastColumns : columns];
  if (Math.min(size[0] - leastRows, size[1] - leastColumns) !== 0) {
    throw invalidArgument(
      `the diagonals fit ${leastRows} rows or ${leastColumns} columns, but not ${size[0]} by ${size[1]}`,
    );
  }
  return size;
}

function matrixDiagShape([diagonal, k, numRows, numColumns, padding]: readonly Operand[]): PartialShape {
  const [shape, band] = [withRankAtLeast(diagonal.shape, 1, 'diagonal'), knownBand(k)];
  const [rows, columns] = k ? [knownNumber(numRows, 'num_rows'), knownNumber(numColumns, 'num_cols')] : [-1, -1];
  if (padding) withRank(padding.shape, 0, 'padding_value');
  if (!shape || !band) return null;
  const [[lower, upper], length] = [band, shape.at(-1)!];
  if (lower < upper) {
    mergeDims(
      withRankAtLeast(shape, 2, 'diagonal').at(-2)!,
      upper - lower + 1,
      'the numbers of diagonals given and in k',
    );
  }
  const batch = shape.slice(0, lower < upper ? -2 : -1);
  if (length < 0 || rows === undefined || columns === undefined) {
    return [...batch, Math.max(rows ?? -1, -1), Math.max(columns ?? -1, -1)];
  }
  return [...batch, ...matrixSize([length - Math.min(upper, 0), length + Math.max(lower, 0)], rows, columns)];
}

implementOp(['MatrixDiag', 'MatrixDiagV2', 'MatrixDiagV3'], {
  shape: ({ inputs }) => [matrixDiagShape(inputs)],
  kernel({ attrs }, inputs) {
    const [diagonal, k, , , padding] = inputs;
    return [setDiagonals(background(diagonal, matrixDiagShape(inputs)!, padding), diagonal, knownBand(k)!, attrs)];
  },
});

function matrixSetDiagShape([input, diagonal, k]: readonly Operand[]): PartialShape {
  const [shape, band] = [withRankAtLeast(input.shape, 2, 'the input'), knownBand(k)];
  withRankAtLeast(diagonal.shape, 1, 'diagonal');
  if (!band) {
    const batch = shape && diagonal.shape && [...diagonal.shape.slice(0, shape.length - 2), -1, -1];
    return mergeShapes(shape, batch, 'the batch dimensions of the input and of diagonal');
  }
  const packed = mergeShapes(
    diagonal.shape,
    shape && packedShape(shape, band),
    'the shapes of diagonal and of the band',
  );
  return packed && [...packed.slice(0, band[0] < band[1] ? -2 : -1), ...(shape?.slice(-2) ?? [-1, -1])];
}

implementOp(['MatrixSetDiag', 'MatrixSetDiagV2', 'MatrixSetDiagV3'], {
  shape: ({ inputs }) => [matrixSetDiagShape(inputs)],
  kernel({ attrs }, [input, diagonal, k]) {
    matrixSetDiagShape([input, diagonal, k]);
    return [setDiagonals(writableCopy(input), diagonal, knownBand(k)!, attrs)];
  },
});

implementOp('MatrixBandPart', {
  shape: ({ inputs: [input] }) => [withRankAtLeast(input.shape, 2, 'the input')],
  kernel(_, [input, numLower, numUpper]) {
    const [rows, columns] = withRankAtLeast(input.shape, 2, 'the input').slice(-2);
    const [lower, upper] = [knownNumber(numLower, 'num_lower')!, knownNumber(numUpper, 'num_upper')!];
    if (lower > rows || upper > columns) {
      throw invalidArgument(
        `num_lower ${lower} and num_upper ${upper} must not exceed ${rows} rows and ${columns} columns`,
      );
    }
    const result = Tensor.allocate(input.dtype, input.shape);
    for (let at = 0, row = 0; at < input.size; at += columns, row = (row + 1) % rows) {
      const start = lower < 0 ? 0 : Math.max(0, row - lower);
      const end = upper < 0 ? columns : Math.min(columns, row + upper + 1);
      if (start < end) copyRun(result, at + start, input, at + start, end - start);
    }
    return [result];
  },
});

implementGradient('Diag', (_, [dy]) => [emit('DiagPart', [dy])]);
implementGradient('DiagPart', (_, [dy]) => [emit('Diag', [dy])]);
implementGradient('MatrixBandPart', ({ inputs }, [dy]) => [emit('MatrixBandPart', inputs.with(0, dy))]);

/** Reads and writes the band that a call names, whichever version of its op that is. */
function bandOf(
  { attrs }: GradientCall<object>,
  k: Tensor | number = 0,
): Record<'read' | 'write', (...tensors: Tensor[]) => Tensor> {
  const settings = { align: 'align' in attrs ? attrs.align : 'LEFT_LEFT' };
  return {
    read: (matrices) => emit('MatrixDiagPartV3', [matrices, k, 0], settings),
    write: (matrices, packed) => emit('MatrixSetDiagV3', [matrices, packed, k], settings),
  };
}

implementGradient(['MatrixDiag', 'MatrixDiagV2', 'MatrixDiagV3'], (call, [dy]) => {
  const { read, write } = bandOf(call, call.inputs[1]);
  const padding = (): Tensor => ops.sumAll(write(dy, ops.zerosLike(call.inputs[0])));
  return ops.ifWanted(call, () => read(dy), null, null, null, padding);
});

implementGradient(['MatrixDiagPart', 'MatrixDiagPartV2', 'MatrixDiagPartV3'], (call, [dy]) => {
  const { read, write } = bandOf(call, call.inputs[1]);
  const dx = write(ops.zerosLike(call.inputs[0]), dy);
  return ops.ifWanted(
    call,
    () => dx,
    null,
    () => ops.sumAll(ops.sub(dy, read(dx))),
  );
});

implementGradient(['MatrixSetDiag', 'MatrixSetDiagV2', 'MatrixSetDiagV3'], (call, [dy]) => {
  const { read, write } = bandOf(call, call.inputs[2]);
  return ops.ifWanted(
    call,
    () => write(dy, ops.zerosLike(call.inputs[1])),
    () => read(dy),
  );
});
