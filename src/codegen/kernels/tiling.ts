// Cuts a nest into patches for the caches, and those into tiles for the threads. Consecutive tiles go to the same
// thread, so where one step after another is cut along its outermost axis, each thread finds its inputs in its own cache.
import { range } from '../../core/shape.js';
import { MAX_TILES } from '../backend.js';
import type { Target } from '../ir.js';
import { ELEMENT_BYTES, patchCountOf } from './loops.js';
import { arithmeticOf, factorsOf, hotTerms, keptCount, storedTerms, touchedBy, volumeOf } from './nest.js';
import { outputCountOf, type Nest, type Schedule } from './nest.js';
import { gatheredSlotsOf, prefetchOfWeights, prefetchesOfSweeps, warmedSlotsOf } from './prefetching.js';
import type { VectorizedNest } from './vectorize.js';

export type Tiling = Pick<Schedule, 'chunks' | 'patchOrder' | 'tiles' | 'prefetches' | 'warmedSlots' | 'gatheredSlots'>;

/** Vector instructions below which a second thread gives little, and costs much where the cores share no cache. */
const WORK_WORTH_SHARING = 12_000;
const LEAST_TILE_WORK = 200_000;
const PATCHES_THAT_EVEN_OUT = 16;
/** A run can be left only between tiles. This is a millisecond or two. */
export const MOST_TILE_WORK = 3_000_000;
/** Enough tiles that a thread which falls behind is helped out. */
const TILES_PER_THREAD = 12;
/** The time that a vector takes to come from or go to the outer caches, in instructions. */
const TRAFFIC_COST = 3;
/** With fewer rows than this, a thread would use each weight too little to hide fetching it. */
const LEAST_ROWS = 16;
/** Past this many times the size of the activations, each thread had better read only its own constant weights. */
const MOST_SHARED_WEIGHTS = 8;
/** In a batch of products, as Winograd's method has, no one's weights stay in the cache. */
const MOST_SHARED_IN_BATCH = 2;
/** In first-level caches, the weights of a patch whose sums are paired. Those read each row twice, so it should stay. */
const PAIRED_PATCH = 3;

/** Roughly how many vector instructions the nest takes. */
export function workOf({ nest, vectorAxis }: VectorizedNest, lanes: number): number {
  const vector = nest.axes[vectorAxis];
  const vectors = vector ? Math.ceil(vector.size / lanes) / vector.size : 1;
  const accesses = [...nest.terms.flatMap((term) => ('slot' in term ? [term] : [])), ...nest.stores];
  const traffic = accesses.reduce((sum, { slot }) => sum + touchedBy(nest, slot), 0);
  const hot = volumeOf(nest.axes) * Math.max(1, arithmeticOf(hotTerms(nest)));
  const finishing = nest.reduction ? outputCountOf(nest) * arithmeticOf(storedTerms(nest)) : 0;
  return (hot + finishing) * vectors + (TRAFFIC_COST * traffic) / lanes;
}

class Tiler {
  readonly chunks: number[];
  readonly #blockCounts: number[];

