import {
  arrayClassOf,
  byteWidthOf,
  slotsOf,
  type DType,
  type Elements,
  type Opaque,
  type TypedArray,
} from './dtype.js';
import { resourceExhausted } from './status.js';

export const EMPTY_STRING = new Uint8Array(0);
/** A resource or variant element that nothing has set. */
export const UNSET: Opaque = { describe: () => '<unset>' };

/** A resource handle that came as bytes. It means something only once a session or an op looks it up. */
export class SerializedHandle implements Opaque {
  constructor(private readonly bytes: Uint8Array) {}

  describe(): string {
    return '<serialized resource handle>';
  }

  serialize(): Uint8Array {
    return this.bytes.slice();
  }
}

/** The longest typed array in Node 20, and a length past which growing a plain array can abort the engine. */
const MAX_TYPED_LENGTH = 2 ** 32;
export const MAX_ARRAY_LENGTH = 2 ** 25;

/** Storage for `size` zeros, empty strings or unset values. */
export function allocateElements<D extends DType>(dtype: D, size: number): Elements<D> {
  const ArrayClass = arrayClassOf(dtype);
  const length = size * slotsOf(dtype);
  if (length > (ArrayClass ? MAX_TYPED_LENGTH : MAX_ARRAY_LENGTH)) {
    throw resourceExhausted(`a ${dtype} tensor of ${size} elements is too large`);
  }
  if (!ArrayClass) return new Array(length).fill(dtype === 'string' ? EMPTY_STRING : UNSET) as Elements<D>;
  try {
    return new ArrayClass(length) as Elements<D>;
  } catch {
    throw resourceExhausted(`out of memory for a ${dtype} tensor of ${size * byteWidthOf(dtype)} bytes`);
  }
}

/** The bytes of a typed array, without a copy. */
export const bytesOf = (array: TypedArray): Uint8Array =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength);

/** Adds to the elements of a string tensor whose size is not known beforehand. */
export function pushElement(strings: Uint8Array[], text: Uint8Array): void {
  if (strings.length >= MAX_ARRAY_LENGTH) throw resourceExhausted(`more than ${MAX_ARRAY_LENGTH} strings are too many`);
  strings.push(text);
}
