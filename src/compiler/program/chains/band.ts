// One band of a pass, and what running the pass in such bands gains and costs.
import type { Target } from '../../../codegen/ir.js';
import { accessesOf, bandOf, extentOf, reachOf, type Access, type Cut } from '../../../codegen/kernels/bands.js';
import { touchedBy } from '../../../codegen/kernels/nest.js';
import type { VectorizedNest } from '../../../codegen/kernels/vectorize.js';

export interface Relaid {
  readonly vectorized: VectorizedNest;
  readonly reaches: readonly (readonly [least: number, most: number])[];
}

export interface Band {
  readonly vectorized: VectorizedNest;
  /** These are for each slot. */
  readonly accesses: readonly Access[];
  readonly shifts: readonly number[];
  /** The shift, where it is the same between any two neighbouring bands; else zero. */
  readonly evenShifts: readonly number[];
  readonly touched: readonly number[];
  /** Whether the bands take turns in memory. */
  readonly isInterleaved: readonly boolean[];
  /** Its nest with some slots in parts, by which those are and how they lie. */
  readonly relaid: Map<string, Relaid>;
}

/** Equal nests share their bands, and so their kernels. */
export class Bands {
  readonly #known = new Map<VectorizedNest, Map<string, Band | undefined>>();

  constructor(private readonly target: Target) {}

  of(whole: VectorizedNest, cut: Cut): Band | undefined {
    if (!this.#known.has(whole)) this.#known.set(whole, new Map());
    const [bands, key] = [this.#known.get(whole)!, `${cut.axis} ${cut.outer} ${cut.count} ${cut.isNested}`];
    if (!bands.has(key)) bands.set(key, this.#make(whole, cut));
    return bands.get(key);
  }

  #make(whole: VectorizedNest, cut: Cut): Band | undefined {
    const vectorized = bandOf(whole, cut, this.target.lanes);
    if (!vectorized) return undefined;
    const { strides: shifts, digits } = vectorized.nest.bands!;
    const evenShifts = shifts.map((shift, slot) => (digits?.[slot] ? 0 : shift));
    const accesses = accessesOf(vectorized, this.target.lanes);
    const touched = accesses.map((access, slot) => {
      const [first, last] = extentOf(access);
      return Math.min(last - first + 1, touchedBy(vectorized.nest, slot) * access.offsets.length);
    });
    const isInterleaved = accesses.map((access, slot) => {
      const [least, most] = reachOf(access);
      return shifts[slot] !== 0 && most - least >= Math.abs(shifts[slot]) * cut.count;
    });
    return { vectorized, accesses, shifts, evenShifts, touched, isInterleaved, relaid: new Map() };
  }

  /** The band of `count` in which `slot` moves by `shift`. */
  shifting(whole: VectorizedNest, slot: number, shift: number, count: number): Band | undefined {
    for (const [axis, { size, strides }] of whole.nest.axes.entries()) {
      const outer = (size * strides[slot]) / (shift * count);
      const band = outer >= 1 && this.of(whole, { axis, outer, count });
      if (band) return band;
    }
    const nested = this.#nested(whole, count);
    return nested?.evenShifts[slot] === shift ? nested : undefined;
  }

  /** The band of `count` that takes the outer axes apart, and cuts the next. */
  #nested(whole: VectorizedNest, count: number): Band | undefined {
    let rest = count;
    const axis = whole.nest.axes.findIndex(({ size }) => (rest /= size) <= 1);
    return axis > 0 ? this.of(whole, { axis, outer: 1, count, isNested: true }) : undefined;
  }

  /** The band of `count` that is outermost in the output. */
  outermost(whole: VectorizedNest, count: number): Band | undefined {
    const [{ slot }] = whole.nest.stores;
    const bands = whole.nest.axes.flatMap((_, axis) => this.of(whole, { axis, outer: 1, count }) ?? []);
    return bands.sort((a, b) => b.shifts[slot] - a.shifts[slot])[0];
  }
}
