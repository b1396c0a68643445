// Unpacks .zip, .tar and .tar.gz files in memory.
import { dataLoss, invalidArgument, locate, messageOf, resourceExhausted, StatusError } from '../core/status.js';
import { concatBytes, decodeText } from '../core/text.js';
import { hasMagic } from './bytes.js';
import { isZip, zipEntries } from './zip.js';

const RECORD = 512;

export const isGzip = (bytes: Uint8Array): boolean => hasMagic(bytes, '\x1f\x8b');
const isTar = (bytes: Uint8Array): boolean => hasMagic(bytes, 'ustar', 257);
export const isArchive = (head: Uint8Array): boolean => isZip(head) || isGzip(head) || isTar(head);

const tooLarge = (limit: number): StatusError =>
  resourceExhausted(`it unpacks to more than ${limit} bytes; limits.fileBytes raises the limit`);

/** The platform's own gzip checks the checksum, as fflate's does not. */
async function gunzip(bytes: Uint8Array, limit: number): Promise<Uint8Array> {
  const source = new Blob([bytes as Uint8Array<ArrayBuffer>]).stream();
  const reader = source.pipeThrough<Uint8Array>(new DecompressionStream('gzip')).getReader();
  const parts: Uint8Array[] = [];
  try {
    for (let size = 0, next = await reader.read(); !next.done; next = await reader.read()) {
      parts.push(next.value);
      if ((size += next.value.length) <= limit) continue;
      await reader.cancel();
      throw tooLarge(limit);
    }
  } catch (error) {
    throw error instanceof StatusError ? error : dataLoss(`the archive is truncated or damaged (${messageOf(error)})`);
  }
  return concatBytes(parts);
}

function textField(bytes: Uint8Array): string {
  const end = bytes.indexOf(0);
  return decodeText(end < 0 ? bytes : bytes.subarray(0, end));
}

/** Regular files only: links are not followed. */
function untar(bytes: Uint8Array): Map<string, Uint8Array> {
  const files = new Map<string, Uint8Array>();
  let longName: string | undefined;
  for (let at = 0; bytes[at] !== 0;) {
    const header = bytes.subarray(at, at + RECORD);
    const field = (start: number, length: number): string => textField(header.subarray(start, start + length));
    const size = parseInt(field(124, 12), 8);
    if (header.length < RECORD || at + RECORD + size > bytes.length) throw dataLoss('the archive is truncated');
    // The checksum counts its own field as spaces.
    const sum = header.reduce((total, byte, i) => total + (i >= 148 && i < 156 ? 0x20 : byte), 0);
    if (!(size >= 0) || sum !== parseInt(field(148, 8), 8)) throw dataLoss('the archive is damaged');
    const content = bytes.subarray(at + RECORD, at + RECORD + size);
    at += RECORD + Math.ceil(size / RECORD) * RECORD;

    const kind = field(156, 1);
    // GNU tar and pax each put a long name in an entry of its own, before the file.
    if (kind === 'L') longName = textField(content);
    else if (kind === 'x') longName = /^\d+ path=(.*)$/m.exec(decodeText(content))?.[1];
    else {
      const prefix = hasMagic(header, 'ustar\0', 257) ? field(345, 155) : '';
      if (kind === '0' || kind === '') files.set(longName ?? (prefix && `${prefix}/`) + field(0, 100), content);
      longName = undefined;
    }
  }
  return files;
}

function unzip(bytes: Uint8Array, limit: number): Map<string, Uint8Array> {
  const entries = zipEntries(bytes).filter(({ isLink }) => !isLink);
  if (entries.reduce((sum, { size }) => sum + size, 0) > limit) throw tooLarge(limit);
  return new Map(entries.map((entry) => [entry.name, entry.read()]));
}

/** The files of an archive by name, without the ones that macOS adds. `path` is for errors. */
export async function unpackArchive(bytes: Uint8Array, path: string, limit: number): Promise<Map<string, Uint8Array>> {
  try {
    const plain = isGzip(bytes) ? await gunzip(bytes, limit) : bytes;
    if (!isZip(plain) && !isTar(plain))
      throw invalidArgument('it is one compressed file, not an archive: unpack it with gunzip');
    const files = isZip(plain) ? unzip(plain, limit) : untar(plain);
    return new Map([...files].filter(([name]) => !/(^|\/)(__MACOSX\/|\._|\.DS_Store$)/.test(name)));
  } catch (error) {
    throw locate(error, path, 'RESOURCE_EXHAUSTED');
  }
}
