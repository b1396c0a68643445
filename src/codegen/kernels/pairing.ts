// Sums of products with a third fewer multiplications, for processors whose adders stand idle beside their multipliers.
//
// By Winograd's identity, (x0 + w1)(x1 + w0) is x0 w0 + x1 w1, with an excess of x0 x1 + w0 w1. The first part of that is
// the same for a whole row, and the second for a whole column. Every other pair is (w1 - x0)(x1 - w0), whose excess has
// the other sign, so that it does not pile up. Rounding errors stay near the usual ones only where inputs and weights are
// of like size. Each block checks that, and is otherwise summed as usual; so is one that meets an infinity or a NaN.
import { range, sizeOf } from '../../core/shape.js';
import { at, type Builder } from '../builder.js';
import type { IntRegister, VectorRegister } from '../ir.js';
import { EXCESS_ROW, UNSCALING_ROW, VECTORS_IN_GROUP } from './balancing.js';
import type { Block, Kernel, Point } from './block.js';
import { emitLaneOp, foldLanes } from './lane-ops.js';
import { ELEMENT_BYTES, type Cursor } from './loops.js';
import { depthOf, factorsOf, footprintOf, keptCount, volumeOf, type Nest } from './nest.js';

/** Of a row's paired inputs. At these bounds, errors are about five times the usual. */
const [LEAST_MEAN_SQUARE, MOST_MEAN_SQUARE] = [1 / 64, 32];
/** With fewer rows, fetching the weights sets the pace. */
const LEAST_ROWS = 32;
/** The terms of the sum that the innermost body takes. */
export const PAIRED_TERMS = 2 * VECTORS_IN_GROUP;

type Prefetcher = (shareOfBody: number) => void;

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

/** The two pointers move along the sum. Each row and column starts so many elements from its own. */
interface Factors {
  readonly inputs: IntRegister;
  readonly weights: IntRegister;
  readonly rows: readonly number[];
  readonly columns: readonly number[];
  /** The reduced axes, and how they move the inputs. */
  readonly loops: readonly { readonly size: number; readonly stride: number }[];
}

class PairedBlock {
  /** For each row, for each column. */
  readonly #sums: VectorRegister[][];
  readonly #depth: number;
  /** The terms whose inputs lie side by side, and the whole groups among them. */
  readonly #run: number;
  readonly #groups: number;

  constructor(
    private readonly b: Builder,
    private readonly factors: Factors,
  ) {
    this.#depth = sizeOf(factors.loops.map(({ size }) => size));
    this.#run = factors.loops.at(-1)!.size;
    this.#groups = Math.floor(this.#run / (VECTORS_IN_GROUP * b.target.lanes));
    this.#sums = factors.rows.map(() => factors.columns.map(() => b.newVector()));
  }

