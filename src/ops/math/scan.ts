import { normalizeAxis, sizeOf } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { numberOf } from '../../core/values.js';
import { copyRun } from '../../core/movement.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient, implementOp, type OpName } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import * as ops from '../algebra/index.js';
import { cast } from './cast.js';
import { binaryLoop, slotLoop, type Loop } from './loops.js';
import { accumulatorType, identityOf, type Fold } from './reduce.js';

interface ScanAttrs {
  readonly exclusive: boolean;
  readonly reverse: boolean;
}

/** `fold` gives the starting value, and the step unless `step` does. */
function scan(input: Tensor, axisInput: Tensor, { exclusive, reverse }: ScanAttrs, fold: Fold, step?: Loop): Tensor {
  const { shape } = input;
  const axis = normalizeAxis(numberOf(axisInput, 'axis'), shape.length);
  const wide = cast(input, accumulatorType(input.dtype));
  const result = identityOf(fold, wide.dtype, shape);
  const loop = step ?? binaryLoop(fold, wide.dtype);
  const [totals, terms] = [result.elements, wide.elements];
  const [length, inner] = [shape[axis], sizeOf(shape, axis + 1)];
  const stride = reverse ? -inner : inner;
  for (let block = 0; block < result.size; block += length * inner) {
    const first = block + (reverse ? (length - 1) * inner : 0);
    if (!exclusive) copyRun(result, first, wide, first, inner);
    const lag = exclusive ? stride : 0;
    // Each element is made from the one a row before it, so the rest of the block is one run.
    const [start, step] = reverse ? [first - 1, -1] : [first + inner, 1];
    loop((length - 1) * inner, totals, start, step, totals, start - stride, step, terms, start - lag, step);
  }
  return cast(result, input.dtype);
}

const logAddExp = slotLoop((a: number, b: number) => {
  const most = Math.max(a, b);
  return most === -Infinity ? most : most + Math.log1p(Math.exp(Math.min(a, b) - most));
});

implementOp('Cumsum', { shape: unchangedShapes, kernel: ({ attrs }, [x, axis]) => [scan(x, axis, attrs, 'AddV2')] });
implementOp('Cumprod', { shape: unchangedShapes, kernel: ({ attrs }, [x, axis]) => [scan(x, axis, attrs, 'Mul')] });
implementOp('CumulativeLogsumexp', {
  shape: unchangedShapes,
  kernel: ({ attrs }, [x, axis]) => [scan(x, axis, attrs, 'Maximum', logAddExp)],
});

const scanBack = (op: OpName, x: Tensor, axis: Tensor, { exclusive, reverse }: ScanAttrs): Tensor =>
  emit(op, [x, axis], { exclusive, reverse: !reverse });

implementGradient('Cumsum', ({ inputs: [, axis], attrs }, [dy]) => [scanBack('Cumsum', dy, axis, attrs)]);

// As in TensorFlow, an element that is zero gets a gradient of zero, which is not its derivative.
implementGradient('Cumprod', ({ inputs: [x, axis], outputs: [y], attrs }, [dy]) => [
  ops.divNoNan(scanBack('Cumsum', ops.mul(dy, ops.conj(y)), axis, attrs), ops.conj(x)),
]);

// The sums of dy * exp(x - y) are taken as logarithms, which cannot overflow, for each sign of dy apart.
implementGradient('CumulativeLogsumexp', ({ inputs: [x, axis], outputs: [y], attrs }, [dy]) => {
  const [gains, losses] = [dy, ops.neg(dy)].map((part) => {
    const counts = ops.greater(part, 0);
    const logs = ops.where(counts, ops.sub(ops.log(ops.where(counts, part, 1)), y), -Infinity);
    return ops.exp(ops.add(scanBack('CumulativeLogsumexp', logs, axis, attrs), x));
  });
  return [ops.sub(gains, losses)];
});
