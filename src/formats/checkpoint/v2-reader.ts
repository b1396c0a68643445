// A V2 checkpoint: `<prefix>.index` says where each tensor lies in the shards `<prefix>.data-*`.
import { dataLoss, locate, StatusError, unimplemented } from '../../core/status.js';
import { decodeText, fromByteString } from '../../core/text.js';
import { headOf, withOpenFile, type FileSystem, type OpenFile } from '../../platform/file-system.js';
import { decodeMessage } from '../../proto/codec.js';
import type { BundleEntryProto, BundleHeaderProto } from '../../proto/generated/messages.js';
import { dtypeFromProto } from '../../proto/tensor-proto.js';
import { refuseFailedDownload } from '../identify.js';
import { sliceFromProto, sliceKey, wholeSlice, type Slice } from './slices.js';
import { storedShape, type StoredPiece, type StoredTensor } from './stored.js';
import { Table } from './table.js';
import { readData, readDataInPieces } from './v2-data.js';

export const BUNDLE_VERSION = 1;
const BIG_ENDIAN = 1;

const padded = (n: number): string => (n < 0 ? `-${String(-n).padStart(4, '0')}` : String(n).padStart(5, '0'));
export const shardSuffix = (shard: number, count: number): string => `-${padded(shard)}-of-${padded(count)}`;
export const indexPath = (prefix: string): string => `${prefix}.index`;
export const shardPath = (prefix: string, shard: number, count: number): string =>
  `${prefix}.data${shardSuffix(shard, count)}`;

export interface BundleIndex {
  readonly header: BundleHeaderProto;
  /** By table key. */
  readonly entries: ReadonlyMap<string, BundleEntryProto>;
}

export function readIndex(files: FileSystem, prefix: string): BundleIndex {
  const path = indexPath(prefix);
  const [first, ...rest] = withOpenFile(files, path, (file) => new Table(file, path).entries());
  try {
    if (first?.[0] !== '') throw dataLoss('it has no header');
    const header = decodeMessage('BundleHeaderProto', first[1], 'DATA_LOSS');
    const needed = header.version?.minConsumer ?? 0;
    if (needed > BUNDLE_VERSION) throw unimplemented(`it needs a reader of version ${needed}`);
    const entries = rest.map(([key, value]) => [key, decodeMessage('BundleEntryProto', value, 'DATA_LOSS')] as const);
    return { header, entries: new Map(entries) };
  } catch (error) {
    throw locate(error, path);
  }
}

/** The least length of each shard that holds data. */
export function shardLengths({ header, entries }: BundleIndex, prefix: string): Map<number, number> {
  const ends = new Map<number, number>();
  for (const { shardId, offset, size, slices } of entries.values()) {
    if (slices.length) continue;
    if (shardId < 0 || shardId >= header.numShards || offset < 0 || size < 0)
      throw dataLoss(`${indexPath(prefix)} is damaged: an entry lies outside the shards`);
    ends.set(shardId, Math.max(ends.get(shardId) ?? 0, Number(offset + size)));
  }
  return ends;
}

/** Opens every shard that holds data, and checks that it is long enough. */
function openShards(index: BundleIndex, prefix: string, open: (path: string) => OpenFile): Map<number, OpenFile> {
  const shards = new Map<number, OpenFile>();
  for (const [id, end] of shardLengths(index, prefix)) {
    const path = shardPath(prefix, id, index.header.numShards);
    const file = open(path);
    if (file.size < end) {
      refuseFailedDownload(headOf(file), path);
      throw dataLoss(`${path} is truncated: it has ${file.size} bytes of ${end}`);
    }
    shards.set(id, file);
  }
  return shards;
}

export function readV2(files: FileSystem, prefix: string, open: (path: string) => OpenFile): Map<string, StoredTensor> {
  const index = readIndex(files, prefix);
  const { header, entries } = index;
  const shards = openShards(index, prefix, open);

  const pieceOf = (name: string, slice: Slice, entry: BundleEntryProto | undefined): StoredPiece => ({
    slice,
    read(room) {
      if (!entry || entry.slices.length) throw dataLoss(`${indexPath(prefix)} lacks a slice of '${name}'`);
      const shard = shards.get(entry.shardId)!;
      const path = shardPath(prefix, entry.shardId, header.numShards);
      const shape = storedShape(entry.shape, name, indexPath(prefix));
      try {
        return readData(shard, entry, dtypeFromProto(entry.dtype), shape, header.endianness === BIG_ENDIAN, room);
      } catch (error) {
        // What stands in for a small shard may be longer than it.
        if (error instanceof StatusError && error.code === 'DATA_LOSS') refuseFailedDownload(headOf(shard), path);
        throw locate(error, `'${name}' in ${path}`);
      }
    },
  });

  const tensors = new Map<string, StoredTensor>();
  for (const [key, entry] of entries) {
    if (key.startsWith('\0')) continue;
    const name = decodeText(fromByteString(key));
    const shape = storedShape(entry.shape, name, indexPath(prefix));
    const pieces = entry.slices.length
      ? entry.slices.map(sliceFromProto).map((slice) => pieceOf(name, slice, entries.get(sliceKey(name, slice))))
      : [pieceOf(name, wholeSlice(shape), entry)];
    const liesAsInMemory = !entry.slices.length && header.endianness !== BIG_ENDIAN;
    const readInPieces: StoredTensor['readInPieces'] = liesAsInMemory
      ? (room) => readDataInPieces(shards.get(entry.shardId)!, entry, room)
      : undefined;
    tensors.set(name, { dataType: entry.dtype, shape, pieces, readInPieces });
  }
  return tensors;
}
