// Damages formats that have checksums or compression, and then mends those so that the reader goes on.
import { gunzipSync, gzipSync, deflateSync, inflateSync } from 'node:zlib';
import { BinaryReader, BinaryWriter } from '@bufbuild/protobuf/wire';
import CRC32 from 'crc-32';
import { unzipSync, zipSync } from 'fflate';
import { encodeTable, Table } from '../../../dist/formats/checkpoint/table.js';
import { crc32c, maskCrc } from '../../../dist/formats/checksum.js';
import { decodeMessage, encodeMessage } from '../../../dist/proto/codec.js';
import { mutateBytes, mutateContent, mutateText, ODD_NAMES } from './mutate-bytes.js';
import { mutateEncoded } from './mutate-message.js';

const [FOOTER_BYTES, TRAILER_BYTES, TAR_RECORD] = [48, 5, 512];

const entriesOf = (bytes) =>
  new Table(
    { size: bytes.length, readInto: (into, at) => into.set(bytes.subarray(at, at + into.length)) },
    'table',
  ).entries();

/** Changes the bytes of one block of a table, whose end is found by its checksum. */
function mutateBlock(bytes, random) {
  const blocks = [];
  for (let [start, end, crc] = [0, 0, 0]; end + TRAILER_BYTES <= bytes.length - FOOTER_BYTES; end++) {
    crc = crc32c(bytes.subarray(end, end + 1), crc);
    if (maskCrc(crc) !== bytes.readUInt32LE(end + 1)) continue;
    blocks.push([start, end + 1]);
    [start, end, crc] = [end + TRAILER_BYTES, end + TRAILER_BYTES - 1, 0];
  }
  const [start, end] = random.pick(blocks);
  const copy = Buffer.from(bytes);
  copy.set(mutateBytes(bytes.subarray(start, end), random, { keepsLength: true }), start);
  if (random.chance(0.1)) copy[end - 1] ^= 1;
  copy.writeUInt32LE(maskCrc(crc32c(copy.subarray(start, end))), end);
  return copy;
}

/** `messageAt` names the message that a key holds. */
export function mutateTable(bytes, messageAt, tools) {
  const { random, note } = tools;
  if (random.chance(0.08)) return mutateBytes(bytes, random);
  if (random.chance(0.2)) return mutateBlock(bytes, random);
  const entries = new Map(entriesOf(bytes));
  const [key, value] = random.chance(0.2) ? [...entries][0] : random.pick([...entries]);
  note(key);
  if (random.chance(0.8)) {
    entries.set(key, mutateEncoded(messageAt(key), value, tools));
  } else {
    if (random.chance(0.6)) entries.delete(key);
    const other = [
      random.pick([...entries.keys(), '']),
      mutateBytes(Buffer.from(key, 'latin1'), random).toString('latin1'),
    ];
    if (random.chance(0.7))
      entries.set(random.pick([...other, Buffer.from(random.pick(ODD_NAMES)).toString('latin1')]), value);
  }
  return Buffer.concat(encodeTable(entries));
}

/** The checksum of a string tensor takes each length as four bytes, and the rest as it is stored. */
function checksumOfStrings(stored, count) {
  const reader = new BinaryReader(stored);
  const lengths = Uint32Array.from({ length: count }, () => (reader.pos < reader.len ? reader.uint32() : 0));
  const crc = crc32c(new Uint8Array(lengths.buffer));
  if (reader.pos + 4 <= stored.length) stored.writeUInt32LE(maskCrc(crc), reader.pos);
  return crc32c(stored.subarray(reader.pos), crc);
}

/** Damages the V2 checkpoint at `prefix` among `files`. */
export function mutateBundle(files, prefix, tools) {
  const { random } = tools;
  const index = files.get(`${prefix}.index`);
  if (random.chance(0.75)) {
    files.set(
      `${prefix}.index`,
      mutateTable(index, (key) => (key ? 'BundleEntryProto' : 'BundleHeaderProto'), tools),
    );
    return;
  }
  const entries = new Map(entriesOf(index));
  const key = random.pick([...entries.keys()].slice(1));
  const entry = decodeMessage('BundleEntryProto', entries.get(key));
  const shard = [...files.keys()].filter((name) => name.startsWith(`${prefix}.data`)).sort()[entry.shardId];
  const data = Buffer.from(files.get(shard));
  let stored = data.subarray(Number(entry.offset), Number(entry.offset + entry.size));
  stored = mutateBytes(stored, random);
  const count = (entry.shape?.dim ?? []).reduce((size, dim) => size * Number(dim.size), 1);
  try {
    entry.crc32c = maskCrc(entry.dtype === STRING ? checksumOfStrings(stored, count) : crc32c(stored));
  } catch {
    // Its lengths no longer read, so no checksum is right.
  }
  Object.assign(entry, { offset: BigInt(data.length), size: BigInt(stored.length) });
  files.set(shard, Buffer.concat([data, stored]));
  files.set(`${prefix}.index`, Buffer.concat(encodeTable(entries.set(key, encodeMessage('BundleEntryProto', entry)))));
}
const STRING = 7;

