import { allocateArray, checkDeadline } from '../core/meter.js';

const INFINITY_BITS = 0x7f800000;
const ALL_BUT_SIGN = 0x7fffffff;
/** The bits above these put a key in a class. Only the classes that hold the greatest are sorted. */
const CLASS_SHIFT = 21;

/** A word that falls, as an unsigned one, while the float of these bits rises. NaN is the greatest, and zeros are equal. */
function fallingKey(bits: number): number {
  const size = bits & ALL_BUT_SIGN;
  // Signs cannot be foreseen, so a branch on them would be slow.
  const sign = bits >> 31;
  return size > INFINITY_BITS ? 0 : (ALL_BUT_SIGN - ((size ^ sign) - sign)) | 0;
}

/** Moves the pairs of a key and a position to `to`, in the order of one byte of their keys. */
function sortByByte(from: Int32Array, to: Int32Array, length: number, shift: number, places: Int32Array): void {
  places.fill(0);
  for (let i = 0; i < length; i += 2) places[(from[i] >> shift) & 0xff] += 2;
  for (let byte = 0xff, end = length; byte >= 0; byte--) places[byte] = end -= places[byte];
  for (let i = 0; i < length; i += 2) {
    const at = (places[(from[i] >> shift) & 0xff] += 2) - 2;
    to[at] = from[i];
    to[at + 1] = from[i + 1];
  }
}

/** Fills `best` with the positions of the `k` greatest in each row of `width`: descending, and earlier ones first. */
export function sortRows(values: Float32Array | Int32Array, width: number, k: number, best: Uint32Array): void {
  const bits = new Int32Array(values.buffer, values.byteOffset, values.length);
  const isFloat = values instanceof Float32Array;
  const [pairs, spare] = [0, 1].map(() => allocateArray(Int32Array, 2 * width));
  const [places, counts] = [0x100, 2 ** (32 - CLASS_SHIFT)].map((length) => allocateArray(Int32Array, length));
  for (let start = 0, at = 0; at < best.length; start += width, at += k) {
    counts.fill(0);
    for (let i = 0; i < width; i++) {
      spare[i] = isFloat ? fallingKey(bits[start + i]) : (ALL_BUT_SIGN - bits[start + i]) | 0;
      counts[spare[i] >>> CLASS_SHIFT]++;
    }
    let [classes, length] = [0, 0];
    for (let count = 0; count < k;) count += counts[classes++];
    for (let i = 0; i < width; i++) {
      if (spare[i] >>> CLASS_SHIFT >= classes) continue;
      pairs[length++] = spare[i];
      pairs[length++] = i;
    }
    for (let shift = 0; shift < 32; shift += 16) {
      checkDeadline();
      sortByByte(pairs, spare, length, shift, places);
      sortByByte(spare, pairs, length, shift + 8, places);
    }
    for (let i = 0; i < k; i++) best[at + i] = start + pairs[2 * i + 1];
  }
}
