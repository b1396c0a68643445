import { arrayClassOf, isBigInt, isComplex, isFloat, type DType, type NumberArray } from '../../core/dtype.js';
import { unimplemented } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { bigIntsOf, floatsOf, fromNumbers, numbersOf } from '../../core/values.js';
import { widened } from '../../kernel/compose.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import * as ops from '../algebra/index.js';
import { mapSlots } from './unary.js';

const partType = (dtype: DType): DType =>
  dtype === 'complex64' ? 'float32' : dtype === 'complex128' ? 'float64' : dtype;

/** The low bits that `Truncate` clears, by source and target. TensorFlow rounds the other pairs all the same. */
const TRUNCATED_BITS: Readonly<Record<string, number>> = {
  'float64 float32': 29,
  'float64 float16': 42,
  'float32 float16': 13,
  'float32 bfloat16': 16,
};

function truncated(input: Tensor, target: DType): Tensor {
  const bits = TRUNCATED_BITS[`${partType(input.dtype)} ${partType(target)}`];
  if (!bits || (target === 'bfloat16' && isComplex(input.dtype))) return input;
  const values = floatsOf(input).slice();
  const words = new Uint32Array(values.buffer);
  const wordCount = values.BYTES_PER_ELEMENT / 4;
  for (let i = 0; i < values.length; i++) {
    if (Number.isNaN(values[i])) continue;
    words[i * wordCount] &= bits < 32 ? -1 << bits : 0;
    if (bits > 32) words[i * wordCount + 1] &= -1 << (bits - 32);
  }
  return Tensor.wrap(input.dtype, input.shape, values);
}

function realPart(input: Tensor): Tensor {
  const result = Tensor.allocate(partType(input.dtype), input.shape);
  const [source, target] = [floatsOf(input), floatsOf(result)];
  for (let i = 0; i < target.length; i++) target[i] = source[2 * i];
  return result;
}

function withZeroImaginaryPart(input: Tensor, dtype: DType): Tensor {
  const result = Tensor.allocate(dtype, input.shape);
  const [source, target] = [floatsOf(input), floatsOf(result)];
  for (let i = 0; i < source.length; i++) target[2 * i] = source[i];
  return result;
}

/** Keeps a trace of the bits that float64 drops, so that rounding on to float32 does not see a false tie. */
function roundedToOdd(value: bigint): number {
  const nearest = Number(value);
  return Number.isSafeInteger(nearest) || !(value & 0xfffn) ? nearest : Number((value & ~0xfffn) | 0x800n);
}

function castBigInts(input: Tensor, dtype: DType): Tensor {
  const values = bigIntsOf(input);
  if (isBigInt(dtype)) return mapSlots(input, dtype, (value: bigint) => value);
  if (dtype === 'float64') return fromNumbers(dtype, input.shape, numbersOf(input));
  if (isFloat(dtype)) return cast(mapSlots(input, 'float32', roundedToOdd), dtype);
  const words = new Int32Array(values.buffer, values.byteOffset, 2 * values.length);
  const result = Tensor.allocate(dtype, input.shape);
  const target = result.elements as NumberArray;
  for (let i = 0; i < target.length; i++) target[i] = words[2 * i];
  return result;
}

/** C leaves a float that is out of range undefined. As on x86, it becomes the least signed integer. */
function floatToInteger(dtype: DType): (value: number) => number | bigint {
  if (dtype === 'uint32') return (value) => value;
  if (!isBigInt(dtype)) return (value) => (Math.abs(value) < 2 ** 31 ? value : -(2 ** 31));
  const limit = dtype === 'uint64' ? 2 ** 64 : 2 ** 63;
  return (value) => BigInt(value > -(2 ** 63) && value < limit ? Math.trunc(value) : -(2 ** 63));
}

/** Converts between any two numeric dtypes. Integers wrap, floats round to even or toward zero, as in C. */
export function cast(input: Tensor, dtype: DType): Tensor {
  const from = input.dtype;
  if (from === dtype) return input;
  if (!arrayClassOf(from) || !arrayClassOf(dtype)) throw unimplemented(`casting ${from} to ${dtype} is not supported`);
  if (isComplex(from) !== isComplex(dtype)) {
    return isComplex(from) ? cast(realPart(input), dtype) : withZeroImaginaryPart(cast(input, partType(dtype)), dtype);
  }
  if (dtype === 'bool')
    return mapSlots(widened(input), dtype, (value: number | bigint) => (Number(value) === 0 ? 0 : 1));
  if (isBigInt(from)) return castBigInts(input, dtype);
  if (isFloat(from) && !isFloat(dtype)) return mapSlots(widened(input), dtype, floatToInteger(dtype));
  return fromNumbers(dtype, input.shape, numbersOf(input));
}

implementOp('Cast', {
  shape: unchangedShapes,
  kernel: ({ attrs }, [x]) => [cast(attrs.Truncate ? truncated(x, attrs.DstT) : x, attrs.DstT)],
});

implementGradient('Cast', ({ inputs: [x] }, [dy]) => [ops.cast(dy, x.dtype)]);
