// Chooses the axis that lanes run along, and orders the other axes around it.
import type { Target } from '../ir.js';
import { ELEMENT_BYTES } from './loops.js';
import { arithmeticOf, factorsOf, footprintOf, hotTerms, slotsRead, spanOf, storedTerms, volumeOf } from './nest.js';
import { depthOf, type Axis, type Nest } from './nest.js';

export interface VectorizedNest {
  readonly nest: Nest;
  /** The last kept axis, the last axis, or -1. */
  readonly vectorAxis: number;
}

/** For each element that is read along another axis, and turned in registers. One that is read alone costs 1. */
const TRANSPOSING_COST = 0.25;

/** How many elements of an axis one vector covers. */
export const stepOf = ({ vectorAxis }: VectorizedNest, axis: number, lanes: number): number =>
  axis === vectorAxis ? lanes : 1;

/** Whether a factor can be copied to another layout: the windows of a convolution's input cannot. */
export const canPack = (nest: Nest, slot: number): boolean =>
  (factorsOf(nest)?.includes(slot) ?? false) && footprintOf(nest, slot) <= spanOf(nest, slot);

function isAllowed(nest: Nest, axis: Axis): boolean {
  if (nest.terms.some((term) => term.op === 'lookup' && axis.strides[term.indexSlot] !== 0)) return false;
  return axis.reduced || nest.stores.every(({ slot }) => axis.strides[slot] === 1);
}

/** An estimate of the instructions for each point of the nest, with lanes along `axis`. */
function costAlong(nest: Nest, axis: Axis | undefined, lanes: number): number {
  const hot = hotTerms(nest);
  const vectors = axis ? Math.ceil(axis.size / lanes) / axis.size : 1;
  const points = volumeOf(nest.axes);
  let cost = (1 + arithmeticOf(hot)) * vectors;
  for (const slot of slotsRead(hot)) {
    const stride = axis?.strides[slot] ?? 0;
    if (stride === 0 || stride === 1) continue;
    if (!nest.reduction && nest.axes.some((other) => other.strides[slot] === 1)) cost += TRANSPOSING_COST;
    else if (!canPack(nest, slot)) cost += 1;
    else if (!nest.constantSlots?.includes(slot)) cost += footprintOf(nest, slot) / points / 2;
  }
  if (!nest.reduction) return cost;
  const finishing = 2 + arithmeticOf(storedTerms(nest));
  const reduced = depthOf(nest);
  if (!axis?.reduced) return cost + (finishing * vectors) / reduced;
  // Whole vectors of both factors must be loaded, where the other way round one is broadcast.
  return 1.25 * cost + (finishing + 4 * Math.log2(Math.min(lanes, axis.size))) / reduced;
}

/** In a product, axes that both factors move along go outside, then the rows, then the columns. */
function keptOrder(nest: Nest, kept: readonly Axis[], last: Axis, { l2Bytes }: Target): Axis[] {
  const others = kept.filter((axis) => axis !== last);
  const weights = factorsOf(nest)?.findLast((slot) => last.strides[slot] !== 0);
  if (weights === undefined) return [...others, last];
  // Where all the weights stay in the cache, the order of the output is the better one.
  if (others.length === 2 && footprintOf(nest, weights) * ELEMENT_BYTES <= 0.6 * l2Bytes) return [...others, last];
  const isRow = (axis: Axis): boolean => axis.strides[weights] === 0;
  return [...others.filter((axis) => !isRow(axis)), ...others.filter(isRow), last];
}

export function vectorize(nest: Nest, target: Target): VectorizedNest {
  const candidates = [...nest.axes.filter((axis) => isAllowed(nest, axis)), undefined];
  const costs = candidates.map((axis) => costAlong(nest, axis, target.lanes));
  const chosen = candidates[costs.indexOf(Math.min(...costs))];
  const kept = nest.axes.filter((axis) => !axis.reduced);
  const reduced = nest.axes.filter((axis) => axis.reduced && axis !== chosen);
  const last = chosen && !chosen.reduced ? chosen : kept.at(-1);
  const axes = [...(last ? keptOrder(nest, kept, last, target) : []), ...reduced, ...(chosen?.reduced ? [chosen] : [])];
  return { nest: { ...nest, axes }, vectorAxis: chosen ? axes.indexOf(chosen) : -1 };
}
