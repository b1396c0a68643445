// JavaScript values that stand for tensors.
import { integerRange, isBigInt, isComplex, isDType, isHalf, kindOf } from './dtype.js';
import type { DType, Elements, TypedArray } from './dtype.js';
import { HALF_CODECS } from './half.js';
import { formatShape, MAX_RANK, type Shape } from './shape.js';
import { invalidArgument } from './status.js';
import { Tensor, type Complex } from './tensor.js';
import { encodeText } from './text.js';

/** A value, a typed array, or nested arrays of these. */
export type Literal =
  number | bigint | boolean | string | Complex | TypedArray | Uint8ClampedArray | readonly Literal[];
/** A tensor, or a literal that stands for one. */
export type TensorLike<D extends DType = DType> = Tensor<D> | Literal;

const DTYPE_OF_ARRAY = new Map<string, DType>([
  ['Float32Array', 'float32'],
  ['Float64Array', 'float64'],
  ['Int8Array', 'int8'],
  ['Int16Array', 'int16'],
  ['Int32Array', 'int32'],
  ['BigInt64Array', 'int64'],
  ['Uint8Array', 'uint8'],
  ['Uint8ClampedArray', 'uint8'],
  ['Uint16Array', 'uint16'],
  ['Uint32Array', 'uint32'],
  ['BigUint64Array', 'uint64'],
]);

/** Deeper than any tensor, so an array that contains itself is refused. */
const MAX_DEPTH = MAX_RANK + 1;

const dtypeOfArray = (value: unknown): DType | undefined =>
  ArrayBuffer.isView(value) ? DTYPE_OF_ARRAY.get((value as TypedArray)[Symbol.toStringTag]) : undefined;

const isComplexValue = (value: unknown): value is Complex =>
  typeof (value as Complex | null)?.re === 'number' && typeof (value as Complex).im === 'number';

/** Whether `value` spans a dimension. In a string's place, a `Uint8Array` is one element. */
function isDimension(value: unknown, dtype: DType | undefined): value is ArrayLike<unknown> {
  if (Array.isArray(value)) return true;
  const arrayType = dtypeOfArray(value);
  return arrayType !== undefined && !(arrayType === 'uint8' && dtype === 'string');
}

function firstLeaf(value: unknown): unknown {
  for (let depth = 0; Array.isArray(value) && value.length && depth < MAX_DEPTH; depth++) value = value[0];
  return value;
}

/** The dtype of a tensor or of typed arrays, which no place changes; undefined for other literals. */
export function fixedDTypeOf(value: unknown): DType | undefined {
  return value instanceof Tensor ? value.dtype : dtypeOfArray(firstLeaf(value));
}

/** The dtype that `value` has where no place demands one. */
export function defaultDTypeOf(value: unknown): DType {
  const leaf = firstLeaf(value);
  if (typeof leaf === 'bigint') return 'int64';
  if (typeof leaf === 'boolean') return 'bool';
  if (typeof leaf === 'string') return 'string';
  return fixedDTypeOf(value) ?? (isComplexValue(leaf) ? 'complex128' : 'float32');
}

