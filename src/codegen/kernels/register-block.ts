// The outputs that a reduction holds in registers at once. More of them share more loads.
import { range } from '../../core/shape.js';
import type { Target } from '../ir.js';
import { ELEMENT_BYTES } from './loops.js';
import { arithmeticOf, depthOf, factorsOf, hotTerms, keptCount, slotsRead } from './nest.js';
import { fitsPairedBlock } from './pairing.js';
import { stepOf, type VectorizedNest } from './vectorize.js';

/** Independent results that keep two pipelines of four stages full. */
export const RESULTS_IN_FLIGHT = 8;
/** The time that 16 lanes take to come from the second-level cache, in multiply-adds. */
const L2_LOAD_COST = 3;
const PAIRED_L2_LOAD_COST = 7;
const MAX_COLUMNS = 8;
/** What the further positions of a window of three add to a block's loads. */
const SLIDING_LOADS = 4;
/** The bytes after which the sets of a first-level cache repeat, and the lines of one set that stay put. */
const L1_WAY_BYTES = 4096;
const L1_USABLE_WAYS = 7;
/** A paired block's code is long, and a short block at the end would need its own. */
const PAIRED_TAIL_COST = 1.06;

/** One value for each of the last three kept axes. Columns count vectors, if the lanes run along them. */
type Box = readonly [planes: number, rows: number, columns: number];

export interface BlockRules {
  readonly sliding: boolean;
  readonly isPaired: boolean;
  readonly mostPoints: number;
}

interface Operand {
  readonly strides: Box;
  readonly isVector: boolean;
}

const loadsOf = ({ strides }: Operand, planes: number, rows: number, columns: number): number =>
  (strides[0] ? planes : 1) * (strides[1] ? rows : 1) * (strides[2] ? columns : 1);

class BlockSearch {
  readonly #extents: Box;
  readonly #operands: Operand[];
  readonly #arithmetic: number;
  readonly #temporaries: number;
  readonly #depth: number;

