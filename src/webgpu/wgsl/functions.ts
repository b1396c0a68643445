// The functions that shaders share. WGSL lets a compiler assume that no float is NaN or infinite, and leaves its
// built-in functions undefined outside their domains and loose within them. So special values are told by their bits,
// and the elementary functions use the polynomials of the other back ends.
import * as fits from '../../codegen/vector-math.js';

const polynomial = (coefficients: readonly number[], x: string): string =>
  coefficients.map((coefficient) => `${coefficient}f`).reduceRight((sum, term) => `fma(${sum}, ${x}, ${term})`);

/** Each is named with a prefix `m_`, which is also how a shader's needs are found. */
const SOURCE = `
fn m_float(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn m_nan() -> f32 { return m_float(0x7fc00000u); }
fn m_infinity() -> f32 { return m_float(0x7f800000u); }
fn m_size(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }
fn m_sign(x: f32) -> u32 { return bitcast<u32>(x) & 0x80000000u; }
fn m_isNan(x: f32) -> bool { return m_size(x) > 0x7f800000u; }
fn m_isFinite(x: f32) -> bool { return m_size(x) < 0x7f800000u; }
fn m_isTiny(x: f32) -> bool { return m_size(x) < 0x00800000u; }
fn m_mask(holds: bool) -> u32 { return select(0u, 0xffffffffu, holds); }
fn m_pick(holds: bool, x: f32, y: f32) -> f32 { return m_float(select(bitcast<u32>(y), bitcast<u32>(x), holds)); }
fn m_rank(x: f32) -> i32 { return select(i32(m_size(x)), -i32(m_size(x)), m_sign(x) != 0u); }
fn m_areOrdered(x: f32, y: f32) -> bool { return max(m_size(x), m_size(y)) <= 0x7f800000u; }
fn m_equal(x: f32, y: f32) -> bool { return m_areOrdered(x, y) & (m_rank(x) == m_rank(y)); }
fn m_less(x: f32, y: f32) -> bool { return m_areOrdered(x, y) & (m_rank(x) < m_rank(y)); }
fn m_lessOrEqual(x: f32, y: f32) -> bool { return m_areOrdered(x, y) & (m_rank(x) <= m_rank(y)); }
fn m_maximumOrFirst(x: f32, y: f32) -> f32 { return m_pick(m_less(x, y), y, x); }
fn m_minimumOrFirst(x: f32, y: f32) -> f32 { return m_pick(m_less(y, x), y, x); }
fn m_maximum(x: f32, y: f32) -> f32 { return m_pick(m_isNan(y) | m_less(x, y), y, x); }
fn m_minimum(x: f32, y: f32) -> f32 { return m_pick(m_isNan(y) | m_less(y, x), y, x); }
fn m_clamp(x: f32, low: f32, high: f32) -> f32 { return m_minimumOrFirst(m_maximumOrFirst(x, low), high); }
fn m_toInt(x: f32) -> i32 { return select(-2147483648, i32(x), m_size(x) < 0x4f000000u); }
fn m_multiplyHigh(x: u32, y: u32) -> u32 {
  let middle = (x >> 16u) * (y & 0xffffu) + (((x & 0xffffu) * (y & 0xffffu)) >> 16u);
  let other = (x & 0xffffu) * (y >> 16u) + (middle & 0xffffu);
  return (x >> 16u) * (y >> 16u) + (middle >> 16u) + (other >> 16u);
}
fn m_dropBits(x: u32, count: u32) -> u32 { return ((x + (1u << (count - 1u)) - 1u + ((x >> count) & 1u)) >> count) << count; }
fn m_roundToBfloat16(x: u32) -> u32 { return select(m_dropBits(x, 16u), x, (x & 0x7fffffffu) > 0x7f800000u); }
fn m_roundToFloat16(x: u32) -> u32 {
  let size = x & 0x7fffffffu;
  let subnormal = bitcast<u32>(round(m_float(min(size, 0x38800000u)) * 0x1p24f) * 0x1p-24f);
  let finite = select(m_dropBits(size, 13u), subnormal, size < 0x38800000u);
  return (x & 0x80000000u) | select(finite, max(size, 0x7f800000u), finite >= 0x47800000u);
}
// The quotient of '/' may be 2.5 ulp off, so that 6 / 3 need not be 2, and is undefined for a huge divisor.
fn m_divide(x: f32, y: f32) -> f32 {
  let scale = select(1.0, 0.25, m_size(y) > 0x7e000000u);
  let above = x * scale;
  let below = y * scale;
  let rough = above / below;
  let better = rough + fma(-rough, below, above) / below;
  let quotient = m_pick(m_isFinite(better) & !m_isTiny(rough), better, rough);
  let byZero = m_pick(m_isNan(x) | m_isTiny(x), m_nan(), m_float(0x7f800000u | (m_sign(x) ^ m_sign(y))));
  return m_pick(m_isTiny(y), byZero, quotient);
}
fn m_sqrt(x: f32) -> f32 {
  let rough = sqrt(x);
  let root = rough + fma(-rough, rough, x) / (2.0 * rough);
  let special = m_pick(m_isTiny(x), m_float(m_sign(x)), m_pick(m_sign(x) != 0u, m_nan(), x));
  return m_pick(m_isTiny(x) | (bitcast<u32>(x) >= 0x7f800000u), special, root);
}
// e^x 2^twos, for finite arguments. The power of two goes into the bits of the exponent.
fn m_scaledExp(x: f32, twos: f32) -> f32 {
  let n = round(x * ${Math.LOG2E});
  let rest = clamp(fma(n, ${-fits.LN2_LOW}, fma(n, ${-fits.LN2_HIGH}, x)), -0.5, 0.5);
  let near = bitcast<i32>(fma(rest, ${polynomial(fits.EXPM1, 'rest')}, 1.0));
  let shift = i32(clamp(n + twos, -300.0, 300.0));
  let exponent = (near >> 23u) + shift;
  return m_float(select(select(bitcast<u32>(near + shift * 0x800000), 0u, exponent < 1), 0x7f800000u, exponent > 254));
}
fn m_exp(x: f32) -> f32 { return m_pick(m_isNan(x), x, m_scaledExp(m_clamp(x, -100.0, 100.0), 0.0)); }
fn m_expm1(x: f32) -> f32 { return m_pick(m_less(abs(x), 0.34), x * ${polynomial(fits.EXPM1, 'x')}, m_exp(x) - 1.0); }
fn m_tanh(x: f32) -> f32 {
  let grown = m_expm1(2.0 * m_clamp(x, -10.0, 10.0));
  let unsigned = m_pick(m_less(abs(x), 9.0), min(abs(grown / (grown + 2.0)), 1.0), 1.0);
  return m_pick(m_isNan(x), x, m_float(bitcast<u32>(unsigned) | m_sign(x)));
}
fn m_sigmoid(x: f32) -> f32 {
  let small = m_exp(m_float(m_size(x) | 0x80000000u));
  return m_pick(m_isNan(x), x, select(1.0, small, m_sign(x) != 0u) / (1.0 + small));
}
// ln(1 + f), for 1 + f from sqrt(1/2) to sqrt(2).
fn m_logNearOne(f: f32) -> f32 {
  let s = f / (2.0 + f);
  let square = s * s;
  return fma(s, fma(square, ${polynomial(fits.ATANH, 'square')}, -f), f);
}
// For a positive normal x: its power of two, and the logarithm of what is left.
fn m_splitLog(x: f32) -> vec2f {
  let exponent = (bitcast<i32>(x) - 0x3f3504f3) >> 23u;
  return vec2f(f32(exponent), m_logNearOne(bitcast<f32>(bitcast<i32>(x) - exponent * 0x800000) - 1.0));
}
fn m_log(x: f32) -> f32 {
  let parts = m_splitLog(x);
  let special = m_pick(m_isTiny(x), m_float(0xff800000u), m_pick(m_sign(x) != 0u, m_nan(), x));
  return m_pick(m_isTiny(x) | (bitcast<u32>(x) >= 0x7f800000u), special, fma(parts.x, ${Math.LN2}, parts.y));
}
fn m_log1p(x: f32) -> f32 { return m_pick(m_less(abs(x), 0.29), m_logNearOne(x), m_log(1.0 + x)); }
fn m_erf(x: f32) -> f32 {
  let bounded = m_clamp(x, ${-fits.ERF_LIMIT}, ${fits.ERF_LIMIT});
  let square = bounded * bounded;
  let ratio = bounded * ${polynomial(fits.ERF_ABOVE, 'square')} / ${polynomial(fits.ERF_BELOW, 'square')};
  return m_pick(m_isNan(x), x, clamp(ratio, -1.0, 1.0));
}
fn m_erfc(x: f32) -> f32 {
  let size = m_minimumOrFirst(m_float(m_size(x)), 10.0);
  let ratio = ${polynomial(fits.ERFC_ABOVE, 'size')} / ${polynomial(fits.ERFC_BELOW, 'size')};
  let tail = m_scaledExp(-size * size, 0.0) * ratio;
  return m_pick(m_isNan(x), x, select(tail, 2.0 - tail, m_sign(x) != 0u));
}
// The upper word of a product whose first factor has 24 bits.
fn m_upperProduct(x: u32, y: u32) -> u32 {
  let lower = (x & 0xffffu) * (y >> 16u) + (((x & 0xffffu) * (y & 0xffffu)) >> 16u);
  return (x >> 16u) * (y >> 16u) + (lower >> 16u) + (((x >> 16u) * (y & 0xffffu) + (lower & 0xffffu)) >> 16u);
}
fn m_sineOfHalfTurns(r: f32) -> f32 { return clamp(r * ${polynomial(fits.SINE, '(r * r)')}, -1.0, 1.0); }
// sin(|x| + quarters pi / 2), for |x| from 1/2 on. It takes |x| / pi in whole numbers of 64 bits, which wrap around at 2.
fn m_shiftedSine(x: f32, quarters: u32) -> f32 {
  var overPi = array(0u, 0x517cc1b7u, 0x27220a94u, 0xfe13abe8u, 0xfa9a6ee0u, 0x6db14accu, 0x9e21c820u);
  let bit = max(m_size(x) >> 23u, 126u) - 119u;
  let at = bit >> 5u;
  let upper = (overPi[at] << (bit & 31u)) | ((overPi[at + 1u] >> 1u) >> (~bit & 31u));
  let lower = (overPi[at + 1u] << (bit & 31u)) | ((overPi[at + 2u] >> 1u) >> (~bit & 31u));
  let mantissa = (m_size(x) & 0x7fffffu) | 0x800000u;
  let high = mantissa * upper + m_upperProduct(mantissa, lower) + (quarters << 30u);
  let rest = fma(f32(mantissa * lower), ${2 ** -63}, f32(bitcast<i32>(high << 1u)) * ${2 ** -32});
  let sine = m_float(bitcast<u32>(m_sineOfHalfTurns(rest)) ^ ((high + 0x40000000u) & 0x80000000u));
  return m_pick(m_isFinite(x), sine, m_nan());
}
fn m_sin(x: f32) -> f32 {
  let far = m_float(bitcast<u32>(m_shiftedSine(x, 0u)) ^ m_sign(x));
  return m_pick(m_size(x) < 0x39800000u, x, m_pick(m_size(x) < 0x3f000000u, m_sineOfHalfTurns(x * ${1 / Math.PI}), far));
}
fn m_cos(x: f32) -> f32 {
  let half = m_sineOfHalfTurns(x * ${0.5 / Math.PI});
  return m_pick(m_size(x) < 0x3f000000u, fma(-2.0 * half, half, 1.0), m_shiftedSine(x, 1u));
}
// For a positive normal x. The upper bits of y times the exponent of x is an exact product.
fn m_positivePow(x: f32, y: f32) -> f32 {
  let parts = m_splitLog(x);
  let bounded = m_clamp(y, -1e12, 1e12);
  let upper = m_float(bitcast<u32>(bounded) & 0xfffff000u);
  let twos = round(upper * parts.x);
  let fraction = fma(bounded - upper, parts.x, upper * parts.x - twos);
  return m_scaledExp(fma(fraction, ${Math.LN2}, bounded * parts.y), twos);
}
// Small whole powers are products, so that 3 to the power of 2 is exactly 9.
fn m_wholePow(x: f32, count: u32) -> f32 {
  var product = 1.0;
  var factor = x;
  for (var bit = 1u; bit < 32u; bit *= 2u) {
    product = m_pick((count & bit) != 0u, product * factor, product);
    factor *= factor;
  }
  return product;
}
fn m_pow(x: f32, y: f32) -> f32 {
  let size = m_float(m_size(x));
  let isWhole = m_equal(floor(y), y);
  let isOdd = isWhole & m_less(floor(0.5 * y), 0.5 * y);
  let isOrdinary = m_isFinite(x) & !m_isTiny(x);
  var magnitude = m_pick(m_isTiny(x) == (m_sign(y) != 0u), m_infinity(), 0.0);
  if (isOrdinary) { magnitude = m_positivePow(size, y); }
  if (isOrdinary & isWhole & (bitcast<u32>(y) < 0x42000000u)) { magnitude = m_wholePow(size, u32(y)); }
  let isUndefined = !m_areOrdered(x, y) | (isOrdinary & !isWhole & (m_sign(x) != 0u));
  let power = m_pick(isUndefined, m_nan(), m_float(bitcast<u32>(magnitude) | select(0u, m_sign(x), isOdd)));
  return m_pick(m_equal(x, 1.0) | (m_size(y) == 0u), 1.0, power);
}`;

const namesIn = (code: string): string[] => code.match(/\bm_\w+/g) ?? [];
const DEFINITIONS = new Map(
  SOURCE.replace(/^\/\/.*/gm, '')
    .split(/\n+(?=fn )/)
    .map((definition) => [namesIn(definition)[0], definition]),
);

/** The definitions of the functions that `code` calls, and of those that they call. */
export function functionsFor(code: string): string {
  const names = new Set(namesIn(code));
  for (const name of names) for (const callee of namesIn(DEFINITIONS.get(name)!)) names.add(callee);
  return [...names].map((name) => DEFINITIONS.get(name)).join('\n');
}
