// `tf.Example` and `tf.SequenceExample`, read in place. Parsing is much of some models' time, so no message is built.
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { allocateElements, bytesOf, pushElement } from '../core/elements.js';
import { invalidArgument } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { decodeText } from '../core/text.js';

export type FeatureType = 'string' | 'float32' | 'int64';

/** In the order of their field numbers in a `Feature`. */
const FEATURE_TYPES: readonly FeatureType[] = ['string', 'float32', 'int64'];
const delimited = (field: number): number => (field << 3) | WireType.LengthDelimited;
const [FIRST, SECOND] = [delimited(1), delimited(2)];

const damaged = (): Error => invalidArgument('it is not a serialized tf.Example or tf.SequenceExample');

/** A place in protobuf bytes. Nothing is read at or past `end`. */
class Cursor {
  bytes: Uint8Array = new Uint8Array(0);
  at = 0;
  /** The high word of the last varint. */
  high = 0;

  /** Gives the low word. */
  varint(end: number): number {
    let low = (this.high = 0);
    for (let shift = 0; shift < 70 && this.at < end; shift += 7) {
      const byte = this.bytes[this.at++];
      if (shift < 32) low |= (byte & 0x7f) << shift;
      if (shift >= 28) this.high |= shift === 28 ? (byte & 0x7f) >> 4 : (byte & 0x7f) << (shift - 32);
      if (byte < 0x80) return low;
    }
    throw damaged();
  }

  /** Where the next `length` bytes end. */
  ahead(length: number, end: number): number {
    if (length < 0 || length > end - this.at) throw damaged();
    return this.at + length;
  }

  /** Reads the length of a field, and gives its end. */
  enter(end: number): number {
    const length = this.varint(end);
    return this.ahead(this.high ? -1 : length, end);
  }

  skip(tag: number, end: number): void {
    const type: WireType = tag & 7;
    if (tag >>> 3 === 0) throw damaged();
    if (type === WireType.Varint) this.varint(end);
    else if (type === WireType.LengthDelimited) this.at = this.enter(end);
    else this.at = this.ahead(type === WireType.Bit32 ? 4 : type === WireType.Bit64 ? 8 : -1, end);
  }

  /** Enters the next field that has this tag, and gives its end; -1 if there is none. */
  next(wanted: number, end: number): number {
    while (this.at < end) {
      const tag = this.varint(end);
      if (tag === wanted) return this.enter(end);
      this.skip(tag, end);
    }
    return -1;
  }
}

/** Each function that uses it sets it first. */
const cursor = new Cursor();

/** The entries of an Example or of a SequenceExample's context, or the latter's feature lists. */
export type Section = 'features' | 'featureLists';

/** Gives the offsets of each entry's key and value. */
function forEachEntry(
  bytes: Uint8Array,
  section: Section,
  visit: (keyStart: number, keyEnd: number, start: number, end: number) => void,
): void {
  const tag = section === 'features' ? FIRST : SECOND;
  cursor.bytes = bytes;
  cursor.at = 0;
  for (let mapEnd; (mapEnd = cursor.next(tag, bytes.length)) >= 0;) {
    for (let entryEnd; (entryEnd = cursor.next(FIRST, mapEnd)) >= 0; cursor.at = entryEnd) {
      let [keyStart, keyEnd, start, end] = [0, 0, 0, 0];
      while (cursor.at < entryEnd) {
        const field = cursor.varint(entryEnd);
        if (field !== FIRST && field !== SECOND) throw damaged();
        const fieldEnd = cursor.enter(entryEnd);
        if (field === FIRST) [keyStart, keyEnd] = [cursor.at, fieldEnd];
        else [start, end] = [cursor.at, fieldEnd];
        cursor.at = fieldEnd;
      }
      visit(keyStart, keyEnd, start, end);
    }
  }
}

function hashOf(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0;
  for (let i = start; i < end; i++) hash = (hash * 31 + bytes[i]) & 0xffffff;
  return hash;
}

function equalsAt(key: Uint8Array, bytes: Uint8Array, start: number, end: number): boolean {
  if (key.length !== end - start) return false;
  for (let i = 0; i < key.length; i++) if (key[i] !== bytes[start + i]) return false;
  return true;
}

/** Finds the values of some keys in one example after another. */
export class FeatureFinder {
  /** Where the value of each key starts in the last example; -1 if it has none. */
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  readonly #byHash = new Map<number, number[]>();

  constructor(
    private readonly keys: readonly Uint8Array[],
    private readonly section: Section,
  ) {
    this.starts = new Int32Array(keys.length);
    this.ends = new Int32Array(keys.length);
    keys.forEach((key, i) => {
      const hash = hashOf(key, 0, key.length);
      this.#byHash.set(hash, [...(this.#byHash.get(hash) ?? []), i]);
    });
  }

