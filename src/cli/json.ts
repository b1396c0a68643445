// Tensors as JSON, without loss: 64-bit integers keep their digits, and bytes that are not text go as `{ "b64" }`.
import { base64Decode, base64Encode } from '@bufbuild/protobuf/wire';
import { isComplex, isFloat, type DType } from '../core/dtype.js';
import { HALF_CODECS } from '../core/half.js';
import type { Literal } from '../core/literal.js';
import { invalidArgument, messageOf } from '../core/status.js';
import { nest, scalarReader, type Tensor } from '../core/tensor.js';
import { stringsOf } from '../core/values.js';
import { narrowString } from '../proto/attr-proto.js';

/**
 * A string, or else what `JSON.parse` would round or refuse: a long integer, or Python's `NaN` and `Infinity`. A string
 * that is never closed matches too, or the search would start again at each quote inside it.
 */
const TOKEN = /"[^"\\]*(?:\\[^][^"\\]*)*"?|(?<![\w.+-])(-?\d{16,}|-?Infinity|NaN)(?:\.0+)?(?![\w.])/g;
const NUMBER_AS_TEXT = /^([+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|-?Infinity|NaN)$/;
const MAX_DEPTH = 256;

/** `JSON.parse` would keep the last of two values silently. */
function refuseRepeatedKeys(text: string): void {
  const open: Set<string>[] = [];
  for (const [token, key] of text.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")\s*:|"[^"\\]*(?:\\.[^"\\]*)*"|[{}]/g)) {
    if (token === '{') open.push(new Set());
    else if (token === '}') open.pop();
    else if (open.at(-1)?.has(key)) throw new Error(`an object has the key ${key} twice`);
    else if (key) open.at(-1)!.add(key);
  }
}

/** Long integers, `NaN` and `Infinity` arrive as strings. */
export function parseJson(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text.replace(TOKEN, (token, bare?: string) => (bare ? `"${bare}"` : token)));
    refuseRepeatedKeys(text);
    return value;
  } catch (error) {
    throw invalidArgument(`not valid JSON: ${messageOf(error).replace(/\s+/g, ' ')}`);
  }
}

/** The literal that a parsed value stands for where `dtype` is needed. */
export function literalOf(value: unknown, dtype: DType, depth = 0): Literal {
  if (Array.isArray(value)) return depth < MAX_DEPTH ? value.map((item) => literalOf(item, dtype, depth + 1)) : value;
  if (typeof value === 'string' && (isFloat(dtype) || isComplex(dtype)) && NUMBER_AS_TEXT.test(value))
    return Number(value);
  if (typeof value !== 'object' || value === null) return value as Literal;
  const { b64, re, im } = value as Record<string, unknown>;
  if (isComplex(dtype)) return { re: literalOf(re, 'float64') as number, im: literalOf(im, 'float64') as number };
  if (dtype !== 'string' || typeof b64 !== 'string') return value as Literal;
  try {
    return base64Decode(b64);
  } catch {
    throw invalidArgument('a "b64" value is not base64');
  }
}

/** The shortest decimal that reads back as the same value of `dtype`. */
function shortest(value: number, dtype: DType): number | string {
  if (!Number.isFinite(value)) return String(value);
  if (dtype === 'float64' || dtype === 'complex128') return value;
  const half = dtype === 'float16' || dtype === 'bfloat16' ? HALF_CODECS[dtype] : undefined;
  for (let digits = half ? 1 : 6; digits < 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if ((half ? half.decode(half.encode(short)) : Math.fround(short)) === value) return short;
  }
  return Number(value.toPrecision(9));
}

/** Gives single elements, by their flat index, as `JSON.stringify` should see them. */
export function jsonReader(tensor: Tensor): (index: number) => unknown {
  const { dtype } = tensor;
  if (dtype === 'string') {
    return (i) => {
      const text = narrowString(stringsOf(tensor)[i]);
      return typeof text === 'string' ? text : { b64: base64Encode(text) };
    };
  }
  const read = scalarReader(tensor);
  return (i) => {
    const value = read(i);
    if (typeof value === 'object') return { re: shortest(value.re, dtype), im: shortest(value.im, dtype) };
    if (typeof value === 'number') return isFloat(dtype) ? shortest(value, dtype) : value;
    return typeof value === 'bigint' ? String(value) : value;
  };
}

export const jsonOf = (tensor: Tensor): unknown => nest(tensor.shape, jsonReader(tensor));
