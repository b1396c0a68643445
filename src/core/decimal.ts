// Between floats and decimal text, rounded as C does it. JavaScript's own methods round ties up, and stop at 10^21.

/** Every float64 is exact at this many decimals. */
const MAX_DECIMALS = 1100;
const view = new DataView(new ArrayBuffer(8));

/** `value * 10^power`, exactly, as a numerator and a denominator. */
function scaledFraction(value: number, power: number): [bigint, bigint] {
  view.setFloat64(0, value);
  const biased = (view.getUint16(0) >> 4) & 0x7ff;
  const mantissa = BigInt.asUintN(52, view.getBigUint64(0)) + (biased ? 1n << 52n : 0n);
  const shift = Math.max(biased, 1) - 1075;
  const scale = (twos: number, tens: number): bigint => (10n ** BigInt(Math.max(tens, 0))) << BigInt(Math.max(twos, 0));
  return [mantissa * scale(shift, power), scale(-shift, -power)];
}

/** The digits of `value * 10^power`, rounded to the nearest even. */
function scaledDigits(value: number, power: number): string {
  if (power > MAX_DECIMALS) return scaledDigits(value, MAX_DECIMALS) + '0'.repeat(power - MAX_DECIMALS);
  const [numerator, denominator] = scaledFraction(value, power);
  const whole = numerator / denominator;
  const excess = 2n * (numerator % denominator) - denominator;
  return String(whole + (excess ? BigInt(excess > 0n) : whole & 1n));
}

function withPoint(digits: string, decimals: number, keepPoint: boolean): string {
  const padded = digits.padStart(decimals + 1, '0');
  return decimals ? `${padded.slice(0, -decimals)}.${padded.slice(-decimals)}` : keepPoint ? `${padded}.` : padded;
}

/** The leading `count` digits, and the power of ten of the first. */
function significantDigits(value: number, count: number): [string, number] {
  if (!value) return ['0'.repeat(count), 0];
  // The shortest form may round up to the next power of ten, so start below it.
  for (let exponent = Number(value.toExponential().split('e')[1]) - 1; ; exponent++) {
    const digits = scaledDigits(value, count - 1 - exponent);
    if (digits.length === count) return [digits, exponent];
  }
}

const exponentText = (exponent: number): string =>
  `e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`;

/** `%f` of a finite magnitude. `keepPoint` is the `#` flag. */
export const formatFixed = (value: number, precision: number, keepPoint = false): string =>
  withPoint(scaledDigits(value, precision), precision, keepPoint);

/** `%e` of a finite magnitude. */
export function formatExponent(value: number, precision: number, keepPoint = false): string {
  const [digits, exponent] = significantDigits(value, precision + 1);
  return withPoint(digits, precision, keepPoint) + exponentText(exponent);
}

/** `%g` of a finite magnitude. */
export function formatGeneral(value: number, precision: number, keepPoint = false): string {
  const count = Math.max(keepPoint ? precision : Math.min(precision, MAX_DECIMALS), 1);
  const [digits, exponent] = significantDigits(value, count);
  const isFixed = exponent >= -4 && exponent < count;
  const decimals = count - 1 - (isFixed ? exponent : 0);
  const text = withPoint(digits, decimals, keepPoint);
  return (keepPoint || !decimals ? text : text.replace(/\.?0*$/, '')) + (isFixed ? '' : exponentText(exponent));
}

/** The float32 nearest to an unsigned decimal. Going through float64 alone would round twice. */
export function roundToFloat32(decimal: string): number {
  const wide = Number(decimal);
  const below = Math.fround(wide * (1 - 2 ** -52));
  const above = Math.fround(wide * (1 + 2 ** -52));
  if (below === above) return below;
  const [mantissa, power = '0'] = decimal.split(/e/i);
  const [whole, fraction = ''] = mantissa.split('.');
  const midpoint = (below + Math.min(above, 2 ** 128)) / 2;
  const [numerator, denominator] = scaledFraction(midpoint, fraction.length - Number(power));
  const excess = BigInt(whole + fraction) * denominator - numerator;
  return excess > 0n ? above : excess < 0n ? below : Math.fround(midpoint);
}
