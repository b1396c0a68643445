// Decodes messages that hold graphs. Most nodes have the same attrs as some other, byte for byte, and then share one
// record of them: that saves much of the time and the memory, and lets them be checked once.
import { fromBinary, ScalarType, type DescField, type DescMessage, type Message } from '@bufbuild/protobuf';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { byteString } from '../core/text.js';
import type { NodeDef } from './generated/messages.js';

/** For each message on the way to a `NodeDef`, the fields that lead there. */
const WAYS_TO_NODES: Readonly<Record<string, readonly string[] | undefined>> = {
  SavedModel: ['metaGraphs'],
  MetaGraphDef: ['graphDef'],
  GraphDef: ['node', 'library'],
  FunctionDefLibrary: ['function'],
  FunctionDef: ['nodeDef'],
};

/** The first bytes of the fields that are a node's own, which writers put first. */
const [NAME, OP, INPUT, DEVICE] = [0x0a, 0x12, 0x1a, 0x22];
/** Longer attrs are seldom repeated. */
const MAX_SHARED_BYTES = 512;

const variants = new WeakMap<DescMessage, DescMessage>();

/** A schema that leaves each node as its bytes. */
function withRawNodes(schema: DescMessage): DescMessage {
  const ways = WAYS_TO_NODES[schema.name];
  if (!ways) return schema;
  const vary = (field: DescField): object => {
    if (!ways.includes(field.localName)) return field;
    if (field.message!.name !== 'NodeDef') return { ...field, message: withRawNodes(field.message!) };
    return { ...field, listKind: 'scalar', scalar: ScalarType.BYTES, message: undefined };
  };
  if (!variants.has(schema)) variants.set(schema, { ...schema, fields: schema.fields.map(vary) as DescField[] });
  return variants.get(schema)!;
}

class NodeReader {
  readonly #reader: BinaryReader;
  readonly #tails = new Map<string, NodeDef>();

  constructor(private readonly source: Uint8Array) {
    this.#reader = new BinaryReader(source);
  }

  /** Puts the nodes in the place of their bytes. `depthLeft` is how deeply the message's fields may nest. */
  complete(schema: DescMessage, message: Message, depthLeft: number): void {
    const fields = message as unknown as Record<string, unknown>;
    for (const name of WAYS_TO_NODES[schema.name] ?? []) {
      const inner = schema.field[name].message!;
      if (inner.name === 'NodeDef')
        fields[name] = (fields[name] as Uint8Array[]).map((bytes) => this.#node(inner, bytes, depthLeft));
      else for (const child of [fields[name] ?? []].flat()) this.complete(inner, child as Message, depthLeft - 1);
    }
  }

  #node(schema: DescMessage, bytes: Uint8Array, recursionLimit: number): NodeDef {
    const { source } = this;
    const reader = this.#reader;
    const end = (reader.pos = bytes.byteOffset - source.byteOffset) + bytes.length;
    const text = (tag: number): string | undefined => {
      if (reader.pos >= end || source[reader.pos] !== tag) return undefined;
      reader.pos++;
      return reader.string(true);
    };
    const name = text(NAME) ?? '';
    const op = text(OP) ?? '';
    const input: string[] = [];
    for (let next; (next = text(INPUT)) !== undefined;) input.push(next);
    const device = text(DEVICE) ?? '';
    if (reader.pos <= end) {
      const tail = this.#tail(schema, source.subarray(reader.pos, end), recursionLimit);
      if (!tail.name && !tail.op && !tail.input.length && !tail.device) return { ...tail, name, op, input, device };
    }
    // Its fields are in another order, or it is damaged.
    return fromBinary(schema, bytes, { recursionLimit }) as NodeDef;
  }

  #tail(schema: DescMessage, bytes: Uint8Array, recursionLimit: number): NodeDef {
    const key = bytes.length <= MAX_SHARED_BYTES ? recursionLimit + ' ' + byteString(bytes) : '';
    const tail = this.#tails.get(key) ?? (fromBinary(schema, bytes, { recursionLimit }) as NodeDef);
    if (key) this.#tails.set(key, tail);
    return tail;
  }
}

/** As the library's `fromBinary`. The `attr` of a node must not be changed. */
export function fromBinarySharingAttrs(schema: DescMessage, bytes: Uint8Array, recursionLimit: number): Message {
  const message = fromBinary(withRawNodes(schema), bytes, { recursionLimit });
  if (WAYS_TO_NODES[schema.name]) new NodeReader(bytes).complete(schema, message, recursionLimit - 1);
  return message;
}
