import { HEAP_COST } from './census.js';
import {
  arrayClassOf,
  byteWidthOf,
  slotsOf,
  type DType,
  type Elements,
  type Opaque,
  type TypedArray,
} from './dtype.js';
import { allocateArray, charge } from './meter.js';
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

/** A length past which growing a plain array can abort the engine. */
export const MAX_ARRAY_LENGTH = 2 ** 25;

/** To be called before `size` elements are made other than by `allocateElements`, as by a copy. */
export function chargeElements(dtype: DType, size: number): void {
  if (arrayClassOf(dtype)) charge(size * byteWidthOf(dtype), HEAP_COST.tensor);
  else charge(0, HEAP_COST.tensor + size * (HEAP_COST.slot + HEAP_COST.view));
}

/** Storage for `size` zeros, empty strings or unset values. */
export function allocateElements<D extends DType>(dtype: D, size: number): Elements<D> {
  const ArrayClass = arrayClassOf(dtype);
  if (ArrayClass) return allocateArray<TypedArray>(ArrayClass, size * slotsOf(dtype), HEAP_COST.tensor) as Elements<D>;
  chargeElements(dtype, size);
  if (size > MAX_ARRAY_LENGTH) throw resourceExhausted(`a ${dtype} tensor of ${size} elements is too large`);
  return new Array(size).fill(dtype === 'string' ? EMPTY_STRING : UNSET) as Elements<D>;
}

/** The bytes of a typed array, without a copy. */
export const bytesOf = (array: TypedArray): Uint8Array =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength);

/** Unlike `slice`, this does not clear the new array first, which takes nearly as long as filling it. */
export const copyOf = <T extends TypedArray>(array: T): T => new (array.constructor as new (source: T) => T)(array);

/** V8 keeps an array this short inside its object. Asking for its buffer moves it out, which is slow. */
export const MAX_INLINE_BYTES = 64;
const staging = new Uint8Array(new ArrayBuffer(MAX_INLINE_BYTES));
const stagingViews = new Map<DType, TypedArray>();

export function copyOfBytes(dtype: DType, array: TypedArray): Uint8Array {
  if (array.byteLength > MAX_INLINE_BYTES) return copyOf(bytesOf(array));
  if (!stagingViews.has(dtype)) stagingViews.set(dtype, new (arrayClassOf(dtype)!)(staging.buffer));
  stagingViews.get(dtype)!.set(array as never);
  return staging.slice(0, array.byteLength);
}

/** Adds to the elements of a string tensor whose size is not known beforehand. */
export function pushElement(strings: Uint8Array[], text: Uint8Array): void {
  if (strings.length >= MAX_ARRAY_LENGTH) throw resourceExhausted(`more than ${MAX_ARRAY_LENGTH} strings are too many`);
  charge(0, HEAP_COST.slot + HEAP_COST.view);
  strings.push(text);
}
