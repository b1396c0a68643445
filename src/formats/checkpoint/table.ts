// LevelDB's sorted table of keys and values, in which checkpoints are kept.
import { BinaryReader, BinaryWriter } from '@bufbuild/protobuf/wire';
import Snappy from 'snappyjs';
import { HEAP_COST } from '../../core/census.js';
import { checkDecompressedBytes } from '../../core/limits.js';
import { charge, checkDeadline, currentLimits } from '../../core/meter.js';
import { dataLoss, messageOf, StatusError } from '../../core/status.js';
import { byteString, concatBytes, fromByteString } from '../../core/text.js';
import { headOf, readRange, type OpenFile } from '../../platform/file-system.js';
import { hasMagic, uint32Bytes, viewOf } from '../bytes.js';
import { crc32c, maskCrc } from '../checksum.js';
import { refuseFailedDownload } from '../identify.js';

/** Keys are byte strings, one character for each byte, and so sort as bytes do. */
export type TableEntry = readonly [key: string, value: Uint8Array];

const MAGIC = '\x57\xfb\x80\x8b\x24\x75\x47\xdb';
const FOOTER_SIZE = 48;
/** After each block: its compression, then its checksum. */
const TRAILER_SIZE = 5;
const [UNCOMPRESSED, SNAPPY] = [0, 1];
/** Snappy's densest instruction turns 3 bytes into 64. */
const MAX_SNAPPY_RATIO = 22;
const BLOCK_SIZE = 256 * 1024;
const RESTART_INTERVAL = 16;

interface BlockHandle {
  readonly offset: number;
  readonly size: number;
}

const readHandle = (reader: BinaryReader): BlockHandle => ({
  offset: Number(reader.uint64()),
  size: Number(reader.uint64()),
});

function entriesOf(block: Uint8Array): TableEntry[] {
  const restarts = viewOf(block).getUint32(block.length - 4, true);
  const end = block.length - 4 * (restarts + 1);
  if (end < 0) throw new Error('a block is too short');
  const reader = new BinaryReader(block);
  const take = (length: number): Uint8Array => block.subarray(reader.pos, (reader.pos += length));
  const entries: TableEntry[] = [];
  for (let key = ''; reader.pos < end;) {
    const [shared, own, valueLength] = [reader.uint32(), reader.uint32(), reader.uint32()];
    if (shared > key.length || reader.pos + own + valueLength > end) throw new Error('an entry overruns its block');
    // A key may repeat most of the one before for a few bytes, so keys can take far more than their file.
    charge(0, shared + own + 2 * HEAP_COST.view);
    key = key.slice(0, shared) + byteString(take(own));
    entries.push([key, take(valueLength)]);
  }
  return entries;
}

function uncompress(block: Uint8Array): Uint8Array {
  const size = Math.min(new BinaryReader(block).uint32(), block.length * MAX_SNAPPY_RATIO);
  checkDecompressedBytes(size, currentLimits());
  charge(size);
  return Snappy.uncompress(block, size);
}

export function isTable(file: OpenFile): boolean {
  return file.size >= FOOTER_SIZE && hasMagic(readRange(file, file.size - MAGIC.length, MAGIC.length), MAGIC);
}

export class Table {
  /** Each block, with a key that is not before any of its own and is before those of the next. */
  readonly #blocks: readonly (readonly [string, BlockHandle])[];

