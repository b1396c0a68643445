import { allocateElements } from '../../core/elements.js';
import type { Shape } from '../../core/shape.js';
import { resourceExhausted } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { stringsOf } from '../../core/values.js';

/** The most that one op may make. */
const MAX_BYTES = 2 ** 31 - 1;
/** Below this length, a loop copies faster than a call. */
const SHORT = 32;

function checkStringBytes(length: number): void {
  if (length > MAX_BYTES)
    throw resourceExhausted(`the strings would take more than ${MAX_BYTES} bytes, the most for one op`);
}

/** Writes the elements of a string tensor, one after another, into a buffer that they share. */
export class StringsBuilder {
  readonly #tensor: Tensor<'string'>;
  readonly #ends: Int32Array;
  #count = 0;
  #bytes: Uint8Array = new Uint8Array(256);
  #length = 0;

  constructor(shape: Shape) {
    this.#tensor = Tensor.allocate('string', shape);
    this.#ends = new Int32Array(this.#tensor.size);
  }

  /** Makes room for `count` more bytes. */
  reserve(count: number): void {
    const needed = this.#length + count;
    if (needed <= this.#bytes.length) return;
    checkStringBytes(needed);
    const bytes = allocateElements('uint8', Math.min(Math.max(needed, 2 * this.#bytes.length), MAX_BYTES));
    bytes.set(this.#bytes);
    this.#bytes = bytes;
  }

  append(source: Uint8Array, from = 0, to = source.length): void {
    this.reserve(to - from);
    const bytes = this.#bytes;
    if (to - from >= SHORT) bytes.set(source.subarray(from, to), this.#length);
    else for (let i = from, at = this.#length; i < to; i++) bytes[at++] = source[i];
    this.#length += to - from;
  }

  appendByte(byte: number): void {
    this.reserve(1);
    this.#bytes[this.#length++] = byte;
  }

  /** Text that has one character for each byte. */
  appendByteString(text: string): void {
    this.reserve(text.length);
    for (let i = 0; i < text.length; i++) this.#bytes[this.#length++] = text.charCodeAt(i);
  }

  /** Ends one element. */
  end(): void {
    this.#ends[this.#count++] = this.#length;
  }

  finish(): Tensor<'string'> {
    const strings = this.#tensor.elements;
    const { buffer } = this.#bytes;
    for (let i = 0, start = 0; i < this.#count; start = this.#ends[i++]) {
      if (this.#ends[i] > start) strings[i] = new Uint8Array(buffer, start, this.#ends[i] - start);
    }
    return this.#tensor;
  }
}

/** A tensor like `input`, each of whose elements `write` appends. */
export function mapStrings(input: Tensor, write: (text: Uint8Array, output: StringsBuilder) => void): Tensor {
  const output = new StringsBuilder(input.shape);
  for (const text of stringsOf(input)) {
    write(text, output);
    output.end();
  }
  return output.finish();
}
