// Updating runs of elements in place, for scatters and the other ops that accumulate.
import { isInteger, type DType } from '../../core/dtype.js';
import { fastLoops } from '../../core/fast-loops.js';
import { copyRun } from '../../core/movement.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { numbersOf } from '../../core/values.js';
import { binaryLoop, inPlace, loopOfRules, type Loop, type RunCombiner } from '../math/loops.js';
import { binaryRules, domainOf, type BinaryOp, type BinaryRules } from '../math/scalar-functions.js';

/** How an update meets the element that is already there. */
export type Combination = 'update' | 'add' | 'sub' | 'mul' | 'div' | 'min' | 'max';

type Arithmetic = Exclude<Combination, 'update'>;

const OPS: Record<Arithmetic, BinaryOp> = {
  add: 'AddV2',
  sub: 'Sub',
  mul: 'Mul',
  div: 'Div',
  min: 'Minimum',
  max: 'Maximum',
};
const BOOLEAN_OPS: typeof OPS = { ...OPS, add: 'LogicalOr', sub: 'BitwiseXor' };

// Unlike Minimum and Maximum, a scatter ignores an update that is NaN.
const FLOAT_EXTREMES: Partial<Record<Arithmetic, BinaryRules>> = {
  min: { float: (a, b) => (b < a ? b : a) },
  max: { float: (a, b) => (b > a ? b : a) },
};

function arithmeticLoop(how: Arithmetic, dtype: DType): Loop {
  const op = (dtype === 'bool' ? BOOLEAN_OPS : OPS)[how];
  if (dtype === 'resource' || dtype === 'variant' || !binaryRules(op, dtype)[domainOf(dtype)]) {
    throw invalidArgument(`'${how}' is not defined for ${dtype}`);
  }
  const extreme = domainOf(dtype) === 'float' && FLOAT_EXTREMES[how];
  return extreme ? loopOfRules(extreme, dtype) : binaryLoop(op, dtype);
}

/** `target` is the caller's to write, and has the dtype of `updates`. */
export function runCombiner(how: Combination, target: Tensor, updates: Tensor): RunCombiner {
  if (how === 'update') return (at, from, count) => copyRun(target, at, updates, from, count);
  const loop = arithmeticLoop(how, target.dtype);
  // The loop would find a zero too, but only after it had changed the target.
  if (how === 'div' && isInteger(target.dtype) && numbersOf(updates).includes(0)) {
    throw invalidArgument('integer division by zero: the updates must not contain 0');
  }
  return inPlace(loop, target, updates);
}

/** Combines all of `updates` into a tensor of the same dtype and size that the caller may write. */
export function combineAll(how: Arithmetic, target: Tensor, updates: Tensor): void {
  if (!fastLoops()?.updateDoubles(OPS[how], target, updates)) runCombiner(how, target, updates)(0, 0, target.size);
}
