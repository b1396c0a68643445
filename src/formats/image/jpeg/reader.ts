// From a JPEG file's segments to its coefficients. It forgives the faults that libjpeg forgives.
import { invalidArgument, unimplemented } from '../../../core/status.js';
import { hasMagic } from '../../bytes.js';
import type { Poll } from '../image.js';
import { damaged, Marker, MAX_SIDE, offsetOf, unitsOf, ZIGZAG } from './frame.js';
import type { Component, Frame, FrameHeader, Scan } from './frame.js';
import { HuffmanDecoder, STANDARD_AC, STANDARD_DC, type HuffmanTable } from './huffman.js';
import { ScanReader } from './scan-reader.js';

export type ColorSpace = 'grey' | 'RGB' | 'YCbCr' | 'CMYK' | 'YCCK';

const MAX_UNIT_BLOCKS = 10;
const ARITHMETIC_FRAMES = [0xc9, 0xca];
/** Arithmetic conditioning, the number of lines, and a comment. */
const SKIPPED = [0xcc, 0xdc, 0xfe];

const isRestart = (marker: number): boolean => marker >> 3 === Marker.RESTART >> 3;
const uint16At = (bytes: Uint8Array, at: number): number => (bytes[at] << 8) | bytes[at + 1];

function parseFrameHeader(content: Uint8Array, isProgressive: boolean): FrameHeader {
  const [height, width, count] = [uint16At(content, 1), uint16At(content, 3), content[5]];
  if (!count || content.length !== 6 + 3 * count) throw damaged('its frame header has the wrong length');
  if (content[0] !== 8) throw invalidArgument(`a JPEG image must have 8 bits a sample, not ${content[0]}`);
  if (!height || !width || Math.max(height, width) > MAX_SIDE)
    throw invalidArgument(`a JPEG image cannot be ${width} by ${height} pixels`);
  const samplings = Array.from({ length: count }, (_, i) => {
    const [id, factors, table] = content.subarray(6 + 3 * i);
    const [across, down] = [factors >> 4, factors & 15];
    if (!across || !down || across > 4 || down > 4) throw damaged(`a component is sampled ${across} by ${down}`);
    return { id, across, down, table };
  });
  return { height, width, isProgressive, samplings };
}

export class JpegReader {
  readonly header: FrameHeader;
  /** Undefined without Adobe's segment. */
  adobeTransform: number | undefined;
  /** Each component's table, as it was at its first scan. */
  readonly quantizers = new Map<Component, Uint16Array>();
  /** For each coefficient of each component, how many low bits are still unknown; -1 before its first scan. */
  readonly #missingBits = new Map<Component, Int8Array>();
  #at = 2;
  #frameHeader: FrameHeader | undefined;
  #scanHeader: Uint8Array | undefined;
  #isJfif = false;
  #restartInterval = 0;
  readonly #quantizerTables: Uint16Array[] = [];
  /** Frames of Motion JPEG leave the standard tables out. */
  readonly #huffmanTables = [[...STANDARD_DC], [...STANDARD_AC]];

