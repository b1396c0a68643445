// How much of each axis the innermost body handles: as much as shares loads and fits in the registers.
import type { Target } from '../ir.js';
import { ELEMENT_BYTES } from './loops.js';
import {
  arithmeticOf,
  depthOf,
  factorsOf,
  footprintOf,
  hotTerms,
  slotsRead,
  storedTerms,
  touchedBy,
  volumeOf,
  type Nest,
  type Schedule,
} from './nest.js';
import { gainsFromPairing, PAIRED_TERMS } from './pairing.js';
import { chooseRegisterBlock, RESULTS_IN_FLIGHT } from './register-block.js';
import { stepOf, type VectorizedNest } from './vectorize.js';

export type Blocking = Pick<Schedule, 'blocks' | 'ways' | 'sliding' | 'isPaired' | 'transposeAxis'>;

/** Window positions that are unrolled whole. */
const MAX_WINDOW = 11;
/** A window of up to so many positions in all is unrolled along each of its axes. */
const SMALL_WINDOW = 9;
/** Rows and columns of outputs, and the pixels and positions of a filter that they read. */
const [TALL_BLOCK, TALL_BLOCK_PIXELS] = [[4, 2], 6 * 4 + SMALL_WINDOW];
/** A variable, and two averages of its gradient. */
const OPTIMIZER_STORES = 3;
const SHORT_SUM = 32;
/** In vectors. */
const FEW_COLUMNS = 2;
const LEAST_STREAM_DEPTH = 32;
const MAX_STORES_TO_UNROLL = 3;
/** With this much arithmetic for each output, the processor no longer looks ahead to the next ones on its own. */
const LONG_CHAIN = 12;
const CHAINS_ABREAST = 4;

function abreastOf(nest: Nest, { loadsEarly }: Target): number {
  const isLong = arithmeticOf(storedTerms(nest)) > LONG_CHAIN && nest.stores.length <= MAX_STORES_TO_UNROLL;
  return isLong && !loadsEarly ? CHAINS_ABREAST : 1;
}

function blockMap(vectorized: VectorizedNest, { lanes }: Target): Blocking {
  const { nest, vectorAxis } = vectorized;
  const blocks = nest.axes.map(() => 1);
  const hot = hotTerms(nest);
  const strided = hot.flatMap((term) =>
    term.op === 'load' && Math.abs(nest.axes[vectorAxis]?.strides[term.slot]) > 1 ? [term.slot] : [],
  );
  const transposeAxis = nest.axes.findIndex((axis) => strided.some((slot) => axis.strides[slot] === 1));
  if (transposeAxis >= 0) {
    blocks[transposeAxis] = blocks[vectorAxis] = lanes;
  } else {
    let unrolling =
      arithmeticOf(hot) > 40 || nest.stores.length > MAX_STORES_TO_UNROLL ? 1 : arithmeticOf(hot) > LONG_CHAIN ? 2 : 4;
    for (let axis = nest.axes.length - 1; axis >= 0; axis--) {
      const step = stepOf(vectorized, axis, lanes);
      const width = Math.min(unrolling, Math.ceil(nest.axes[axis].size / step));
      blocks[axis] = width * step;
      unrolling = Math.floor(unrolling / width);
    }
  }
  return { blocks, ways: 1, sliding: false, transposeAxis };
}

/**
 * Whether neighbouring outputs read the same vectors at different positions of a small window: along its rows, or with
 * `outward` at 1, from one row to the next.
 */
function isSliding({ nest, vectorAxis }: VectorizedNest, outward = 0): boolean {
  const [vector, row] = [nest.axes[vectorAxis], nest.axes[vectorAxis - 1 - outward]];
  const window = nest.axes.at(-1 - outward)!;
  if (!row || vector.reduced || !window.reduced || window.size > MAX_WINDOW) return false;
  return slotsRead(hotTerms(nest)).some((slot) => {
    const shift = row.strides[slot] / window.strides[slot];
    return vector.strides[slot] !== 0 && Number.isInteger(shift) && shift > 0 && shift < window.size;
  });
}

/**
 * A block of several rows fetches their common inputs once. It is tall and narrow where all the channels of its inputs stay
 * in the first-level cache for the next block. Otherwise it is two of the given rows, if the registers allow.
 */
function withSeveralRows({ nest, vectorAxis }: VectorizedNest, widths: number[], target: Target): number[] {
  const isTall = TALL_BLOCK_PIXELS * nest.axes[vectorAxis].size * ELEMENT_BYTES <= target.l1Bytes;
  if (!isTall && target.vectorRegisters < 4 * RESULTS_IN_FLIGHT) return widths;
  const [rows, columns] = isTall ? TALL_BLOCK : [2, widths[vectorAxis - 1]];
  return widths.toSpliced(-3, 3, Math.min(rows, nest.axes[vectorAxis - 2].size), columns, 1);
}

