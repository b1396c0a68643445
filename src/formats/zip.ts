// The directory of a zip file is read here because fflate checks neither checksums nor sizes.
import CRC32 from 'crc-32';
import { allocateArray, chargeHeap } from '../core/meter.js';
import { dataLoss, messageOf, resourceExhausted, StatusError, unimplemented } from '../core/status.js';
import { decodeText } from '../core/text.js';
import { hasMagic, viewOf } from './bytes.js';
import { inflateInto, MAX_DEFLATE_RATIO } from './inflate.js';

const END_SIZE = 22;
const MAX_COMMENT = 0xffff;
const ZIP64_LOCATOR_SIZE = 20;
const SEE_ZIP64 = 0xffffffff;
const [STORED, DEFLATED] = [0, 8];

export interface ZipEntry {
  readonly name: string;
  readonly size: number;
  readonly isLink: boolean;
  /** Checks the checksum. The result may be a view of the archive. */
  read(): Uint8Array;
}

export const isZip = (bytes: Uint8Array): boolean => hasMagic(bytes, 'PK\x03\x04') || hasMagic(bytes, 'PK\x05\x06');

export const unpackedSize = (entries: readonly ZipEntry[]): number => entries.reduce((sum, { size }) => sum + size, 0);

function findDirectory(bytes: Uint8Array): { offset: number; count: number } {
  const view = viewOf(bytes);
  const earliest = Math.max(0, bytes.length - END_SIZE - MAX_COMMENT);
  let end = bytes.length - END_SIZE;
  while (end >= earliest && !(bytes[end] === 0x50 && hasMagic(bytes, 'PK\x05\x06', end))) end--;
  if (end < earliest) throw dataLoss('the zip file is truncated: it lacks its directory');
  if (!hasMagic(bytes, 'PK\x06\x07', end - ZIP64_LOCATOR_SIZE))
    return { offset: view.getUint32(end + 16, true), count: view.getUint16(end + 10, true) };
  const wide = (at: number): number => Number(view.getBigUint64(at, true));
  const record = wide(end - ZIP64_LOCATOR_SIZE + 8);
  return { offset: wide(record + 48), count: wide(record + 32) };
}

/** Replaces the fields that say "see zip64" with their values from the extra field. */
function widen(fields: readonly number[], extra: Uint8Array): readonly number[] {
  const view = viewOf(extra);
  for (let at = 0; at + 4 <= extra.length; at += 4 + view.getUint16(at + 2, true)) {
    if (view.getUint16(at, true) !== 1) continue;
    let next = at - 4;
    return fields.map((field) => (field === SEE_ZIP64 ? Number(view.getBigUint64((next += 8), true)) : field));
  }
  return fields;
}

function guarded<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof StatusError ? error : dataLoss(`the zip file is damaged (${messageOf(error)})`);
  }
}

function inflate(stored: Uint8Array, size: number, name: string): Uint8Array {
  if (size > stored.length * MAX_DEFLATE_RATIO) throw dataLoss(`'${name}' is damaged: its size cannot be right`);
  if (size >= 2 ** 32) throw resourceExhausted(`'${name}' is too large to unpack in memory`);
  const content = allocateArray(Uint8Array, size);
  if (inflateInto('raw', stored, content) !== size) throw dataLoss(`'${name}' is damaged: its size is not as stated`);
  return content;
}

export function zipEntries(bytes: Uint8Array): ZipEntry[] {
  const view = viewOf(bytes);
  const short = (at: number): number => view.getUint16(at, true);
  const long = (at: number): number => view.getUint32(at, true);

  function entryAt(at: number): ZipEntry {
    if (!hasMagic(bytes, 'PK\x01\x02', at)) throw new Error('its directory is not where it should be');
    const extra = at + 46 + short(at + 28);
    chargeHeap(1, 'node');
    const name = decodeText(bytes.subarray(at + 46, extra));
    const [size, storedSize, local] = widen(
      [24, 20, 42].map((field) => long(at + field)),
      bytes.subarray(extra, extra + short(at + 30)),
    );
    const read = (): Uint8Array => {
      const method = short(at + 10);
      if (short(at + 8) & 1) throw unimplemented(`'${name}' is encrypted: unpack the zip file first`);
      if (method !== STORED && method !== DEFLATED)
        throw unimplemented(`'${name}' uses compression method ${method}: unpack the zip file first`);
      const start = local + 30 + short(local + 26) + short(local + 28);
      const stored = bytes.subarray(start, start + storedSize);
      const content = method === STORED ? stored : inflate(stored, size, name);
      if (content.length !== size || CRC32.buf(content) >>> 0 !== long(at + 16))
        throw dataLoss(`'${name}' is damaged: its checksum does not match`);
      return content;
    };
    // The top of the external attributes is a Unix file mode.
    return { name, size, isLink: long(at + 38) >>> 28 === 0xa, read: () => guarded(read) };
  }

  return guarded(() => {
    const { offset, count } = findDirectory(bytes);
    const entries: ZipEntry[] = [];
    for (let at = offset; entries.length < count; at += 46 + short(at + 28) + short(at + 30) + short(at + 32))
      entries.push(entryAt(at));
    return entries.filter(({ name }) => !/[/\\]$/.test(name));
  });
}
