// Readies packed weights for paired sums (`pairing.ts`). Each column is scaled by a power of two, which changes no bit of
// an ordinary sum, until its weights are about as large as activations mostly are. Two more rows follow in each panel.
import { range } from '../../core/shape.js';
import { ARGUMENT_BYTES, MAX_TILES } from '../backend.js';
import { at, Builder } from '../builder.js';
import type { IntRegister, KernelCode, Target, VectorRegister } from '../ir.js';
import { emitLaneOp, foldLanes, INFINITY_BITS } from './lane-ops.js';
import { ELEMENT_BYTES } from './loops.js';
import { depthOf, factorsOf, keptCount, volumeOf, type Axis, type Nest } from './nest.js';
import type { Routine } from './routine.js';
import type { VectorizedNest } from './vectorize.js';

/**
 * After the weights: what undoes the scaling, and the column's part of a paired sum's excess. That is NaN in a panel's
 * first column if any of its columns is unfit.
 */
export const [UNSCALING_ROW, EXCESS_ROW, EXTRA_ROWS] = [0, 1, 2];
/** Of a row's paired inputs. */
export const MOST_MEAN_SQUARE = 32;

/** A group has three equal parts: each term of the first is paired with one of the second, and the third is left as it is. */
export interface Groups {
  /** In each group. It is even, and fits in a vector. */
  readonly pairs: number;
  /** How many there are along the last axis, and in all. */
  readonly inRun: number;
  readonly count: number;
  /** Of a row or a column that is fit for pairs. */
  readonly mostExcess: number;
}

/** A shallow sum repays measuring a row only where that meets several blocks of columns. */
const [DEEP_SUM, SHALLOWEST_SUM, MANY_COLUMNS] = [96, 24, 96];
/** Winograd's convolutions are larger batches than this, and magnify rounding errors as it is. */
const MOST_MATRICES = 8;
/** What a group costs, in pairs. */
const GROUP_COST = 1;
/** Less the bits of a power of two, this gives half its reciprocal. */
const HALF_RECIPROCAL_BITS = 0x7e800000;
/** Inputs overflow sooner by this factor, at most. */
const GREATEST_SCALE = 2 ** 10;
/** A column with many weights far below its mean, as a filter bank has, may pick small inputs out from among large. */
const [FAINT_WEIGHT, MOST_FAINT_SHARE] = [1 / 32, 1 / 4];
/** Where no weight has any of these bits, as integers have not, an ordinary sum may be exact. */
const LOW_BITS = 0xff;

class Panel {
  readonly #rowBytes: number;

  constructor(
    private readonly b: Builder,
    private readonly start: IntRegister,
    private readonly depth: IntRegister,
  ) {
    this.#rowBytes = b.target.lanes * ELEMENT_BYTES;
  }