function unrollReduction(nest: Nest, points: number, target: Target): number {
  if (target.loadsEarly && points > 2) return 1;
  return arithmeticOf(hotTerms(nest)) * points > 48 ? 1 : points > 12 ? 2 : 4;
}

/** Where each packed weight is used once, as in a vector times a matrix, the cache's bandwidth sets the pace. */
function isOneStream({ nest, vectorAxis }: VectorizedNest, { prefersOneStream }: Target): boolean {
  const isUsedOnce = (slot: number): boolean => footprintOf(nest, slot) === volumeOf(nest.axes);
  if (!prefersOneStream || !nest.panelSlots?.some(isUsedOnce)) return false;
  return !nest.axes[vectorAxis].reduced && nest.axes.at(-1)!.size >= LEAST_STREAM_DEPTH;
}

/**
 * Whether a product had better have a small block. Where finishing one takes long beside its sum, as when that is short or
 * an optimizer follows, the processor then has room to begin the next meanwhile. With few columns, it has fewer rows to
 * fetch at once. But a small block loads the weights more often, which is cheap only from the first-level cache.
 */
function prefersSmallBlock({ nest, vectorAxis }: VectorizedNest, { lanes, l1Bytes }: Target): boolean {
  if (factorsOf(nest) && nest.stores.length >= OPTIMIZER_STORES) return true;
  const weights = (nest.panelSlots ?? []).reduce((sum, slot) => sum + touchedBy(nest, slot), 0);
  if (!weights || weights * ELEMENT_BYTES > l1Bytes / 2) return false;
  return (
    depthOf(nest) <= SHORT_SUM ||
    (nest.axes.at(-1)!.size === depthOf(nest) && nest.axes[vectorAxis].size <= FEW_COLUMNS * lanes)
  );
}

function mostPointsOf(vectorized: VectorizedNest, target: Target, isUnrolled: boolean): number {
  if (isUnrolled) return RESULTS_IN_FLIGHT;
  return prefersSmallBlock(vectorized, target) ? 2 * RESULTS_IN_FLIGHT : Infinity;
}

function blockPairs(vectorized: VectorizedNest, target: Target): Blocking {
  const widths = chooseRegisterBlock(vectorized, target, { sliding: false, isPaired: true, mostPoints: Infinity });
  const blocks = vectorized.nest.axes.map((_, axis) => (widths[axis] ?? 1) * stepOf(vectorized, axis, target.lanes));
  return { blocks: blocks.with(-1, PAIRED_TERMS), ways: 1, sliding: false, isPaired: true, transposeAxis: -1 };
}

function blockReduction(vectorized: VectorizedNest, target: Target): Blocking {
  if (gainsFromPairing(vectorized.nest)) return blockPairs(vectorized, target);
  const { nest } = vectorized;
  const sliding = isSliding(vectorized);
  const streams = isOneStream(vectorized, target);
  const isUnrolled = sliding && !target.loadsEarly && depthOf(nest) <= SMALL_WINDOW;
  const mostPoints = mostPointsOf(vectorized, target, isUnrolled);
  const best = streams ? [] : chooseRegisterBlock(vectorized, target, { sliding, isPaired: false, mostPoints });
  const widths = isUnrolled && isSliding(vectorized, 1) ? withSeveralRows(vectorized, best, target) : best;
  const blocks = nest.axes.map(({ size, reduced }, axis) =>
    reduced && isUnrolled ? size : (widths[axis] ?? 1) * stepOf(vectorized, axis, target.lanes),
  );
  const points = widths.reduce((product, width) => product * width, 1);
  const last = nest.axes.length - 1;
  if (!nest.axes[last]?.reduced) return { blocks, ways: 1, sliding, transposeAxis: -1 };
  const step = stepOf(vectorized, last, target.lanes);
  const steps = Math.ceil(nest.axes[last].size / step);
  const unrolling = sliding || steps <= 3 ? steps : streams ? RESULTS_IN_FLIGHT : unrollReduction(nest, points, target);
  blocks[last] = unrolling * step;
  const ways = Math.max(1, Math.min(unrolling, Math.floor(RESULTS_IN_FLIGHT / points)));
  return { blocks, ways, sliding, transposeAxis: -1 };
}

export function chooseBlocks(vectorized: VectorizedNest, target: Target): Blocking & Pick<Schedule, 'abreast'> {
  const { nest } = vectorized;
  return { ...(nest.reduction ? blockReduction : blockMap)(vectorized, target), abreast: abreastOf(nest, target) };
}
