// Undoes what `balancing.ts` has done to a column's weights.
import type { VectorRegister } from '../ir.js';
import { UNSCALING_ROW } from './balancing.js';
import { singleUses, type Block, type Kernel, type Load, type Point } from './block.js';
import { depthOf, slotsRead } from './nest.js';

/** The load with a number for each column, as a batch norm has, if the total is multiplied by it and used no other way. */
function columnFactorOf({ nest, schedule }: Kernel): Load | undefined {
  const { terms, axes } = nest;
  const total = terms.findIndex(({ op }) => op === 'total');
  const user = terms.find((term) => 'args' in term && term.args.includes(total));
  if (user?.op !== 'multiply') return undefined;
  const usedOnce = singleUses(nest);
  if (!user.args.every((arg) => usedOnce.includes(arg))) return undefined;
  const factor = terms[user.args.find((arg) => arg !== total)!];
  if (factor.op !== 'load') return undefined;
  const movesByColumn = (slot: number): boolean =>
    axes.every(({ strides, reduced }, i) => reduced || !strides[slot] === (i !== schedule.vectorAxis));
  // Another load of its slot could share a vector with it, and so could another matrix of a batch.
  const isAlone = slotsRead(terms).filter((slot) => slot === factor.slot).length === 1;
  return isAlone && [factor.slot, nest.balancedSlot!].every(movesByColumn) ? factor : undefined;
}

/** Gives what turns a sum into the total that the stores are to use. The factor is a power of two, so it can go anywhere. */
export function unscalerOf(kernel: Kernel, outputs: Block): (point: Point, sum: VectorRegister) => VectorRegister {
  const { b, nest } = kernel;
  if (nest.balancedSlot === undefined) return (_, sum) => sum;
  const row: Load = { op: 'load', slot: nest.balancedSlot, offset: (depthOf(nest) + UNSCALING_ROW) * b.target.lanes };
  const factor = columnFactorOf(kernel);
  return (point, sum) => {
    const unscale = (x: VectorRegister): VectorRegister => b.binary('multiply', x, outputs.load(row, point));
    if (!factor) return unscale(sum);
    outputs.load(factor, point, unscale);
    return sum;
  };
}
