// The rows of a CSV file.
import { CsvError, parse, type Options } from 'csv-parse';
import { invalidArgument, locate } from '../../core/status.js';
import { through } from '../../platform/streams.js';
import { count } from '../text.js';
import { cellValue } from './csv-cells.js';
import { findHeader, type Header } from './csv-header.js';
import type { Binding, Field, Fields, Row } from './fields.js';
import { LINE_BREAK, MAX_ROW_LENGTH, textOf } from './lines.js';

/** How far down the header may be. */
const MAX_HEADER_LINE = 30;

interface CsvRecord {
  readonly line: number;
  readonly cells: readonly string[];
}

const breaksIn = (text: string): number => text.match(LINE_BREAK)?.length ?? 0;

async function headOf(texts: AsyncIterator<string>): Promise<string> {
  let head = '';
  for (let breaks = 0; breaks <= MAX_HEADER_LINE && head.length < MAX_ROW_LENGTH;) {
    const next = await texts.next();
    if (next.done) break;
    head += next.value;
    breaks += breaksIn(next.value);
  }
  return head;
}

/** The records under the header that are not blank. `texts` starts at the header. */
async function* recordsOf(texts: AsyncIterable<string>, header: Header): AsyncGenerator<CsvRecord> {
  let next = header.line;
  // The parser's own count takes a CRLF within quotes for two lines.
  const numbered = ({ record: cells, raw }: { record: string[]; raw: string }): CsvRecord | null => {
    const line = next;
    next += cells.reduce((lines, cell) => lines + breaksIn(cell), 1);
    const isEmptyText = header.columns.length === 1 && raw.includes('"');
    return line > header.line && (isEmptyText || cells.some((cell) => cell.trim())) ? { line, cells } : null;
  };
  const parser = parse({
    delimiter: header.delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    trim: header.isPadded,
    relax_column_count: true,
    max_record_size: MAX_ROW_LENGTH,
    raw: true,
    on_record: numbered as unknown as Options['on_record'],
  });
  try {
    yield* through<CsvRecord>(texts, parser);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const isOpen = ['CSV_QUOTE_NOT_CLOSED', 'CSV_MAX_RECORD_SIZE'].includes(error.code);
    throw invalidArgument(
      `line ${next}: ${isOpen ? 'a quote is never closed' : 'a quote is out of place: quote the whole cell, and double the quotes in it'}`,
    );
  }
}

function rowOf(
  { line, cells }: CsvRecord,
  { columns, delimiter }: Header,
  binding: Binding,
  decimalComma: boolean,
): Row {
  const place = `line ${line}`;
  // Some programs end every line with a separator.
  const width = columns.findLastIndex(Boolean) + 1;
  if (cells.length < width || cells.slice(columns.length).some((cell) => cell.trim())) {
    const hint = cells.length > width ? `; a value with '${delimiter}' in it needs quotes` : '';
    throw invalidArgument(`${place}: it has ${count(cells.length, 'cell')}, but the header has ${width}${hint}`);
  }
  const valueAt = (position: number, field: Field): unknown => {
    try {
      return cellValue(cells[position], field, decimalComma);
    } catch (error) {
      throw locate(error, `${place}: column '${columns[position]}'`);
    }
  };
  const values = new Map<Field, unknown>();
  for (const [field, positions] of binding.sources) {
    const parts = positions.map((position) => valueAt(position, field));
    // A list whose length varies leaves its last columns empty.
    if (field.isFeature) while (parts.length > 1 && parts.at(-1) === null) parts.pop();
    if (parts.includes(null) && (parts.length > 1 || !field.isFeature))
      throw invalidArgument(`${place}: column '${columns[positions[parts.indexOf(null)]]}' is empty`);
    values.set(field, parts.length > 1 ? parts : parts[0]);
  }
  return { place, values, kept: binding.kept.map((position) => cells[position]) };
}

export async function* csvRows(
  content: AsyncIterable<Uint8Array>,
  fields: Fields,
  decimalComma: boolean,
): AsyncGenerator<Row> {
  const texts = textOf(content);
  const head = await headOf(texts);
  const lines = head.split(/(?<=\n|\r(?!\n))/, MAX_HEADER_LINE);
  const [header, binding] = findHeader(
    lines.map((line) => line.replace(LINE_BREAK, '')),
    fields,
  );
  async function* fromHeader(): AsyncGenerator<string> {
    yield head.slice(lines.slice(0, header.line - 1).join('').length);
    yield* texts;
  }
  for await (const record of recordsOf(fromHeader(), header)) yield rowOf(record, header, binding, decimalComma);
}
