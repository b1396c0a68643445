// Cuts a nest into tiles, for the caches and for the threads.
import { range } from '../../core/shape.js';
import { MAX_TILES } from '../backend.js';
import type { Target } from '../ir.js';
import { ELEMENT_BYTES, tileCountOf } from './loops.js';
import {
  arithmeticOf,
  factorsOf,
  footprintOf,
  hotTerms,
  keptCount,
  slotsRead,
  spanOf,
  storedTerms,
  volumeOf,
} from './nest.js';
import type { Nest, Schedule } from './nest.js';
import type { VectorizedNest } from './vectorize.js';

export type Tiling = Pick<Schedule, 'chunks' | 'tileOrder' | 'prefetch'>;

/** Vector instructions below which a second thread costs more than it gives. */
const WORK_WORTH_SHARING = 12_000;
const LEAST_TILE_WORK = 6_000;
/** Enough tiles that a thread which falls behind is helped out. */
const TILES_PER_THREAD = 12;
/** The time that a vector takes to come from or go to the outer caches, in instructions. */
const TRAFFIC_COST = 2;
const LINE_ELEMENTS = 16;

/** Roughly how many vector instructions the nest takes. */
function workOf({ nest, vectorAxis }: VectorizedNest, lanes: number): number {
  const vector = nest.axes[vectorAxis];
  const vectors = vector ? Math.ceil(vector.size / lanes) / vector.size : 1;
  const outputs = volumeOf(nest.axes.filter((axis) => !axis.reduced));
  const traffic = range(nest.slotCount).reduce(
    (sum, slot) => sum + Math.min(footprintOf(nest, slot), spanOf(nest, slot)),
    0,
  );
  const hot = volumeOf(nest.axes) * Math.max(1, arithmeticOf(hotTerms(nest)));
  const finishing = nest.reduction ? outputs * arithmeticOf(storedTerms(nest)) : 0;
  return (hot + finishing) * vectors + (TRAFFIC_COST * traffic) / lanes;
}

/** The factor that every row of a product reads again. */
function weightsOf(nest: Nest): number | undefined {
  const columns = nest.axes[keptCount(nest) - 1];
  const moving = columns && factorsOf(nest)?.filter((slot) => columns.strides[slot] !== 0);
  return moving?.length === 1 ? moving[0] : undefined;
}

export function chooseTiles(
  vectorized: VectorizedNest,
  blocks: readonly number[],
  target: Target,
  threads: number,
): Tiling {
  const { nest } = vectorized;
  const kept = keptCount(nest);
  const blockCounts = range(kept).map((i) => Math.ceil(nest.axes[i].size / blocks[i]));
  const chunks = [...blockCounts];
  const work = workOf(vectorized, target.lanes);
  const share = Math.min(TILES_PER_THREAD, Math.ceil(work / LEAST_TILE_WORK / threads));
  const wanted = threads === 1 || work < WORK_WORTH_SHARING ? 1 : threads * share;
  let tileOrder = range(kept);
  let prefetch: Tiling['prefetch'];

  const weights = weightsOf(nest);
  const columns = kept - 1;
  if (weights !== undefined) {
    const isRow = (i: number): boolean => nest.axes[i].strides[weights] === 0;
    const depth = volumeOf(nest.axes.slice(kept));
    const [input] = slotsRead(hotTerms(nest)).filter((slot) => slot !== weights);
    const fitting = Math.max(1, Math.floor(target.l2Bytes / 4 / (blocks[columns] * depth * ELEMENT_BYTES)));
    // Each thread then keeps to its own columns, and the smaller factor is the one that all of them read.
    if (fitting < chunks[columns] || footprintOf(nest, weights) > spanOf(nest, input)) {
      const rows = range(columns).filter(isRow);
      tileOrder = [...range(columns).filter((i) => !isRow(i)), columns, ...rows];
      chunks[columns] = Math.ceil(chunks[columns] / Math.ceil(chunks[columns] / fitting));
    }
  }

  for (const i of tileOrder) {
    const tiles = tileCountOf(nest, { blocks, chunks });
    if (tiles >= wanted) break;
    const pieces = Math.ceil(blockCounts[i] / chunks[i]) * Math.ceil(wanted / tiles);
    chunks[i] = Math.ceil(blockCounts[i] / pieces);
  }
  for (const i of tileOrder.toReversed()) {
    while (tileCountOf(nest, { blocks, chunks }) > MAX_TILES && chunks[i] < blockCounts[i]) chunks[i] *= 2;
  }

  if (weights !== undefined && nest.panelSlots?.includes(weights) && tileOrder.at(-1) !== columns) {
    const ahead = chunks[columns] * blocks[columns] * nest.axes[columns].strides[weights];
    const bodies = nest.axes.reduce(
      (count, axis, i) => count * (i < kept ? chunks[i] : Math.ceil(axis.size / blocks[i])),
      1,
    );
    const lines = ahead / LINE_ELEMENTS / bodies;
    if (lines <= 2) prefetch = { slot: weights, ahead, bytesPerBody: Math.ceil(lines * LINE_ELEMENTS * ELEMENT_BYTES) };
  }
  return { chunks, tileOrder, prefetch };
}