  constructor(
    vectorized: VectorizedNest,
    private readonly target: Target,
    private readonly rules: BlockRules,
  ) {
    const { nest, vectorAxis } = vectorized;
    const hot = hotTerms(nest);
    const isProduct = factorsOf(nest) !== undefined;
    const first = keptCount(nest) - 3;
    const boxOf = (value: (axis: number) => number, absent: number): Box =>
      range(3, first).map((axis) =>
        axis < 0 || (axis === first && (rules.sliding || !isProduct)) ? absent : value(axis),
      ) as unknown as Box;
    this.#extents = boxOf((axis) => Math.ceil(nest.axes[axis].size / stepOf(vectorized, axis, target.lanes)), 1);
    this.#operands = slotsRead(hot).map((slot) => ({
      strides: boxOf((axis) => nest.axes[axis].strides[slot], 0),
      isVector: !!nest.axes[vectorAxis]?.strides[slot],
    }));
    this.#arithmetic = isProduct ? 1 : 1 + arithmeticOf(hot);
    this.#temporaries = isProduct ? (target.hasFusedMultiplyAdd ? 1 : 2) : target.vectorRegisters / 2;
    this.#depth = depthOf(nest);
  }

  #fits(planes: number, rows: number, columns: number): boolean {
    const points = planes * rows * columns;
    if (points > this.rules.mostPoints) return false;
    if (this.rules.isPaired) {
      const [inputs, weights] = [false, true].map((wanted) =>
        loadsOf(
          this.#operands.find(({ isVector }) => isVector === wanted)!,
          planes,
          rows,
          columns,
        ),
      );
      return fitsPairedBlock(inputs, weights, points, this.target);
    }
    if (this.target.loadsEarly) {
      const loads = this.#operands.reduce((sum, operand) => sum + loadsOf(operand, planes, rows, columns), 0);
      return points === 1 || points + loads + (this.rules.sliding ? SLIDING_LOADS : 0) <= this.target.vectorRegisters;
    }
    const shared = this.rules.sliding ? points + columns : points > columns ? columns : 1;
    return (
      points === 1 || (columns <= MAX_COLUMNS && points + shared + this.#temporaries <= this.target.vectorRegisters)
    );
  }

  /** Of one step of the reduction, for one block. */
  #blockCost(planes: number, rows: number, columns: number): number {
    let [loads, vectorLoads] = [0, 0];
    for (const operand of this.#operands) {
      const count = loadsOf(operand, planes, rows, columns);
      loads += this.target.loadsEarly && !operand.isVector ? 2 * count : count;
      if (operand.isVector) vectorLoads += count;
    }
    const loadCost = this.rules.isPaired ? PAIRED_L2_LOAD_COST : L2_LOAD_COST;
    const streaming = this.rules.sliding ? 0 : (loadCost * vectorLoads * this.target.lanes) / 16;
    const bottleneck = Math.max(planes * rows * columns * this.#arithmetic, RESULTS_IN_FLIGHT, loads, streaming);
    return bottleneck + (loads + streaming) / 8 + 0.5;
  }

  /** Whether more rows of a block fall in one set of the first-level cache than it can keep. */
  #isCrowded(planes: number, rows: number): boolean {
    if (this.rules.sliding || planes * rows <= L1_USABLE_WAYS) return false;
    return this.#operands.some(({ strides }) => {
      let crowd = 0;
      for (let plane = 0; plane < (strides[0] ? planes : 1); plane++) {
        for (let row = 0; row < (strides[1] ? rows : 1); row++) {
          if (((plane * strides[0] + row * strides[1]) * ELEMENT_BYTES) % L1_WAY_BYTES === 0) crowd++;
        }
      }
      return crowd > L1_USABLE_WAYS;
    });
  }

  /** Over whole blocks and tails. */
  #cost(planes: number, rows: number, columns: number): number {
    const [allPlanes, allRows, allColumns] = this.#extents;
    let cost = 0;
    for (let tails = 0; tails < 8; tails++) {
      const p = tails & 1 ? allPlanes % planes : planes;
      const r = tails & 2 ? allRows % rows : rows;
      const c = tails & 4 ? allColumns % columns : columns;
      if (!(p && r && c)) continue;
      const count =
        (tails & 1 ? 1 : Math.floor(allPlanes / planes)) *
        (tails & 2 ? 1 : Math.floor(allRows / rows)) *
        (tails & 4 ? 1 : Math.floor(allColumns / columns));
      cost += count * this.#blockCost(p, r, c);
    }
    const isReused = allPlanes > planes || allRows > rows;
    const overflows = isReused && columns * this.target.lanes * this.#depth * ELEMENT_BYTES > 0.6 * this.target.l2Bytes;
    // Planes that share no loads only take more of the first-level cache.
    const sharesNothing = planes > 1 && this.#operands.every(({ strides }) => strides[0]);
    const hasPairedTail = this.rules.isPaired && (allPlanes % planes || allRows % rows || allColumns % columns);
    return cost * (overflows ? 1.2 : 1) * (sharesNothing ? 1.05 : 1) * (hasPairedTail ? PAIRED_TAIL_COST : 1);
  }

  best(): Box {
    let [best, least]: [Box, number] = [[1, 1, 1], Infinity];
    for (let planes = 1; planes <= this.#extents[0] && this.#fits(planes, 1, 1); planes++) {
      for (let rows = 1; rows <= this.#extents[1] && this.#fits(planes, rows, 1); rows++) {
        for (let columns = 1; columns <= this.#extents[2] && this.#fits(planes, rows, columns); columns++) {
          let cost = this.#cost(planes, rows, columns);
          if (cost < least && this.#isCrowded(planes, rows)) cost *= 1.3;
          if (cost < least) [best, least] = [[planes, rows, columns], cost];
        }
      }
    }
    return best;
  }
}

/** The block's width along each kept axis, in vectors along the one that lanes run along. */
export function chooseRegisterBlock(vectorized: VectorizedNest, target: Target, rules: BlockRules): number[] {
  const kept = keptCount(vectorized.nest);
  const box = new BlockSearch(vectorized, target, rules).best();
  return range(kept).map((axis) => box[axis - kept + 3] ?? 1);
}
