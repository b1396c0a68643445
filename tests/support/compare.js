// When a tensor counts as equal to TensorFlow's.
import assert from 'node:assert/strict';
import { isComplex, isFloat } from '../../dist/core/dtype.js';
import { formatSpec } from '../../dist/core/shape.js';
import { byteString } from '../../dist/core/text.js';

const TOLERANCES = {
  float64: { rtol: 1e-9, atol: 1e-10 },
  complex128: { rtol: 1e-9, atol: 1e-10 },
  float32: { rtol: 2e-5, atol: 5e-6 },
  complex64: { rtol: 2e-5, atol: 5e-6 },
  float16: { rtol: 4e-3, atol: 2e-3 },
  bfloat16: { rtol: 3e-2, atol: 1.6e-2 },
};

function valuesOf(tensor, ignoreSign) {
  const values = tensor.data();
  if (Array.isArray(values)) return values.map((bytes) => JSON.stringify(byteString(bytes)));
  if (!ignoreSign) return values;
  if (isFloat(tensor.dtype)) return values.map(Math.abs);
  if (!isComplex(tensor.dtype)) return values;
  return Float64Array.from({ length: tensor.size }, (_, i) => Math.hypot(values[2 * i], values[2 * i + 1]));
}

/** How far from an expected value a result may be. Unless `isAbsolute`, `atol` grows with the median magnitude. */
function allowanceFor(dtype, expected, tolerance) {
  if (!TOLERANCES[dtype]) return () => tolerance?.levels ?? 0;
  const { rtol, atol, isAbsolute } = { ...TOLERANCES[dtype], ...tolerance };
  const magnitudes = expected.filter(Number.isFinite).map(Math.abs).sort();
  const scale = isAbsolute ? 1 : Math.max(1, magnitudes[magnitudes.length >> 1] ?? 0);
  return (value) => rtol * Math.abs(value) + atol * scale;
}

/**
 * The first difference between two tensors, in words, or null. NaN equals NaN, and -0 equals 0. `tolerance` is
 * `{ rtol, atol }` for floats or `{ levels }` for integers, and `compare: 'unspecified-sign'` compares magnitudes.
 */
export function tensorDifference(actual, expected, { tolerance, compare } = {}) {
  if (formatSpec(actual) !== formatSpec(expected)) return `got ${formatSpec(actual)}, want ${formatSpec(expected)}`;
  const [got, want] = [actual, expected].map((tensor) => valuesOf(tensor, compare === 'unspecified-sign'));
  const allowance = allowanceFor(expected.dtype, want, tolerance);
  const matches = (x, y) => x === y || Object.is(x, y) || (Number.isFinite(y) && Math.abs(x - y) <= allowance(y));
  const at = want.findIndex((value, i) => !matches(got[i], value));
  return at < 0 ? null : `element ${at}: got ${got[at]}, want ${want[at]}`;
}

export function assertClose(actual, expected, options) {
  const difference = tensorDifference(actual, expected, options);
  if (difference) assert.fail(difference);
}
