import { formatShape } from '../../core/shape.js';
import { invalidArgument, locate } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { compareBytes, encodeText } from '../../core/text.js';
import { stringsOf } from '../../core/values.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import type { Operand } from '../array/operands.js';
import { substring } from '../text/bytes.js';
import { numberParser, quoted } from '../text/numbers.js';

const QUOTE = 34;
const isLineBreak = (byte: number): boolean => byte === 10 || byte === 13;

/** Splits records into the fields that are selected. */
class FieldSplitter {
  readonly #delimiter: number;
  /** -1 where quotes mean nothing. */
  readonly #quote: number;
  readonly #selected: readonly number[];

  constructor({ field_delim, use_quote_delim, select_cols: selected, OUT_TYPE }: AttrsOf<'DecodeCSV'>) {
    const delimiter = encodeText(field_delim);
    if (delimiter.length !== 1) throw invalidArgument(`field_delim must be one byte, not ${quoted(delimiter)}`);
    if (selected.length && selected.length !== OUT_TYPE.length) {
      throw invalidArgument(`select_cols has ${selected.length} columns, but there are ${OUT_TYPE.length} outputs`);
    }
    if (selected.some((column, i) => column <= (i ? selected[i - 1] : -1))) {
      throw invalidArgument(`select_cols must rise and not be negative, but is [${selected.join(', ')}]`);
    }
    this.#delimiter = delimiter[0];
    this.#quote = use_quote_delim ? QUOTE : -1;
    this.#selected = selected;
  }

  /** Stops after the last selected field, or once it has more than `limit`. */
  split(record: Uint8Array, limit: number): Uint8Array[] {
    const selected = this.#selected;
    const fields: Uint8Array[] = [];
    for (let at = 0, column = 0; at <= record.length && fields.length <= limit; column++) {
      while (at < record.length && isLineBreak(record[at])) at++;
      if (at === record.length && record.at(-1) !== this.#delimiter) break;
      const isQuoted = record[at] === this.#quote;
      const end = isQuoted ? this.#quotedEnd(record, at) : this.#plainEnd(record, at);
      if (!selected.length || selected[fields.length] === column) {
        fields.push(isQuoted ? undoubled(substring(record, at + 1, end - 1)) : substring(record, at, end));
        if (fields.length === selected.length) break;
      }
      if (end === record.length) break;
      at = end + 1;
    }
    return fields;
  }

  #plainEnd(record: Uint8Array, at: number): number {
    for (; at < record.length && record[at] !== this.#delimiter; at++) {
      if (record[at] === this.#quote || isLineBreak(record[at])) {
        throw invalidArgument(`a field without quotes around it has a quote or a line break at byte ${at}`);
      }
    }
    return at;
  }

  #quotedEnd(record: Uint8Array, start: number): number {
    for (let at = start + 1; (at = record.indexOf(QUOTE, at)) >= 0; at += 2) {
      if (at + 1 === record.length || record[at + 1] === this.#delimiter) return at + 1;
      if (record[at + 1] !== QUOTE) throw invalidArgument(`the quote at byte ${at} must be doubled, or end its field`);
    }
    throw invalidArgument(`the quote at byte ${start} is not closed`);
  }
}

/** Turns each pair of quotes into one. */
function undoubled(field: Uint8Array): Uint8Array {
  let quotes = 0;
  return field.includes(QUOTE) ? field.filter((byte) => byte !== QUOTE || ++quotes % 2 === 0) : field;
}

function checkDefaults(defaults: readonly Operand[]): void {
  defaults.forEach(({ shape }, i) => {
    if (!shape?.length || (shape.length === 1 && shape[0] <= 1)) return;
    throw invalidArgument(`the default of field ${i} must be one value or none, but has shape ${formatShape(shape)}`);
  });
}

implementOp('DecodeCSV', {
  shape({ inputs: [records, ...defaults] }) {
    checkDefaults(defaults);
    return defaults.map(() => records.shape);
  },
  kernel({ attrs }, [records, ...defaults]) {
    checkDefaults(defaults);
    const [splitter, missing] = [new FieldSplitter(attrs), encodeText(attrs.na_value)];
    const results = defaults.map(({ dtype }) => Tensor.allocate(dtype, records.shape));
    const parsers = defaults.map(({ dtype }) =>
      dtype === 'string' ? (field: Uint8Array) => field : numberParser(dtype),
    );
    const readRecord = (record: Uint8Array, row: number): void => {
      const fields = splitter.split(record, results.length);
      if (fields.length !== results.length) {
        throw invalidArgument(
          `expected ${results.length} fields, but it has ${fields.length > results.length ? 'more' : fields.length}`,
        );
      }
      fields.forEach((field, i) => {
        const isMissing = !field.length || !compareBytes(field, missing);
        if (isMissing && !defaults[i].size) throw invalidArgument(`field ${i} is required, but missing`);
        const value = isMissing ? defaults[i].elements[0] : parsers[i](field);
        if (value === undefined)
          throw invalidArgument(`field ${i} is not a valid ${results[i].dtype}: ${quoted(field)}`);
        results[i].elements[row] = value;
      });
    };
    stringsOf(records).forEach((record, row) => {
      try {
        readRecord(record, row);
      } catch (error) {
        throw locate(error, `record ${row}`);
      }
    });
    return results;
  },
});
