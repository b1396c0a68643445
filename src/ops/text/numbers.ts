// Numbers to text, and text to numbers.
import { formatExponent, formatFixed, formatGeneral, roundToFloat32 } from '../../core/decimal.js';
import { integerRange, isBigInt, isComplex, isFloat, kindOf, type DType } from '../../core/dtype.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { byteString, decodeText } from '../../core/text.js';
import { bigIntsOf, numbersOf, opaquesOf, stringsOf } from '../../core/values.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { checkTextLength } from './bytes.js';
import { StringsBuilder } from './strings-builder.js';

type Format = AttrsOf<'AsString'>;

function checkFormat({ T: dtype, fill, precision, scientific, shortest, width }: Format): void {
  if (!isFloat(dtype) && !isComplex(dtype) && dtype !== 'string' && (scientific || shortest || precision >= 0)) {
    throw invalidArgument(`precision, scientific and shortest do not apply to ${dtype}`);
  }
  if (scientific && shortest) throw invalidArgument('scientific and shortest cannot both be set');
  if (!/^[ +\-0#]?$/.test(fill)) throw invalidArgument(`fill must be a space, +, -, 0 or #, not '${fill}'`);
  checkTextLength(Math.max(width, precision));
}

/** `fill` is a flag of C's `printf`. */
function padded(sign: string, digits: string, { fill, width }: Format, takesZeros: boolean): string {
  if (fill === '0' && takesZeros) return sign + digits.padStart(width - sign.length, '0');
  return fill === '-' ? (sign + digits).padEnd(width) : (sign + digits).padStart(width);
}

const signOf = (isNegative: boolean, { fill }: Format): string =>
  isNegative ? '-' : fill === '+' || fill === ' ' ? fill : '';

function floatText(value: number, format: Format): string {
  const sign = signOf(value < 0 || Object.is(value, -0), format);
  if (!Number.isFinite(value)) return padded(sign, Number.isNaN(value) ? 'nan' : 'inf', format, false);
  const write = format.shortest ? formatGeneral : format.scientific ? formatExponent : formatFixed;
  const digits = write(Math.abs(value), format.precision < 0 ? 6 : format.precision, format.fill === '#');
  return padded(sign, digits, format, true);
}

/** Gives each element as a byte string. */
function formatterOf(input: Tensor, format: Format): (index: number) => string {
  const kind = kindOf(input.dtype);
  if (kind === 'opaque') return (i) => opaquesOf(input)[i].describe();
  if (kind === 'string') {
    const end = format.precision < 0 ? undefined : format.precision;
    return (i) => padded('', byteString(stringsOf(input)[i].subarray(0, end)).split('\0', 1)[0], format, false);
  }
  const values = isBigInt(input.dtype) ? bigIntsOf(input) : numbersOf(input);
  if (kind === 'bool') return (i) => (values[i] ? 'true' : 'false');
  const float = (i: number): string => floatText(values[i] as number, format);
  if (kind === 'float') return float;
  if (kind === 'complex') return (i) => `(${float(2 * i)},${float(2 * i + 1)})`;
  return (i) => {
    // A bigint takes several times as long to write.
    const near = Number(values[i]);
    const value = Number.isSafeInteger(near) ? near : values[i];
    return padded(kind === 'uint' ? '' : signOf(value < 0, format), String(value < 0 ? -value : value), format, true);
  };
}

implementOp('AsString', {
  shape: unchangedShapes,
  kernel({ attrs }, [input]) {
    checkFormat(attrs);
    if (input.dtype === 'string' && attrs.width <= 0) return [input];
    const [output, format] = [new StringsBuilder(input.shape), formatterOf(input, attrs)];
    if (input.dtype !== 'bool') output.reserve(input.size * attrs.width);
    for (let i = 0; i < input.size; i++) {
      output.appendByteString(format(i));
      output.end();
    }
    return [output.finish()];
  },
});

const INTEGER = /^[ \t-\r]*([+-]?\d+)[ \t-\r]*$/;
const FLOAT =
  /^[ \t-\r]*([+-]?)(?:((?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)|(0x\S{1,9999})|(inf(?:inity)?)|nan(?:\(\w*\))?)[ \t-\r]*$/i;
const HEXADECIMAL = /^0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d+))?$/i;

/** The same number in decimal. */
function fromHexadecimal(text: string): string | undefined {
  const [match, whole, fraction = '', power = '0'] = HEXADECIMAL.exec(text) ?? [];
  if (!match) return undefined;
  // Beyond this bound, every number is zero or infinite.
  const bound = 1100 + 4 * text.length;
  const shift = BigInt(Math.max(-bound, Math.min(Number(power) - 4 * fraction.length, bound)));
  const mantissa = BigInt(`0x${whole}${fraction}`);
  return shift < 0 ? `${mantissa * 5n ** -shift}e${shift}` : `${mantissa << shift}`;
}

function parseFloatText(text: string, isDouble: boolean): number | undefined {
  const [match, sign, decimal, hex, infinity] = FLOAT.exec(text) ?? [];
  const digits = hex ? fromHexadecimal(hex) : decimal;
  if (!match || (hex && !digits)) return undefined;
  const magnitude = !digits ? (infinity ? Infinity : NaN) : isDouble ? Number(digits) : roundToFloat32(digits);
  return sign === '-' ? -magnitude : magnitude;
}

/** Gives a function that reads one number of `dtype`, or gives undefined. */
export function numberParser(dtype: DType): (bytes: Uint8Array) => number | bigint | undefined {
  if (isFloat(dtype)) return (bytes) => parseFloatText(byteString(bytes), dtype === 'float64');
  const [least, greatest] = integerRange(dtype);
  return (bytes) => {
    const digits = INTEGER.exec(byteString(bytes))?.[1];
    if (!digits || (!least && digits.startsWith('-')) || Math.abs(Number(digits)) > 2 ** 64) return undefined;
    const value = BigInt(digits);
    return value < least || value > greatest ? undefined : isBigInt(dtype) ? value : Number(value);
  };
}

/** The start of a string, for errors. */
export const quoted = (bytes: Uint8Array): string =>
  JSON.stringify(decodeText(bytes.subarray(0, 60))) + (bytes.length > 60 ? '...' : '');

implementOp('StringToNumber', {
  shape: unchangedShapes,
  kernel({ attrs: { out_type: dtype } }, [input]) {
    const result = Tensor.allocate(dtype, input.shape);
    const [parse, values] = [numberParser(dtype), result.elements];
    stringsOf(input).forEach((text, i) => {
      const value = parse(text);
      if (value === undefined) throw invalidArgument(`${quoted(text)} at index ${i} is not a valid ${dtype}`);
      values[i] = value;
    });
    return [result];
  },
});
