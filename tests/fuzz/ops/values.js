// The numbers, strings, shapes and tensors that cases are made of.
import { integerRange, isBigInt, isComplex, isFloat, slotsOf } from '../../../dist/core/dtype.js';
import { fromNumbers } from '../../../dist/core/values.js';
import { Tensor, executeOp, tensor } from '../../../dist/index.js';

const MAX_ELEMENTS = 20_000;

const EDGE_INTEGERS = [7, 8, 15, 16, 24, 30, 31, 32, 40, 53, 62, 63]
  .flatMap((bits) => [1n << BigInt(bits), (1n << BigInt(bits)) - 1n])
  .flatMap((value) => [value, -value])
  .map((value) => BigInt.asIntN(64, value));
const EDGE_FLOATS = [
  NaN,
  NaN,
  Infinity,
  -Infinity,
  0,
  -0,
  -1,
  0.5,
  1,
  1e-45,
  1e-30,
  1e9,
  -1e9,
  1e19,
  3e38,
  -3e38,
  1e308,
];
// prettier-ignore
const EDGE_STRINGS = [
  '', ' ', 'a', ',', '"', '0', '-1', '1e999', '99999999999999999999', 'nan', '%s', '{}', '(', '(a*)*b', '\\', '\\9', '\0',
  'é😀', '__proto__', 'constructor', '../x', '*', '[', '2 2 0,9:-', '4 -1,2', 'a'.repeat(3000), 'ab,c '.repeat(400),
  'NCHW', 'NHWC', 'NCDHW', 'NCHW_VECT_C', 'UTF-8', 'UTF-16-BE', 'UTF-32-BE', 'ii->i', '...,...->...', 'ij,jk->', 'a-b',
  'VALUE_ROWIDS', 'ROW_SPLITS', 'FIRST_DIM_SIZE', 'IGNORE', 'REFLECT', 'NEAREST', 'gaussian',
];

export const sizeOf = (shape) => (shape.includes(0) ? 0 : shape.reduce((size, dim) => size * dim, 1));
export const isOpaque = (dtype) => dtype === 'variant' || dtype === 'resource';
export const isFractional = (dtype) => isFloat(dtype) || isComplex(dtype);

/** A bigint: next to `near`, small, or at the edge of a type. */
export function oddInteger(random, near = 0n) {
  const roll = random.next();
  if (roll < 0.2) return BigInt.asIntN(64, near + random.pick([-1n, 1n, -2n * near, near]));
  return roll < 0.6 ? BigInt(random.pick([-3, -2, -1, -1, 0, 0, 0, 1, 1, 2, 3, 4, 5, 9])) : random.pick(EDGE_INTEGERS);
}

export const oddFloat = (random) => (random.chance(0.8) ? random.pick(EDGE_FLOATS) : random.float(-20, 20));
export const oddText = (random) => random.pick(EDGE_STRINGS);

export function oddBytes(random, bytes) {
  if (!bytes.length || random.chance(0.4)) return new TextEncoder().encode(oddText(random));
  const at = random.int(0, bytes.length - 1);
  if (random.chance(0.25)) return new Uint8Array(bytes.subarray(0, at));
  if (random.chance(0.15)) return new Uint8Array([...bytes, ...bytes.subarray(at)]);
  const changed = new Uint8Array(bytes);
  return changed.fill(random.pick([0, 0x7f, 0x80, 0xff, random.int(0, 255)]), at, at + random.pick([1, 1, 1, 2, 4]));
}

export const oddDimension = (random) => random.pick([0, 0, 0, 1, 1, 2, 3, 4, 5, 7, 17, 64, 300]);
export const hugeDimension = (random) =>
  random.pick([2 ** 10, 2 ** 16, 2 ** 20, 2 ** 31 - 1, 2 ** 32, 2 ** 40, 2 ** 52]);

