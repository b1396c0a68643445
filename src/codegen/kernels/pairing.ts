// Sums of products with a third fewer multiplications, for processors whose adders stand idle beside their multipliers.
//
// By Winograd's identity, (x0 + w1)(x1 + w0) is x0 w0 + x1 w1, with an excess of x0 x1 + w0 w1. The first part of that is
// the same for a whole row, and the second for a whole column. Every other pair is (w1 - x0)(x1 - w0), whose excess has
// the other sign, so that it does not pile up. Rounding errors stay near the usual ones only where inputs and weights are
// of like size. Each block checks that, and is otherwise summed as usual; so is one that meets an infinity or a NaN.
import { range } from '../../core/shape.js';
import { at, type Builder } from '../builder.js';
import type { IntRegister, Target, VectorRegister } from '../ir.js';
import { EXCESS_ROW, groupsOf, MOST_MEAN_SQUARE, type Groups } from './balancing.js';
import { Block, type Kernel, type Point, type Prefetcher, type Summer } from './block.js';
import { foldLanes } from './lane-ops.js';
import { ELEMENT_BYTES, type Cursor } from './loops.js';
import { depthOf, factorsOf, footprintOf, keptCount, volumeOf, type Axis, type Nest } from './nest.js';

/** Of a row's paired inputs. Here and at the greatest, errors are about five times the usual. */
const LEAST_MEAN_SQUARE = 1 / 64;
/** With fewer rows, fetching the weights sets the pace. */
const LEAST_ROWS = 32;
/** The terms of the sum that the innermost body takes. */
export const PAIRED_TERMS = 6;
/** A block holds two vectors of weights for each column, and two inputs and their two sums. Larger gains nothing. */
const [TEMPORARIES, MOST_ROWS, MOST_COLUMNS] = [4, 8, 3];

/** Lane i of the results, counted through all of them, has the sum of the lanes of `values[i]`. The rest repeat some. */
function sumsAcross(b: Builder, values: readonly VectorRegister[], distance = 1): readonly VectorRegister[] {
  if (distance === b.target.lanes) return values;
  const merged = range(Math.ceil(values.length / 2)).map((i) => {
    const [x, y = x] = values.slice(2 * i);
    return b.binary('add', b.exchange(x, y, distance, 'low'), b.exchange(x, y, distance, 'high'));
  });
  return sumsAcross(b, merged, 2 * distance);
}

/** For each of the first `count` even lanes, a vector that is full of it. */
function spread(b: Builder, x: VectorRegister, count: number, distance = b.target.lanes / 2): VectorRegister[] {
  const low = b.exchange(x, x, distance, 'low');
  if (distance === 1) return [low];
  const inLow = Math.min(count, distance / 2);
  const rest = count > inLow ? spread(b, b.exchange(x, x, distance, 'high'), count - inLow, distance / 2) : [];
  return [...spread(b, low, inLow, distance / 2), ...rest];
}

const distinctOffsets = (points: readonly Point[], slot: number): number[] => [
  ...new Set(points.map(({ offsets }) => offsets[slot])),
];

/** The inputs of one block of rows, which every block of columns in a patch meets. */
class Rows {
  readonly slot: number;
  readonly groups: Groups;
  /** Where each row starts, in elements from the cursor. */
  readonly offsets: readonly number[];
  /** For each row, its part of the excess, negated, in every lane. */
  readonly excesses: readonly VectorRegister[];
  /** The first lane is clear if an error could grow much. */
  readonly areFit: VectorRegister;
  readonly #reduced: readonly Axis[];

  constructor(
    private readonly kernel: Kernel,
    cursor: Cursor,
  ) {
    const { b, nest } = kernel;
    const [kept, perVector] = [keptCount(nest), b.target.lanes / 2];
    this.slot = factorsOf(nest)!.find((slot) => slot !== nest.balancedSlot)!;
    this.groups = groupsOf(nest, b.target.lanes);
    this.offsets = distinctOffsets(new Block(kernel, cursor).points(range(kept - 1)), this.slot);
    this.#reduced = nest.axes.slice(kept);
    const measures = this.#measure(b.setInt(cursor.pointers[this.slot]!));
    this.excesses = measures.flatMap((x, i) => spread(b, x, Math.min(perVector, this.offsets.length - i * perVector)));
    this.areFit = this.#check(measures);
  }

