// The text files from which tables are filled: one entry on each line.
import { integerRange, type DType } from '../../core/dtype.js';
import { invalidArgument, outOfRange } from '../../core/status.js';
import { byteString, decodeText, fromByteString } from '../../core/text.js';
import { integerKey, type Key } from './hash-table.js';

const LINE_NUMBER = -1;
const WHOLE_LINE = -2;

export interface Column {
  /** A field of the line, counted from 0; or -1 for the line's number, or -2 for the whole line. */
  readonly index: number;
  readonly dtype: DType;
}

export interface VocabularyOptions {
  /** How many lines to read, or -1 for all. */
  readonly lineCount: number;
  readonly delimiter: string;
  /** The number of the first line. */
  readonly offset: number;
}

const INTEGER = /^[ \t\v\f]*[-+]?\d+[ \t\v\f]*$/;
const FLOAT =
  /^[ \t\v\f]*([-+]?)(\d+(?:\.\d*)?(?:e[-+]?\d+)?|\.\d+(?:e[-+]?\d+)?|0x[\da-f]+|inf|infinity|nan)[ \t\v\f]*$/i;

/** Undefined where a field is not a value of `dtype`. */
function fieldParser(dtype: DType, offset: number): (field: string) => Key | undefined {
  if (dtype === 'string') return (field) => field;
  if (dtype === 'float32' || dtype === 'float64') {
    return (field) => {
      const [, sign, digits] = FLOAT.exec(field) ?? [];
      return digits ? (sign === '-' ? -1 : 1) * (/^inf/i.test(digits) ? Infinity : Number(digits)) : undefined;
    };
  }
  if (dtype !== 'int32' && dtype !== 'int64') throw invalidArgument(`a text file cannot give ${dtype} values`);
  const [least, greatest] = integerRange(dtype);
  return (field) => {
    const value = INTEGER.test(field) ? BigInt(field) : undefined;
    if (value === undefined || value < least || value > greatest) return undefined;
    // TensorFlow adds the offset to int32 fields, though not to int64 ones.
    return dtype === 'int32' ? (Number(value) + offset) | 0 : integerKey(value);
  };
}

function readColumn(lines: readonly string[], { index, dtype }: Column, options: VocabularyOptions): Key[] {
  if (index === LINE_NUMBER) {
    if (dtype !== 'int64') throw invalidArgument(`line numbers are int64, but the table wants ${dtype}`);
    return lines.map((_, i) => i + options.offset);
  }
  if (index === WHOLE_LINE && dtype.startsWith('float')) throw invalidArgument(`a whole line cannot be ${dtype}`);
  const parse = fieldParser(dtype, options.offset);
  return lines.map((line, i) => {
    const field = index === WHOLE_LINE ? line : line.split(options.delimiter)[index];
    const value = field === undefined ? undefined : parse(field);
    if (value !== undefined) return value;
    const fault = field === undefined ? `has no column ${index}` : `has no ${dtype} where one is expected`;
    throw invalidArgument(`line ${i + 1} ${fault}: ${JSON.stringify(decodeText(fromByteString(line.slice(0, 200))))}`);
  });
}

/** The values of each column. Lines end in LF or CRLF. */
export function readVocabulary(bytes: Uint8Array, columns: readonly Column[], options: VocabularyOptions): Key[][] {
  const { lineCount } = options;
  const lines = byteString(bytes).replace(/\r$/, '').split(/\r?\n/);
  if (!lines.at(-1)) lines.pop();
  if (lineCount > lines.length)
    throw invalidArgument(`vocab_size is ${lineCount}, but there are ${lines.length} lines`);
  if (lineCount >= 0) lines.length = lineCount;
  if (!lines.length) throw outOfRange('there are no lines to read');
  if (lines.includes('')) throw invalidArgument(`line ${lines.indexOf('') + 1} is empty`);
  return columns.map((column) => readColumn(lines, column, options));
}