export function oddShape(random, shape) {
  const at = random.int(0, Math.max(0, shape.length - 1));
  const withDimension = (size) => shape.toSpliced(at, 1, size);
  return random.pick([
    () => [],
    () => [0],
    () => [sizeOf(shape)],
    () => shape.toSpliced(at, 1),
    () => shape.toSpliced(random.int(0, shape.length), 0, random.pick([0, 1, 1, 2])),
    () => withDimension(oddDimension(random)),
    () => withDimension(0),
    () => withDimension((shape[at] ?? 0) + 1),
    () => withDimension(Math.max(0, (shape[at] ?? 0) - 1)),
    () => random.shuffled(shape),
    () => withDimension(0).map((size) => (size && random.chance(0.6) ? hugeDimension(random) : size)),
    () => Array.from({ length: random.int(1, 6) }, () => random.int(0, 3)),
    () => [...new Array(random.pick([5, 9, 40, 250])).fill(1), ...shape].slice(-254),
  ])();
}

let variants;

function variantAt(i) {
  variants ??= [
    executeOp('TensorListFromTensor', [tensor([1, 2]), tensor([], { dtype: 'int32' })]),
    executeOp('TensorListReserve', [tensor(-1, { dtype: 'int32' }), 2], { element_dtype: 'int32' }),
    executeOp('OptionalFromValue', [tensor([1, 2])]),
    executeOp('OptionalNone', []),
    executeOp('RaggedTensorToVariant', [tensor([0, 1, 2], { dtype: 'int64' }), tensor([1, 2])], {
      batched_input: false,
    }),
    [Tensor.allocate('variant', [])],
  ].map(([made]) => made.elements[0]);
  return variants[i % variants.length];
}

/** Numbers, bigints, bytes or opaque values; of a complex number, the real part. */
export function itemsOf(source) {
  if (Array.isArray(source.elements)) return [...source.elements];
  return Array.from(source.data()).filter((_, i) => i % slotsOf(source.dtype) === 0);
}

function asNumber(item) {
  if (typeof item !== 'object') return item;
  return item instanceof Uint8Array ? item.length : 1;
}

export function asBigInt(item) {
  const number = asNumber(item);
  return typeof number === 'bigint' ? number : Number.isFinite(number) ? BigInt(Math.trunc(number)) : 0n;
}

/** Converts `items` to `dtype`, and repeats them to fill `shape`. Undefined where that is too large or has no meaning. */
export function tensorFrom(dtype, shape, items) {
  const size = sizeOf(shape);
  const extent = sizeOf(shape.filter(Boolean));
  if (size > MAX_ELEMENTS || shape.length > 254 || extent > 2 ** 100 || !shape.every(Number.isSafeInteger))
    return undefined;
  const all = Array.from({ length: size }, (_, i) => items[i % items.length] ?? 0);
  const isMade = (item) => item.describe !== undefined;
  if (dtype === 'resource') return Tensor.allocate(dtype, shape);
  if (dtype === 'variant')
    return Tensor.wrap(
      dtype,
      shape,
      all.map((item) => (isMade(item) ? item : variantAt(Math.abs(Number(asBigInt(item) % 6n))))),
    );
  if (dtype === 'string')
    return Tensor.wrap(
      dtype,
      shape,
      all.map((item) => (item instanceof Uint8Array ? item : new TextEncoder().encode(asNumber(item)))),
    );
  if (isFractional(dtype)) {
    const numbers = all.map((item) => Number(asNumber(item)));
    return fromNumbers(dtype, shape, isComplex(dtype) ? numbers.flatMap((x, i) => [x, i % 2 ? x : 0]) : numbers);
  }
  const [least, most] = dtype === 'bool' ? [0n, 1n] : integerRange(dtype);
  const whole = all.map(asBigInt).map((n) => (n > most ? most : n < least && least ? least : n < least ? n & most : n));
  const result = Tensor.allocate(dtype, shape);
  result.elements.set(isBigInt(dtype) ? whole : whole.map(Number));
  return result;
}

export function oddItem(random, dtype, item) {
  if (dtype === 'string') return oddBytes(random, item);
  if (isOpaque(dtype)) return random.int(0, 5);
  return isFractional(dtype) ? oddFloat(random) : oddInteger(random, asBigInt(item));
}

export const floats = (...shape) => tensorFrom('float32', shape, [0.5, 1.5, 0.25, 2, 0.75, 3, 1]);
export const int32 = (values) => tensor(values, { dtype: 'int32' });
export const int64 = (values) => tensor(values, { dtype: 'int64' });
export const text = (values) => tensor(values, { dtype: 'string' });