  /** A run is the terms whose inputs lie side by side. `body` moves `inputs` to the end of one. */
  forEachRun(inputs: IntRegister, body: () => void, level = 0): void {
    const [{ b }, { slot }] = [this.kernel, this];
    const [axis, inner] = this.#reduced.slice(level);
    if (!inner) return body();
    b.repeat(axis.size, () => {
      this.forEachRun(inputs, body, level + 1);
      b.advance(inputs, (axis.strides[slot] - inner.size * inner.strides[slot]) * ELEMENT_BYTES);
    });
  }

  forEachGroup(inputs: IntRegister, body: () => void): void {
    this.forEachRun(inputs, () => this.kernel.b.repeat(this.groups.inRun, body));
  }

  #alternating(even: number, odd: number): VectorRegister {
    const { b } = this.kernel;
    return b.floats(range(b.target.lanes).map((lane) => (lane % 2 ? odd : even)));
  }

  /** Two lanes for each row: its part of the excess, negated, and the sum of the squares of its paired inputs. */
  #measure(inputs: IntRegister): readonly VectorRegister[] {
    const [{ b }, { pairs }] = [this.kernel, this.groups];
    const totals = this.offsets.map(() => [0, 0].map(() => b.unary('move', b.float(0))));
    this.forEachGroup(inputs, () => {
      totals.forEach(([products, squares], i) => {
        const [x, y] = [0, pairs].map((term) => b.load(at(inputs, (this.offsets[i] + term) * ELEMENT_BYTES), pairs));
        b.multiplyAdd(x, y, products, products);
        // The adders have time for this, and (x + y)² - 2xy is x² + y².
        const sum = b.binary('add', x, y);
        b.multiplyAdd(sum, sum, squares, squares);
      });
      b.advance(inputs, 3 * pairs * ELEMENT_BYTES);
    });
    const signs = this.#alternating(-1, 1);
    const lanes = totals.flatMap(([products, squares]) => [
      b.binary('multiply', products, signs),
      b.multiplyAdd(products, b.float(-2), squares),
    ]);
    if (pairs === b.target.lanes) return sumsAcross(b, lanes);
    const loaded = b.firstLanes(pairs);
    return sumsAcross(
      b,
      lanes.map((x) => b.binary('and', x, loaded)),
    );
  }

  /** NaN fails each test. */
  #check(measures: readonly VectorRegister[]): VectorRegister {
    const [{ b }, { pairs, count, mostExcess }] = [this.kernel, this.groups];
    const least = this.#alternating(-mostExcess, 2 * pairs * count * LEAST_MEAN_SQUARE);
    const most = this.#alternating(mostExcess, 2 * pairs * count * MOST_MEAN_SQUARE);
    const checks = measures.flatMap((x) => [b.binary('less', least, x), b.binary('less', x, most)]);
    return foldLanes(
      b,
      'and',
      checks.reduce((x, y) => b.binary('and', x, y)),
    );
  }
}

class PairedBlock {
  /** For each row, for each column. */
  readonly #sums: VectorRegister[][];
  /** These two move along the sum. */
  readonly #inputs: IntRegister;
  readonly #weights: IntRegister;

  constructor(
    private readonly kernel: Kernel,
    { pointers }: Cursor,
    private readonly rows: Rows,
    /** Where each vector of columns starts, in elements from the cursor. */
    private readonly columns: readonly number[],
  ) {
    const { b, nest } = kernel;
    this.#inputs = b.setInt(pointers[rows.slot]!);
    this.#weights = b.setInt(pointers[nest.balancedSlot!]!);
    this.#sums = rows.offsets.map(() => columns.map(() => b.newVector()));
  }

