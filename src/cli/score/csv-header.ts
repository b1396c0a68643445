// Finds a CSV file's header, under any title, and its separator: those that name the most of the model's fields.
import { parse } from 'csv-parse/sync';
import { isFullyDefined, sizeOf } from '../../core/shape.js';
import { invalidArgument, locate } from '../../core/status.js';
import { isNumeral } from './csv-cells.js';
import type { Binding, Fields } from './fields.js';
import { excerpt, listed } from './words.js';

export interface Header {
  /** Counted from 1. */
  readonly line: number;
  readonly delimiter: string;
  readonly columns: readonly string[];
  /** Spaces around the names show that the spaces around values are layout too. */
  readonly isPadded: boolean;
}

const DELIMITERS = [',', ';', '\t', '|'];

function readingsOf(text: string, line: number): Header[] {
  return DELIMITERS.flatMap((delimiter) => {
    try {
      const [cells] = parse(text, { delimiter, relax_quotes: true });
      const isPadded = cells.length > 1 && cells.slice(1).every((cell) => cell.startsWith(' '));
      const [names] = isPadded ? parse(text, { delimiter, trim: true }) : [cells];
      return [{ line, delimiter, columns: names.map((name) => name.trim()), isPadded }];
    } catch {
      return [];
    }
  }).sort((a, b) => b.columns.length - a.columns.length);
}

/** A model with one vector of numbers as its input takes as many columns, whatever their names, in their order. */
function bindInOrder(readings: readonly Header[], fields: Fields): [Header, Binding] | undefined {
  const { only } = fields;
  if (!only || only.dtype === 'string' || !isFullyDefined(only.shape) || sizeOf(only.shape) < 2) return undefined;
  for (const header of readings) {
    const positions = header.columns.flatMap((column, i) => (fields.isExcluded(column) ? [] : [i]));
    if (positions.length !== sizeOf(only.shape)) continue;
    const names = positions.map((i) => header.columns[i]);
    // pandas numbers the columns of a bare array.
    if (names.some(isNumeral) && names.some((name, i) => name !== String(i))) return undefined;
    fields.notes.add(`'${only.name}' is made of the columns ${listed(names)}, in that order`);
    return [header, { sources: new Map([[only, positions]]), kept: fields.keptIn(header.columns) }];
  }
  return undefined;
}

function bindByName(readings: readonly Header[], fields: Fields): [Header, Binding] | undefined {
  const scores = readings.map(({ columns }) => columns.filter((column) => fields.match(column)).length);
  const best = Math.max(0, ...scores);
  if (!best) return undefined;
  const header = readings[scores.indexOf(best)];
  try {
    return [header, fields.bind(header.columns)];
  } catch (error) {
    throw locate(error, `line ${header.line}`);
  }
}

/** `lines` are the first of the file. */
export function findHeader(lines: readonly string[], fields: Fields): [Header, Binding] {
  const readings = lines.flatMap((text, i) => (text.trim() ? readingsOf(text, i + 1) : []));
  const found = bindByName(readings, fields) ?? bindInOrder(readings, fields);
  if (!found) {
    const shape = fields.only?.shape ?? null;
    const size = isFullyDefined(shape) ? sizeOf(shape) : 1;
    throw invalidArgument(
      `there is no header that names ${fields.names}${size > 1 ? `, or that has ${size} names` : ''}; ` +
        `the file starts with ${excerpt(lines.find((text) => text.trim()) ?? '')}. Add a header with commas, ` +
        'semicolons or tabs, or use --column NAME=COLUMN, --keep or --ignore',
    );
  }
  const [{ line, columns }, { kept }] = found;
  if (kept.includes(-1))
    throw invalidArgument(`there is no column '${fields.keep[kept.indexOf(-1)]}' to keep, only ${listed(columns)}`);
  if (readings[0].line < line) fields.notes.add(`the header is line ${line}; what is above it was passed over`);
  return found;
}
