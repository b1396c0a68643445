// Rows that name their own values: JSON Lines, and the examples of a TFRecord file.
import { invalidArgument, locate } from '../../core/status.js';
import { decodeExample } from '../../formats/example-object.js';
import { unframeRecords } from '../../formats/tfrecord.js';
import { parseJson } from '../json.js';
import type { Binding, Fields, Row } from './fields.js';
import { linesOf, textOf } from './lines.js';

/** Rows mostly repeat the names of the row before, so their binding is kept. */
function rowMaker(fields: Fields): (place: string, object: object) => Row {
  let last: { names: string[]; binding: Binding } | undefined;
  return (place, object) => {
    const [names, cells] = [Object.keys(object), Object.values(object) as unknown[]];
    if (last?.names.length !== names.length || last.names.some((name, i) => name !== names[i]))
      last = { names, binding: fields.bind(names) };
    const values = [...last.binding.sources].map(
      ([field, positions]) =>
        [field, positions.length > 1 ? positions.map((i) => cells[i]) : cells[positions[0]]] as const,
    );
    return { place, values: new Map(values), kept: last.binding.kept.map((i) => cells[i]) };
  };
}

export async function* jsonRows(content: AsyncIterable<Uint8Array>, fields: Fields): AsyncGenerator<Row> {
  const rowOf = rowMaker(fields);
  function parse(place: string, line: string): Row {
    if (/^\s*(\[|\{|.*[\]}],)\s*$/.test(line))
      throw invalidArgument('this is one JSON value over several lines; JSON Lines has a whole row on each line');
    const value = parseJson(line);
    const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
    if (isObject && Object.keys(value).join() !== 'b64') return rowOf(place, value);
    if (!fields.only) throw invalidArgument(`each line must be one JSON object, with ${fields.names}`);
    return { place, values: new Map([[fields.only, value]]), kept: fields.keep.map(() => undefined) };
  }
  let number = 0;
  for await (const line of linesOf(textOf(content))) {
    const place = `line ${++number}`;
    try {
      if (line.trim()) yield parse(place, line);
    } catch (error) {
      throw locate(error, place);
    }
  }
}

export async function* recordRows(content: AsyncIterable<Uint8Array>, fields: Fields): AsyncGenerator<Row> {
  const rowOf = rowMaker(fields);
  const { exampleInput, inputs, keep } = fields;
  function parse(place: string, record: Uint8Array): Row {
    const example = !exampleInput || keep.length ? decodeExample(record) : {};
    const names = Object.keys(example);
    const kept = fields
      .keptIn(names)
      .map((i) => (example[names[i]]?.length === 1 ? example[names[i]][0] : example[names[i]]));
    if (!exampleInput) return { ...rowOf(place, example), kept };
    if (inputs.length > 1)
      throw invalidArgument(`it gives only '${exampleInput.name}': give the other inputs with --input`);
    return { place, values: new Map([[exampleInput, record]]), kept };
  }
  let number = 0;
  for await (const record of unframeRecords(content)) {
    const place = `record ${++number}`;
    try {
      yield parse(place, record);
    } catch (error) {
      throw locate(error, place);
    }
  }
}