  /** Reads as far as the first scan. With `recover`, a file that is cut short ends as if it were whole. */
  constructor(
    private readonly bytes: Uint8Array,
    private readonly recover = false,
  ) {
    if (!hasMagic(bytes, '\xff\xd8')) throw invalidArgument('the contents are not a JPEG image');
    this.#readSegments();
    if (!this.#frameHeader || !this.#scanHeader) throw damaged('it ends before its picture starts');
    this.header = this.#frameHeader;
  }

  get colorSpace(): ColorSpace {
    const ids = String.fromCharCode(...this.header.samplings.map(({ id }) => id));
    if (ids.length === 1) return 'grey';
    if (ids.length === 4) return this.adobeTransform ? 'YCCK' : 'CMYK';
    if (ids.length !== 3) throw invalidArgument(`a JPEG image must have 1, 3 or 4 components, not ${ids.length}`);
    const isRgb = this.adobeTransform === undefined ? ids === 'RGB' : this.adobeTransform === 0;
    return isRgb && !this.#isJfif ? 'RGB' : 'YCbCr';
  }

  /** Whether the scans left out some of the nine lowest frequencies, which libjpeg would estimate. */
  get isCoarse(): boolean {
    return [...this.#missingBits.values()].some((bits) => bits.subarray(1, 10).some(Boolean));
  }

  /** Fills in at least the first `unitRows` rows of units. Gives how many are whole, if the file ends before that. */
  readScans(frame: Frame, unitRows: number, poll: Poll): number | undefined {
    const reader = new ScanReader(this.bytes);
    for (; this.#scanHeader; this.#readSegments()) {
      const { scan, selectors } = this.#parseScan(frame, this.#scanHeader);
      const isOnlyScan = !frame.isProgressive && scan.components.length === frame.components.length;
      const rowsInUnit = scan.components.length === 1 ? frame.down : 1;
      const cutAt = this.#readScan(reader, frame, scan, selectors, isOnlyScan ? unitRows * rowsInUnit : Infinity, poll);
      if (isOnlyScan) return cutAt && Math.floor(cutAt / rowsInUnit);
    }
    return undefined;
  }

  #cutShort(): number {
    if (!this.recover) throw invalidArgument('the JPEG image is cut short');
    this.#at = this.bytes.length;
    return Marker.END;
  }

  /** Moves to the next marker, but not past it. */
  #findMarker(): number {
    const { bytes } = this;
    for (; this.#at + 1 < bytes.length; this.#at++) {
      const marker = bytes[this.#at + 1];
      if (bytes[this.#at] === 0xff && marker && marker !== 0xff) return marker;
    }
    return this.#cutShort();
  }

  /** Reads up to the data of the next scan, or to the end. */
  #readSegments(): void {
    const { bytes } = this;
    this.#scanHeader = undefined;
    while (!this.#scanHeader) {
      const marker = this.#findMarker();
      if (marker === Marker.END) return;
      const start = (this.#at += 2);
      if (isRestart(marker) || marker === 1) continue;
      this.#at += Math.max(2, uint16At(bytes, start));
      if (this.#at > bytes.length) this.#cutShort();
      else this.#readSegment(marker, bytes.subarray(start + 2, this.#at));
    }
  }

  #readSegment(marker: number, content: Uint8Array): void {
    if (marker === Marker.SCAN) this.#scanHeader = content;
    else if (marker === Marker.QUANTIZERS) this.#readQuantizers(content);
    else if (marker === Marker.HUFFMAN_TABLES) this.#readHuffmanTables(content);
    else if (marker === Marker.RESTART_INTERVAL) this.#restartInterval = uint16At(content, 0);
    else if (marker === Marker.JFIF) this.#isJfif ||= hasMagic(content, 'JFIF\0');
    else if (marker === Marker.ADOBE && hasMagic(content, 'Adobe')) this.adobeTransform = content[11];
    else if (marker >= Marker.BASELINE && marker <= Marker.PROGRESSIVE && !this.#frameHeader)
      this.#frameHeader = parseFrameHeader(content, marker === Marker.PROGRESSIVE);
    else if (ARITHMETIC_FRAMES.includes(marker))
      throw unimplemented('the JPEG image uses arithmetic coding: save it again as an ordinary JPEG');
    else if (marker >> 4 !== Marker.JFIF >> 4 && !SKIPPED.includes(marker))
      throw invalidArgument(`the JPEG image is damaged or of a rare kind: it has marker 0x${marker.toString(16)}`);
  }

  #readQuantizers(content: Uint8Array): void {
    for (let at = 0; at < content.length;) {
      const [isWide, id] = [content[at] > 15, content[at++] & 15];
      const table = (this.#quantizerTables[id] = new Uint16Array(64));
      for (let k = 0; k < 64; k++, at += isWide ? 2 : 1)
        table[ZIGZAG[k]] = isWide ? uint16At(content, at) : content[at];
      if (id > 3 || at > content.length) throw damaged('a quantization table is not valid');
    }
  }

  #readHuffmanTables(content: Uint8Array): void {
    for (let at = 0; at < content.length;) {
      const [kind, id] = [content[at] >> 4, content[at] & 15];
      const counts = content.subarray(at + 1, (at += 17));
      const symbols = content.subarray(at, (at += counts.reduce((sum, count) => sum + count, 0)));
      if (kind > 1 || id > 3 || symbols.length > 256 || at > content.length)
        throw damaged('a Huffman table is not valid');
      this.#huffmanTables[kind][id] = { counts, symbols };
    }
  }

  #parseScan(frame: Frame, content: Uint8Array): { scan: Scan; selectors: number[] } {
    const [count] = content;
    if (!count || count > 4 || content.length !== 4 + 2 * count) throw damaged('a scan header has the wrong length');
    const components: Component[] = [];
    const selectors: number[] = [];
    for (let i = 0; i < count; i++) {
      const component = frame.components.find((one) => one.id === content[1 + 2 * i] && !components.includes(one));
      if (!component) throw damaged('a scan names a component that the image lacks');
      components.push(component);
      selectors.push(content[2 + 2 * i]);
    }
    const [first, last, bits] = frame.isProgressive ? content.subarray(-3) : [0, 63, 0];
    const [earlierShift, shift] = [bits >> 4, bits & 15];
    const isBand = first ? first <= last && last < 64 && count === 1 : last === 0;
    if (frame.isProgressive && (!isBand || shift > 13 || (earlierShift && earlierShift !== shift + 1)))
      throw damaged('a progressive scan is not valid');
    for (const component of components) {
      if (!this.quantizers.has(component)) {
        const table = this.#quantizerTables[component.table] as Uint16Array | undefined;
        if (!table) throw damaged('a quantization table is missing');
        this.quantizers.set(component, table);
        this.#missingBits.set(component, new Int8Array(64).fill(-1));
      }
      this.#missingBits.get(component)!.fill(shift, first, last + 1);
    }
    return { scan: { components, first, last, shift, isRefinement: earlierShift > 0 }, selectors };
  }

  #decoderOf(kind: 0 | 1, id: number): HuffmanDecoder {
    const table = this.#huffmanTables[kind][id] as HuffmanTable | undefined;
    if (!table || (kind === 0 && Array.from(table.symbols).some((size) => size > 15)))
      throw damaged('a Huffman table is missing or not valid');
    return new HuffmanDecoder(table);
  }

  /** Moves past the restart marker that is due. False where its stretch is lost, and a later marker comes first. */
  #passRestart(due: number): boolean {
    for (; ; this.#at += 2) {
      const marker = this.#findMarker();
      if (marker < Marker.BASELINE) continue;
      const ahead = (marker - due) & 7;
      if (!isRestart(marker) || ahead === 1 || ahead === 2) return false;
      if (ahead < 6) break;
    }
    this.#at += 2;
    return true;
  }

