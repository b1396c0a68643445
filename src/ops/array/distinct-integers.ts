// Finds equal integers with a table of words, where a Map would take ten times as long.
import type { DType } from '../../core/dtype.js';
import { HASH_SEED, mixHash } from '../../core/hash.js';
import { temporaryArray } from '../../core/temporaries.js';
import type { Tensor } from '../../core/tensor.js';
import { wordsOf } from '../../core/values.js';

const WIDTHS: Partial<Record<DType, number>> = { int32: 1, uint32: 1, int64: 2, uint64: 2 };
/** With fewer, setting the table up costs more than it saves. With more, its slots could not be counted in a word. */
const [LEAST_KEYS, MOST_KEYS] = [64, 2 ** 28];

/** Numbers the distinct elements of a vector in the order in which they first come. Undefined where it does not apply. */
export function numberIntegers(x: Tensor): Int32Array | undefined {
  const [width, count] = [WIDTHS[x.dtype], x.size];
  if (!width || x.shape.length !== 1 || count < LEAST_KEYS || count > MOST_KEYS) return undefined;
  const [words, numbers] = [wordsOf(x), temporaryArray(Int32Array, count)];
  const shift = Math.clz32(2 * count - 1);
  // Open addressing, at most half full. A slot holds the place where its key first came, plus one.
  const slots = temporaryArray(Int32Array, 2 ** (32 - shift));
  for (let i = 0, distinct = 0; i < count; i++) {
    const low = words[i * width];
    const high = words[(i + 1) * width - 1];
    const half = mixHash(HASH_SEED, low);
    let slot = mixHash(half ^ (half >>> 15), high) >>> shift;
    let first = slots[slot] - 1;
    while (first >= 0 && (words[first * width] !== low || words[(first + 1) * width - 1] !== high))
      first = slots[(slot = (slot + 1) & (slots.length - 1))] - 1;
    if (first < 0) slots[slot] = i + 1;
    numbers[i] = first < 0 ? distinct++ : numbers[first];
  }
  return numbers;
}
