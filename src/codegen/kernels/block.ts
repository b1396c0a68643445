// The straight-line code for one block of a nest.
import { range } from '../../core/shape.js';
import { at, type Builder } from '../builder.js';
import type { Address, IntRegister, VectorRegister } from '../ir.js';
import { emitLaneOp, STEP_OPS } from './lane-ops.js';
import { ELEMENT_BYTES, LINE_ELEMENTS, type Cursor } from './loops.js';
import type { Nest, Schedule, Term } from './nest.js';

export type Load = Term & { op: 'load' };
export type Lookup = Term & { op: 'lookup' };

/** One vector of a block. */
export interface Point {
  /** For each slot, in elements from the cursor. */
  readonly offsets: readonly number[];
  readonly lanes: number;
}

export const sumOfPoints = (a: Point, b: Point): Point => ({
  offsets: a.offsets.map((offset, slot) => offset + b.offsets[slot]),
  lanes: Math.max(a.lanes, b.lanes),
});

/** The terms that are used just once. */
export function singleUses(nest: Nest): number[] {
  const uses = [
    ...nest.terms.flatMap((term) => ('args' in term ? term.args : [])),
    ...nest.stores.map((store) => store.term),
  ];
  if (nest.reduction) uses.push(nest.reduction.term);
  return uses.filter((i) => uses.indexOf(i) === uses.lastIndexOf(i));
}

/** The products that can be fused into the addition that alone uses them. */
export function fusableProducts(nest: Nest): ReadonlySet<number> {
  if (nest.terms.some((term) => STEP_OPS.has(term.op))) return new Set();
  return new Set(singleUses(nest).filter((i) => nest.terms[i].op === 'multiply'));
}

/** What all blocks of a kernel share. */
export interface Kernel {
  readonly b: Builder;
  readonly nest: Nest;
  readonly schedule: Schedule;
  readonly fusable: ReadonlySet<number>;
  /** Inputs of one element that were loaded before the loops, by term. */
  readonly scalars: ReadonlyMap<Term, VectorRegister>;
}

/** To be called for each innermost body of a reduction, or share of one. */
export type Prefetcher = (shareOfBody?: number) => void;

/** Gives the partial results of a reduction at each point. */
export type Summer = (cursor: Cursor, points: readonly Point[], prefetch: Prefetcher) => VectorRegister[][];

export class Block {
  readonly #loads = new Map<string, VectorRegister>();
  readonly #rows = new Map<string, IntRegister>();

  constructor(
    private readonly kernel: Kernel,
    private readonly cursor: Cursor,
  ) {}

  /** The block's points over `axes`, of which the last changes fastest. */
  points(axes: readonly number[]): Point[] {
    const { b, nest, schedule } = this.kernel;
    let points: Point[] = [{ offsets: new Array<number>(nest.slotCount).fill(0), lanes: 1 }];
    for (const axis of axes) {
      const [width, step] = [this.cursor.widths[axis], axis === schedule.vectorAxis ? b.target.lanes : 1];
      const along = Array.from({ length: Math.ceil(width / step) }, (_, i) => ({
        offsets: nest.axes[axis].strides.map((stride) => i * step * stride),
        lanes: Math.min(step, width - i * step),
      }));
      points = points.flatMap((outer) => along.map((inner) => sumOfPoints(outer, inner)));
    }
    return points;
  }

  /** Makes later points load afresh, so that values do not crowd the registers. */
  forgetLoads(): void {
    this.#loads.clear();
  }