function describe(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}...` : value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object' || value === null) return String(value);
  if (value instanceof Tensor) return 'a tensor';
  if (isDimension(value, undefined)) return `an array of ${value.length}`;
  return isComplexValue(value) ? 'a complex number' : 'an object';
}

/** Stores one element, or says what it should have been. */
type Writer = (elements: Record<number, unknown>, index: number, value: unknown) => string | undefined;

function integerWriter(dtype: DType): Writer {
  const [least, greatest] = integerRange(dtype);
  const [low, high, wide] = [Number(least), Number(greatest), isBigInt(dtype)];
  const inRange = `from ${least} to ${greatest}`;
  return (elements, index, value) => {
    if (typeof value === 'string' && /^[+-]?\d{1,40}$/.test(value)) value = BigInt(value);
    if (typeof value === 'bigint') {
      if (value < least || value > greatest) return inRange;
      elements[index] = wide ? value : Number(value);
    } else {
      if (typeof value !== 'number' || !Number.isInteger(value)) return 'a whole number';
      if (value < low || value > high) return inRange;
      if (!Number.isSafeInteger(value)) return 'a bigint or a decimal string, as a number this large has lost digits';
      elements[index] = wide ? BigInt(value) : value;
    }
    return undefined;
  };
}

function floatWriter(dtype: DType): Writer {
  const encode = isHalf(dtype) ? HALF_CODECS[dtype].encode : undefined;
  return (elements, index, value) => {
    if (typeof value !== 'number' && typeof value !== 'bigint') return 'a number';
    elements[index] = encode ? encode(Number(value)) : Number(value);
    return undefined;
  };
}

const writeComplex: Writer = (elements, index, value) => {
  const complex = typeof value === 'number' ? { re: value, im: 0 } : value;
  if (!isComplexValue(complex)) return 'a number or { re, im }';
  elements[2 * index] = complex.re;
  elements[2 * index + 1] = complex.im;
  return undefined;
};

const writeBool: Writer = (elements, index, value) => {
  if (typeof value !== 'boolean') return 'true or false';
  elements[index] = value ? 1 : 0;
  return undefined;
};

const writeString: Writer = (elements, index, value) => {
  if (typeof value !== 'string' && !(value instanceof Uint8Array)) return 'text or a Uint8Array';
  elements[index] = typeof value === 'string' ? encodeText(value) : new Uint8Array(value);
  return undefined;
};

function createWriter(dtype: DType): Writer {
  if (isComplex(dtype)) return writeComplex;
  if (dtype === 'bool') return writeBool;
  if (dtype === 'string') return writeString;
  if (kindOf(dtype) === 'opaque') throw invalidArgument(`no literal stands for a ${dtype} tensor`);
  return kindOf(dtype) === 'float' ? floatWriter(dtype) : integerWriter(dtype);
}

const writers = new Map<DType, Writer>();

function writerOf(dtype: DType): Writer {
  let writer = writers.get(dtype);
  if (!writer) {
    if (!isDType(dtype)) throw invalidArgument(`unknown dtype ${describe(dtype)}`);
    writers.set(dtype, (writer = createWriter(dtype)));
  }
  return writer;
}

function shapeOf(value: unknown, dtype: DType): Shape {
  const shape: number[] = [];
  for (; isDimension(value, dtype) && shape.length < MAX_DEPTH; value = value[0]) shape.push(value.length);
  return shape;
}

function fromLiteral(literal: unknown, dtype: DType): Tensor {
  const write = writerOf(dtype);
  const tensor = Tensor.allocate(dtype, shapeOf(literal, dtype));
  const { shape } = tensor;
  const elements: Elements = tensor.elements;
  const path: number[] = [];
  const refuse = (axis: number, problem: string): never => {
    throw invalidArgument(`${axis ? `element [${path.slice(0, axis).join('][')}]` : 'the value'} ${problem}`);
  };
  let next = 0;
  const visit = (value: unknown, axis: number): void => {
    if (axis === shape.length) {
      const wanted = write(elements, next++, value);
      if (wanted) refuse(axis, `is ${describe(value)}, but for ${dtype} it must be ${wanted}`);
    } else if (!isDimension(value, dtype) || value.length !== shape[axis]) {
      refuse(axis, `is ${describe(value)}, but shape ${formatShape(shape)} needs an array of ${shape[axis]} there`);
    } else if (Array.isArray(value)) {
      for (let i = 0; i < value.length; i++) visit(value[(path[axis] = i)], axis + 1);
    } else {
      if (dtypeOfArray(value) !== dtype || axis !== shape.length - 1) {
        refuse(axis, `is a typed array of ${dtypeOfArray(value)}, which is never cast, but ${dtype} is needed`);
      }
      (elements as Float32Array).set(value as Float32Array, next);
      next += value.length;
    }
  };
  visit(literal, 0);
  return tensor;
}

/** The tensor that `value` stands for, in a place that demands `dtype`. Literals are copied, and tensors are not. */
export function toTensor<D extends DType = DType>(value: TensorLike, dtype?: D): Tensor<D> {
  if (!(value instanceof Tensor)) return fromLiteral(value, dtype ?? defaultDTypeOf(value)) as Tensor<D>;
  if (dtype !== undefined && value.dtype !== dtype) {
    throw invalidArgument(`the tensor is ${value.dtype}, but ${dtype} is needed`);
  }
  return value as Tensor<D>;
}
