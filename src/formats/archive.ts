// Unpacks .zip, .tar and .tar.gz files in memory.
import { HEAP_COST } from '../core/census.js';
import { checkDecompressedBytes, overLimit } from '../core/limits.js';
import { charge, checkDeadline, currentLimits, type Meter } from '../core/meter.js';
import { dataLoss, invalidArgument, locate, messageOf, StatusError } from '../core/status.js';
import { concatBytes, decodeText } from '../core/text.js';
import { folderOf, isAbsolute, isWithin, joinPath, normalizePath } from '../platform/paths.js';
import { hasMagic } from './bytes.js';
import { isZip, unpackedSize, zipEntries } from './zip.js';

const RECORD = 512;

export const isGzip = (bytes: Uint8Array): boolean => hasMagic(bytes, '\x1f\x8b');
const isTar = (bytes: Uint8Array): boolean => hasMagic(bytes, 'ustar', 257);
export const isArchive = (head: Uint8Array): boolean => isZip(head) || isGzip(head) || isTar(head);

/** As many links as Linux follows for one path. */
const MAX_LINKS = 40;

/** The platform's own gzip checks the checksum, as fflate's does not. */
async function gunzip(bytes: Uint8Array, meter: Meter): Promise<Uint8Array> {
  const source = new Blob([bytes as Uint8Array<ArrayBuffer>]).stream();
  const reader = source.pipeThrough<Uint8Array>(new DecompressionStream('gzip')).getReader();
  const parts: Uint8Array[] = [];
  try {
    for (let size = 0, next = await reader.read(); !next.done; next = await reader.read()) {
      checkDecompressedBytes((size += next.value.length), meter.limits);
      meter.checkTaskDeadline();
      // Once for the piece, and once for its place in the whole.
      meter.charge(2 * next.value.length, 0);
      parts.push(next.value);
    }
  } catch (error) {
    if (!(error instanceof StatusError)) throw dataLoss(`the archive is truncated or damaged (${messageOf(error)})`);
    await reader.cancel().catch(() => {});
    throw error;
  }
  return meter.retaining(() => concatBytes(parts));
}

/** A file's bytes, or the path of what a link leads to, from the top of the archive. */
type Entries = Map<string, Uint8Array | string>;

const leadsOut = (what: string): StatusError =>
  new StatusError('PERMISSION_DENIED', `${what} leads out of the archive`);

/** The path of an entry from the top of the archive. */
function pathOf(name: string, what = `the entry '${name}'`): string {
  const path = normalizePath(name.replaceAll('\\', '/'));
  if (isAbsolute(name) || isWithin(path, '..')) throw leadsOut(what);
  const [depth, limits] = [path.split('/').length, currentLimits()];
  if (depth > limits.nestingDepth) throw overLimit(`an entry lies ${depth} folders deep`, 'nestingDepth', limits);
  // Each folder on the way may be a new one.
  charge(0, depth * (HEAP_COST.tensor + path.length));
  return path;
}

function symbolicTarget(name: string, target: string): string {
  const what = `the link '${name}', to ${target},`;
  if (isAbsolute(target)) throw leadsOut(what);
  return pathOf(joinPath(folderOf(pathOf(name)), target), what);
}

/** A link to a file is another name for it. Links to folders, and those that lead nowhere, are left out. */
function filesOf(entries: Entries): Map<string, Uint8Array> {
  const files = new Map<string, Uint8Array>();
  let linkedBytes = 0;
  for (const [path, entry] of entries) {
    let content: Uint8Array | string | undefined = path;
    for (let links = 0; typeof content === 'string' && links <= MAX_LINKS; links++) content = entries.get(content);
    if (!(content instanceof Uint8Array) || /(^|\/)(__MACOSX\/|\._|\.DS_Store$)/.test(path)) continue;
    // A link takes no memory, but saving the model would write a copy for each.
    if (content !== entry) checkDecompressedBytes((linkedBytes += content.length), currentLimits());
    files.set(path, content);
  }
  return files;
}

function textField(bytes: Uint8Array): string {
  const end = bytes.indexOf(0);
  return decodeText(end < 0 ? bytes : bytes.subarray(0, end));
}

/** Leaves out folders, pipes and devices. */
function untar(bytes: Uint8Array): Entries {
  const entries: Entries = new Map();
  let long: { name?: string; target?: string } = {};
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
    if (kind === 'L') long.name = textField(content);
    else if (kind === 'K') long.target = textField(content);
    else if (kind === 'x') {
      const records = decodeText(content);
      long = { name: /^\d+ path=(.*)$/m.exec(records)?.[1], target: /^\d+ linkpath=(.*)$/m.exec(records)?.[1] };
    } else {
      const prefix = hasMagic(header, 'ustar\0', 257) ? field(345, 155) : '';
      const { name = (prefix && `${prefix}/`) + field(0, 100), target = field(157, 100) } = long;
      if (kind === '0' || kind === '') entries.set(pathOf(name), content);
      if (kind === '1') entries.set(pathOf(name), pathOf(target, `the link '${name}', to ${target},`));
      if (kind === '2') entries.set(pathOf(name), symbolicTarget(name, target));
      long = {};
    }
  }
  return entries;
}

function unzip(bytes: Uint8Array): Entries {
  const entries = zipEntries(bytes);
  checkDecompressedBytes(unpackedSize(entries), currentLimits());
  return new Map(
    entries.map(({ name, isLink, read }) => {
      checkDeadline();
      return [pathOf(name), isLink ? symbolicTarget(name, decodeText(read())) : read()];
    }),
  );
}

/** The files of an archive by name, without the ones that macOS adds. `path` is for errors. */
export async function unpackArchive(bytes: Uint8Array, path: string, meter: Meter): Promise<Map<string, Uint8Array>> {
  try {
    const plain = isGzip(bytes) ? await gunzip(bytes, meter) : bytes;
    if (!isZip(plain) && !isTar(plain))
      throw invalidArgument('it is one compressed file, not an archive: unpack it with gunzip');
    return meter.retaining(() => filesOf(isZip(plain) ? unzip(plain) : untar(plain)));
  } catch (error) {
    throw locate(error, path, 'RESOURCE_EXHAUSTED');
  }
}
