import { isHalf, type DType, type HalfDType } from './dtype.js';
import { allocateArray } from './meter.js';

const float = new Float32Array(1);
const word = new Uint32Array(float.buffer);

function float16ToNumber(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  if (exponent === 0) return sign * fraction * 2 ** -24;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  word[0] = ((bits & 0x8000) << 16) | ((exponent + 112) << 23) | (fraction << 13);
  return float[0];
}

/** From the bits of a float32. */
function narrowToFloat16(bits: number): number {
  const sign = (bits >>> 16) & 0x8000;
  const magnitude = bits & 0x7fffffff;
  if (magnitude > 0x7f800000) return sign | 0x7e00;
  if (magnitude >= 0x47800000) return sign | 0x7c00;
  if (magnitude >= 0x38800000) return sign | ((magnitude - 0x38000000 + 0xfff + ((magnitude >>> 13) & 1)) >>> 13);
  if (magnitude === 0) return sign;
  // A float32 near 0.5 is spaced like a float16 subnormal, so this addition does the rounding.
  word[0] = magnitude;
  float[0] += 0.5;
  return sign | (word[0] - 0x3f000000);
}

function bfloat16ToNumber(bits: number): number {
  word[0] = bits << 16;
  return float[0];
}

const narrowToBfloat16 = (bits: number): number =>
  (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (bits + 0x7fff + ((bits >>> 16) & 1)) >>> 16;

function bitsOf(value: number): number {
  float[0] = value;
  return word[0] | 0;
}

/** Conversions of one value. Encoding rounds to nearest even, by way of float32 as TensorFlow does. */
export const HALF_CODECS = {
  float16: { decode: float16ToNumber, encode: (value: number): number => narrowToFloat16(bitsOf(value)) },
  bfloat16: { decode: bfloat16ToNumber, encode: (value: number): number => narrowToBfloat16(bitsOf(value)) },
} as const;

/** Rounds to a float dtype, for steps whose rounding shows in the result. Any other dtype leaves a value as it is. */
export function rounderOf(dtype: DType): (value: number) => number {
  if (!isHalf(dtype)) return dtype === 'float32' ? Math.fround : (value) => value;
  const { encode, decode } = HALF_CODECS[dtype];
  return (value) => decode(encode(value));
}

/** From this many values on, a table or a view of their bits pays for itself. */
const MANY = 2 ** 12;
const tables: Partial<Record<HalfDType, Float32Array>> = {};

export function widenHalves(
  dtype: HalfDType,
  bits: Uint16Array,
  values: Float32Array = allocateArray(Float32Array, bits.length),
): Float32Array {
  const { decode } = HALF_CODECS[dtype];
  if (bits.length < MANY) {
    for (let i = 0; i < bits.length; i++) values[i] = decode(bits[i]);
    return values;
  }
  const table = (tables[dtype] ??= new Float32Array(2 ** 16).map((_, half) => decode(half)));
  for (let i = 0; i < bits.length; i++) values[i] = table[bits[i]];
  return values;
}

export function narrowToHalves(dtype: HalfDType, values: ArrayLike<number>): Uint16Array {
  const bits = allocateArray(Uint16Array, values.length);
  if (values instanceof Float32Array && values.length >= MANY) {
    const words = new Int32Array(values.buffer, values.byteOffset, values.length);
    // One loop for each, so that the engine can inline its call.
    if (dtype === 'float16') for (let i = 0; i < bits.length; i++) bits[i] = narrowToFloat16(words[i]);
    else for (let i = 0; i < bits.length; i++) bits[i] = narrowToBfloat16(words[i]);
    return bits;
  }
  const { encode } = HALF_CODECS[dtype];
  for (let i = 0; i < bits.length; i++) bits[i] = encode(values[i]);
  return bits;
}
