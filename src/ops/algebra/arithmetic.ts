// Element-wise ops. A number takes the dtype of the tensor beside it.
import { isComplex, isHalf, type DType } from '../../core/dtype.js';
import type { Tensor } from '../../core/tensor.js';
import { scalar } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { OpName } from '../../kernel/registry.js';

type Term = Tensor | number;

const unary = (op: OpName) => (x: Tensor) => emit(op, [x]);
const binary = (op: OpName) => (x: Term, y: Term) => emit(op, [x, y]);

export const neg = unary('Neg');
export const square = unary('Square');
export const exp = unary('Exp');
export const log = unary('Log');
export const rsqrt = unary('Rsqrt');
export const sign = unary('Sign');

export const add = binary('AddV2');
export const sub = binary('Sub');
export const mul = binary('Mul');
export const div = binary('RealDiv');
/** Zero where the divisor is zero. */
export const divNoNan = binary('DivNoNan');
export const equal = binary('Equal');
export const less = binary('Less');
export const greater = binary('Greater');

export const product = (first: Tensor, ...others: Term[]): Tensor => others.reduce<Tensor>(mul, first);
export const where = (condition: Tensor, ifTrue: Term, ifFalse: Term): Tensor =>
  emit('SelectV2', [condition, ifTrue, ifFalse]);

export const conj = (x: Tensor): Tensor => (isComplex(x.dtype) ? emit('Conj', [x]) : x);

/** Between real and complex dtypes, this drops the imaginary part or makes it zero. */
export function cast(x: Term, dtype: DType): Tensor {
  if (typeof x === 'number') return scalar(dtype, x);
  return x.dtype === dtype ? x : emit('Cast', [x], { DstT: dtype });
}

/** Takes half types to float32. */
export const widen = (x: Tensor): Tensor => (isHalf(x.dtype) ? cast(x, 'float32') : x);