  /** Gives the row in which the file ends, if it does. */
  #readScan(
    reader: ScanReader,
    frame: Frame,
    scan: Scan,
    selectors: number[],
    maxRows: number,
    poll: Poll,
  ): number | undefined {
    const { rows, columns, blocks } = unitsOf(frame, scan);
    if (blocks.length > MAX_UNIT_BLOCKS) throw damaged('its sampling factors are too large');
    const { first, last, shift, isRefinement } = scan;
    const dc = first || isRefinement ? [] : selectors.map((selector) => this.#decoderOf(0, selector >> 4));
    const ac = last ? selectors.map((selector) => this.#decoderOf(1, selector & 15)) : [];
    const interval = this.#restartInterval;
    this.#at = reader.load(this.#at);
    // Once the data has run out, blocks stay as they are until a restart.
    let isDry = false;
    for (let row = 0, unit = 0; row < Math.min(rows, maxRows); row++) {
      poll();
      for (let column = 0; column < columns; column++, unit++) {
        if (interval && unit && unit % interval === 0) {
          if (this.#passRestart(unit / interval - 1)) isDry = false;
          this.#at = reader.load(this.#at);
        }
        if (isDry) continue;
        for (let i = 0; i < blocks.length; i++) {
          const { index, coefficients } = blocks[i];
          const at = offsetOf(blocks[i], row, column);
          if (first && isRefinement) reader.refineBand(ac[index], coefficients, at, scan);
          else if (first) reader.readBand(ac[index], coefficients, at, scan);
          else if (isRefinement) reader.refineDc(coefficients, at, shift);
          else {
            reader.readDc(dc[index], index, coefficients, at, shift);
            if (last) reader.readAc(ac[index], coefficients, at);
          }
        }
        if (reader.bitsLeft < 8 && this.#at + 1 >= this.bytes.length && !this.recover) return row;
        isDry = reader.bitsLeft < 0;
      }
    }
    return undefined;
  }
}
