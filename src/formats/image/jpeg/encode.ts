// Encodes JPEG images to the bytes that libjpeg-turbo gives TensorFlow.
import { invalidArgument } from '../../../core/status.js';
import { encodeText } from '../../../core/text.js';
import { checkImageSize, type Image, type Poll } from '../image.js';
import { allocateFrame, Marker, MAX_SIDE, ZIGZAG, type Frame, type Scan } from './frame.js';
import { forEachCode, optimalTable, STANDARD_AC, STANDARD_DC, type HuffmanTable } from './huffman.js';
import { quantize, quantizersFor } from './quantize.js';
import { AC_TABLES, writeScan, type ScanSink } from './scan-writer.js';

export interface JpegSettings {
  /** From 0 to 100. */
  readonly quality: number;
  readonly progressive?: boolean;
  /** Fits the Huffman tables to the image. */
  readonly optimize?: boolean;
  readonly halveChroma?: boolean;
  readonly density?: { readonly unit: string; readonly x: number; readonly y: number };
  readonly xmp?: Uint8Array;
}

const XMP_NAMESPACE = 'http://ns.adobe.com/xap/1.0/\0';
const MAX_SEGMENT = 65533;
const ALL = -1;
/** libjpeg's progression: the component, the first and last coefficient, the shift, and whether it refines. */
const PROGRESSION = [
  [ALL, 0, 0, 1, false],
  [0, 1, 5, 2, false],
  [2, 1, 63, 1, false],
  [1, 1, 63, 1, false],
  [0, 6, 63, 2, false],
  [0, 1, 63, 1, true],
  [ALL, 0, 0, 0, true],
  [2, 1, 63, 0, true],
  [1, 1, 63, 0, true],
  [0, 1, 63, 0, true],
] as const;

const uint16 = (value: number): number[] => [(value >> 8) & 0xff, value & 0xff];

class JpegWriter implements ScanSink {
  #bytes = new Uint8Array(4096);
  #length = 0;
  #pending = 0;
  #pendingBits = 0;
  /** By table and symbol: the code, times 32, plus its length. */
  readonly #codes: Int32Array[] = [];

  get bytes(): Uint8Array {
    return this.#bytes.slice(0, this.#length);
  }

  marker(marker: number): void {
    if (this.#pendingBits) this.bits(0xff, 8 - this.#pendingBits);
    this.#byte(0xff);
    this.#byte(marker);
  }

  segment(marker: number, content: readonly number[]): void {
    if (content.length > MAX_SEGMENT) throw invalidArgument(`${content.length} bytes do not fit in a JPEG segment`);
    this.marker(marker);
    for (const byte of [...uint16(content.length + 2), ...content]) this.#byte(byte);
  }

  define(id: number, table: HuffmanTable): void {
    this.segment(Marker.HUFFMAN_TABLES, [id, ...Array.from(table.counts), ...Array.from(table.symbols)]);
    const codes = (this.#codes[id] = new Int32Array(256));
    forEachCode(table, (symbol, code, bits) => (codes[symbol] = (code << 5) | bits));
  }

  symbol(table: number, symbol: number): void {
    const entry = this.#codes[table][symbol];
    this.bits(entry >> 5, entry & 31);
  }

  bits(value: number, count: number): void {
    this.#pending = (this.#pending << count) | (value & ((1 << count) - 1));
    for (this.#pendingBits += count; this.#pendingBits >= 8;) {
      const byte = (this.#pending >> (this.#pendingBits -= 8)) & 0xff;
      this.#byte(byte);
      if (byte === 0xff) this.#byte(0);
    }
  }

  #byte(byte: number): void {
    if (this.#length === this.#bytes.length) {
      const larger = new Uint8Array(2 * this.#length);
      larger.set(this.#bytes);
      this.#bytes = larger;
    }
    this.#bytes[this.#length++] = byte;
  }
}

function scansOf({ components, isProgressive }: Frame): Scan[] {
  if (!isProgressive) return [{ components, first: 0, last: 63, shift: 0, isRefinement: false }];
  return PROGRESSION.filter(([index]) => index < components.length).map(
    ([index, first, last, shift, isRefinement]) => ({
      components: index === ALL ? components : [components[index]],
      first,
      last,
      shift,
      isRefinement,
    }),
  );
}

function encodeScan(writer: JpegWriter, frame: Frame, scan: Scan, optimize: boolean, poll: Poll): void {
  const { components, first, last, shift, isRefinement } = scan;
  const usesDc = first === 0 && !isRefinement;
  const ids = new Set(
    components.flatMap(({ table }) => [...(usesDc ? [table] : []), ...(last ? [AC_TABLES + table] : [])]),
  );
  const counts: Uint32Array[] = [];
  for (const id of ids) counts[id] = new Uint32Array(256);
  if (optimize) writeScan(frame, scan, { symbol: (id, symbol) => void counts[id][symbol]++, bits() {} }, poll);
  for (const id of ids)
    writer.define(id, optimize ? optimalTable(counts[id]) : (STANDARD_DC[id] ?? STANDARD_AC[id - AC_TABLES]));
  writer.segment(Marker.SCAN, [
    components.length,
    ...components.flatMap(({ id, table }) => [id, (usesDc ? table << 4 : 0) | (last ? table : 0)]),
    first,
    last,
    (isRefinement ? (shift + 1) << 4 : 0) | shift,
  ]);
  writeScan(frame, scan, writer, poll);
}

/** The image has 1 or 3 channels. */
export function encodeJpeg(image: Image, settings: JpegSettings, poll: Poll): Uint8Array {
  const { height, width, channels } = image;
  const { quality, progressive = false, optimize = false, halveChroma = true, xmp } = settings;
  const { density = { unit: 'in', x: 300, y: 300 } } = settings;
  checkImageSize('JPEG', height, width);
  if (Math.max(height, width) > MAX_SIDE)
    throw invalidArgument(`a side of a JPEG image has at most ${MAX_SIDE} pixels`);
  const samplings = Array.from({ length: channels }, (_, i) => {
    const factor = i === 0 && channels === 3 && halveChroma ? 2 : 1;
    return { id: i + 1, across: factor, down: factor, table: Math.min(i, 1) };
  });
  const frame = allocateFrame({ height, width, samplings, isProgressive: progressive });
  const quantizers = quantizersFor(quality).slice(0, channels);
  quantize(image, frame, quantizers, poll);

  const writer = new JpegWriter();
  writer.marker(Marker.START);
  const resolution = [density.unit === 'in' ? 1 : 2, ...uint16(density.x), ...uint16(density.y)];
  writer.segment(Marker.JFIF, [...encodeText('JFIF\0'), 1, 1, ...resolution, 0, 0]);
  if (xmp?.length) writer.segment(Marker.XMP, [...encodeText(XMP_NAMESPACE), ...xmp]);
  quantizers.forEach((steps, id) => writer.segment(Marker.QUANTIZERS, [id, ...steps.map((_, k) => steps[ZIGZAG[k]])]));
  writer.segment(progressive ? Marker.PROGRESSIVE : Marker.BASELINE, [
    8,
    ...uint16(height),
    ...uint16(width),
    channels,
    ...samplings.flatMap(({ id, across, down, table }) => [id, (across << 4) | down, table]),
  ]);
  for (const scan of scansOf(frame)) encodeScan(writer, frame, scan, optimize || progressive, poll);
  writer.marker(Marker.END);
  return writer.bytes;
}
