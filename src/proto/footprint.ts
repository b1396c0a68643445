// What a message will take once it is decoded. Two bytes of a file can become an object of hundreds.
import { ScalarType, type DescField, type DescMessage } from '@bufbuild/protobuf';
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { HEAP_COST } from '../core/census.js';
import { heapShare } from '../core/limits.js';
import { charge, currentLimits } from '../core/meter.js';
import { resourceExhausted } from '../core/status.js';

/** Heap for each byte of a file: in real graphs, and at the worst. */
const [USUAL_RATIO, WORST_RATIO] = [4, 200];
/** A list grows by half at a time, and the engine ends the process when one would pass 2^27 entries. */
const MAX_PACKED_VALUES = 112e6;
const BYTES_PER_NUMBER = 12;
const BYTES_PER_BIGINT = 32;

interface Layout {
  /** Of a message with nothing set. */
  readonly bytes: number;
  readonly fields: ReadonlyMap<number, DescField>;
}

const layouts = new WeakMap<DescMessage, Layout>();

function layoutOf(schema: DescMessage): Layout {
  if (!layouts.has(schema)) {
    const collections = schema.fields.filter(({ fieldKind }) => fieldKind === 'list' || fieldKind === 'map');
    layouts.set(schema, {
      bytes: HEAP_COST.object + HEAP_COST.slot * (schema.members.length + 4 * collections.length),
      fields: new Map(schema.fields.map((field) => [field.number, field])),
    });
  }
  return layouts.get(schema)!;
}

const FIXED_WIDTHS = new Map([
  [ScalarType.FLOAT, 4],
  [ScalarType.DOUBLE, 8],
]);

class Footprint {
  bytes = 0;
  packedValues = 0;
  readonly #reader: BinaryReader;

  constructor(private readonly source: Uint8Array) {
    this.#reader = new BinaryReader(source);
  }

  addMessage(schema: DescMessage, end: number, depthLeft: number): void {
    const { bytes, fields } = layoutOf(schema);
    this.bytes += bytes;
    this.#eachField(end, (number, fieldEnd) => {
      const field = fields.get(number);
      if (field?.fieldKind === 'map') this.#addEntry(field.message, fieldEnd, depthLeft);
      else if (field?.message && depthLeft) this.addMessage(field.message, fieldEnd, depthLeft - 1);
      else if (field?.scalar === ScalarType.STRING) this.bytes += fieldEnd - this.#reader.pos;
      else if (field?.fieldKind === 'list' && field.scalar !== ScalarType.BYTES)
        this.#addPacked(field.scalar, fieldEnd);
      else this.bytes += HEAP_COST.view;
    });
  }

  #addEntry(valueSchema: DescMessage | undefined, end: number, depthLeft: number): void {
    this.bytes += valueSchema ? layoutOf(valueSchema).bytes / 2 : 0;
    this.#eachField(end, (number, fieldEnd) => {
      if (number === 2 && valueSchema && depthLeft) this.addMessage(valueSchema, fieldEnd, depthLeft - 1);
      else this.bytes += fieldEnd - this.#reader.pos;
    });
  }

  #addPacked(type: ScalarType | undefined, end: number): void {
    const width = FIXED_WIDTHS.get(type!);
    let count = width ? (end - this.#reader.pos) / width : 0;
    if (!width) for (let at = this.#reader.pos; at < end; at++) if (this.source[at] < 0x80) count++;
    this.packedValues += count;
    this.bytes +=
      count * (type === ScalarType.INT64 || type === ScalarType.UINT64 ? BYTES_PER_BIGINT : BYTES_PER_NUMBER);
  }

  /** Calls `open` for the fields that have a length. */
  #eachField(end: number, open: (number: number, fieldEnd: number) => void): void {
    const reader = this.#reader;
    while (reader.pos < end) {
      const [number, type] = reader.tag();
      this.bytes += BYTES_PER_BIGINT;
      if (type !== WireType.LengthDelimited) {
        reader.skip(type, number);
        continue;
      }
      const fieldEnd = Math.min(reader.uint32() + reader.pos, reader.len);
      open(number, fieldEnd);
      reader.pos = Math.max(reader.pos, fieldEnd);
    }
  }
}

/** Charges for a binary message before it is decoded. Only one that could come near a limit is looked into. */
export function chargeMessage(schema: DescMessage, bytes: Uint8Array): void {
  const { memoryBytes, nestingDepth } = currentLimits();
  if (bytes.length * WORST_RATIO < Math.min(memoryBytes, heapShare()) / 4) return charge(0, bytes.length * USUAL_RATIO);
  const footprint = new Footprint(bytes);
  try {
    footprint.addMessage(schema, bytes.length, nestingDepth);
  } catch {
    // The decoder stops at the same fault, and names it.
  }
  charge(0, Math.ceil(footprint.bytes));
  if (footprint.packedValues > MAX_PACKED_VALUES)
    throw resourceExhausted(`a ${schema.name} that lists ${footprint.packedValues} numbers is too large to decode`);
}

/** As `chargeMessage`, for the text format, in which a bracket opens each message and a mark comes before each value. */
export function chargeTextMessage(text: Uint8Array): void {
  const costs = new Uint16Array(256).fill(2);
  for (const bracket of '{<') costs[bracket.charCodeAt(0)] = 4 * HEAP_COST.object;
  for (const mark of ':,') costs[mark.charCodeAt(0)] = BYTES_PER_BIGINT;
  let [bytes, quote] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const byte = text[at];
    bytes += quote ? 2 : costs[byte];
    if (quote && byte === 0x5c) at++;
    else if (byte === quote || byte === 0x0a) quote = 0;
    else if (!quote && (byte === 0x22 || byte === 0x27)) quote = byte;
  }
  charge(0, bytes);
}
