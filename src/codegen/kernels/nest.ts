// A nest of loops over strided buffers. Every generated kernel is one: a matrix product or a convolution sums a
// product over some axes, a pool reduces a window, and a transpose or a fused chain reduces nothing.
import { costOf, type Combiner, type LaneOp } from './lane-ops.js';

/** A slot is one buffer, as one entry of the step's arguments. */
export interface Axis {
  readonly size: number;
  readonly reduced: boolean;
  /** For each slot, in elements. */
  readonly strides: readonly number[];
}

/** Terms name earlier terms by their position. */
export type Term =
  /** `offset` is in elements from the slot's own address. */
  | { readonly op: 'load'; readonly slot: number; readonly offset: number }
  /** A load that lies `stride` further on for each unit of the index in `indexSlot`, which must be below `limit`. */
  | {
      readonly op: 'lookup';
      readonly slot: number;
      readonly indexSlot: number;
      readonly stride: number;
      readonly limit: number;
    }
  /** The result of the reduction. */
  | { readonly op: 'total' }
  | { readonly op: LaneOp; readonly args: readonly number[] };

export interface Bands {
  readonly count: number;
  /** For each slot, in elements from one tile's part to the next. */
  readonly strides: readonly number[];
  /**
   * For each slot whose parts do not follow evenly, as the rows of a batch of padded images do not: the digits of a
   * tile's number, from the lowest, and how far each moves the slot.
   */
  readonly digits?: readonly (readonly { readonly count: number; readonly stride: number }[] | undefined)[];
  /** Slots in the thread's own scratch. A further argument has the bytes between threads' scratch. */
  readonly scratchSlots: readonly number[];
}

export interface Nest {
  readonly slotCount: number;
  /** Outermost first; the reduced ones come last. */
  readonly axes: readonly Axis[];
  readonly terms: readonly Term[];
  /** One that scatters has one store, whose term is a lookup in the same slot. Each term goes into the row that it names. */
  readonly reduction?: { readonly combiner: Combiner; readonly term: number; readonly scatters?: boolean };
  readonly stores: readonly { readonly slot: number; readonly offset: number; readonly term: number }[];
  /**
   * Slots that are packed in panels: along the vector axis, each vector's lanes lie side by side and can be read
   * whole, and the stride is that between vectors divided by the lane count.
   */
  readonly panelSlots?: readonly number[];
  /** The slot of packed weights that `balancing.ts` has scaled. Each total must be scaled back. */
  readonly balancedSlot?: number;
  /** Slots that are the same on every run, and so can be in every core's cache at once. */
  readonly constantSlots?: readonly number[];
  /** Where the nest is one band of a larger one: each tile runs all of it, on its own part of the buffers. */
  readonly bands?: Bands;
  /** Where it must run in so many tiles, whatever its size. */
  readonly tiles?: number;
  /** Whether each tile takes its patches from the last to the first. */
  readonly isBackwards?: boolean;
}

/** A slot is fetched from memory in order, a little in each innermost body of a reduction. */
export interface Prefetch {
  readonly slot: number;
  /** Where that begins, in elements from the patch's start. */
  readonly ahead: number;
  readonly bytesPerBody: number;
  /**
   * After each run of so many patches, a thread is done with these weights, so the last fetches the next kernel's. Two
   * further arguments have their address and the bytes from one thread's share of them to the next.
   */
  readonly patchesToNext?: number;
}

/** How a nest is run. It changes the speed, and at most the order of a reduction. */
export interface Schedule {
  /** The axis that lanes run along; -1 for one lane. */
  readonly vectorAxis: number;
  /** For each axis, how many elements the innermost body handles. */
  readonly blocks: readonly number[];
  /** For each kept axis, how many blocks one patch handles. A patch is what is to stay in the cache. */
  readonly chunks: readonly number[];
  /** The kept axes, from the one that changes least often between consecutive patches. */
  readonly patchOrder: readonly number[];
  /** A tile is what a thread takes at a time: an even share of the patches. */
  readonly tiles: number;
  /** How many partial results each output is summed in, so that additions need not wait for each other. */
  readonly ways: number;
  /** How many outputs are finished side by side, so that their long chains of arithmetic overlap. */
  readonly abreast: number;
  /** Whether neighbouring positions of a window share their loads. */
  readonly sliding: boolean;
  /** Whether products are summed two at a time (`pairing.ts`). */
  readonly isPaired?: boolean;
  /** An axis along which some inputs are read, and then transposed in registers; -1 for none. */
  readonly transposeAxis: number;
  /** The slots that a block uses only after its reduction, and fetches before it. */
  readonly warmedSlots: readonly number[];
  /** Small slots that a patch fetches whole before it begins. */
  readonly gatheredSlots: readonly number[];
  readonly prefetches: readonly Prefetch[];
}

