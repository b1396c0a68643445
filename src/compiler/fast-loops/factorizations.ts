// Picks the method for a batch of matrices, and deals the batch out to tiles and to calls.
import { findingEigenvalues } from '../../codegen/factorizations/eigenvalues.js';
import { pivoting, solving } from '../../codegen/factorizations/elimination.js';
import { methodKernel, SIZES, type Method, type Sides, type Sizes } from '../../codegen/factorizations/method.js';
import { factoringQr } from '../../codegen/factorizations/reflections.js';
import { rowBytesOf } from '../../codegen/factorizations/sheet.js';
import { findingSingularValues } from '../../codegen/factorizations/singular-values.js';
import { byteWidthOf } from '../../core/dtype.js';
import { allocateZeros, type MatrixTask } from '../../core/fast-loops.js';
import { checkDeadline } from '../../core/meter.js';
import { sizeOf } from '../../core/shape.js';
import { temporaryArray } from '../../core/temporaries.js';
import type { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { MOST_SLOTS, type LoopRunner } from './runner.js';

/** Nothing stops a matrix half way, so none may have more terms. */
const MOST_TERMS = 2 ** 27;
/** Rows are padded, so a very narrow matrix takes many times its own size. */
const MOST_SCRATCH_BYTES = 2 ** 26;
/** The deadline is looked at after about so much. */
const WORK_IN_CALL = 2 ** 27;
/** What a small matrix costs beyond its terms. */
const OVERHEAD_TERMS = 256;
/** What JavaScript spends on any matrix, in bytes that are copied in the same time. */
const PLAIN_WORK = 2 ** 15;
/** The engine keeps a shorter array in its own heap, and lending that takes a microsecond. */
const FLAG_WORDS = 32;

interface Plan {
  readonly method: Method;
  readonly sizes: Sizes;
  /** Of a term, in bytes that are copied in the same time. */
  readonly work: number;
}

function planOf(
  { kind, isTransposed = false, isFull, wantsVectors = false }: MatrixTask,
  inputs: readonly Tensor[],
): Plan {
  const [rows, columns] = [inputs[0].shape.at(-2)!, inputs.at(-1)!.shape.at(-1)!];
  const [rank, long] = [Math.min(rows, columns), Math.max(rows, columns)];
  const sizes = { rows, columns, rank, width: isFull ? rows : rank };
  switch (kind) {
    case 'solve':
      return { method: solving(inputs.length > 1, isTransposed), sizes: { ...sizes, rank: rows }, work: 2 };
    case 'pivots':
      return { method: pivoting(), sizes, work: 1 };
    case 'qr':
      return { method: factoringQr(), sizes, work: 8 };
    case 'eigenvalues':
      return { method: findingEigenvalues(wantsVectors), sizes, work: 16 };
    case 'svd':
      return {
        method: findingSingularValues(rank, rows < columns, wantsVectors),
        sizes: { rows: long, columns: rank, rank, width: isFull && wantsVectors ? long : rank },
        work: 32,
      };
  }
}

export function factorEach(runner: LoopRunner, task: MatrixTask, inputs: readonly Tensor[]): Tensor[] | undefined {
  const { method, sizes, work } = planOf(task, inputs);
  const [{ dtype, shape }, { threads }] = [inputs[0], runner];
  const shapeOf = (sides: Sides): number[] => sides.map((side) => (side === 1 ? 1 : sizes[side]));
  const areas = [...method.inputs, ...method.outputs].map((sides) => sizeOf(shapeOf(sides)));
  const [total, terms] = [sizeOf(shape.slice(0, -2)), Math.max(...areas) * sizes.rank + OVERHEAD_TERMS];
  const scratchBytes = Object.values(method.scratch)
    .map(shapeOf)
    .reduce((bytes, [rows, columns]) => bytes + rows * rowBytesOf(columns), 0);
  if (terms > MOST_TERMS || scratchBytes > MOST_SCRATCH_BYTES || inputs.length !== method.inputs.length)
    return undefined;
  const fit = inputs.every((input, i) => input.dtype === dtype && input.size && input.size === total * areas[i]);
  if (!fit || (dtype !== 'float32' && dtype !== 'float64') || total * Math.max(...areas) >= MOST_SLOTS)
    return undefined;

  // A determinant is worked out from its pivots.
  const outputType = task.kind === 'pivots' ? 'float64' : dtype;
  const widths = areas.map((_, i) => byteWidthOf(i < inputs.length ? dtype : outputType));
  const kernel = runner.kernel(`${method.name} ${dtype}`, total * (terms * work + PLAIN_WORK), (target) =>
    methodKernel(target, method, widths),
  );
  if (!kernel) return undefined;
  const outputs = method.outputs.map((sides) => allocateZeros(outputType, [total, ...shapeOf(sides)]));
  const arrays = [...inputs, ...outputs].map(floatsOf);
  const scratch = runner.scratch(Math.min(threads, total) * scratchBytes);
  const failure = temporaryArray(Int32Array, FLAG_WORDS);
  const counts = SIZES.map((name) => sizes[name]);
  const layout = [...counts, ...counts.map(rowBytesOf), scratchBytes];
  const inCall = threads * Math.ceil(WORK_IN_CALL / terms / work);
  for (let first = 0; first < total && !failure[0]; first += inCall) {
    checkDeadline();
    const count = Math.min(inCall, total - first);
    const [inTile, offsets] = [runner.inTile(count, count * terms * work, 1), areas.map((area) => first * area)];
    runner.run(kernel, [...arrays, failure, scratch], offsets, [...layout, count, inTile], Math.ceil(count / inTile));
  }
  return failure[0] ? undefined : outputs;
}