  #inputAt(row: number, term: number): VectorRegister {
    return this.kernel.b.broadcast(at(this.#inputs, (row + term) * ELEMENT_BYTES));
  }

  #weightsAt(term: number): VectorRegister[] {
    const { b } = this.kernel;
    return this.columns.map((column) => b.load(at(this.#weights, (column + term * b.target.lanes) * ELEMENT_BYTES)));
  }

  #advance(terms: number): void {
    const { b } = this.kernel;
    b.advance(this.#inputs, terms * ELEMENT_BYTES);
    b.advance(this.#weights, terms * b.target.lanes * ELEMENT_BYTES);
  }

  #addProducts(term: number): void {
    const weights = this.#weightsAt(term);
    this.rows.offsets.forEach((row, i) => {
      const x = this.#inputAt(row, term);
      this.#sums[i].forEach((sum, j) => this.kernel.b.multiplyAdd(x, weights[j], sum, sum));
    });
  }

  #addPairs(term: number): void {
    const { b } = this.kernel;
    const terms = [term, term + this.rows.groups.pairs];
    const [w0, w1] = terms.map((one) => this.#weightsAt(one));
    const kind = term % 2 ? 'subtract' : 'add';
    this.rows.offsets.forEach((row, i) => {
      const [x0, x1] = terms.map((one) => this.#inputAt(row, one));
      this.#sums[i].forEach((sum, j) => b.multiplyAdd(b.binary(kind, w1[j], x0), b.binary(kind, x1, w0[j]), sum, sum));
    });
  }

  #sumGroups(prefetch: Prefetcher): void {
    const { pairs } = this.rows.groups;
    this.rows.forEachGroup(this.#inputs, () => {
      this.kernel.b.repeat(pairs / 2, () => {
        prefetch(1);
        for (const term of [0, 1]) {
          this.#addPairs(term);
          this.#addProducts(term + 2 * pairs);
        }
        this.#advance(2);
      });
      this.#advance(2 * pairs);
    });
  }

  #sumInOrder(count: IntRegister, prefetch: Prefetcher): void {
    this.kernel.b.repeat(count, () => {
      prefetch(1 / PAIRED_TERMS);
      this.#addProducts(0);
      this.#advance(1);
    });
  }

  emit(prefetch: Prefetcher): VectorRegister[][] {
    const [{ b, nest }, { rows }, sums] = [this.kernel, this, this.#sums];
    const run = nest.axes.at(-1)!.size;
    const ofColumns = this.#weightsAt(depthOf(nest) + EXCESS_ROW);
    const termsLeft = b.setInt(run);
    const takePairs = (): void => {
      rows.excesses.forEach((ofRow, i) => sums[i].forEach((sum, j) => b.binary('add', ofRow, ofColumns[j], sum)));
      this.#sumGroups(prefetch);
      b.setInt(run - 3 * rows.groups.pairs * rows.groups.inRun, termsLeft);
    };
    const takeNone = (): void => sums.flat().forEach((sum) => b.unary('move', b.float(0), sum));
    const areFit = ofColumns.reduce((all, x) => b.binary('and', all, b.binary('equal', x, x)), rows.areFit);
    b.branch(b.firstLane(areFit), 'notEqual', 0, takePairs, takeNone);
    rows.forEachRun(this.#inputs, () => this.#sumInOrder(termsLeft, prefetch));
    return sums;
  }
}

export const gainsFromPairing = (nest: Nest): boolean =>
  nest.balancedSlot !== undefined && volumeOf(nest.axes) >= LEAST_ROWS * footprintOf(nest, nest.balancedSlot);

/** Every row meets every column, so the block must keep to one matrix of a batch. Columns count vectors. */
export const fitsPairedBlock = (rows: number, columns: number, points: number, { vectorRegisters }: Target): boolean =>
  rows <= MOST_ROWS &&
  columns <= MOST_COLUMNS &&
  rows * columns <= points &&
  points + 2 * columns + TEMPORARIES <= vectorRegisters;

/** Measures the rows at `start`, once for all the blocks of columns that meet them. */
export function pairedSummer(kernel: Kernel, start: Cursor): Summer {
  const [rows, weights] = [new Rows(kernel, start), kernel.nest.balancedSlot!];
  return (cursor, points, prefetch) => {
    const columns = distinctOffsets(points, weights);
    const sums = new PairedBlock(kernel, cursor, rows, columns).emit(prefetch);
    return points.map(({ offsets }) => [
      sums[rows.offsets.indexOf(offsets[rows.slot])][columns.indexOf(offsets[weights])],
    ]);
  };
}
