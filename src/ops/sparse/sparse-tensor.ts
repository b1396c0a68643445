// The three tensors that make a sparse one, and the checks and orderings that its ops share.
import type { NumberArray } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { mergeDims, range, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument, unimplemented } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { fromNumbers, listOf, numbersOf } from '../../core/values.js';
import { takeRows } from '../array/gather.js';
import { bigListOf, type Operand } from '../array/operands.js';

/** The number of entries and of dimensions, or -1. */
export interface SparseSizes {
  readonly count: number;
  readonly rank: number;
}

/** Checks that indices, values and a dense shape agree. Either of the last two may be left out. */
export function sparseSizes([indices, values, shape]: readonly (Operand | undefined)[]): SparseSizes {
  const [count, rank] = withRank(indices!.shape, 2, 'the indices');
  const lengthOf = (vector: Operand | undefined, what: string): number => withRank(vector?.shape ?? null, 1, what)[0];
  return {
    count: mergeDims(count, lengthOf(values, 'the values'), 'the numbers of indices and values'),
    rank: mergeDims(rank, lengthOf(shape, 'the dense shape'), 'the lengths of each index and of the dense shape'),
  };
}

/** The shapes of the three tensors. */
export const sparseShapes = (count: number, rank: number): PartialShape[] => [[count, rank], [count], [rank]];

/** The rows of a matrix of indices. */
export class Entries {
  readonly count: number;
  readonly rank: number;
  readonly #coordinates: NumberArray;

  constructor(readonly indices: Tensor) {
    [this.count, this.rank] = withRank(indices.shape, 2, 'the indices');
    const coordinates = (this.#coordinates = numbersOf(indices));
    for (let i = 0; i < coordinates.length; i++)
      if (!Number.isSafeInteger(coordinates[i])) throw unimplemented('sparse indices must be less than 2^53');
  }

  at(entry: number, axis: number): number {
    return this.#coordinates[entry * this.rank + axis];
  }

  /** Compares the first `depth` coordinates of an entry with those of an entry of `other`. */
  compare(entry: number, other: Entries, otherEntry: number, depth = this.rank): number {
    for (let axis = 0; axis < depth; axis++) {
      const difference = this.at(entry, axis) - other.at(otherEntry, axis);
      if (difference) return difference;
    }
    return 0;
  }

  /** The entries in row-major order. Equal ones stay as they came. */
  sortedOrder(): number[] {
    return range(this.count).sort((a, b) => this.compare(a, this, b));
  }

  /** A matrix of indices, made of what `coordinate` gives for each of `entries`. */
  static build(entries: readonly number[], rank: number, coordinate: (entry: number, axis: number) => number): Tensor {
    const coordinates = allocateArray(Float64Array, entries.length * rank);
    entries.forEach((entry, row) => {
      for (let axis = 0; axis < rank; axis++) coordinates[row * rank + axis] = coordinate(entry, axis);
    });
    return fromNumbers('int64', [entries.length, rank], coordinates);
  }

  #describe(entry: number): string {
    return `indices[${entry}] = [${this.#coordinates.subarray(entry * this.rank, (entry + 1) * this.rank).join(', ')}]`;
  }

  checkBounds(shape: readonly number[]): void {
    for (let entry = 0; entry < this.count; entry++) {
      for (let axis = 0; axis < this.rank; axis++) {
        if (this.at(entry, axis) < 0 || this.at(entry, axis) >= shape[axis]) {
          throw invalidArgument(`${this.#describe(entry)} is outside shape [${shape.join(', ')}]`);
        }
      }
    }
  }

  /** Requires row-major order, without repeats. */
  checkOrder(): void {
    for (let entry = 1; entry < this.count; entry++) {
      const order = this.compare(entry - 1, this, entry);
      if (order < 0) continue;
      throw invalidArgument(
        `${this.#describe(entry)} is ${order ? 'out of order: sort with SparseReorder' : 'repeated'}`,
      );
    }
  }
}

export class SparseTensor extends Entries {
  readonly values: Tensor;
  /** The dense shape, rounded past 2^53: enough to bound indices. Results are made from `exactShape`. */
  readonly shape: number[];
  readonly exactShape: bigint[];

  constructor([indices, values, shape]: readonly Tensor[]) {
    sparseSizes([indices, values, shape]);
    super(indices);
    this.values = values;
    this.shape = listOf(shape);
    this.exactShape = bigListOf(shape);
    if (this.shape.some((size) => size < 0)) {
      throw invalidArgument(`the dense shape must not be negative, but is [${this.exactShape.join(', ')}]`);
    }
  }

  /** The indices and values in row-major order. */
  reordered(): Tensor[] {
    const order = this.sortedOrder();
    return [takeRows(this.indices, order), takeRows(this.values, order)];
  }

  /** For each entry, the row-major number of its row along the last dimension. */
  rowNumbers(shape = this.shape): Float64Array {
    this.checkBounds(shape);
    return allocateArray(Float64Array, this.count).map((_, entry) => {
      let number = 0;
      for (let axis = 0; axis < this.rank - 1; axis++) number = number * shape[axis] + this.at(entry, axis);
      return number;
    });
  }
}

export function requireRank(rank: number, least: number): void {
  if (rank >= 0 && rank < least)
    throw invalidArgument(`the tensor must have rank ${least} or more, but has rank ${rank}`);
}

/** Walks two sorted lists of entries together. Gives, for each entry of their union, its place in each, or -1. */
export function mergeEntries(a: Entries, b: Entries): [number[], number[]] {
  const [inA, inB]: number[][] = [[], []];
  for (let i = 0, j = 0; i < a.count || j < b.count;) {
    const order = i === a.count ? 1 : j === b.count ? -1 : a.compare(i, b, j);
    inA.push(order <= 0 ? i++ : -1);
    inB.push(order >= 0 ? j++ : -1);
  }
  return [inA, inB];
}

/** Numbers the distinct indices in row-major order. Gives the first entry with each, and every entry's number. */
export function groupEntries(entries: Entries): { firsts: number[]; groups: Int32Array } {
  const [firsts, groups]: [number[], Int32Array] = [[], allocateArray(Int32Array, entries.count)];
  for (const entry of entries.sortedOrder()) {
    if (!firsts.length || entries.compare(firsts.at(-1)!, entries, entry)) firsts.push(entry);
    groups[entry] = firsts.length - 1;
  }
  return { firsts, groups };
}