  constructor(
    private readonly nest: Nest,
    private readonly blocks: readonly number[],
  ) {
    this.#blockCounts = range(keptCount(nest)).map((i) => Math.ceil(nest.axes[i].size / blocks[i]));
    this.chunks = [...this.#blockCounts];
  }

  #piecesOf(axes: readonly number[]): number {
    return axes.reduce((pieces, i) => pieces * Math.ceil(this.#blockCounts[i] / this.chunks[i]), 1);
  }

  /** Cuts `axes`, the first of them first, until they are in about `wanted` pieces. */
  cut(axes: readonly number[], wanted: number): void {
    for (const i of axes) {
      const pieces = this.#piecesOf(axes);
      if (pieces >= wanted) return;
      this.chunks[i] = Math.ceil(this.#blockCounts[i] / (this.#piecesOf([i]) * Math.ceil(wanted / pieces)));
    }
  }

  /** Cuts `axes` further, the first of them first, into at least `least` patches that `sharers` can share evenly. */
  balance(axes: readonly number[], sharers: number, least: number): void {
    const many = Math.max(least, PATCHES_THAT_EVEN_OUT * sharers);
    const isEven = (): boolean => this.patches >= many || (this.patches >= least && this.patches % sharers === 0);
    for (const i of axes) {
      const others = this.patches / this.#piecesOf([i]);
      for (let pieces = this.#piecesOf([i]); !isEven() && this.chunks[i] > 1; pieces++) {
        const chunk = Math.ceil(this.#blockCounts[i] / pieces);
        if (this.#blockCounts[i] % chunk === 0 || others * pieces >= many) this.chunks[i] = chunk;
      }
    }
  }

  get patches(): number {
    return patchCountOf(this.nest, { blocks: this.blocks, chunks: this.chunks });
  }

  limitPatches(order: readonly number[]): void {
    for (const i of order.toReversed())
      while (this.patches > MAX_TILES && this.chunks[i] < this.#blockCounts[i]) this.chunks[i] *= 2;
  }
}

/**
 * Cuts a product whose weights are too many to stay in the cache: a tile is some rows, which stay, and a few panels
 * of weights, which pass through. Gives the order of the tiles, or undefined for any other nest.
 */
function cutForWeights(
  nest: Nest,
  [weights, input]: readonly number[],
  tiler: Tiler,
  sharers: number,
  target: Target,
  isPaired = false,
): number[] | undefined {
  const columns = keptCount(nest) - 1;
  const rows = range(columns).filter((i) => nest.axes[i].strides[weights] === 0);
  const batches = range(columns).filter((i) => !rows.includes(i));
  const [rowCount, batchCount] = [rows, batches].map((axes) => volumeOf(axes.map((i) => nest.axes[i])));
  const [weightBytes, inputBytes] = [weights, input].map(
    (slot) => (touchedBy(nest, slot) * ELEMENT_BYTES) / batchCount,
  );
  const activationBytes = inputBytes + rowCount * nest.axes[columns].size * ELEMENT_BYTES;
  const resident = Math.min(target.l2Bytes, Math.max(4 * target.l1Bytes, activationBytes)) / 4;
  if (batches.length ? !(batches[0] < rows[0]) : weightBytes <= resident) return undefined;

  const outputStrides = nest.axes.map((axis) => axis.strides[nest.stores[0].slot]);
  const hasRowsOutside = batches.every((i) => outputStrides[i] < outputStrides[rows[0]]);
  const mostShared = batches.length ? MOST_SHARED_IN_BATCH : MOST_SHARED_WEIGHTS;
  const sharesRows =
    hasRowsOutside &&
    rowCount >= LEAST_ROWS * sharers &&
    weightBytes <= (nest.constantSlots?.includes(weights) ? mostShared : 1) * activationBytes;
  const rowSharers = sharesRows ? sharers : 1;
  tiler.cut(rows, rowSharers * Math.ceil(inputBytes / rowSharers / (target.l2Bytes / 2)));
  if (rowCount > 1) tiler.cut([columns], Math.ceil(weightBytes / target.l1Bytes / (isPaired ? PAIRED_PATCH : 1)));
  tiler.cut(batches, batchCount);
  return sharesRows ? [...rows, ...batches, columns] : [...batches, columns, ...rows];
}

function cutInOrder(nest: Nest, blocks: readonly number[], tiles: number): Tiling {
  const [tiler, patchOrder] = [new Tiler(nest, blocks), range(keptCount(nest))];
  tiler.cut(patchOrder, tiles);
  tiler.limitPatches(patchOrder);
  return { chunks: tiler.chunks, patchOrder, tiles, warmedSlots: [], gatheredSlots: [], prefetches: [] };
}

export function chooseTiles(
  vectorized: VectorizedNest,
  { blocks, isPaired, sliding }: Pick<Schedule, 'blocks' | 'isPaired' | 'sliding'>,
  target: Target,
  threads: number,
): Tiling {
  const { nest } = vectorized;
  if (nest.tiles) return cutInOrder(nest, blocks, nest.tiles);
  const work = workOf(vectorized, target.lanes);
  const sharers = work < WORK_WORTH_SHARING || nest.bands ? 1 : threads;
  const wanted = sharers === 1 ? 1 : sharers * Math.min(TILES_PER_THREAD, Math.ceil(work / LEAST_TILE_WORK / sharers));
  const tiler = new Tiler(nest, blocks);
  const columns = nest.axes[keptCount(nest) - 1];
  const [weights, input] = [true, false].map((moves) =>
    factorsOf(nest)?.find((slot) => !!columns?.strides[slot] === moves),
  );
  const streamed =
    weights !== undefined && input !== undefined
      ? cutForWeights(nest, [weights, input], tiler, sharers, target, isPaired)
      : undefined;
  const patchOrder = streamed ?? range(keptCount(nest));
  // A copy into panels is shared out as its source lies in memory.
  if (nest.panelSlots && !nest.reduction) patchOrder.sort((i, j) => nest.axes[j].strides[0] - nest.axes[i].strides[0]);
  if (nest.isBackwards) tiler.cut(patchOrder, Math.ceil((volumeOf(nest.axes) * ELEMENT_BYTES) / target.l1Bytes));
  const needed = nest.bands ? 1 : Math.ceil(work / MOST_TILE_WORK);
  // Fewer rows in a patch would leave it too little time to fetch the next one's weights.
  if (streamed) tiler.balance([keptCount(nest) - 1, ...streamed], sharers, needed);
  else tiler.balance(patchOrder, sharers, Math.max(wanted, needed));
  tiler.limitPatches(patchOrder);
  const { chunks } = tiler;
  return {
    chunks,
    patchOrder,
    tiles: Math.min(Math.max(wanted, sharers * Math.ceil(needed / sharers)), tiler.patches),
    warmedSlots: warmedSlotsOf(nest, target),
    gatheredSlots: gatheredSlotsOf(nest),
    prefetches: [
      ...(streamed && !nest.isBackwards
        ? prefetchOfWeights(nest, weights!, { blocks, chunks, isPaired }, Math.ceil(tiler.patches / sharers))
        : []),
      // The rows of a window's block are so many streams, which the processor follows by itself.
      ...(sliding && blocks[vectorized.vectorAxis - 2] > 1 ? [] : prefetchesOfSweeps(nest, { blocks, chunks }, target)),
    ],
  };
}
