import { sameShape } from '../../core/shape.js';
import { invalidArgument, unimplemented } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { missingFile, type FileSystem } from '../../platform/file-system.js';
import { createMessage, encodeMessage } from '../../proto/codec.js';
import type { BundleEntryProto } from '../../proto/generated/messages.js';
import { dtypeToProto, shapeFromProto, shapeToProto } from '../../proto/tensor-proto.js';
import { isWhole, sliceKey, sliceToProto, tableKey } from './slices.js';
import { groupByName, type SavedTensor } from './stored.js';
import { encodeTable, type TableEntry } from './table.js';
import { encodeData } from './v2-data.js';
import { BUNDLE_VERSION, indexPath, readIndex, shardPath } from './v2-reader.js';

function encodeIndex(entries: ReadonlyMap<string, BundleEntryProto>, numShards: number): Uint8Array[] {
  const header = encodeMessage('BundleHeaderProto', { numShards, version: { producer: BUNDLE_VERSION } });
  const rows = [...entries].map(([key, entry]): TableEntry => [key, encodeMessage('BundleEntryProto', entry)]);
  return encodeTable([['', header], ...rows]);
}

/** Writes a V2 checkpoint of one shard. Each file is replaced whole, the index last. */
export function writeV2(files: FileSystem, prefix: string, saved: readonly SavedTensor[]): void {
  const entries = new Map<string, BundleEntryProto>();
  const data: Uint8Array[] = [];
  let offset = 0n;
  const append = (key: string, tensor: Tensor): void => {
    const { bytes, checksum } = encodeData(tensor);
    const [dtype, shape, size] = [dtypeToProto(tensor.dtype), shapeToProto(tensor.shape), BigInt(bytes.length)];
    entries.set(key, createMessage('BundleEntryProto', { dtype, shape, offset, size, crc32c: checksum }));
    data.push(bytes);
    offset += size;
  };
  for (const [name, { dtype, shape, pieces }] of groupByName(saved)) {
    if (isWhole(pieces[0].slice)) {
      append(tableKey(name), pieces[0].tensor);
      continue;
    }
    const slices = pieces.map(({ slice }) => sliceToProto(slice));
    entries.set(
      tableKey(name),
      createMessage('BundleEntryProto', { dtype: dtypeToProto(dtype), shape: shapeToProto(shape), slices }),
    );
    for (const { slice, tensor } of pieces) append(sliceKey(name, slice), tensor);
  }
  files.writeFile(shardPath(prefix, 0, 1), data);
  files.writeFile(indexPath(prefix), encodeIndex(entries, 1));
}

function mergeEntries(key: string, first: BundleEntryProto, second: BundleEntryProto): BundleEntryProto {
  const [a, b] = [first, second].map((entry) => shapeFromProto(entry.shape) ?? []);
  if (!first.slices.length || !second.slices.length || first.dtype !== second.dtype || !sameShape(a, b))
    throw invalidArgument(`${JSON.stringify(key)} is in more than one of the checkpoints`);
  return { ...first, slices: [...first.slices, ...second.slices] };
}

/** Makes one V2 checkpoint of several, whose shards are moved and whose indices are removed. */
export function mergeV2(files: FileSystem, sources: readonly string[], prefix: string): void {
  const entries = new Map<string, BundleEntryProto>();
  const shards: string[] = [];
  for (const source of sources) {
    const { header, entries: own } = readIndex(files, source);
    if (header.endianness) throw unimplemented(`${source} is big-endian, and cannot be merged`);
    const moved = new Map<number, number>();
    for (const [key, entry] of own) {
      if (!entry.slices.length && !moved.has(entry.shardId))
        moved.set(entry.shardId, shards.push(shardPath(source, entry.shardId, header.numShards)) - 1);
      const earlier = entries.get(key);
      entries.set(
        key,
        earlier ? mergeEntries(key, earlier, entry) : { ...entry, shardId: moved.get(entry.shardId) ?? 0 },
      );
    }
  }
  // The index waits beside its place, which also creates the folder, until its shards are there.
  const pending = `${indexPath(prefix)}.pending`;
  const missing = shards.find((shard) => !files.exists(shard));
  if (missing) throw missingFile(missing);
  files.writeFile(pending, encodeIndex(entries, shards.length));
  shards.forEach((shard, i) => files.rename(shard, shardPath(prefix, i, shards.length)));
  for (const source of sources) files.remove(indexPath(source));
  files.rename(pending, indexPath(prefix));
}