/** Where the arguments that follow a kernel's slots are. Each is there only if the kernel has a use for it. */
export function furtherArgumentsOf({
  slotCount,
  bands,
}: Nest): Record<'scratchStep' | 'nextWeights' | 'nextWeightsStep', number> {
  const nextWeights = slotCount + (bands?.scratchSlots.length ? 1 : 0);
  return { scratchStep: slotCount, nextWeights, nextWeightsStep: nextWeights + 1 };
}

export const keptCount = (nest: Nest): number => nest.axes.filter((axis) => !axis.reduced).length;

export const volumeOf = (axes: readonly Axis[]): number => axes.reduce((volume, axis) => volume * axis.size, 1);

export const outputCountOf = (nest: Nest): number => volumeOf(nest.axes.filter((axis) => !axis.reduced));

/** How many terms each output reduces. */
export const depthOf = (nest: Nest): number => volumeOf(nest.axes.filter((axis) => axis.reduced));

/** How many elements of a slot the loops touch, counting overlapping windows again. */
export const footprintOf = (nest: Nest, slot: number): number =>
  volumeOf(nest.axes.filter((axis) => axis.strides[slot] !== 0));

/** The distance from the first element of a slot that the loops touch to just past the last. */
export const spanOf = (nest: Nest, slot: number): number =>
  nest.axes.reduce((span, axis) => span + Math.abs(axis.strides[slot]) * (axis.size - 1), 1);

export const touchedBy = (nest: Nest, slot: number): number => Math.min(footprintOf(nest, slot), spanOf(nest, slot));

export function termsUnder(nest: Nest, roots: readonly number[]): Term[] {
  const reached = new Set(roots);
  for (let i = nest.terms.length - 1; i >= 0; i--) {
    const term = nest.terms[i];
    if (reached.has(i) && 'args' in term) term.args.forEach((arg) => reached.add(arg));
  }
  return nest.terms.filter((_, i) => reached.has(i));
}

/** The terms that are computed once for each output. */
export const storedTerms = (nest: Nest): Term[] =>
  termsUnder(
    nest,
    nest.stores.map((store) => store.term),
  );

/** The terms of the innermost loop. */
export const hotTerms = (nest: Nest): Term[] =>
  nest.reduction ? termsUnder(nest, [nest.reduction.term]) : storedTerms(nest);

export const slotsRead = (terms: readonly Term[]): number[] =>
  terms.flatMap((term) => ('slot' in term ? [term.slot] : []));

/** The slots where what is read depends on data. */
export const lookedUpSlots = ({ terms }: Nest): number[] => slotsRead(terms.filter(({ op }) => op === 'lookup'));

export const arithmeticOf = (terms: readonly Term[]): number =>
  terms.reduce((sum, term) => sum + ('args' in term ? costOf(term.op) : 0), 0);

/** The slots of the two factors, if the nest sums their product. */
export function factorsOf(nest: Nest): readonly number[] | undefined {
  if (nest.reduction?.combiner !== 'add') return undefined;
  const product = nest.terms[nest.reduction.term];
  if (product.op !== 'multiply') return undefined;
  const factors = product.args.map((arg) => nest.terms[arg]);
  return factors.every((factor) => factor.op === 'load') ? slotsRead(factors) : undefined;
}

/** Drops axes of one element, and joins neighbours that every slot steps through evenly. */
export function coalesced(nest: Nest): Nest {
  const axes: Axis[] = [];
  for (const axis of nest.axes) {
    if (axis.size === 1) continue;
    const outer = axes.at(-1);
    const joins =
      outer?.reduced === axis.reduced &&
      outer.strides.every((stride, slot) => stride === axis.strides[slot] * axis.size);
    axes.push(joins ? { ...axis, size: axes.pop()!.size * axis.size } : axis);
  }
  return { ...nest, axes };
}
