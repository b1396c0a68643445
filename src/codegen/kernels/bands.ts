// Cuts a nest into equal bands along one axis, and says what memory a band touches.
import { range } from '../../core/shape.js';
import { isLookedUp, type Axis, type Nest } from './nest.js';
import type { VectorizedNest } from './vectorize.js';

/** The axis is `outer` runs, each of which `count` bands share. */
export interface Cut {
  readonly axis: number;
  readonly outer: number;
  readonly count: number;
}

/** The nest of one band; undefined where the cut does not come out even, in whole vectors. */
export function bandOf(
  { nest, vectorAxis }: VectorizedNest,
  { axis, outer, count }: Cut,
  lanes: number,
): VectorizedNest | undefined {
  const { size, reduced, strides } = nest.axes[axis];
  const width = size / outer / count;
  if (reduced || !Number.isInteger(outer) || width % (axis === vectorAxis ? lanes : 1)) return undefined;
  const part = (extent: number, step: number): Axis[] =>
    extent > 1 ? [{ size: extent, reduced, strides: strides.map((stride) => stride * step) }] : [];
  const parts = [...part(outer, width * count), ...part(width, 1)];
  const bands = { count, strides: strides.map((stride) => stride * width), scratchSlots: [] };
  return {
    nest: { ...nest, axes: nest.axes.toSpliced(axis, 1, ...parts), bands },
    vectorAxis: vectorAxis < axis ? vectorAxis : vectorAxis + parts.length - 1,
  };
}

/** The loads and stores of one slot. */
export interface Access {
  /** Where they start, in elements from the slot's address. */
  readonly offsets: readonly number[];
  /** The loops that move them. */
  readonly moves: readonly { readonly size: number; readonly stride: number }[];
  readonly isWrite: boolean;
  /** Where a lookup reads depends on data, and `moves` does not cover it. */
  readonly isLookedUp: boolean;
}

export function accessesOf({ nest, vectorAxis }: VectorizedNest, lanes: number): Access[] {
  const allLoads = nest.terms.filter((term) => term.op === 'load');
  return range(nest.slotCount).map((slot) => {
    const stores = nest.stores.filter((store) => store.slot === slot);
    const loads = allLoads.filter((load) => load.slot === slot);
    const offsets = [...loads, ...stores].map(({ offset }) => offset);
    const moves = nest.axes.flatMap(({ size, strides: { [slot]: stride } }, axis) =>
      axis === vectorAxis && nest.panelSlots?.includes(slot)
        ? [
            { size: Math.ceil(size / lanes), stride: stride * lanes },
            { size: lanes, stride: 1 },
          ]
        : [{ size, stride }],
    );
    return {
      offsets: offsets.length ? offsets : [0],
      moves,
      isWrite: stores.length > 0,
      isLookedUp: isLookedUp(nest, slot),
    };
  });
}

/** The least and the greatest step from an offset. Moves by whole periods are left out. */
export function reachOf({ moves }: Access, period = Infinity): [number, number] {
  let [least, most] = [0, 0];
  for (const { size, stride } of moves) {
    if (stride % period === 0) continue;
    if (stride < 0) least += (size - 1) * stride;
    else most += (size - 1) * stride;
  }
  return [least, most];
}

/** How a slot's buffer is laid out in scratch. */
export interface Relayout {
  /** `step` is how many elements of its axis the stride is taken at a time: along a panel, the lanes. */
  readonly stride: (stride: number, step: number) => number;
  readonly offset: (offset: number) => number;
}

/** Moves the slots that have a relayout into the thread's scratch. */
export function inScratch(
  { nest, vectorAxis }: VectorizedNest,
  relayouts: readonly (Relayout | undefined)[],
  lanes: number,
): VectorizedNest {
  const moved = <T extends { readonly slot: number; readonly offset: number }>(access: T): T => ({
    ...access,
    offset: relayouts[access.slot]?.offset(access.offset) ?? access.offset,
  });
  const stepOf = (axis: number, slot: number): number =>
    axis === vectorAxis && nest.panelSlots?.includes(slot) ? lanes : 1;
  const relaid: Nest = {
    ...nest,
    axes: nest.axes.map((axis, i) => ({
      ...axis,
      strides: axis.strides.map((stride, slot) => relayouts[slot]?.stride(stride, stepOf(i, slot)) ?? stride),
    })),
    terms: nest.terms.map((term) => (term.op === 'load' ? moved(term) : term)),
    stores: nest.stores.map(moved),
    bands: {
      count: nest.bands!.count,
      strides: nest.bands!.strides.map((stride, slot) => (relayouts[slot] ? 0 : stride)),
      scratchSlots: range(nest.slotCount).filter((slot) => relayouts[slot]),
    },
  };
  return { nest: relaid, vectorAxis };
}
