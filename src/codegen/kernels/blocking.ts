// How much of each axis the innermost body handles: as much as shares loads and fits in the registers.
import { range } from '../../core/shape.js';
import type { Target } from '../ir.js';
import { ELEMENT_BYTES } from './loops.js';
import { arithmeticOf, factorsOf, hotTerms, keptCount, slotsRead, volumeOf, type Nest, type Schedule } from './nest.js';
import type { VectorizedNest } from './vectorize.js';

export type Blocking = Pick<Schedule, 'blocks' | 'ways' | 'sliding' | 'transposeAxis'>;

/** Independent results that keep two pipelines of four stages full. */
const RESULTS_IN_FLIGHT = 8;
/** The time that a vector takes to come from the second-level cache, in multiply-adds. */
const L2_LOAD_COST = 3;
const MAX_COLUMNS = 8;
/** Window positions that are unrolled whole. */
const MAX_WINDOW = 11;
/** The bytes after which the sets of a first-level cache repeat, and the lines of one set that stay put. */
const L1_WAY_BYTES = 4096;
const L1_USABLE_WAYS = 7;

const stepOf = ({ vectorAxis }: VectorizedNest, axis: number, lanes: number): number =>
  axis === vectorAxis ? lanes : 1;

function blockMap(vectorized: VectorizedNest, { lanes }: Target): Blocking {
  const { nest, vectorAxis } = vectorized;
  const blocks = nest.axes.map(() => 1);
  const hot = hotTerms(nest);
  const strided = hot.flatMap((term) =>
    term.op === 'load' && Math.abs(nest.axes[vectorAxis]?.strides[term.slot]) > 1 ? [term.slot] : [],
  );
  const transposeAxis = nest.axes.findIndex((axis) => strided.some((slot) => axis.strides[slot] === 1));
  if (transposeAxis >= 0) {
    blocks[transposeAxis] = blocks[vectorAxis] = lanes;
  } else {
    let unrolling = arithmeticOf(hot) > 12 ? 2 : 4;
    for (let axis = nest.axes.length - 1; axis >= 0 && unrolling > 1; axis--) {
      const step = stepOf(vectorized, axis, lanes);
      const width = Math.min(unrolling, Math.ceil(nest.axes[axis].size / step));
      blocks[axis] = width * step;
      unrolling = Math.floor(unrolling / width);
    }
  }
  return { blocks, ways: 1, sliding: false, transposeAxis };
}

/** Whether neighbouring outputs read the same vectors at different positions of a small window. */
function isSliding({ nest, vectorAxis }: VectorizedNest): boolean {
  const [vector, row, window] = [nest.axes[vectorAxis], nest.axes[vectorAxis - 1], nest.axes.at(-1)!];
  if (!row || vector.reduced || !window.reduced || window.size > MAX_WINDOW) return false;
  return slotsRead(hotTerms(nest)).some((slot) => {
    const shift = row.strides[slot] / window.strides[slot];
    return vector.strides[slot] !== 0 && Number.isInteger(shift) && shift > 0 && shift < window.size;
  });
}

/** Compares blocks over the last kept axes. Widths count vectors along the vector axis. */
class BlockCosts {
  readonly axes: number[];
  readonly extents: number[];
  readonly #slots: number[];
  readonly #arithmetic: number;
  readonly #temporaries: number;

  constructor(
    private readonly vectorized: VectorizedNest,
    private readonly target: Target,
    private readonly sliding: boolean,
  ) {
    const { nest } = vectorized;
    const hot = hotTerms(nest);
    const isProduct = factorsOf(nest) !== undefined;
    this.axes = range(keptCount(nest)).slice(isProduct && !sliding ? -3 : -2);
    this.extents = this.axes.map((axis) => Math.ceil(nest.axes[axis].size / stepOf(vectorized, axis, target.lanes)));
    this.#slots = slotsRead(hot);
    this.#arithmetic = isProduct ? 1 : 1 + arithmeticOf(hot);
    this.#temporaries = isProduct ? (target.hasFusedMultiplyAdd ? 1 : 2) : target.vectorRegisters / 2;
  }

