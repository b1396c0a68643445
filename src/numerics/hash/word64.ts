const TWO_32 = 2 ** 32;

/** Four little-endian bytes, as a signed word. */
export const wordAt = (bytes: Uint8Array, at: number): number =>
  bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);

/** A 64-bit register. Its methods wrap around, change it in place and return it, so that hashing allocates nothing. */
export class Word64 {
  high = 0;
  low = 0;

  /** Takes the low 64 bits, in two's complement. */
  static of(value: number | bigint): Word64 {
    const bits = BigInt(value);
    return new Word64().setWords(Number(BigInt.asIntN(32, bits >> 32n)), Number(BigInt.asIntN(32, bits)));
  }

  toBigInt(): bigint {
    return (BigInt(this.high >>> 0) << 32n) | BigInt(this.low >>> 0);
  }

  setWords(high: number, low: number): this {
    this.high = high | 0;
    this.low = low | 0;
    return this;
  }

  set(other: Word64): this {
    return this.setWords(other.high, other.low);
  }

  /** Reads eight little-endian bytes. */
  load(bytes: Uint8Array, at: number): this {
    return this.setWords(wordAt(bytes, at + 4), wordAt(bytes, at));
  }

  /** Reads the fewer than eight bytes from `at` to the end. */
  loadTail(bytes: Uint8Array, at: number): this {
    this.setWords(0, 0);
    for (let i = bytes.length - 1; i >= at; i--) {
      this.setWords((this.high << 8) | (this.low >>> 24), (this.low << 8) | bytes[i]);
    }
    return this;
  }

  /** Writes element `index` of a 64-bit array that is seen as words. */
  store(words: Int32Array, index: number): void {
    words[2 * index] = this.low;
    words[2 * index + 1] = this.high;
  }

  addWords(high: number, low: number): this {
    const sum = (this.low + low) | 0;
    return this.setWords(this.high + high + (((this.low & low) | ((this.low | low) & ~sum)) >>> 31), sum);
  }

  add(other: Word64): this {
    return this.addWords(other.high, other.low);
  }

  /** Adds eight little-endian bytes. */
  addAt(bytes: Uint8Array, at: number): this {
    return this.addWords(wordAt(bytes, at + 4), wordAt(bytes, at));
  }

  xor(other: Word64): this {
    return this.setWords(this.high ^ other.high, this.low ^ other.low);
  }

  multiply(other: Word64): this {
    const low = Math.imul(this.low, other.low);
    // The float64 product is off by 2^11 at most, so without its exact low word it rounds to the exact high one.
    const carry = (((this.low >>> 0) * (other.low >>> 0) - (low >>> 0)) / TWO_32 + 0.5) | 0;
    return this.setWords(carry + Math.imul(this.low, other.high) + Math.imul(this.high, other.low), low);
  }

  /** `bits` is from 1 to 63. */
  rotateRight(bits: number): this {
    if (bits >= 32) this.setWords(this.low, this.high);
    if (bits === 32) return this;
    const { high, low } = this;
    return this.setWords((high >>> bits) | (low << -bits), (low >>> bits) | (high << -bits));
  }

  /** `x ^ (x >> 47)`, which brings the well-mixed bits of a product down. */
  fold(): this {
    return this.setWords(this.high, this.low ^ (this.high >>> 15));
  }
}

/** Up to here, a remainder followed by 16 more bits is exact in float64. */
const MAX_SMALL_DIVISOR = 2 ** 37;

/** Gives a function that replaces an unsigned word by its remainder. `divisor` is positive. */
export function remainderBy(divisor: number | bigint): (word: Word64) => Word64 {
  if (divisor > MAX_SMALL_DIVISOR) return (word) => word.set(Word64.of(word.toBigInt() % BigInt(divisor)));
  const small = Number(divisor);
  return (word) => {
    let rest = (word.high >>> 0) * 0x10000 + (word.low >>> 16);
    rest = (rest - Math.floor(rest / small) * small) * 0x10000 + (word.low & 0xffff);
    rest -= Math.floor(rest / small) * small;
    return word.setWords(rest / TWO_32, rest);
  };
}

/** Scratch registers for one module. */
export const registers = (count: number): Word64[] => Array.from({ length: count }, () => new Word64());