  /** Gives the value of terms at each of some points, computing each once. */
  evaluator(points: readonly Point[], totals?: VectorRegister[]): (term: number) => VectorRegister[] {
    const { b, nest, fusable, scalars } = this.kernel;
    const values: VectorRegister[][] = [];
    const apply = (args: readonly number[], emit: (args: VectorRegister[]) => VectorRegister): VectorRegister[] => {
      const operands = args.map(valuesOf);
      return b.interleaved(points.length, (i) => emit(operands.map((operand) => operand[i])));
    };
    const compute = (term: Term): VectorRegister[] => {
      if (term.op === 'total') return totals!;
      if (term.op === 'load') return points.map((point) => scalars.get(term) ?? this.load(term, point));
      if (term.op === 'lookup') return points.map((point) => this.#read(term.slot, 0, point, this.rowOf(term, point)));
      const product = term.op === 'add' ? term.args.findIndex((arg) => fusable.has(arg)) : -1;
      if (product < 0) return apply(term.args, (args) => emitLaneOp(b, term.op, args));
      const factors = (nest.terms[term.args[product]] as Term & { args: number[] }).args;
      return apply([...factors, term.args[1 - product]], ([x, y, z]) => b.multiplyAdd(x, y, z));
    };
    const valuesOf = (term: number): VectorRegister[] => (values[term] ??= compute(nest.terms[term]));
    return valuesOf;
  }

  /** `totalAt` gives the result of the reduction at one of `points`. */
  store(points: readonly Point[], totalAt?: (index: number) => VectorRegister): void {
    const { b, nest, schedule } = this.kernel;
    for (let first = 0; first < points.length; first += schedule.abreast) {
      const some = points.slice(first, first + schedule.abreast);
      const valuesOf = this.evaluator(some, totalAt && range(some.length, first).map(totalAt));
      for (const { slot, offset, term } of nest.stores) {
        const values = valuesOf(term);
        some.forEach(({ offsets, lanes }, i) => b.store(this.#address(slot, offset + offsets[slot]), values[i], lanes));
      }
    }
  }

  /** Starts fetching the lines of `slots` that the points will use. */
  prefetch(points: readonly Point[], slots: readonly number[]): void {
    for (const slot of slots) {
      const lines = new Set(points.map((point) => point.offsets[slot] - (point.offsets[slot] % LINE_ELEMENTS)));
      for (const offset of lines) this.kernel.b.prefetch(this.#address(slot, offset));
    }
  }

  #address(slot: number, offset: number, index?: IntRegister): Address {
    return at(this.cursor.pointers[slot] ?? this.kernel.b.argument(slot), offset * ELEMENT_BYTES, index);
  }

  #read(slot: number, offset: number, point: Point, index?: IntRegister): VectorRegister {
    const { b, nest, schedule } = this.kernel;
    const address = this.#address(slot, offset + point.offsets[slot], index);
    if (nest.panelSlots?.includes(slot)) return b.load(address);
    // One lane is broadcast too: that is the cheapest load, and it leaves no stray values in the other lanes.
    const stride = point.lanes === 1 ? 0 : nest.axes[schedule.vectorAxis].strides[slot];
    return b.load(address, point.lanes, stride * ELEMENT_BYTES);
  }

  /** `adjust` changes what is read, for every point that shares it. */
  load(term: Load, point: Point, adjust?: (value: VectorRegister) => VectorRegister): VectorRegister {
    const { b, nest, schedule } = this.kernel;
    const { slot, offset } = term;
    const isBroadcast = !nest.axes[schedule.vectorAxis]?.strides[slot];
    const key = `${slot}:${offset + point.offsets[slot]}:${isBroadcast ? 0 : point.lanes}`;
    let value = this.#loads.get(key);
    if (!value) {
      const isTransposed = !isBroadcast && nest.axes[schedule.transposeAxis]?.strides[slot] === 1;
      value = isTransposed
        ? this.#transposed(term, point.offsets[slot], b.target.lanes / 2)
        : this.#read(slot, offset, point);
      this.#loads.set(key, (value = adjust?.(value) ?? value));
    }
    return value;
  }

  /** One row of a square of at most a vector each way, after the exchanges up to `distance`. */
  #transposed(term: Load, row: number, distance: number): VectorRegister {
    const { b, nest, schedule } = this.kernel;
    const { slot, offset } = term;
    const key = `${slot}+${offset}:${row}/${distance}`;
    let value = this.#loads.get(key);
    if (value) return value;
    if (distance < 1) {
      const address = this.#address(slot, offset + row * nest.axes[schedule.vectorAxis].strides[slot]);
      value = b.load(address, this.cursor.widths[schedule.transposeAxis]);
    } else {
      const low = this.#transposed(term, row & ~distance, distance >> 1);
      // Rows past the block's edge only reach lanes that are never stored.
      const firstSource = (row | distance) & ~(distance - 1);
      const isPastEdge = firstSource >= this.cursor.widths[schedule.vectorAxis];
      const high = isPastEdge ? low : this.#transposed(term, row | distance, distance >> 1);
      value = isPastEdge && !(row & distance) ? low : b.exchange(low, high, distance, row & distance ? 'high' : 'low');
    }
    this.#loads.set(key, value);
    return value;
  }

  /** In bytes. */
  rowOf({ indexSlot, stride, limit }: Lookup, point: Point): IntRegister {
    const { b } = this.kernel;
    const key = `${indexSlot}:${point.offsets[indexSlot]}*${stride}<${limit}`;
    if (!this.#rows.has(key)) {
      const index = b.loadIndex(this.#address(indexSlot, point.offsets[indexSlot]), limit);
      this.#rows.set(key, b.int('multiply', index, stride * ELEMENT_BYTES));
    }
    return this.#rows.get(key)!;
  }

  storeInRow(slot: number, row: IntRegister, { offsets, lanes }: Point, value: VectorRegister): void {
    this.kernel.b.store(this.#address(slot, offsets[slot], row), value, lanes);
  }
}
