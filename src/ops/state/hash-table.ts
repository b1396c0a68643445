// Lookup tables with scalar keys, and what every table offers.
import type { Holder } from '../../core/census.js';
import { isInteger, slotsOf, type DType } from '../../core/dtype.js';
import { copyRun, extractRun } from '../../core/movement.js';
import { range, sizeOf, type Shape } from '../../core/shape.js';
import { failedPrecondition, invalidArgument, StatusError, unimplemented } from '../../core/status.js';
import { scalarReader, Tensor } from '../../core/tensor.js';
import { compareBytes } from '../../core/text.js';
import { stringsOf } from '../../core/values.js';
import { takeRows } from '../array/gather.js';
import { combineRows } from '../array/scatter.js';
import { KeyIndex } from './key-index.js';

/** Ops check dtypes and shapes before they call a table. */
export interface LookupTable extends Holder {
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

export function checkKeyType(dtype: DType): void {
  if (dtype !== 'string' && !isInteger(dtype)) throw unimplemented(`a table's keys cannot be ${dtype}`);
}

/** Each key's number is a row of one tensor. */
export class MutableHashTable implements LookupTable {
  readonly keyShape: Shape = [];
  #index: KeyIndex;
  #values: Tensor;
  /** The rows of keys that were removed, and are still in the index. */
  readonly #removed = new Set<number>();

  constructor(
    readonly keyType: DType,
    readonly valueType: DType,
    readonly valueShape: Shape = [],
  ) {
    checkKeyType(keyType);
    this.#index = new KeyIndex(keyType);
    this.#values = Tensor.allocate(valueType, [0, ...valueShape]);
  }

  get size(): number {
    return this.#index.count - this.#removed.size;
  }

  find(keys: Tensor, fallback: Tensor, result: Tensor): void {
    const [rows, removed] = [this.#index.numbersOf(keys), this.#removed];
    const width = sizeOf(this.valueShape) * slotsOf(this.valueType);
    const [values, defaults, found] = [this.#values, fallback, result].map((tensor) => tensor.elements as unknown[]);
    const defaultStep = fallback.size === result.size ? width : 0;
    for (let i = 0; i < rows.length; i++) {
      const isMissing = rows[i] < 0 || (removed.size > 0 && removed.has(rows[i]));
      const source = isMissing ? defaults : values;
      const from = isMissing ? i * defaultStep : rows[i] * width;
      for (let j = 0; j < width; j++) found[i * width + j] = source[from + j];
    }
  }

  insert(keys: Tensor, values: Tensor): void {
    const { count } = this.#index;
    if (count + keys.size > this.#values.shape[0]) {
      const grown = Tensor.allocate(this.valueType, [count + Math.max(keys.size, count), ...this.valueShape]);
      copyRun(grown, 0, this.#values, 0, this.#values.size);
      this.#values = grown;
    }
    const rows = this.#index.numbersOf(keys, true);
    if (this.#removed.size) for (const row of rows) this.#removed.delete(row);
    combineRows(this.#values, rows, sizeOf(this.valueShape), values, 'update');
  }

  remove(keys: Tensor): void {
    for (const row of this.#index.numbersOf(keys)) if (row >= 0) this.#removed.add(row);
    if (this.#removed.size > this.size) this.import(...this.export());
  }

  import(keys: Tensor, values: Tensor): void {
    this.replace(new KeyIndex(this.keyType), Tensor.allocate(this.valueType, [0, ...this.valueShape]));
    this.insert(keys, values);
  }

  export(): [Tensor, Tensor] {
    const rows = range(this.#index.count).filter((row) => !this.#removed.has(row));
    return [this.#index.keysOf(rows), takeRows(this.#values, rows)];
  }

  held(): unknown {
    return [this.#index, this.#values];
  }

  protected replace(index: KeyIndex, values: Tensor): void {
    this.#index = index;
    this.#values = values;
    this.#removed.clear();
  }
}

function sameElements(tensor: Tensor, i: number, j: number): boolean {
  if (tensor.dtype === 'string') return !compareBytes(stringsOf(tensor)[i], stringsOf(tensor)[j]);
  return tensor.elements[i] === tensor.elements[j];
}

/** The value for each row, where a key that comes twice must bring the same value. */
function distinctValues(keys: Tensor, values: Tensor, rows: Int32Array): Tensor {
  const firsts: number[] = [];
  rows.forEach((row, i) => {
    const first = (firsts[row] ??= i);
    if (first === i || sameElements(values, first, i)) return;
    const read = scalarReader(values);
    throw failedPrecondition(`key '${scalarReader(keys)(i)}' is given two values: ${read(first)} and ${read(i)}`);
  });
  return takeRows(values, firsts);
}

/** Filled once, and then only read. */
export class StaticHashTable extends MutableHashTable {
  isInitialized = false;

  /** All or nothing. As in TensorFlow, a second call does nothing if it brings as many keys as the table has. */
  override import(keys: Tensor, values: Tensor): void {
    if (!keys.size) throw invalidArgument('a HashTable cannot be initialized without keys');
    if (this.isInitialized) {
      if (keys.size !== this.size) throw failedPrecondition('the table was already initialized with other data');
      return;
    }
    const index = new KeyIndex(this.keyType);
    const [rows, flat] = [index.numbersOf(keys, true), values.reshaped([values.size])];
    this.replace(index, index.count === keys.size ? flat : distinctValues(keys, flat, rows));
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

  override export(): [Tensor, Tensor] {
    if (!this.isInitialized) throw new StatusError('ABORTED', 'the table is not initialized');
    return super.export();
  }
}
