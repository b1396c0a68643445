// Lays a factor out in the order in which the innermost loop reads it.
import type { Target } from '../ir.js';
import { balancingOf, EXTRA_ROWS, gainsFromBalancing } from './balancing.js';
import { LINE_ELEMENTS } from './loops.js';
import { factorsOf, footprintOf, volumeOf, type Axis, type Nest } from './nest.js';
import { panelCopyOf } from './panel-copy.js';
import type { Routine } from './routine.js';
import { canPack, type VectorizedNest } from './vectorize.js';

/** A copy from slot 0, which is laid out as `slot` was, to `size` elements in slot 1. */
export interface Packing {
  readonly slot: number;
  readonly size: number;
  readonly copy: VectorizedNest;
  /** Does the same as `copy`. */
  readonly copier?: Routine;
  /** What is then done to the copy, in place. */
  readonly rework?: Routine;
}

/** Rows this many elements apart, or a multiple, fall in few sets of the first-level cache. */
const ALIASING_STRIDE = 256;
/** How often each element must be used to repay a copy that only improves its locality. */
const REUSE_THAT_REPAYS = 48;

function gainsFromPacking({ nest, vectorAxis }: VectorizedNest, slot: number): boolean {
  const axis = nest.axes[vectorAxis];
  if (!axis?.strides[slot] || !canPack(nest, slot)) return false;
  if (axis.strides[slot] !== 1) return true;
  if (axis.reduced) return false;
  const isBroadcastAgainst = factorsOf(nest)!.some((other) => axis.strides[other] === 0);
  const reuse = volumeOf(nest.axes) / footprintOf(nest, slot);
  const aliases = nest.axes.at(-1)!.strides[slot] % ALIASING_STRIDE === 0;
  return isBroadcastAgainst && (nest.constantSlots?.includes(slot) || (aliases && reuse >= REUSE_THAT_REPAYS));
}

/** One panel is one vector wide, so the layout does not depend on how many of them a block takes. */
function packedStrides(
  axes: readonly Axis[],
  vector: Axis,
  lanes: number,
  extraRows: number,
): { strides: Map<Axis, number>; size: number } {
  const strides = new Map<Axis, number>();
  let size = vector.reduced ? 1 : lanes;
  for (const axis of axes.toReversed()) {
    if (axis === vector) {
      size += extraRows * lanes;
      if (size % ALIASING_STRIDE === 0) size += LINE_ELEMENTS;
      strides.set(axis, vector.reduced ? 1 : size / lanes);
      size = strides.get(axis)! * lanes * Math.ceil(axis.size / lanes);
    } else {
      strides.set(axis, size);
      size *= axis.size;
    }
  }
  return { strides, size };
}

function pack(vectorized: VectorizedNest, slot: number, target: Target): [Nest, Packing] {
  const [{ nest, vectorAxis }, isBalanced] = [vectorized, gainsFromBalancing(vectorized, slot, target)];
  const vector = nest.axes[vectorAxis];
  const moving = nest.axes.filter((axis) => axis.strides[slot] !== 0);
  const { strides, size } = packedStrides(moving, vector, target.lanes, isBalanced ? EXTRA_ROWS : 0);
  const copy: Nest = {
    slotCount: 2,
    axes: [...moving.filter((axis) => axis !== vector), vector].map((axis) => ({
      size: axis.size,
      reduced: false,
      strides: [axis.strides[slot], strides.get(axis)!],
    })),
    terms: [{ op: 'load', slot: 0, offset: 0 }],
    stores: [{ slot: 1, offset: 0, term: 0 }],
    panelSlots: [1],
  };
  const axes = nest.axes.map((axis) => ({ ...axis, strides: axis.strides.with(slot, strides.get(axis) ?? 0) }));
  const packed = { ...nest, axes, panelSlots: [...(nest.panelSlots ?? []), slot] };
  const packing = {
    slot,
    size,
    copy: { nest: copy, vectorAxis: moving.length - 1 },
    copier: panelCopyOf(copy, target),
  };
  if (!isBalanced) return [packed, packing];
  return [
    { ...packed, balancedSlot: slot },
    { ...packing, rework: balancingOf(packed, slot, target) },
  ];
}

export function packFactors(
  vectorized: VectorizedNest,
  target: Target,
): { packed: VectorizedNest; packings: Packing[] } {
  let packed = vectorized;
  const packings: Packing[] = [];
  for (const slot of new Set(factorsOf(vectorized.nest))) {
    if (!gainsFromPacking(packed, slot)) continue;
    const [nest, packing] = pack(packed, slot, target);
    packed = { ...packed, nest };
    packings.push(packing);
  }
  return { packed, packings };
}