  #inputAt(row: number, term: number): VectorRegister {
    return this.b.broadcast(at(this.factors.inputs, (row + term) * ELEMENT_BYTES));
  }

  #weightsAt(term: number): VectorRegister[] {
    const { b } = this;
    return this.factors.columns.map((column) =>
      b.load(at(this.factors.weights, (column + term * b.target.lanes) * ELEMENT_BYTES)),
    );
  }

  #advance(terms: number): void {
    const { b } = this;
    b.advance(this.factors.inputs, terms * ELEMENT_BYTES);
    b.advance(this.factors.weights, terms * b.target.lanes * ELEMENT_BYTES);
  }

  /** `body` moves `inputs` to the end of its run. */
  #forEachRun(inputs: IntRegister, body: () => void, level = 0): void {
    const [loop, inner] = this.factors.loops.slice(level);
    if (!inner) return body();
    this.b.repeat(loop.size, () => {
      this.#forEachRun(inputs, body, level + 1);
      this.b.advance(inputs, (loop.stride - inner.size * inner.stride) * ELEMENT_BYTES);
    });
  }

  #forEachGroup(inputs: IntRegister, body: () => void): void {
    this.#forEachRun(inputs, () => this.b.repeat(this.#groups, body));
  }

  #alternating(even: number, odd: number): VectorRegister {
    return this.b.floats(range(this.b.target.lanes).map((lane) => (lane % 2 ? odd : even)));
  }

  /** Two lanes for each row: its part of the excess, negated, and the sum of the squares of its paired inputs. */
  #measureRows(): readonly VectorRegister[] {
    const { b } = this;
    const vectorBytes = b.target.lanes * ELEMENT_BYTES;
    const totals = this.factors.rows.map(() => [0, 0].map(() => b.unary('move', b.float(0))));
    const group = b.setInt(this.factors.inputs);
    this.#forEachGroup(group, () => {
      totals.forEach(([products, squares], i) => {
        const [x, y] = [0, vectorBytes].map((offset) =>
          b.load(at(group, this.factors.rows[i] * ELEMENT_BYTES + offset)),
        );
        b.multiplyAdd(x, y, products, products);
        // The adders have time for this, and (x + y)² - 2xy is x² + y².
        const sum = b.binary('add', x, y);
        b.multiplyAdd(sum, sum, squares, squares);
      });
      b.advance(group, VECTORS_IN_GROUP * vectorBytes);
    });
    const signs = this.#alternating(-1, 1);
    return sumsAcross(
      b,
      totals.flatMap(([products, squares]) => [
        b.binary('multiply', products, signs),
        b.multiplyAdd(products, b.float(-2), squares),
      ]),
    );
  }

  #addProducts(term: number): void {
    const weights = this.#weightsAt(term);
    this.factors.rows.forEach((row, i) => {
      const x = this.#inputAt(row, term);
      this.#sums[i].forEach((sum, j) => this.b.multiplyAdd(x, weights[j], sum, sum));
    });
  }

  /** Of `term` and the one a vector further on. */
  #addPairs(term: number): void {
    const { b } = this;
    const terms = [term, term + b.target.lanes];
    const [w0, w1] = terms.map((one) => this.#weightsAt(one));
    const kind = term % 2 ? 'subtract' : 'add';
    this.factors.rows.forEach((row, i) => {
      const [x0, x1] = terms.map((one) => this.#inputAt(row, one));
      this.#sums[i].forEach((sum, j) => b.multiplyAdd(b.binary(kind, w1[j], x0), b.binary(kind, x1, w0[j]), sum, sum));
    });
  }

  #sumGroups(prefetch: Prefetcher): void {
    const { b } = this;
    const { lanes } = b.target;
    this.#forEachGroup(this.factors.inputs, () => {
      b.repeat(lanes / 2, () => {
        prefetch(1);
        for (const term of [0, 1]) {
          this.#addPairs(term);
          this.#addProducts(term + 2 * lanes);
        }
        this.#advance(2);
      });
      this.#advance((VECTORS_IN_GROUP - 1) * lanes);
    });
  }

  #sumInOrder(count: IntRegister, prefetch: Prefetcher): void {
    this.b.repeat(count, () => {
      prefetch(1 / PAIRED_TERMS);
      this.#addProducts(0);
      this.#advance(1);
    });
  }

  /** Not zero if no error can grow much. NaN fails each test: as an integer, it is greater than any number. */
  #isSafe(ofRows: readonly VectorRegister[], ofColumns: readonly VectorRegister[]): IntRegister {
    const { b } = this;
    const paired = 2 * b.target.lanes * this.#groups * (this.#depth / this.#run);
    // Chance alone makes an excess grow with the root of the count.
    const mostExcess = Math.sqrt(paired) * MOST_MEAN_SQUARE;
    const least = this.#alternating(-mostExcess, paired * LEAST_MEAN_SQUARE);
    const most = this.#alternating(mostExcess, paired * MOST_MEAN_SQUARE);
    const worstColumn = ofColumns.map((x) => emitLaneOp(b, 'abs', [x])).reduce((x, y) => b.binary('maxInt', x, y));
    const checks = [
      ...ofRows.flatMap((x) => [b.binary('less', least, x), b.binary('less', x, most)]),
      b.binary('less', worstColumn, b.float(mostExcess)),
    ];
    const all = checks.reduce((x, y) => b.binary('and', x, y));
    return b.firstLane(foldLanes(b, 'and', all));
  }

  emit(prefetch: Prefetcher): VectorRegister[][] {
    const [{ b }, sums] = [this, this.#sums];
    const { lanes } = b.target;
    const [ofRows, ofColumns] = [this.#measureRows(), this.#weightsAt(this.#depth + EXCESS_ROW)];
    const termsLeft = b.setInt(this.#run);
    const takePairs = (): void => {
      ofRows
        .flatMap((x, i) => spread(b, x, Math.min(lanes / 2, sums.length - (i * lanes) / 2)))
        .forEach((ofRow, i) => sums[i].forEach((sum, j) => b.binary('add', ofRow, ofColumns[j], sum)));
      this.#sumGroups(prefetch);
      b.setInt(this.#run % (VECTORS_IN_GROUP * lanes), termsLeft);
    };
    const takeNone = (): void => sums.flat().forEach((sum) => b.unary('move', b.float(0), sum));
    b.branch(this.#isSafe(ofRows, ofColumns), 'notEqual', 0, takePairs, takeNone);
    this.#forEachRun(this.factors.inputs, () => this.#sumInOrder(termsLeft, prefetch));
    return sums;
  }
}

export const gainsFromPairing = (nest: Nest): boolean =>
  nest.balancedSlot !== undefined && volumeOf(nest.axes) >= LEAST_ROWS * footprintOf(nest, nest.balancedSlot);

/** Gives the one partial result of each point. */
export function sumInPairs(
  { b, nest }: Kernel,
  { pointers }: Cursor,
  points: readonly Point[],
  prefetch: Prefetcher,
): VectorRegister[][] {
  const slots = [factorsOf(nest)!.find((slot) => slot !== nest.balancedSlot)!, nest.balancedSlot!];
  const [rows, columns] = slots.map((slot) => [...new Set(points.map(({ offsets }) => offsets[slot]))]);
  const [inputs, weights] = slots.map((slot) => b.setInt(pointers[slot]!));
  const loops = nest.axes.slice(keptCount(nest)).map(({ size, strides }) => ({ size, stride: strides[slots[0]] }));
  const sums = new PairedBlock(b, { inputs, weights, rows, columns, loops }).emit(prefetch);
  return points.map(({ offsets }) => [sums[rows.indexOf(offsets[slots[0]])][columns.indexOf(offsets[slots[1]])]]);
}

/** The total as it would be with weights that had not been balanced. */
export function unscaled({ b, nest }: Kernel, outputs: Block, point: Point, total: VectorRegister): VectorRegister {
  if (nest.balancedSlot === undefined) return total;
  const offset = (depthOf(nest) + UNSCALING_ROW) * b.target.lanes;
  return b.binary('multiply', total, outputs.load({ op: 'load', slot: nest.balancedSlot, offset }, point));
}
