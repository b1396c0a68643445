// Lookup tables with scalar keys, and what every table offers.
import { isInteger, slotsOf, type DType } from '../../core/dtype.js';
import { copyRun, extractRun } from '../../core/movement.js';
import { sizeOf, type Shape } from '../../core/shape.js';
import { failedPrecondition, invalidArgument, resourceExhausted, StatusError } from '../../core/status.js';
import { unimplemented } from '../../core/status.js';
import { scalarReader, Tensor } from '../../core/tensor.js';
import { byteString, compareBytes, fromByteString } from '../../core/text.js';
import { numbersOf, stringsOf } from '../../core/values.js';

/** Ops check dtypes and shapes before they call a table. */
export interface LookupTable {
  readonly keyType: DType;
  readonly valueType: DType;
  readonly keyShape: Shape;
  readonly valueShape: Shape;
  readonly size: number;
  /** Fills `result` with a value for each key. */
  find(keys: Tensor, fallback: Tensor, result: Tensor): void;
  insert(keys: Tensor, values: Tensor): void;
  remove(keys: Tensor): void;
  /** Replaces the contents with what `export` gave. */
  import(keys: Tensor, values: Tensor): void;
  export(): [keys: Tensor, values: Tensor];
}

/** A key as a `Map` compares it: bytes are one character each, and an integer is a bigint only past 2^53. */
export type Key = string | number | bigint;

export const integerKey = (value: bigint): Key => (Number.isSafeInteger(Number(value)) ? Number(value) : value);

function keysOf(tensor: Tensor): Key[] {
  if (tensor.dtype === 'string') return stringsOf(tensor).map(byteString);
  const [numbers, exact] = [numbersOf(tensor), tensor.elements as ArrayLike<Key>];
  const keys = new Array<Key>(numbers.length);
  for (let i = 0; i < keys.length; i++) keys[i] = Number.isSafeInteger(numbers[i]) ? numbers[i] : exact[i];
  return keys;
}

/** The inverse of reading keys from a vector. */
export function tensorOfKeys(dtype: DType, keys: readonly Key[]): Tensor {
  const tensor = Tensor.allocate(dtype, [keys.length]);
  const elements = tensor.elements as unknown[];
  const convert = dtype === 'string' ? fromByteString : typeof elements[0] === 'bigint' ? BigInt : Number;
  keys.forEach((key, i) => (elements[i] = convert(key as string)));
  return tensor;
}

export function checkKeyType(dtype: DType): void {
  if (dtype !== 'string' && !isInteger(dtype)) throw unimplemented(`a table's keys cannot be ${dtype}`);
}

/** The most entries that the engine lets a `Map` hold. */
const MAX_ENTRIES = 2 ** 24;

function checkEntryCount(count: number): void {
  if (count > MAX_ENTRIES) throw resourceExhausted(`a table holds at most ${MAX_ENTRIES} keys, not ${count}`);
}

/** Maps each key to a row of one tensor. */
export class MutableHashTable implements LookupTable {
  readonly keyShape: Shape = [];
  protected rows = new Map<Key, number>();
  protected values: Tensor;
  readonly #width: number;
  #freeRows: number[] = [];

  constructor(
    readonly keyType: DType,
    readonly valueType: DType,
    readonly valueShape: Shape = [],
  ) {
    checkKeyType(keyType);
    this.values = Tensor.allocate(valueType, [0, ...valueShape]);
    this.#width = sizeOf(valueShape);
  }

  get size(): number {
    return this.rows.size;
  }

  find(keys: Tensor, fallback: Tensor, result: Tensor): void {
    const { rows } = this;
    const width = this.#width * slotsOf(this.valueType);
    const [values, defaults, found] = [this.values, fallback, result].map((tensor) => tensor.elements as unknown[]);
    const defaultStep = fallback.size === result.size ? width : 0;
    keysOf(keys).forEach((key, i) => {
      const row = rows.get(key);
      const source = row === undefined ? defaults : values;
      const from = row === undefined ? i * defaultStep : row * width;
      for (let j = 0; j < width; j++) found[i * width + j] = source[from + j];
    });
  }

  insert(keys: Tensor, values: Tensor): void {
    const { rows } = this;
    const needed = rows.size + keys.size;
    checkEntryCount(needed);
    if (needed > this.values.shape[0]) {
      const grown = Tensor.allocate(this.valueType, [Math.max(needed, 2 * rows.size), ...this.valueShape]);
      copyRun(grown, 0, this.values, 0, this.values.size);
      this.values = grown;
    }
    keysOf(keys).forEach((key, i) => {
      let row = rows.get(key);
      if (row === undefined) rows.set(key, (row = this.#freeRows.pop() ?? rows.size));
      copyRun(this.values, row * this.#width, values, i * this.#width, this.#width);
    });
  }

  remove(keys: Tensor): void {
    for (const key of keysOf(keys)) {
      const row = this.rows.get(key);
      if (row !== undefined) this.#freeRows.push(row);
      this.rows.delete(key);
    }
  }

  import(keys: Tensor, values: Tensor): void {
    this.rows.clear();
    this.#freeRows = [];
    this.insert(keys, values);
  }

  export(): [Tensor, Tensor] {
    const values = Tensor.allocate(this.valueType, [this.size, ...this.valueShape]);
    const width = this.#width;
    [...this.rows.values()].forEach((row, i) => copyRun(values, i * width, this.values, row * width, width));
    return [tensorOfKeys(this.keyType, [...this.rows.keys()]), values];
  }
}

function sameElements(tensor: Tensor, i: number, j: number): boolean {
  const elements = tensor.elements as unknown[];
  if (tensor.dtype === 'string') return !compareBytes(stringsOf(tensor)[i], stringsOf(tensor)[j]);
  return elements[i] === elements[j];
}

/** Filled once, and then only read. */
export class StaticHashTable extends MutableHashTable {
  isInitialized = false;

  /** All or nothing. As in TensorFlow, a second call does nothing if it brings as many keys as the table has. */
  initialize(keys: readonly Key[], values: Tensor): void {
    if (this.isInitialized) {
      if (keys.length !== this.size) throw failedPrecondition('the table was already initialized with other data');
      return;
    }
    checkEntryCount(keys.length);
    const rows = new Map<Key, number>();
    keys.forEach((key, row) => {
      const first = rows.get(key);
      if (first === undefined) rows.set(key, row);
      if (first === undefined || sameElements(values, first, row)) return;
      const [name, read] = [scalarReader(tensorOfKeys(this.keyType, [key]))(0), scalarReader(values)];
      throw failedPrecondition(`key '${name}' is given two values: ${read(first)} and ${read(row)}`);
    });
    this.rows = rows;
    this.values = values;
    this.isInitialized = true;
  }

  override find(keys: Tensor, fallback: Tensor, result: Tensor): void {
    if (!this.isInitialized) throw failedPrecondition('the table is not initialized');
    // This kind of table takes the first default for every key, even if each has its own.
    super.find(keys, fallback.size > 1 ? extractRun(fallback, 0, []) : fallback, result);
  }

  override insert(): never {
    throw unimplemented('a HashTable takes no inserts: it is initialized once');
  }

  override remove(): never {
    throw unimplemented('a HashTable takes no removals: it is initialized once');
  }

  override import(keys: Tensor, values: Tensor): void {
    if (!keys.size) throw invalidArgument('a HashTable cannot be initialized without keys');
    this.initialize(keysOf(keys), values);
  }

  override export(): [Tensor, Tensor] {
    if (!this.isInitialized) throw new StatusError('ABORTED', 'the table is not initialized');
    return super.export();
  }
}