  #loads(slot: number, widths: readonly number[]): number {
    return widths.reduce(
      (loads, width, i) => (this.vectorized.nest.axes[this.axes[i]].strides[slot] ? loads * width : loads),
      1,
    );
  }

  fits(widths: readonly number[]): boolean {
    const points = widths.reduce((product, width) => product * width, 1);
    const columns = widths.at(-1) ?? 1;
    const shared = this.sliding ? points + columns : points > columns ? columns : 1;
    return (
      points === 1 || (columns <= MAX_COLUMNS && points + shared + this.#temporaries <= this.target.vectorRegisters)
    );
  }

  #costOfOne(widths: readonly number[]): number {
    const { nest, vectorAxis } = this.vectorized;
    const points = widths.reduce((product, width) => product * width, 1);
    let [loads, vectorLoads] = [0, 0];
    for (const slot of this.#slots) {
      loads += this.#loads(slot, widths);
      if (nest.axes[vectorAxis]?.strides[slot]) vectorLoads += this.#loads(slot, widths);
    }
    const streaming = this.sliding ? 0 : (L2_LOAD_COST * vectorLoads * this.target.lanes) / 16;
    return Math.max(points * this.#arithmetic, RESULTS_IN_FLIGHT, loads, streaming) + (loads + streaming) / 8 + 0.5;
  }

  /** The most lines of one block that fall in the same set of the first-level cache. */
  #crowding(widths: readonly number[]): number {
    const { axes } = this.vectorized.nest;
    const crowds = this.#slots.map((slot) => {
      let offsets = [0];
      widths.slice(0, -1).forEach((width, i) => {
        const stride = Math.abs(axes[this.axes[i]].strides[slot]) * ELEMENT_BYTES;
        if (stride) offsets = offsets.flatMap((offset) => range(width).map((j) => offset + j * stride));
      });
      return offsets.filter((offset) => offset % L1_WAY_BYTES === 0).length;
    });
    return Math.max(...crowds);
  }

  /** Of one step of the reduction, over whole blocks and tails. */
  cost(widths: readonly number[]): number {
    const sum = (i: number, chosen: readonly number[]): number => {
      if (i === widths.length) return this.#costOfOne(chosen);
      const [whole, tail] = [Math.floor(this.extents[i] / widths[i]), this.extents[i] % widths[i]];
      return whole * sum(i + 1, [...chosen, widths[i]]) + (tail ? sum(i + 1, [...chosen, tail]) : 0);
    };
    const depth = volumeOf(this.vectorized.nest.axes.filter((axis) => axis.reduced));
    const panelBytes = (widths.at(-1) ?? 1) * this.target.lanes * depth * ELEMENT_BYTES;
    const isReused = this.extents.slice(0, -1).some((extent, i) => extent > widths[i]);
    const overflows = isReused && panelBytes > 0.6 * this.target.l2Bytes;
    return sum(0, []) * (overflows ? 1.2 : 1) * (!this.sliding && this.#crowding(widths) > L1_USABLE_WAYS ? 1.3 : 1);
  }

  best(): number[] {
    let best = { widths: this.axes.map(() => 1), cost: Infinity };
    const search = (widths: number[], i: number): void => {
      if (i === widths.length) {
        const cost = this.cost(widths);
        if (cost < best.cost) best = { widths, cost };
        return;
      }
      for (let width = 1; width <= this.extents[i] && this.fits(widths.with(i, width)); width++)
        search(widths.with(i, width), i + 1);
    };
    search(best.widths, 0);
    return best.widths;
  }
}

function unrollReduction(nest: Nest, points: number, target: Target): number {
  // V8 moves the loads of an unrolled body to its top, and then spills.
  if (target.name === 'wasm' && points > 4) return 1;
  return arithmeticOf(hotTerms(nest)) * points > 48 ? 1 : points > 12 ? 2 : 4;
}

function blockReduction(vectorized: VectorizedNest, target: Target): Blocking {
  const { nest } = vectorized;
  const sliding = isSliding(vectorized);
  const costs = new BlockCosts(vectorized, target, sliding);
  const widths = costs.best();
  const blocks = nest.axes.map(() => 1);
  costs.axes.forEach((axis, i) => (blocks[axis] = widths[i] * stepOf(vectorized, axis, target.lanes)));
  const points = widths.reduce((product, width) => product * width, 1);
  const last = nest.axes.length - 1;
  if (!nest.axes[last]?.reduced) return { blocks, ways: 1, sliding, transposeAxis: -1 };
  const step = stepOf(vectorized, last, target.lanes);
  const steps = Math.ceil(nest.axes[last].size / step);
  const unrolling = sliding || steps <= 3 ? steps : unrollReduction(nest, points, target);
  blocks[last] = unrolling * step;
  const ways = Math.max(1, Math.min(unrolling, Math.floor(RESULTS_IN_FLIGHT / points)));
  return { blocks, ways, sliding, transposeAxis: -1 };
}

export function chooseBlocks(vectorized: VectorizedNest, target: Target): Blocking {
  return vectorized.nest.reduction ? blockReduction(vectorized, target) : blockMap(vectorized, target);
}