  constructor(
    private readonly file: OpenFile,
    private readonly path: string,
  ) {
    if (!isTable(file)) {
      refuseFailedDownload(headOf(file), path);
      throw dataLoss(`${path} is truncated, or is not a checkpoint: it does not end as one does`);
    }
    this.#blocks = this.#checked(() => {
      const footer = new BinaryReader(readRange(file, file.size - FOOTER_SIZE, FOOTER_SIZE));
      const [, index] = [readHandle(footer), readHandle(footer)];
      return this.#read(index).map(([key, value]) => [key, readHandle(new BinaryReader(value))]);
    });
  }

  entries(): TableEntry[] {
    return this.#checked(() => this.#blocks.flatMap(([, handle]) => this.#read(handle)));
  }

  get(key: string): Uint8Array | undefined {
    const block = this.#blocks.find(([last]) => key <= last);
    return block && this.#checked(() => this.#read(block[1])).find((entry) => entry[0] === key)?.[1];
  }

  #checked<T>(read: () => T): T {
    try {
      return read();
    } catch (error) {
      throw error instanceof StatusError ? error : dataLoss(`${this.path} is damaged: ${messageOf(error)}`);
    }
  }

  #read({ offset, size }: BlockHandle): TableEntry[] {
    checkDeadline();
    if (offset + size + TRAILER_SIZE > this.file.size) throw new Error('a block lies past the end of the file');
    const stored = readRange(this.file, offset, size + TRAILER_SIZE);
    if (maskCrc(crc32c(stored.subarray(0, size + 1))) !== viewOf(stored).getUint32(size + 1, true))
      throw new Error(`the checksum of the block at byte ${offset} does not match`);
    const block = stored.subarray(0, size);
    if (stored[size] === SNAPPY) return entriesOf(uncompress(block));
    if (stored[size] !== UNCOMPRESSED) throw new Error(`a block has the unknown compression ${stored[size]}`);
    return entriesOf(block);
  }
}

/** A key is written as what it adds to the one before, but in full at every `interval`th entry. */
function encodeBlock(entries: readonly TableEntry[], interval: number): Uint8Array {
  const restarts = [0];
  let size = 0;
  const parts = entries.map(([key, value], i) => {
    let shared = 0;
    if (i % interval) while (shared < key.length && key[shared] === entries[i - 1][0][shared]) shared++;
    else if (i) restarts.push(size);
    const lengths = new BinaryWriter()
      .uint32(shared)
      .uint32(key.length - shared)
      .uint32(value.length);
    const part = lengths
      .raw(fromByteString(key.slice(shared)))
      .raw(value)
      .finish();
    size += part.length;
    return part;
  });
  return concatBytes([...parts, ...[...restarts, restarts.length].map(uint32Bytes)]);
}

/** The shortest key that is not before `key`. */
const successorOf = (key: string): string =>
  key.replace(/([^\xff])[^]*/, (_, first: string) => String.fromCharCode(first.charCodeAt(0) + 1));

/** The parts of a file that holds `entries`, whose keys must differ. */
export function encodeTable(entries: Iterable<TableEntry>): Uint8Array[] {
  const parts: Uint8Array[] = [];
  let offset = 0;
  const append = (blockEntries: readonly TableEntry[], interval = 1): Uint8Array => {
    const block = encodeBlock(blockEntries, interval);
    const compression = Uint8Array.of(UNCOMPRESSED);
    parts.push(block, compression, uint32Bytes(maskCrc(crc32c(compression, crc32c(block)))));
    const handle = new BinaryWriter().uint64(offset).uint64(block.length).finish();
    offset += block.length + TRAILER_SIZE;
    return handle;
  };

  const sorted = [...entries].sort(([a], [b]) => (a < b ? -1 : 1));
  const index: TableEntry[] = [];
  let [start, size] = [0, 0];
  sorted.forEach(([key, value], i) => {
    size += key.length + value.length;
    const isLast = i === sorted.length - 1;
    if (size < BLOCK_SIZE && !isLast) return;
    index.push([isLast ? successorOf(key) : key, append(sorted.slice(start, i + 1), RESTART_INTERVAL)]);
    [start, size] = [i + 1, 0];
  });

  const footer = new Uint8Array(FOOTER_SIZE);
  footer.set(concatBytes([append([]), append(index)]));
  footer.set(fromByteString(MAGIC), FOOTER_SIZE - MAGIC.length);
  return [...parts, footer];
}
