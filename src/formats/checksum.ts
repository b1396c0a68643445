// CRC32C, as TensorFlow's checkpoints and records use it.
import CRC32C from 'crc-32/crc32c.js';

const LEAST_SUMMED_BYTES = 256;
const LEAST_FOLDED_BYTES = 1 << 17;

/**
 * Makes a function that shortens data without changing its checksum, in well under the time that tables take over it.
 * CRC32C's polynomial divides x^5275 + x^4508 + x^2751 + 1, and so also divides that with x^32 in the place of x. So a
 * word can be dropped from the front, if it is XORed into the words that lie three fixed distances after it.
 * The constants are in a closure, where an engine can compile them into the loop.
 */
function createFolder(): (bytes: Uint8Array, register: number) => Uint8Array {
  const near = 5275 - 4508;
  const middle = 5275 - 2751;
  const far = 5275;
  const stretch = 1 << 13;
  // The last `far` words that were dropped, and then those at hand.
  const words = new Int32Array(far + stretch);
  const atHand = new Uint8Array(words.buffer, 4 * far);

  // A loop of a fixed length needs no bounds checks. What it does past a short piece changes nothing before.
  // It is alone in its function, since code after it would undo the engine's compiling of the running loop.
  function drop(): void {
    for (let i = far; i < far + stretch; i++) words[i] ^= words[i - near] ^ words[i - middle] ^ words[i - far];
  }

  return (bytes, register) => {
    words.fill(0, 0, far)[0] = register;
    const end = bytes.length - (bytes.length % 4) - 4 * far;
    for (let start = 0; start < end; start += atHand.length) {
      const piece = bytes.subarray(start, Math.min(end, start + atHand.length));
      atHand.set(piece);
      drop();
      words.copyWithin(0, piece.length / 4, piece.length / 4 + far);
    }
    atHand.set(bytes.subarray(end));
    for (const distance of [near, middle, far])
      for (let i = far; i < far + distance; i++) words[i] ^= words[i - distance];
    return atHand.subarray(0, bytes.length - end);
  };
}

let fold: ReturnType<typeof createFolder> | undefined;

/** Runs the register over the first `count` words of 8 bytes, which is at least 1. */
export type WordSummer = (bytes: Uint8Array, count: number, register: number) => number;

let sumWords: WordSummer | undefined;

/** A back end calls this where its processor has an instruction for the job. */
export function sumChecksumsWith(summer: WordSummer): void {
  sumWords = summer;
}

/** `previous` is the checksum of the bytes before these. */
export function crc32c(bytes: Uint8Array, previous = 0): number {
  if (sumWords && bytes.length >= LEAST_SUMMED_BYTES) {
    const count = Math.floor(bytes.length / 8);
    return CRC32C.buf(bytes.subarray(8 * count), ~sumWords(bytes, count, ~previous)) >>> 0;
  }
  if (bytes.length < LEAST_FOLDED_BYTES) return CRC32C.buf(bytes, previous | 0) >>> 0;
  // A checksum is the complement of the register, which folding takes up.
  return CRC32C.buf((fold ??= createFolder())(bytes, ~previous), ~0) >>> 0;
}

/** The form in which a checksum is stored, so that data that holds checksums can be summed in turn. */
export const maskCrc = (crc: number): number => (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
