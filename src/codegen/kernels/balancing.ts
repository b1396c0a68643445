// Readies packed weights for paired sums (`pairing.ts`). Each column is scaled by a power of two, which changes no bit of
// an ordinary sum, until its weights are about as large as activations mostly are. Two more rows follow in each panel.
import { MAX_TILES } from '../backend.js';
import { at, Builder } from '../builder.js';
import type { IntRegister, KernelCode, Target, VectorRegister } from '../ir.js';
import { emitLaneOp, INFINITY_BITS } from './lane-ops.js';
import { ELEMENT_BYTES } from './loops.js';
import { depthOf, factorsOf, keptCount, type Nest } from './nest.js';
import type { VectorizedNest } from './vectorize.js';

/** After the weights: what undoes the scaling, and the column's part of a paired sum's excess, or NaN if it is unfit. */
export const [UNSCALING_ROW, EXCESS_ROW, EXTRA_ROWS] = [0, 1, 2];
/** A group is three vectors of terms: two that are paired with each other, and one that is multiplied as usual. */
export const VECTORS_IN_GROUP = 3;

/** A kernel that changes a buffer in place, an equal piece in each tile. Its code is the same for any sizes. */
export interface Rework {
  readonly name: string;
  write(target: Target): KernelCode;
  /** Those after the buffer's address. */
  readonly args: readonly number[];
  readonly tiles: number;
}

/** A shorter sum does not repay the check of its inputs. */
const LEAST_GROUPS = 2;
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
  excess(): VectorRegister {
    const { b } = this;
    const { lanes } = b.target;
    const [row, total] = [b.setInt(this.start), b.unary('move', b.float(0))];
    const productAt = (i: number): VectorRegister =>
      b.binary('multiply', b.load(at(row, i * this.#rowBytes)), b.load(at(row, (i + lanes) * this.#rowBytes)));
    b.repeat(b.int('divide', this.depth, VECTORS_IN_GROUP * lanes), () => {
      const ofGroup = b.unary('move', b.float(0));
      b.repeat(lanes / 2, () => {
        b.binary('add', ofGroup, b.binary('subtract', productAt(1), productAt(0)), ofGroup);
        b.advance(row, 2 * this.#rowBytes);
      });
      b.binary('add', total, ofGroup, total);
      b.advance(row, (VECTORS_IN_GROUP - 1) * lanes * this.#rowBytes);
    });
    return total;
  }
}

const [FIRST_PANEL, PANEL_BYTES, DEPTH] = [0, 1, 2];

/** Changes one panel for each tile. */
function balancingKernel(target: Target): KernelCode {
  const b = new Builder(target);
  const start = b.int('add', b.argument(FIRST_PANEL), b.int('multiply', b.tile, b.argument(PANEL_BYTES)));
  const [panel, depth] = [
    new Panel(b, start, b.argument(DEPTH)),
    b.unary('intToFloat', b.broadcast(at(b.args, 8 * DEPTH))),
  ];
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

  const isFit = [
    b.binary('equal', scale, wanted),
    b.binary('less', b.unary('intToFloat', faint), b.binary('multiply', depth, b.float(MOST_FAINT_SHARE))),
    b.binary('lessInt', b.words(0), b.binary('and', bits, b.words(LOW_BITS))),
  ].reduce((all, one) => b.binary('and', all, one));
  // A column of zeros, as pads the last panel, gives zeros either way once it is multiplied by zero.
  const isEmpty = b.binary('equal', magnitude, b.float(0));
  const rowBytes = target.lanes * ELEMENT_BYTES;
  b.store(at(end, UNSCALING_ROW * rowBytes), b.select(isEmpty, b.float(0), b.binary('divide', b.float(1), scale)));
  b.store(at(end, EXCESS_ROW * rowBytes), b.select(b.binary('or', isFit, isEmpty), panel.excess(), b.float(NaN)));
  return b.finish();
}

/** Whether `slot` is a constant matrix. The rows that meet it do not count, so that it is packed once for any number. */
export function gainsFromBalancing({ nest, vectorAxis }: VectorizedNest, slot: number, target: Target): boolean {
  const { axes, constantSlots } = nest;
  if (!target.hasSpareAdders || !constantSlots?.includes(slot) || axes[vectorAxis].reduced) return false;
  const [columns, run, depth] = [axes[vectorAxis], axes.at(-1)!, depthOf(nest)];
  const [panels, group] = [Math.ceil(columns.size / target.lanes), VECTORS_IN_GROUP * target.lanes];
  return (
    axes.every(({ strides }, axis) => (strides[slot] !== 0) === axis >= vectorAxis) &&
    factorsOf(nest)!.some((other) => columns.strides[other] === 0 && run.strides[other] === 1) &&
    // No group may reach from one row of a window into the next.
    (run.size === depth || run.size % group === 0) &&
    depth >= LEAST_GROUPS * group &&
    panels > 1 &&
    panels <= MAX_TILES
  );
}

/** For a nest in which `slot` has been packed with the extra rows. */
export function balancingOf(nest: Nest, slot: number, { lanes }: Target): Rework {
  const columns = nest.axes[keptCount(nest) - 1];
  const args = [columns.strides[slot] * lanes * ELEMENT_BYTES, depthOf(nest)];
  return { name: 'balancing', write: balancingKernel, args, tiles: Math.ceil(columns.size / lanes) };
}
