// JPEG's Huffman tables: the standard ones, the best ones for given counts, and the codes that they stand for.
import { damaged } from './frame.js';

export interface HuffmanTable {
  /** How many codes have 1 to 16 bits. */
  readonly counts: ArrayLike<number>;
  /** In the order of their codes. */
  readonly symbols: ArrayLike<number>;
}

const MAX_BITS = 16;
const BYTES = Array.from({ length: 256 }, (_, byte) => byte);

/** The symbols with the longest codes come in rising order. */
function standardAcTable(counts: number[], leading: string): HuffmanTable {
  const short = leading.match(/../g)!.map((digits) => parseInt(digits, 16));
  const long = BYTES.filter((symbol) => symbol % 16 >= 1 && symbol % 16 <= 10 && !short.includes(symbol));
  return { counts, symbols: [...short, ...long] };
}

/** Tables K.3 to K.6, for luminance and for chrominance. */
export const STANDARD_DC: readonly HuffmanTable[] = [
  { counts: [0, 1, 5, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0], symbols: BYTES.slice(0, 12) },
  { counts: [0, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0], symbols: BYTES.slice(0, 12) },
];
export const STANDARD_AC: readonly HuffmanTable[] = [
  standardAcTable(
    [0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125],
    '01020300041105122131410613516107227114328191a1082342b1c11552d1f02433627282',
  ),
  standardAcTable(
    [0, 2, 1, 2, 4, 4, 3, 4, 7, 5, 4, 4, 0, 1, 2, 119],
    '000102031104052131061241510761711322328108144291a1b1c109233352f0156272d10a162434e125f1',
  ),
];

export function forEachCode(table: HuffmanTable, use: (symbol: number, code: number, bits: number) => void): void {
  for (let bits = 1, code = 0, next = 0; bits <= MAX_BITS; bits++, code *= 2) {
    if (code + table.counts[bits - 1] >= 1 << bits) throw damaged('a Huffman table has too many codes');
    for (let i = 0; i < table.counts[bits - 1]; i++) use(table.symbols[next++], code++, bits);
  }
}

const QUICK_BITS = 10;

export class HuffmanDecoder {
  /** By the next few bits, where the code is no longer than that. */
  private readonly quick = new Uint16Array(1 << QUICK_BITS);
  /** By the next 16 bits, less `firstLong`. Long codes come last, so this is small. */
  private readonly slow: Uint16Array;
  private readonly firstLong: number;

  constructor(table: HuffmanTable) {
    let firstLong = 0;
    forEachCode(table, (symbol, code, bits) => {
      if (bits > QUICK_BITS) return;
      this.quick.fill((bits << 8) | symbol, code << (QUICK_BITS - bits), (code + 1) << (QUICK_BITS - bits));
      firstLong = (code + 1) << (MAX_BITS - bits);
    });
    this.firstLong = firstLong;
    // As in libjpeg, what is no code reads as a zero of 17 bits.
    this.slow = new Uint16Array((1 << MAX_BITS) - firstLong).fill((MAX_BITS + 1) << 8);
    forEachCode(table, (symbol, code, bits) => {
      const start = (code << (MAX_BITS - bits)) - firstLong;
      if (bits > QUICK_BITS) this.slow.fill((bits << 8) | symbol, start, start + (1 << (MAX_BITS - bits)));
    });
  }

  /** The length of the code at the top of `word`, times 256, plus its symbol. */
  lookUp(word: number): number {
    return this.quick[word >>> (32 - QUICK_BITS)] || this.slow[(word >>> MAX_BITS) - this.firstLong];
  }
}

/** The procedure of annex K.2. A made-up symbol takes the code of all ones, which is forbidden. */
export function optimalTable(frequencies: ArrayLike<number>): HuffmanTable {
  const used = BYTES.filter((symbol) => frequencies[symbol]);
  const lengths = new Uint16Array(257);
  const trees = [...used, 256].map((symbol) => ({ weight: frequencies[symbol] ?? 1, symbols: [symbol] }));
  const lightest = (except: number): number =>
    trees.reduce((best, { weight }, i) => (i !== except && (best < 0 || weight <= trees[best].weight) ? i : best), -1);
  while (trees.length > 1) {
    const kept = lightest(-1);
    const merged = lightest(kept);
    trees[kept].weight += trees[merged].weight;
    trees[kept].symbols.push(...trees[merged].symbols);
    for (const symbol of trees[kept].symbols) lengths[symbol]++;
    trees.splice(merged, 1);
  }
  const counts = new Array<number>(257).fill(0);
  for (const length of lengths) if (length) counts[length]++;
  for (let bits = counts.length - 1; bits > MAX_BITS; bits--) {
    while (counts[bits]) {
      const shorter = counts.findLastIndex((count, i) => count > 0 && i < bits - 1);
      counts[bits] -= 2;
      counts[bits - 1]++;
      counts[shorter + 1] += 2;
      counts[shorter]--;
    }
  }
  counts[counts.findLastIndex((count) => count > 0)]--;
  return { counts: counts.slice(1, MAX_BITS + 1), symbols: used.sort((a, b) => lengths[a] - lengths[b]) };
}
