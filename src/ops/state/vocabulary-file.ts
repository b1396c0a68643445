// The text files from which tables are filled: one entry on each line.
import type { DType } from '../../core/dtype.js';
import { pushElement } from '../../core/elements.js';
import { invalidArgument, outOfRange } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { decodeText } from '../../core/text.js';
import { numberParser } from '../text/numbers.js';

const [LINE_FEED, CARRIAGE_RETURN] = [10, 13];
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
  /** The byte between fields. */
  readonly delimiter: number;
  /** The number of the first line. */
  readonly offset: number;
}

/** Gives a field as an element of `dtype`, or undefined where it is not one. */
function fieldParser(dtype: DType, offset: number): (field: Uint8Array) => unknown {
  if (dtype === 'string') return (field) => field;
  if (!['float32', 'float64', 'int32', 'int64'].includes(dtype))
    throw invalidArgument(`a text file cannot give ${dtype} values`);
  const parse = numberParser(dtype);
  if (dtype !== 'int32') return parse;
  // TensorFlow adds the offset to int32 fields, though not to int64 ones.
  return (field) => {
    const value = parse(field);
    return value === undefined ? undefined : Number(value) + offset;
  };
}

function fieldOf(line: Uint8Array, index: number, delimiter: number): Uint8Array | undefined {
  let start = 0;
  for (let i = 0; i < index; i++) {
    start = line.indexOf(delimiter, start) + 1;
    if (!start) return undefined;
  }
  const end = line.indexOf(delimiter, start);
  return line.subarray(start, end < 0 ? line.length : end);
}

function readColumn(lines: readonly Uint8Array[], { index, dtype }: Column, options: VocabularyOptions): Tensor {
  if (index === LINE_NUMBER && dtype !== 'int64')
    throw invalidArgument(`line numbers are int64, but the table wants ${dtype}`);
  if (index === WHOLE_LINE && dtype.startsWith('float')) throw invalidArgument(`a whole line cannot be ${dtype}`);
  const parse = fieldParser(dtype, options.offset);
  const column = Tensor.allocate(dtype, [lines.length]);
  const elements = column.elements as unknown[];
  lines.forEach((line, i) => {
    const field = index < 0 ? line : fieldOf(line, index, options.delimiter);
    const value = index === LINE_NUMBER ? BigInt(i + options.offset) : field && parse(field);
    if (value === undefined) {
      const fault = field ? `has no ${dtype} where one is expected` : `has no column ${index}`;
      throw invalidArgument(`line ${i + 1} ${fault}: ${JSON.stringify(decodeText(line.subarray(0, 200)))}`);
    }
    elements[i] = value;
  });
  return column;
}

/** Lines end in LF or CRLF, and the last need not. */
function linesOf(bytes: Uint8Array, limit: number): Uint8Array[] {
  const lines: Uint8Array[] = [];
  for (let start = 0, end = 0; start < bytes.length && lines.length !== limit; start = ++end) {
    while (end < bytes.length && bytes[end] !== LINE_FEED) end++;
    const line = bytes.subarray(start, end > start && bytes[end - 1] === CARRIAGE_RETURN ? end - 1 : end);
    if (line.length) pushElement(lines, line);
    else if (end < bytes.length) throw invalidArgument(`line ${lines.length + 1} is empty`);
  }
  return lines;
}

/** A vector for each column. */
export function readVocabulary(bytes: Uint8Array, columns: readonly Column[], options: VocabularyOptions): Tensor[] {
  const { lineCount } = options;
  // Node's own kind of byte array is slower to cut up.
  const lines = linesOf(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length), lineCount);
  if (lineCount > lines.length)
    throw invalidArgument(`vocab_size is ${lineCount}, but there are ${lines.length} lines`);
  if (!lines.length) throw outOfRange('there are no lines to read');
  return columns.map((column) => readColumn(lines, column, options));
}
