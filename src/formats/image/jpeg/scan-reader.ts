// From the coded bits of a scan to coefficients.
import { viewOf } from '../../bytes.js';
import { ZIGZAG, type Scan } from './frame.js';
import type { HuffmanDecoder } from './huffman.js';

/** More zero bytes than one unit can use, so that no read needs a check. */
const PADDING = 4096;

/** The `size` bits at the top of `word`, as the signed value that they code. */
const signed = (word: number, size: number): number => (word >>> (32 - size)) - (~(word >> 31) & ((1 << size) - 1));

/** Reads the stretches of coded data that lie between markers. Past the end of one, the bits are zeros. */
export class ScanReader {
  private readonly data: Uint8Array;
  private readonly view: DataView;
  private position = 0;
  private length = 0;
  /** The last DC coefficient of each component. */
  private readonly predictions = new Int32Array(4);
  /** How many more blocks have no new coefficient in this band. */
  private emptyRun = 0;

  constructor(private readonly file: Uint8Array) {
    this.data = new Uint8Array(file.length + PADDING);
    this.view = viewOf(this.data);
  }

  /** Negative once it has read past the end. */
  get bitsLeft(): number {
    return 8 * this.length - this.position;
  }

  /** Takes the stretch at `start`, without its stuffed bytes, and gives the place of the marker that ends it. */
  load(start: number): number {
    const { file, data } = this;
    let [at, length] = [start, 0];
    while (at < file.length) {
      const byte = file[at];
      if (byte === 0xff) {
        let next = at + 1;
        while (file[next] === 0xff) next++;
        if (file[next] !== 0) break;
        at = next;
      }
      data[length++] = byte;
      at++;
    }
    data.fill(0, length, length + PADDING);
    this.length = length;
    this.position = this.emptyRun = 0;
    this.predictions.fill(0);
    return at;
  }

  /** At least the next 25 bits, at the top of a word. */
  private peek(): number {
    return this.view.getInt32(this.position >>> 3) << (this.position & 7);
  }

  private symbol(table: HuffmanDecoder): number {
    const entry = table.lookUp(this.peek());
    this.position += entry >> 8;
    return entry & 0xff;
  }

  private bits(count: number): number {
    const word = this.peek();
    this.position += count;
    return count && word >>> (32 - count);
  }

  private value(size: number): number {
    const word = this.peek();
    this.position += size;
    return size && signed(word, size);
  }

  readDc(table: HuffmanDecoder, component: number, block: Int16Array, at: number, shift: number): void {
    block[at] = (this.predictions[component] += this.value(this.symbol(table))) << shift;
  }

  refineDc(block: Int16Array, at: number, shift: number): void {
    block[at] |= this.bits(1) << shift;
  }

  /** All the AC coefficients of a sequential scan. Most of a photo's time is spent here. */
  readAc(table: HuffmanDecoder, block: Int16Array, at: number): void {
    const { view } = this;
    let { position } = this;
    for (let k = 1; k < 64; k++) {
      const entry = table.lookUp(view.getInt32(position >>> 3) << (position & 7));
      const size = entry & 15;
      position += entry >> 8;
      k += (entry >> 4) & 15;
      if (size) {
        block[at + ZIGZAG[k]] = signed(view.getInt32(position >>> 3) << (position & 7), size);
        position += size;
      } else if ((entry & 0xff) !== 0xf0) break;
    }
    this.position = position;
  }

  readBand(table: HuffmanDecoder, block: Int16Array, at: number, { first, last, shift }: Scan): void {
    for (let k = first; k <= last && !this.emptyRun; k++) {
      const symbol = this.symbol(table);
      const zeros = symbol >> 4;
      k += zeros;
      if (symbol & 15) block[at + ZIGZAG[k]] = this.value(symbol & 15) << shift;
      else if (zeros < 15) this.emptyRun = (1 << zeros) + this.bits(zeros);
    }
    if (this.emptyRun) this.emptyRun--;
  }

  refineBand(table: HuffmanDecoder, block: Int16Array, at: number, { first, last, shift }: Scan): void {
    const bit = 1 << shift;
    let k = first;
    for (; k <= last && !this.emptyRun; k++) {
      const symbol = this.symbol(table);
      const zeros = symbol >> 4;
      if (!(symbol & 15) && zeros < 15) {
        this.emptyRun = (1 << zeros) + this.bits(zeros);
        break;
      }
      const value = symbol & 15 && (this.bits(1) ? bit : -bit);
      k = this.correct(block, at, k, last, zeros, bit);
      if (value) block[at + ZIGZAG[k]] = value;
    }
    if (!this.emptyRun) return;
    this.correct(block, at, k, last, 64, bit);
    this.emptyRun--;
  }

  /** Reads one more bit of each coefficient that is not zero, and stops at the zero that follows `zeros` others. */
  private correct(block: Int16Array, at: number, k: number, last: number, zeros: number, bit: number): number {
    for (; k <= last; k++) {
      const place = at + ZIGZAG[k];
      const value = block[place];
      if (!value) {
        if (!zeros--) break;
      } else if (this.bits(1) && !(value & bit)) block[place] = value + (value > 0 ? bit : -bit);
    }
    return k;
  }
}
