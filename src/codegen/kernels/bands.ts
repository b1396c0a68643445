// Cuts a nest into equal bands along one axis, and says what memory a band touches.
import { range } from '../../core/shape.js';
import { lookedUpSlots, volumeOf, type Axis, type Nest } from './nest.js';
import type { VectorizedNest } from './vectorize.js';

/** The axis is `outer` runs, each of which `count` bands share. */
export interface Cut {
  readonly axis: number;
  readonly outer: number;
  readonly count: number;
  /** Whether each position of the axes before it has bands of its own, which are among the `count`. */
  readonly isNested?: boolean;
}

function nestedBandOf(
  { nest, vectorAxis }: VectorizedNest,
  { axis, count }: Cut,
  lanes: number,
): VectorizedNest | undefined {
  const before = nest.axes.slice(0, axis);
  const inner = count / volumeOf(before);
  if (!Number.isInteger(inner) || vectorAxis < axis) return undefined;
  const rest = { nest: { ...nest, axes: nest.axes.slice(axis) }, vectorAxis: vectorAxis - axis };
  const band = bandOf(rest, { axis: 0, outer: 1, count: inner }, lanes);
  if (!band) return undefined;
  const levels = [{ size: inner, strides: band.nest.bands!.strides }, ...before.toReversed()].filter(
    ({ size }) => size > 1,
  );
  const digits = range(nest.slotCount).map((slot) => {
    const own = levels.map(({ size, strides }) => ({ count: size, stride: strides[slot] }));
    return own.every(({ stride }, i) => !i || stride === own[i - 1].count * own[i - 1].stride) ? undefined : own;
  });
  return { ...band, nest: { ...band.nest, bands: { count, strides: levels[0].strides, digits, scratchSlots: [] } } };
}

/** The nest of one band; undefined where the cut does not come out even, in whole vectors. */
export function bandOf(whole: VectorizedNest, cut: Cut, lanes: number): VectorizedNest | undefined {
  if (cut.isNested) return nestedBandOf(whole, cut, lanes);
  const [{ nest, vectorAxis }, { axis, outer, count }] = [whole, cut];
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
  const offsetsBySlot = range(nest.slotCount).map((): number[] => []);
  for (const term of nest.terms) if (term.op === 'load') offsetsBySlot[term.slot].push(term.offset);
  for (const { slot, offset } of nest.stores) offsetsBySlot[slot].push(offset);
  const [written, lookedUp] = [nest.stores.map(({ slot }) => slot), lookedUpSlots(nest)];
  return offsetsBySlot.map((offsets, slot) => {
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
      isWrite: written.includes(slot),
      isLookedUp: lookedUp.includes(slot),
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

/** The first and the last element that it touches, from the slot's address. */
export function extentOf(access: Access): [number, number] {
  const [least, most] = reachOf(access);
  return [Math.min(...access.offsets) + least, Math.max(...access.offsets) + most];
}

/** How one band's part of a slot's buffer is laid out. */
export interface Relayout {
  /** `step` is how many elements of its axis the stride is taken at a time: along a panel, the lanes. */
  readonly stride: (stride: number, step: number) => number;
  readonly offset: (offset: number) => number;
  /** From one band's part to the next; undefined where each is in its thread's scratch. */
  readonly bandStride: number | undefined;
}

export function relaid(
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
  const changed: Nest = {
    ...nest,
    axes: nest.axes.map((axis, i) => ({
      ...axis,
      strides: axis.strides.map((stride, slot) => relayouts[slot]?.stride(stride, stepOf(i, slot)) ?? stride),
    })),
    terms: nest.terms.map((term) => (term.op === 'load' ? moved(term) : term)),
    stores: nest.stores.map(moved),
    bands: {
      ...nest.bands!,
      strides: nest.bands!.strides.map((stride, slot) =>
        relayouts[slot] ? (relayouts[slot].bandStride ?? 0) : stride,
      ),
      scratchSlots: range(nest.slotCount).filter((slot) => relayouts[slot] && !relayouts[slot].bandStride),
    },
  };
  return { nest: changed, vectorAxis };
}
