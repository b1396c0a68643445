// Scored rows as JSON Lines or CSV.
import { base64Encode } from '@bufbuild/protobuf/wire';
import { formatShape, range, sameShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { jsonOf, jsonReader } from '../json.js';
import type { ScoredRow } from './batches.js';
import { isNumeral } from './csv-cells.js';

/** Gives a row's text, and before the first row any header. */
export type RowWriter = (row: ScoredRow) => string;

/** The values of a tf.Example, as `jsonOf` writes a tensor's. */
function plain(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(plain);
  if (value instanceof Uint8Array) return { b64: base64Encode(value) };
  return typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))
    ? String(value)
    : (value ?? null);
}

export function jsonWriter(keep: readonly string[]): RowWriter {
  return ({ kept, outputs }) => {
    const members = [
      ...keep.map((name, i) => [name, plain(kept[i])]),
      ...outputs.map(([name, tensor]) => [name, jsonOf(tensor)]),
    ];
    return `{${members.map(([name, value]) => `${JSON.stringify(name)}:${JSON.stringify(value)}`).join(',')}}\n`;
  };
}

/** An apostrophe keeps a spreadsheet from running the text as a formula. */
function textCell(text: string): string {
  const safe = /^(\s*[=+\-@]|[\t\r\n])/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]|^\s|\s$|^$/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function cellOf(value: unknown, isText: boolean): string {
  if (value === null) return '';
  if (typeof value === 'object') return textCell(JSON.stringify(value));
  return isText ? textCell(String(value)) : String(value);
}

const titlesOf = ([name, { size }]: readonly [string, Tensor]): string[] =>
  size === 1 ? [name] : range(size).map((i) => `${name}[${i}]`);

export function csvWriter(keep: readonly string[]): RowWriter {
  let shapes: Shape[] | undefined;
  return ({ place, kept, outputs }) => {
    const header = shapes ? '' : `${[...keep, ...outputs.flatMap(titlesOf)].map(textCell).join(',')}\n`;
    shapes ??= outputs.map(([, { shape }]) => shape);
    const cells = kept.map(plain).map((value) => cellOf(value, !isNumeral(String(value))));
    outputs.forEach(([name, tensor], i) => {
      if (!sameShape(tensor.shape, shapes![i])) {
        throw invalidArgument(
          `${place}: output '${name}' has shape ${formatShape(tensor.shape)}, but ${formatShape(shapes![i])} in the ` +
            'first row. CSV has fixed columns: write .jsonl instead',
        );
      }
      const read = jsonReader(tensor);
      for (let k = 0; k < tensor.size; k++) cells.push(cellOf(read(k), tensor.dtype === 'string'));
    });
    return `${header}${cells.join(',')}\n`;
  };
}