export function mutatePng(bytes, random) {
  const chunks = [];
  for (let at = 8; at + 12 <= bytes.length; at += 12 + bytes.readUInt32BE(at))
    chunks.push({
      type: bytes.subarray(at + 4, at + 8),
      data: bytes.subarray(at + 8, at + 8 + bytes.readUInt32BE(at)),
    });
  if (!chunks.length) return bytes;
  const at = random.chance(0.4) ? 0 : random.int(0, chunks.length - 1);
  const chunk = chunks[at];
  if (random.chance(0.15)) {
    const type = Buffer.from(random.pick(['IHDR', 'PLTE', 'tRNS', 'IDAT', 'IEND', 'gAMA']));
    const added = [
      [],
      [chunk, chunk],
      [{ type, data: random.pick(chunks).data.subarray(0, random.int(0, 12)) }, chunk],
    ];
    chunks.splice(at, 1, ...random.pick(added));
  } else if (`${chunk.type}` === 'IDAT' && random.chance(0.7)) {
    chunk.data = deflateSync(mutateBytes(inflatedOrAsItIs(chunk.data), random));
  } else {
    chunk.data = mutateBytes(chunk.data, random);
  }
  const framed = chunks.map(({ type, data }) => {
    const frame = Buffer.concat([Buffer.alloc(4), type, data, Buffer.alloc(4)]);
    frame.writeUInt32BE(data.length);
    frame.writeInt32BE(CRC32.buf(frame.subarray(4, -4)), frame.length - 4);
    return frame;
  });
  return Buffer.concat([bytes.subarray(0, 8), ...framed]);
}

function inflatedOrAsItIs(bytes) {
  try {
    return inflateSync(bytes);
  } catch {
    return bytes;
  }
}

/** Changes the few bytes after one of its markers, where sizes and table numbers are. */
export function mutateJpeg(bytes, random) {
  const markers = [...bytes.keys()].filter((i) => bytes[i] === 0xff && bytes[i + 1] >= 0xc0);
  const at = random.pick(markers) + 1;
  const end = at + random.pick([4, 12, 20]);
  return Buffer.concat([bytes.subarray(0, at), mutateBytes(bytes.subarray(at, end), random), bytes.subarray(end)]);
}

export function mutateTarGz(archive, random) {
  if (random.chance(0.1)) return mutateBytes(archive, random);
  const tar = gunzipSync(archive);
  const headers = [];
  for (let at = 0; at < tar.length; at += TAR_RECORD)
    if (tar.toString('latin1', at + 257, at + 262) === 'ustar') headers.push(at);
  const start = random.pick(headers);
  const header = tar.subarray(start, start + TAR_RECORD);
  const write = (text, at, length) => header.fill(0, at, at + length).write(text, at, length);
  const nameAt = (at) => tar.toString('latin1', at, at + 100).replace(/\0.*/s, '');
  random.pick([
    () => write(mutateText(nameAt(start), random), 0, 100),
    () => write(random.pick(['-1', '-1000', '77777777777', '8', '', '1000', '\x80']), 124, 12),
    () => [
      write(random.pick([...'0125LKxg']), 156, 1),
      write(random.pick([...ODD_NAMES, ...headers.map(nameAt)]), 157, 100),
    ],
    () => write(random.pick(ODD_NAMES), 345, 155),
    () => tar.set(mutateBytes(tar.subarray(start, start + 2 * TAR_RECORD), random, { keepsLength: true }), start),
  ])();
  const sum = header.fill(' ', 148, 156).reduce((total, byte) => total + byte);
  write(sum.toString(8), 148, 8);
  const cut = random.chance(0.1) ? tar.subarray(0, random.int(0, tar.length)) : tar;
  return random.chance(0.2) ? gzipSync(cut) : cut;
}

/** `mutateFile` damages the content of one entry. */
export function mutateZip(archive, random, mutateFile = mutateContent) {
  if (random.chance(0.4)) {
    const directory = archive.indexOf('PK\x01\x02');
    const at = random.chance(0.7) ? directory + random.int(0, archive.length - directory) : 0;
    return Buffer.concat([archive.subarray(0, at), mutateBytes(archive.subarray(at), random)]);
  }
  const files = Object.entries(unzipSync(archive));
  const file = random.pick(files);
  if (random.chance(0.25)) file[0] = mutateText(file[0], random).slice(0, 6000).replace('__proto__', '__proto__.npy');
  else if (random.chance(0.1))
    file[1] = [Buffer.from(random.pick([...ODD_NAMES, file[0]])), { os: 3, attrs: 0xa1ff << 16 }];
  else file[1] = mutateFile(Buffer.from(file[1]), random);
  return Buffer.from(zipSync(Object.fromEntries(files), { level: random.pick([0, 1]), mtime: '2020-01-01' }));
}

export function mutateNpy(bytes, random) {
  if (random.chance(0.3) || bytes[6] !== 1) return mutateBytes(bytes, random);
  const end = 10 + bytes.readUInt16LE(8);
  const type = `'${random.pick([...'<>|='])}${random.pick([...'biufcSUVO'])}${random.pick([0, 1, 2, 3, 4, 8, 16, 2 ** 31])}'`;
  const text = bytes.toString('latin1', 10, end).trimEnd();
  const changed = random.pick([text, text, text.replace(/'[<>|]\w+'/, type), text.replace('False', 'True')]);
  const header = Buffer.from(changed === text || random.chance(0.4) ? mutateText(changed, random) : changed).subarray(
    0,
    0xffff,
  );
  return Buffer.concat([
    bytes.subarray(0, 8),
    Uint8Array.of(header.length, header.length >> 8),
    header,
    bytes.subarray(end),
  ]);
}

/** Frames records with right checksums, now and then around a wrong length. */
export function recordFile(records, random) {
  const checked = (bytes) => [bytes, new BinaryWriter().fixed32(maskCrc(crc32c(bytes))).finish()];
  const framed = records.flatMap((record) => {
    const length = new BinaryWriter().fixed64(record.length).finish();
    return [
      ...checked(random.chance(0.1) ? mutateBytes(length, random, { keepsLength: true }) : length),
      ...checked(record),
    ];
  });
  const file = random.chance(0.3) ? gzipSync(Buffer.concat(framed)) : Buffer.concat(framed);
  return random.chance(0.15) ? mutateBytes(file, random) : file;
}