  /** Where a key repeats, as in examples that were concatenated, the last value counts. */
  find(bytes: Uint8Array): void {
    this.starts.fill(-1);
    this.ends.fill(-1);
    forEachEntry(bytes, this.section, (keyStart, keyEnd, start, end) => {
      const candidates = this.#byHash.get(hashOf(bytes, keyStart, keyEnd));
      if (!candidates) return;
      for (const i of candidates) {
        if (!equalsAt(this.keys[i], bytes, keyStart, keyEnd)) continue;
        this.starts[i] = start;
        this.ends[i] = end;
      }
    });
  }
}

/** Gives the offsets of each `Feature` in a `FeatureList`. */
export function forEachStep(
  bytes: Uint8Array,
  start: number,
  end: number,
  visit: (start: number, end: number) => void,
): void {
  cursor.bytes = bytes;
  cursor.at = start;
  for (let stepEnd; (stepEnd = cursor.next(FIRST, end)) >= 0; cursor.at = stepEnd) visit(cursor.at, stepEnd);
}

/** The type of a `Feature` that is not empty. */
function featureType(bytes: Uint8Array, start: number): FeatureType {
  const type = (bytes[start] & 7) === (FIRST & 7) ? FEATURE_TYPES[(bytes[start] >> 3) - 1] : undefined;
  if (!type) throw damaged();
  return type;
}

/** Collects the values of features of one type. */
export class FeatureValues {
  count = 0;
  readonly #strings: Uint8Array[] = [];
  /** The bits of the numbers. */
  #words: Int32Array = new Int32Array(16);
  #wordCount = 0;

  constructor(readonly dtype: FeatureType) {}

  /** Adds the values of a `Feature`. One that is empty has no type. */
  read(bytes: Uint8Array, start: number, end: number): void {
    if (start === end) return;
    const type = featureType(bytes, start);
    if (type !== this.dtype) throw invalidArgument(`it holds ${type} values, but ${this.dtype} values are expected`);
    cursor.bytes = bytes;
    cursor.at = start + 1;
    const listEnd = cursor.enter(end);
    const unpacked = type === 'string' ? FIRST : 8 | (type === 'int64' ? WireType.Varint : WireType.Bit32);
    while (cursor.at < listEnd) {
      const tag = cursor.varint(listEnd);
      if (tag === unpacked) this.#readOne(listEnd);
      else if (tag !== FIRST) throw damaged();
      else for (const packEnd = cursor.enter(listEnd); cursor.at < packEnd;) this.#readOne(packEnd);
    }
  }

  /** All values so far, as a vector. */
  tensor(): Tensor<FeatureType> {
    const { dtype, count } = this;
    if (dtype === 'string') return Tensor.wrap(dtype, [count], this.#strings);
    const { buffer } = this.#words.slice(0, this.#wordCount);
    return Tensor.wrap(dtype, [count], dtype === 'int64' ? new BigInt64Array(buffer) : new Float32Array(buffer));
  }

  #readOne(end: number): void {
    const { bytes } = cursor;
    if (this.dtype === 'int64') {
      this.#addWord(cursor.varint(end));
      this.#addWord(cursor.high);
    } else if (this.dtype === 'float32') {
      const { at } = cursor;
      cursor.at = cursor.ahead(4, end);
      this.#addWord(bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24));
    } else {
      const stringEnd = cursor.enter(end);
      pushElement(this.#strings, new Uint8Array(bytes.buffer, bytes.byteOffset + cursor.at, stringEnd - cursor.at));
      cursor.at = stringEnd;
    }
    this.count++;
  }

  #addWord(word: number): void {
    if (this.#wordCount === this.#words.length) {
      const words = allocateElements('int32', 4 * this.#wordCount);
      words.set(this.#words);
      this.#words = words;
    }
    this.#words[this.#wordCount++] = word;
  }
}

/** Each feature as a vector. A feature that has no type is left out. Strings are views of `bytes`. */
export function decodeExample(bytes: Uint8Array): Map<string, Tensor<FeatureType>> {
  const features = new Map<string, Tensor<FeatureType>>();
  forEachEntry(bytes, 'features', (keyStart, keyEnd, start, end) => {
    const key = decodeText(bytes.subarray(keyStart, keyEnd));
    features.delete(key);
    if (start === end) return;
    const values = new FeatureValues(featureType(bytes, start));
    values.read(bytes, start, end);
    features.set(key, values.tensor());
  });
  return features;
}

/** Writes each tensor, whatever its shape, as one feature. */
export function encodeExample(features: Iterable<readonly [string, Tensor<FeatureType>]>): Uint8Array {
  const writer = new BinaryWriter().uint32(FIRST).fork();
  for (const [key, { dtype, elements }] of features) {
    writer.uint32(FIRST).fork().uint32(FIRST).string(key).uint32(SECOND).fork();
    writer.uint32(delimited(FEATURE_TYPES.indexOf(dtype) + 1)).fork();
    if (Array.isArray(elements)) for (const value of elements) writer.uint32(FIRST).bytes(value);
    else if (elements instanceof Float32Array && elements.length) writer.uint32(FIRST).bytes(bytesOf(elements));
    else if (elements.length) {
      writer.uint32(FIRST).fork();
      for (const value of elements) writer.int64(value);
      writer.join();
    }
    writer.join().join().join();
  }
  return writer.join().finish();
}
