// Philox 4x32-10, the counter-based generator of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
export const MULTIPLIER_A = 0xd2511f53 | 0;
export const MULTIPLIER_B = 0xcd9e8d57 | 0;
export const KEY_STEP_A = 0x9e3779b9 | 0;
export const KEY_STEP_B = 0xbb67ae85 | 0;
export const ROUNDS = 10;
/** The length of a stream's `start`. */
export const START_WORDS = 6;
const WORD = 2 ** 32;

const halves = new BigUint64Array(2);
const quarters = new Uint32Array(halves.buffer);

/** The four words of a 128-bit integer, the lowest first. */
function wordsOf(value: bigint): Uint32Array {
  halves[0] = value;
  halves[1] = value >> 64n;
  return new Uint32Array(quarters);
}

/** The upper half of the 64-bit product of two unsigned words, from the products of their halves. */
function highWord(x: number, y: number): number {
  const middle = (Math.imul(x >>> 16, y & 0xffff) + (Math.imul(x & 0xffff, y & 0xffff) >>> 16)) | 0;
  const other = (Math.imul(x & 0xffff, y >>> 16) + (middle & 0xffff)) | 0;
  return (Math.imul(x >>> 16, y >>> 16) + (middle >>> 16) + (other >>> 16)) | 0;
}

/** A stream of 32-bit words, which come in blocks of four. */
export class Philox {
  readonly #key: Uint32Array;
  readonly #origin: Uint32Array;
  readonly #block = new Uint32Array(4);
  #used = 4;
  #position = 0;

  /** A 64-bit key, and the 128-bit counter of the first block. */
  constructor(
    readonly key: bigint,
    readonly counter: bigint,
  ) {
    this.#key = wordsOf(key);
    this.#origin = wordsOf(counter);
  }

  /** The two words of the key, and then the four of the first block's counter. */
  get start(): Int32Array {
    return Int32Array.of(this.#key[0], this.#key[1], ...this.#origin);
  }

  /** A new stream that starts `blocks` after this one did. */
  skipped(blocks: number | bigint): Philox {
    return new Philox(this.key, BigInt.asUintN(128, this.counter + BigInt(blocks)));
  }

  /** Goes to the start of a block, counted from the first. */
  seek(block: number): void {
    this.#position = block;
    this.#used = 4;
  }

  word(): number {
    if (this.#used === 4) this.#refill();
    return this.#block[this.#used++];
  }

  /** Two words, the lower first. */
  doubleWord(): bigint {
    return BigInt(this.word()) | (BigInt(this.word()) << 32n);
  }

  #refill(): void {
    const origin = this.#origin;
    const sum0 = origin[0] + this.#position++;
    const sum1 = origin[1] + Math.floor(sum0 / WORD);
    const sum2 = origin[2] + (sum1 >= WORD ? 1 : 0);
    let a = sum0 | 0;
    let b = sum1 | 0;
    let c = sum2 | 0;
    let d = (origin[3] + (sum2 >= WORD ? 1 : 0)) | 0;
    let keyA = this.#key[0] | 0;
    let keyB = this.#key[1] | 0;
    for (let round = 0; round < ROUNDS; round++) {
      const lowA = Math.imul(MULTIPLIER_A, a);
      const lowB = Math.imul(MULTIPLIER_B, c);
      const highA = highWord(MULTIPLIER_A, a);
      a = highWord(MULTIPLIER_B, c) ^ b ^ keyA;
      c = highA ^ d ^ keyB;
      b = lowB;
      d = lowA;
      keyA = (keyA + KEY_STEP_A) | 0;
      keyB = (keyB + KEY_STEP_B) | 0;
    }
    const block = this.#block;
    block[0] = a;
    block[1] = b;
    block[2] = c;
    block[3] = d;
    this.#used = 0;
  }
}

/** Joins two 64-bit integers, signed or not, into a counter. */
export const counterOf = (low: bigint, high: bigint): bigint =>
  BigInt.asUintN(64, low) | (BigInt.asUintN(64, high) << 64n);
