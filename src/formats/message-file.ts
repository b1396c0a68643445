// Files that hold one protobuf message, in binary or as text.
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { currentLimits } from '../core/meter.js';
import { dataLoss, invalidArgument, locate, messageOf } from '../core/status.js';
import { decodeMessage, parseText, refuseDeepNesting, type MessageName } from '../proto/codec.js';
import { chargeTextMessage } from '../proto/footprint.js';
import type { Messages } from '../proto/generated/messages.js';
import { onnxFile, refuseForeignFile } from './identify.js';

/** A binary message has a control character among its first tags and lengths. */
export const isText = (bytes: Uint8Array): boolean =>
  bytes.subarray(0, 4096).every((byte) => byte >= 0x20 || (byte >= 0x09 && byte <= 0x0d));

/** More kinds of fields than any message has. */
const MAX_OUTLINED = 64;

interface Outline {
  /** The wire type of each top-level field. */
  readonly fields: ReadonlyMap<number, WireType>;
  readonly truncated: boolean;
}

function outlineOf(bytes: Uint8Array): Outline {
  const reader = new BinaryReader(bytes);
  const fields = new Map<number, WireType>();
  try {
    while (reader.pos < reader.len) {
      const [number, type] = reader.tag();
      if (fields.size < MAX_OUTLINED) fields.set(number, type);
      reader.skip(type, number);
    }
  } catch {
    // TensorFlow's files have few top-level fields; anything else is not one of them cut short.
    return { fields, truncated: reader.pos > reader.len && [...fields.keys()].every((number) => number <= 8) };
  }
  return { fields, truncated: false };
}

/** Tells a SavedModel from a graph, whatever the file is called. */
export function isSavedModelFile(head: Uint8Array): boolean {
  if (isText(head)) return /^\s*(saved_model_schema_version|meta_graphs)\b/m.test(new TextDecoder().decode(head));
  return head[0] === 0x08 && head[1] === 1;
}

function decodeBinary<N extends MessageName>(name: N, bytes: Uint8Array, path: string): Messages[N] {
  const { fields, truncated } = outlineOf(bytes);
  // An ONNX file starts with its version, and has its graph in field 7.
  if (fields.get(1) === WireType.Varint && fields.get(7) === WireType.LengthDelimited) throw onnxFile(path);
  if (truncated)
    throw dataLoss(`${path} is truncated: it ends after ${bytes.length} bytes, in the middle of a ${name}`);
  try {
    return decodeMessage(name, bytes, 'DATA_LOSS');
  } catch (error) {
    throw locate(error, path);
  }
}

function decodeTextFormat<N extends MessageName>(name: N, bytes: Uint8Array, path: string): Messages[N] {
  try {
    chargeTextMessage(bytes);
  } catch (error) {
    throw locate(error, path);
  }
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    return parseText(name, text, currentLimits().nestingDepth);
  } catch (error) {
    refuseDeepNesting(error, name);
    const reason = messageOf(error);
    if (/end of input|\bEOF\b|unterminated/i.test(reason)) throw dataLoss(`${path} is truncated: ${reason}`);
    throw invalidArgument(`${path} is not a ${name} in text format: ${reason}`);
  }
}

/** Bytes fields of the result are views of `bytes`. `path` is for errors. */
export function decodeMessageFile<N extends MessageName>(name: N, bytes: Uint8Array, path: string): Messages[N] {
  refuseForeignFile(bytes, path);
  return isText(bytes) ? decodeTextFormat(name, bytes, path) : decodeBinary(name, bytes, path);
}
