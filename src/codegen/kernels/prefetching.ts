// What a reduction asks memory for ahead of time, so that the wait is hidden behind its arithmetic.
import { range, sizeOf } from '../../core/shape.js';
import type { Builder } from '../builder.js';
import type { IntRegister, Target } from '../ir.js';
import { ELEMENT_BYTES, LINE_BYTES, LINE_ELEMENTS, type Cursor } from './loops.js';
import {
  depthOf,
  factorsOf,
  furtherArgumentsOf,
  lookedUpSlots,
  slotsRead,
  spanOf,
  storedTerms,
  touchedBy,
} from './nest.js';
import type { Nest, Prefetch, Schedule } from './nest.js';

type Cutting = Pick<Schedule, 'blocks' | 'chunks' | 'isPaired'>;

/** The shortest reduction that hides fetching what comes after it. */
const LEAST_DEPTH_TO_WARM = 32;
const MAX_PREFETCHED_LINES = 4;
/** How many ordinary bodies one of a paired sum is worth. */
const PAIRED_BODY = 2;
const MAX_GATHERED_LINES = 32;
/** Each sweep takes a register in the innermost loop. */
const MAX_SWEEPS = 3;
/** In elements past what the loops are working on. */
const SWEEP_LEAD = 1024;
/** With less arithmetic than this for each line, in vector instructions, there is nothing to hide a sweep behind. */
const LEAST_WORK_PER_LINE = 4;
/** The share by which a loop may fall short of the step outside it, as where rows are padded, and still fill it. */
const SWEEP_SLACK = 0.25;

/** Fetches the next patch's weights at the pace at which this one is computed. */
export function prefetchOfWeights(
  nest: Nest,
  slot: number,
  { blocks, chunks, isPaired }: Cutting,
  patchesOfThread: number,
): Prefetch[] {
  const columns = chunks.length - 1;
  const { size, strides } = nest.axes[columns];
  if (!nest.panelSlots?.includes(slot)) return [];
  const width = Math.min(chunks[columns] * blocks[columns], Math.ceil(size / LINE_ELEMENTS) * LINE_ELEMENTS);
  const isRow = (i: number): boolean => i >= columns || nest.axes[i].strides[slot] === 0;
  const bodies = nest.axes.reduce(
    (count, axis, i) => count * (isRow(i) ? (chunks[i] ?? Math.ceil(axis.size / blocks[i])) : 1),
    1,
  );
  const ahead = width * strides[slot];
  const bytesPerBody = Math.ceil((ahead * ELEMENT_BYTES) / bodies);
  return bytesPerBody <= MAX_PREFETCHED_LINES * (isPaired ? PAIRED_BODY : 1) * LINE_BYTES
    ? [{ slot, ahead, bytesPerBody, patchesToNext: nest.constantSlots?.includes(slot) ? patchesOfThread : undefined }]
    : [];
}

/** Emits the address at which a patch begins to fetch. */
export function firstFetched(
  b: Builder,
  nest: Nest,
  { pointers }: Cursor,
  patch: IntRegister,
  { slot, ahead, patchesToNext }: Prefetch,
): IntRegister {
  const address = b.int('add', pointers[slot]!, ahead * ELEMENT_BYTES);
  if (!patchesToNext) return address;
  const { nextWeights, nextWeightsStep } = furtherArgumentsOf(nest);
  b.branch(b.int('remainder', patch, patchesToNext), 'equal', patchesToNext - 1, () =>
    b.int('add', b.argument(nextWeights), b.int('multiply', b.thread, b.argument(nextWeightsStep)), address),
  );
  return address;
}

/** A kernel's packed constant weights. */
export interface Weights {
  readonly slot: number;
  /** From where one thread begins to read them to where the next does. */
  readonly threadBytes: number;
  /** Whether the kernel takes the next one's as its last arguments. */
  readonly fetchesNext: boolean;
}

