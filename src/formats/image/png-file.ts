// From a PNG file to the samples that it stores. fast-png only writes for us: its reader inflates without a bound,
// pads short data with zeros, and misreads interlaced images of fewer than 8 bits.
import CRC32 from 'crc-32';
import { allocateElements } from '../../core/elements.js';
import { invalidArgument, messageOf, StatusError } from '../../core/status.js';
import { byteString, concatBytes } from '../../core/text.js';
import { viewOf } from '../bytes.js';
import { inflateInto, MAX_DEFLATE_RATIO } from '../inflate.js';
import { checkImageSize, type Image, type Poll, type Samples } from './image.js';

export interface StoredPng extends Image<Samples> {
  /** The bits in a sample. */
  readonly depth: number;
  /** Where there is one, the samples are indices into it. */
  readonly palette: Uint8Array | undefined;
  /** The first chunk of each type. */
  readonly chunks: ReadonlyMap<string, Uint8Array>;
}

const INDEXED = 3;
/** By color type. */
const LAYOUTS = new Map([
  [0, { channels: 1, depths: [1, 2, 4, 8, 16] }],
  [2, { channels: 3, depths: [8, 16] }],
  [INDEXED, { channels: 1, depths: [1, 2, 4, 8] }],
  [4, { channels: 2, depths: [8, 16] }],
  [6, { channels: 4, depths: [8, 16] }],
]);
/** For each pass of Adam7: left, top, and the steps across and down. */
const INTERLACED_PASSES = ['0088', '4088', '0448', '2044', '0224', '1022', '0112'].map((pass) => [...pass].map(Number));

const damaged = (problem: string): StatusError => invalidArgument(`the PNG image is damaged: ${problem}`);

function readChunks(bytes: Uint8Array): { chunks: Map<string, Uint8Array>; data: Uint8Array } {
  const file = viewOf(bytes);
  const chunks = new Map<string, Uint8Array>();
  const parts: Uint8Array[] = [];
  for (let at = 8; !chunks.has('IEND');) {
    const end = at + 12 > bytes.length ? Infinity : at + 8 + file.getUint32(at);
    if (end + 4 > bytes.length) throw invalidArgument('the PNG image is cut short');
    const [type, content] = [byteString(bytes.subarray(at + 4, at + 8)), bytes.subarray(at + 8, end)];
    if (CRC32.buf(bytes.subarray(at + 4, end)) !== file.getInt32(end)) {
      const isOptional = /^[a-z]/.test(type);
      if (!isOptional) throw damaged(`the checksum of the chunk at byte ${at} is wrong`);
    } else if (type === 'IDAT') parts.push(content);
    else if (!chunks.has(type)) chunks.set(type, content);
    at = end + 4;
  }
  return { chunks, data: concatBytes(parts) };
}

function inflate(data: Uint8Array, size: number): Uint8Array {
  if (size > data.length * MAX_DEFLATE_RATIO) throw damaged('it has too little data for its size');
  const out = allocateElements('uint8', size);
  let length: number;
  try {
    length = inflateInto('zlib', data, out);
  } catch (error) {
    throw error instanceof StatusError ? error : damaged(messageOf(error));
  }
  if (length < size) throw damaged('it has too little data for its size');
  return out;
}

function paeth(left: number, above: number, corner: number): number {
  const toLeft = Math.abs(above - corner);
  const toAbove = Math.abs(left - corner);
  const toCorner = Math.abs(left + above - 2 * corner);
  return toLeft <= toAbove && toLeft <= toCorner ? left : toAbove <= toCorner ? above : corner;
}

/** Undoes a row's filter in place. A pixel takes `step` bytes. */
function unfilter(filter: number, row: Uint8Array, above: Uint8Array, step: number): void {
  const { length } = row;
  if (filter === 1) for (let i = step; i < length; i++) row[i] += row[i - step];
  else if (filter === 2) for (let i = 0; i < length; i++) row[i] += above[i];
  else if (filter === 3) for (let i = 0; i < length; i++) row[i] += ((i < step ? 0 : row[i - step]) + above[i]) >> 1;
  else if (filter === 4)
    for (let i = 0; i < length; i++) row[i] += i < step ? above[i] : paeth(row[i - step], above[i], above[i - step]);
  else if (filter) throw damaged(`a row has filter ${filter}`);
}

function sampleAt(row: Uint8Array, index: number, depth: number): number {
  if (depth === 16) return (row[2 * index] << 8) | row[2 * index + 1];
  const bit = index * depth;
  return (row[bit >>> 3] >> (8 - depth - (bit & 7))) & ((1 << depth) - 1);
}

export function readPng(bytes: Uint8Array, poll: Poll): StoredPng {
  const { chunks, data } = readChunks(bytes);
  const header = chunks.get('IHDR');
  if (header?.length !== 13) throw damaged('it has no header');
  const [width, height] = [0, 4].map((at) => viewOf(header).getUint32(at));
  const [depth, colorType, compression, filtering, interlacing] = header.subarray(8);
  const layout = LAYOUTS.get(colorType);
  if (!layout?.depths.includes(depth) || compression || filtering || interlacing > 1)
    throw damaged('its header names no known layout');
  checkImageSize('PNG', height, width);
  const palette = colorType === INDEXED ? chunks.get('PLTE') : undefined;
  if (colorType === INDEXED && (!palette?.length || palette.length % 3)) throw damaged('it has no valid palette');

  const { channels } = layout;
  const passes = (interlacing ? INTERLACED_PASSES : [[0, 0, 1, 1]])
    .map(([left, top, across, down]) => {
      const [columns, rows] = [Math.ceil((width - left) / across), Math.ceil((height - top) / down)];
      return { left, top, across, down, columns, rows, rowBytes: Math.ceil((columns * channels * depth) / 8) };
    })
    .filter(({ columns, rows }) => columns > 0 && rows > 0);
  const filtered = inflate(
    data,
    passes.reduce((sum, { rows, rowBytes }) => sum + rows * (1 + rowBytes), 0),
  );
  const samples = allocateElements(depth === 16 ? 'uint16' : 'uint8', height * width * channels);
  let at = 0;
  for (const { left, top, across, down, columns, rowBytes } of passes) {
    let above: Uint8Array = new Uint8Array(rowBytes);
    for (let y = top; y < height; y += down, at += 1 + rowBytes) {
      poll();
      const row = filtered.subarray(at + 1, at + 1 + rowBytes);
      unfilter(filtered[at], row, above, Math.ceil((channels * depth) / 8));
      above = row;
      let to = (y * width + left) * channels;
      if (depth === 8 && across === 1) samples.set(row, to);
      else {
        for (let x = 0; x < columns; x++, to += across * channels)
          for (let c = 0; c < channels; c++) samples[to + c] = sampleAt(row, x * channels + c, depth);
      }
    }
  }
  return { height, width, channels, samples, depth, palette, chunks };
}
