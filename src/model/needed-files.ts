// What a saved_model.pb says of the files beside it, read without the cost of decoding its graphs.
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { concatBytes } from '../core/text.js';
import { decodeMessageFile, isText } from '../formats/message-file.js';
import { decodeMessage } from '../proto/codec.js';
import type { MetaGraphDef } from '../proto/generated/messages.js';
import { assetDefsOf } from './source.js';

const META_GRAPHS = 2;
/** The numbers of `saver_def`, `collection_def` and `asset_file_def`. */
const NEEDED_FIELDS = [3, 4, 6];

function* fieldsOf(bytes: Uint8Array): Generator<{ number: number; whole: Uint8Array; content: Uint8Array }> {
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len;) {
    const start = reader.pos;
    const [number, type] = reader.tag();
    const content = type === WireType.LengthDelimited ? reader.bytes() : reader.skip(type, number);
    yield { number, whole: bytes.subarray(start, reader.pos), content };
  }
}

function outlinesOf(bytes: Uint8Array, path: string): MetaGraphDef[] {
  if (isText(bytes)) return decodeMessageFile('SavedModel', bytes, path).metaGraphs;
  return [...fieldsOf(bytes)]
    .filter(({ number }) => number === META_GRAPHS)
    .map(({ content }) => [...fieldsOf(content)].filter(({ number }) => NEEDED_FIELDS.includes(number)))
    .map((fields) => decodeMessage('MetaGraphDef', concatBytes(fields.map(({ whole }) => whole))));
}

export function needsOfSavedModel(bytes: Uint8Array, path: string): { assets: string[]; hasSaver: boolean } {
  try {
    const outlines = outlinesOf(bytes, path);
    return {
      assets: [...new Set(outlines.flatMap(assetDefsOf).map(({ filename }) => filename))],
      hasSaver: outlines.some(({ saverDef }) => saverDef?.restoreOpName),
    };
  } catch {
    // The loader reads the file next, and says better what is wrong with it.
    return { assets: [], hasSaver: false };
  }
}
