// A buffer of its own takes a microsecond to get, which is longer than a kernel works on a short list.
import { MAX_INLINE_BYTES } from './elements.js';
import { allocateArray, charge } from './meter.js';

const [MOST_TO_SHARE, SHARED_BYTES] = [2 ** 14, 2 ** 16];

interface ArrayClass<A> {
  new (length: number): A;
  new (buffer: ArrayBuffer, byteOffset: number, length: number): A;
  readonly BYTES_PER_ELEMENT: number;
}

let shared = new ArrayBuffer(0);
let freeBytes = 0;

/** As `allocateArray`, but it may share its buffer with others. So it is not to become a tensor, or be kept. */
export function temporaryArray<A extends ArrayBufferView>(Class: ArrayClass<A>, length: number): A {
  const bytes = 8 * Math.ceil((length * Class.BYTES_PER_ELEMENT) / 8);
  if (bytes <= MAX_INLINE_BYTES || bytes > MOST_TO_SHARE) return allocateArray(Class, length);
  charge(bytes);
  if (bytes > freeBytes) shared = new ArrayBuffer((freeBytes = SHARED_BYTES));
  return new Class(shared, (freeBytes -= bytes), length);
}
