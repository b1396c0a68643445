// From coefficients to the symbols and bits of a scan.
import type { Poll } from '../image.js';
import { offsetOf, unitsOf, ZIGZAG, type Frame, type Scan } from './frame.js';

/** Takes a scan's output. A table is named as in the file: 0 and 1 are for DC coefficients, 16 and 17 for AC. */
export interface ScanSink {
  symbol(table: number, symbol: number): void;
  /** The lowest `count` bits of `value`. */
  bits(value: number, count: number): void;
}

export const AC_TABLES = 16;
const SIXTEEN_ZEROS = 0xf0;
const MAX_EMPTY_RUN = 0x7fff;
/** Where libjpeg ends a run, which keeps the bytes equal to its own. */
const MAX_HELD_BITS = 937;

function writeValue(sink: ScanSink, table: number, zeros: number, value: number): void {
  const size = 32 - Math.clz32(Math.abs(value));
  sink.symbol(table, (zeros << 4) | size);
  sink.bits(value < 0 ? value - 1 : value, size);
}

/** Writes AC coefficients. Blocks whose bands end in zeros are counted, and written as one run. */
class BandWriter {
  #emptyRun = 0;
  /** The correction bits of the blocks in the run. */
  #held: number[] = [];

  constructor(
    private readonly sink: ScanSink,
    private readonly table: number,
    private readonly scan: Scan,
  ) {}

  write(block: Int16Array, at: number): void {
    const { sink, table } = this;
    const { first, last, shift, isRefinement } = this.scan;
    let lastNew = last;
    if (isRefinement) while (lastNew >= first && Math.abs(block[at + ZIGZAG[lastNew]]) >> shift !== 1) lastNew--;
    const corrections: number[] = [];
    let zeros = 0;
    for (let k = Math.max(first, 1); k <= last; k++) {
      const value = block[at + ZIGZAG[k]];
      const magnitude = Math.abs(value) >> shift;
      if (!magnitude) {
        zeros++;
        continue;
      }
      for (; zeros > 15 && k <= lastNew; zeros -= 16) {
        this.endRun();
        sink.symbol(table, SIXTEEN_ZEROS);
        this.#drain(corrections);
      }
      if (isRefinement && magnitude > 1) {
        corrections.push(magnitude & 1);
        continue;
      }
      this.endRun();
      writeValue(sink, table, zeros, value < 0 ? -magnitude : magnitude);
      this.#drain(corrections);
      zeros = 0;
    }
    if (!zeros && !corrections.length) return;
    this.#held.push(...corrections);
    const isSequential = first === 0;
    if (++this.#emptyRun === MAX_EMPTY_RUN || isSequential || this.#held.length > MAX_HELD_BITS) this.endRun();
  }

  endRun(): void {
    if (!this.#emptyRun) return;
    const size = 31 - Math.clz32(this.#emptyRun);
    this.sink.symbol(this.table, size << 4);
    this.sink.bits(this.#emptyRun, size);
    this.#emptyRun = 0;
    this.#drain(this.#held);
  }

  #drain(bits: number[]): void {
    if (!bits.length) return;
    for (const bit of bits) this.sink.bits(bit, 1);
    bits.length = 0;
  }
}

/** Each component uses the Huffman tables that have the number of its quantization table. */
export function writeScan(frame: Frame, scan: Scan, sink: ScanSink, poll: Poll): void {
  const { components, first, last, shift, isRefinement } = scan;
  const { rows, columns, blocks } = unitsOf(frame, scan);
  const bands = components.map(({ table }) => new BandWriter(sink, AC_TABLES + table, scan));
  const predictions = components.map(() => 0);
  for (let row = 0; row < rows; row++) {
    poll();
    for (let column = 0; column < columns; column++) {
      for (const block of blocks) {
        const { index, coefficients } = block;
        const at = offsetOf(block, row, column);
        if (first === 0) {
          const value = coefficients[at] >> shift;
          if (isRefinement) sink.bits(value, 1);
          else writeValue(sink, components[index].table, 0, value - predictions[index]);
          predictions[index] = value;
        }
        if (last) bands[index].write(coefficients, at);
      }
    }
  }
  for (const band of bands) band.endRun();
}