export function weightsOf(
  nest: Nest,
  { patchOrder, prefetches, tiles }: Schedule,
  threads: number,
): Weights | undefined {
  const slot = nest.panelSlots?.find((panels) => nest.constantSlots?.includes(panels));
  if (slot === undefined) return undefined;
  const { bands, axes } = nest;
  const outermost = bands ? { size: bands.count, strides: bands.strides } : axes[patchOrder[0]];
  const span = bands || tiles > 1 ? outermost.size * outermost.strides[slot] : 0;
  const fetchesNext = prefetches.some(({ patchesToNext }) => patchesToNext);
  return { slot, threadBytes: Math.floor(span / threads) * ELEMENT_BYTES, fetchesNext };
}

/** Those that are too large to be in the cache, if the reduction is long enough to hide fetching them. */
export function warmedSlotsOf(nest: Nest, target: Target): number[] {
  if (depthOf(nest) < LEAST_DEPTH_TO_WARM) return [];
  const slots = new Set([...slotsRead(storedTerms(nest)), ...nest.stores.map((store) => store.slot)]);
  return [...slots].filter((slot) => touchedBy(nest, slot) * ELEMENT_BYTES > target.l2Bytes / 4);
}

/**
 * A small factor that all bands read, such as a recurrent layer's state, lies partly in other cores' caches. Asking for
 * all its lines at once takes one wait, where the loops would meet them one by one.
 */
export function gatheredSlotsOf(nest: Nest): number[] {
  const { bands, constantSlots } = nest;
  const isCommon = (slot: number): boolean =>
    bands?.strides[slot] === 0 && !bands.scratchSlots.includes(slot) && !constantSlots?.includes(slot);
  return (factorsOf(nest) ?? []).filter(
    (slot) => isCommon(slot) && spanOf(nest, slot) <= MAX_GATHERED_LINES * LINE_ELEMENTS,
  );
}

/**
 * Where the outer loops go through a large buffer from one end to the other, while the inner ones hop about in a part of
 * it. The processor's own prefetcher follows such hops badly, so the buffer is fetched in order, just past that part.
 */
function prefetchOfSweep({ axes, bands }: Nest, slot: number, { blocks, chunks }: Cutting, target: Target): Prefetch[] {
  const counts = axes.map(({ size }, i) => Math.ceil(size / blocks[i]));
  const strides = axes.map((axis) => axis.strides[slot]);
  // The loops before `depth` sweep, the last of them by `step` elements at a time.
  let [depth, step] = bands ? [0, bands.strides[slot]] : [1, strides[0] * blocks[0]];
  if (step * (bands?.count ?? counts[0]) * ELEMENT_BYTES < target.l2Bytes / 2) return [];
  const bytesPerBody = Math.ceil((step * ELEMENT_BYTES) / sizeOf(counts.slice(depth)));
  for (; depth < chunks.length && Math.abs(axes[depth].size * strides[depth] - step) <= SWEEP_SLACK * step; depth++)
    step = strides[depth] * blocks[depth];
  const part = axes.reduce((span, { size }, i) => span + ((i < depth ? blocks[i] : size) - 1) * strides[i], 1);
  const isSwept = part >= step / 2 && chunks.every((chunk, i) => i < depth || chunk >= counts[i]);
  const staysNear = part * ELEMENT_BYTES <= target.l2Bytes / 3;
  const isHidden = Math.ceil(bytesPerBody / LINE_BYTES) * LEAST_WORK_PER_LINE <= sizeOf(blocks) / target.lanes;
  return isSwept && staysNear && isHidden ? [{ slot, ahead: part + SWEEP_LEAD, bytesPerBody }] : [];
}

export function prefetchesOfSweeps(nest: Nest, cutting: Cutting, target: Target): Prefetch[] {
  if (!nest.reduction || !cutting.chunks.length) return [];
  const lookedUp = lookedUpSlots(nest);
  return range(nest.slotCount)
    .filter((slot) => !nest.panelSlots?.includes(slot) && !lookedUp.includes(slot))
    .flatMap((slot) => prefetchOfSweep(nest, slot, cutting, target))
    .slice(0, MAX_SWEEPS);
}