  /** Gives the address after the last row. */
  forEachRow(visit: (weights: VectorRegister, row: IntRegister) => void): IntRegister {
    const { b } = this;
    const row = b.setInt(this.start);
    b.repeat(this.depth, () => {
      visit(b.load(at(row)), row);
      b.advance(row, this.#rowBytes);
    });
    return row;
  }

  /** What the products of paired weights add to a sum, negated. Each group is summed apart, which rounds less. */
  excess(groups: IntRegister, pairs: IntRegister): VectorRegister {
    const { b } = this;
    const toPartner = b.int('multiply', pairs, this.#rowBytes);
    const [row, total] = [b.setInt(this.start), b.unary('move', b.float(0))];
    const productAt = (i: number): VectorRegister =>
      b.binary('multiply', b.load(at(row, i * this.#rowBytes)), b.load(at(row, i * this.#rowBytes, toPartner)));
    b.repeat(groups, () => {
      const ofGroup = b.unary('move', b.float(0));
      b.repeat(b.int('divide', pairs, 2), () => {
        b.binary('add', ofGroup, b.binary('subtract', productAt(1), productAt(0)), ofGroup);
        b.advance(row, 2 * this.#rowBytes);
      });
      b.binary('add', total, ofGroup, total);
      b.advance(row, b.int('multiply', toPartner, 2));
    });
    return total;
  }
}

const [FIRST_PANEL, PANEL_BYTES, DEPTH, GROUPS, PAIRS, MOST_EXCESS] = range(6);

/** Changes one panel for each tile. */
function balancingKernel(target: Target): KernelCode {
  const b = new Builder(target);
  const start = b.int('add', b.argument(FIRST_PANEL), b.int('multiply', b.tile, b.argument(PANEL_BYTES)));
  const panel = new Panel(b, start, b.argument(DEPTH));
  const [depth, mostExcess] = [DEPTH, MOST_EXCESS].map((slot) =>
    b.unary('intToFloat', b.broadcast(at(b.args, ARGUMENT_BYTES * slot))),
  );
  const [magnitude, bits, faint] = [0, 0, 0].map(() => b.unary('move', b.float(0)));
  const abs = (x: VectorRegister): VectorRegister => emitLaneOp(b, 'abs', [x]);

  panel.forEachRow((weights) => {
    b.binary('add', magnitude, abs(weights), magnitude);
    b.binary('or', bits, weights, bits);
  });
  const power = b.binary('and', b.binary('divide', magnitude, depth), b.words(INFINITY_BITS));
  const wanted = b.binary('subtractInt', b.words(HALF_RECIPROCAL_BITS), power);
  const scale = b.binary('min', b.binary('max', wanted, b.float(1)), b.float(GREATEST_SCALE));
  const end = panel.forEachRow((weights, row) => {
    const scaled = b.binary('multiply', weights, scale);
    b.binary('subtractInt', faint, b.binary('less', abs(scaled), b.float(FAINT_WEIGHT)), faint);
    b.store(at(row), scaled);
  });

  const excess = panel.excess(b.argument(GROUPS), b.argument(PAIRS));
  const isFit = [
    b.binary('less', abs(excess), mostExcess),
    b.binary('equal', scale, wanted),
    b.binary('less', b.unary('intToFloat', faint), b.binary('multiply', depth, b.float(MOST_FAINT_SHARE))),
    b.binary('lessInt', b.words(0), b.binary('and', bits, b.words(LOW_BITS))),
  ].reduce((all, one) => b.binary('and', all, one));
  // A column of zeros, as pads the last panel, gives zeros either way once it is multiplied by zero.
  const isEmpty = b.binary('equal', magnitude, b.float(0));
  const rowBytes = target.lanes * ELEMENT_BYTES;
  b.store(at(end, UNSCALING_ROW * rowBytes), b.select(isEmpty, b.float(0), b.binary('divide', b.float(1), scale)));
  b.store(
    at(end, EXCESS_ROW * rowBytes),
    b.select(foldLanes(b, 'and', b.binary('or', isFit, isEmpty)), excess, b.float(NaN)),
  );
  return b.finish();
}

/** The groups that pair the most terms. None may reach from one row of a window into the next. */
export function groupsOf(nest: Nest, lanes: number): Groups {
  const [run, depth] = [nest.axes.at(-1)!.size, depthOf(nest)];
  const inRunOf = (pairs: number): number =>
    run === depth || run % (3 * pairs) === 0 ? Math.floor(run / 3 / pairs) : 0;
  const gainOf = (pairs: number): number => inRunOf(pairs) * (pairs - GROUP_COST);
  const pairs = range(lanes / 2, 1)
    .map((half) => 2 * half)
    .reduce((best, next) => (gainOf(next) < gainOf(best) ? best : next));
  const count = (inRunOf(pairs) * depth) / run;
  // Chance alone makes an excess grow with the root of the count.
  return {
    pairs,
    inRun: inRunOf(pairs),
    count,
    mostExcess: Math.ceil(Math.sqrt(2 * pairs * count) * MOST_MEAN_SQUARE),
  };
}

function panelCountOf(nest: Nest, slot: number, lanes: number): number {
  const moving = nest.axes.filter(({ reduced, strides }) => !reduced && strides[slot] !== 0);
  return volumeOf(moving.slice(0, -1)) * Math.ceil(moving.at(-1)!.size / lanes);
}

/** Whether `slot` has constant matrices. The rows that meet them do not count, so that any number share one copy. */
export function gainsFromBalancing({ nest, vectorAxis }: VectorizedNest, slot: number, target: Target): boolean {
  const { axes, constantSlots } = nest;
  if (!target.hasSpareAdders || !constantSlots?.includes(slot) || axes[vectorAxis].reduced) return false;
  const [columns, run, depth] = [axes[vectorAxis], axes.at(-1)!, depthOf(nest)];
  const inputs = factorsOf(nest)!.find((other) => other !== slot) ?? slot;
  const isBatch = ({ size, strides }: Axis): boolean => strides[inputs] !== 0 && size <= MOST_MATRICES;
  return (
    axes.every((axis, i) =>
      i < vectorAxis ? !axis.strides[slot] || (i === 0 && isBatch(axis)) : axis.strides[slot],
    ) &&
    columns.strides[inputs] === 0 &&
    run.strides[inputs] === 1 &&
    groupsOf(nest, target.lanes).count > 0 &&
    depth >= (columns.size >= MANY_COLUMNS ? SHALLOWEST_SUM : DEEP_SUM) &&
    columns.size > target.lanes &&
    panelCountOf(nest, slot, target.lanes) <= MAX_TILES
  );
}

/** For a nest in which `slot` has been packed with the extra rows. */
export function balancingOf(nest: Nest, slot: number, { lanes }: Target): Routine {
  const [columns, { count, pairs, mostExcess }] = [nest.axes[keptCount(nest) - 1], groupsOf(nest, lanes)];
  const args = [columns.strides[slot] * lanes * ELEMENT_BYTES, depthOf(nest), count, pairs, mostExcess];
  return { name: 'balancing', write: balancingKernel, args, tiles: panelCountOf(nest, slot, lanes) };
}
