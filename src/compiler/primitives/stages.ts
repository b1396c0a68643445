// Long sums are done in two stages. That keeps rounding errors small, and lets each thread sum its own share of
// the inputs while it is in the cache.
import { ELEMENT_BYTES, LINE_ELEMENTS } from '../../codegen/kernels/loops.js';
import { range, sizeOf } from '../../core/shape.js';
import type { View } from './primitive.js';
import { commonRefinement, compact, permuted, restrided, sliced, splitAxis, withLayout } from './view.js';

/** Terms past which one running sum would lose accuracy, and the terms in each part of such a sum. */
const LONG_SUM = 2 ** 14;
const LONG_SUM_PART = 2 ** 10;
/** Input elements from which sharing pays, and about as many as one part should have. */
const LARGE_INPUT = 2 ** 15;
const PART_INPUT = 2 ** 17;
/** The partial results are at most this share of the inputs. */
const MAX_PARTIALS = 1 / 3;

/** A thread with fewer rows than the most spends much of its time fetching weights. With fewer than the least, all do. */
const [LEAST_ROWS, MOST_ROWS_PER_THREAD] = [16, 32];
/** Each part of a narrowing product has so many terms, in whole cache lines, and so many for each column. */
const [LEAST_TERMS, TERMS_PER_COLUMN] = [240, 1.5];

/** The processor that a graph is for. */
export interface Host {
  readonly threads: number;
  readonly target: { readonly lanes: number; readonly l2Bytes: number };
}

export interface Stages {
  /** The arguments with one more kept axis, which counts the parts. */
  readonly parts: readonly View[];
  readonly axis: number;
  /** The terms that did not fill a part. */
  readonly rest?: readonly View[];
}

const spanOf = ({ shape, strides }: View): number =>
  shape.reduce((span, size, axis) => span + (size - 1) * Math.abs(strides[axis]), 1);

/** How many parts of the outermost reduced axis suit the threads and the caches; 1 for no stages. */
function partsForLocality(args: readonly View[], keptRank: number): number {
  const { shape } = args[0];
  const [size, inputs] = [shape[keptRank], args.reduce((sum, arg) => sum + spanOf(arg), 0)];
  const isOutermost = (arg: View): boolean =>
    arg.strides.every((stride, i) => shape[i] === 1 || stride <= arg.strides[keptRank]);
  const largest = args.reduce((a, b) => (spanOf(b) > spanOf(a) ? b : a));
  if (inputs < LARGE_INPUT || args.some((arg) => arg.source.kind === 'constant') || !isOutermost(largest)) return 1;
  const most = Math.min(size, (MAX_PARTIALS * inputs) / sizeOf(shape, 0, keptRank));
  const divisors = range(Math.floor(Math.min(most, 64)), 1).filter((count) => size % count === 0);
  const wanted = Math.max(args.length === 1 ? 8 : 2, inputs / PART_INPUT);
  const even = divisors.filter((count) => count % 2 === 0);
  return even.find((count) => count >= wanted) ?? even.at(-1) ?? divisors.at(-1) ?? 1;
}

/**
 * Whether a few wide rows are multiplied by constant weights that narrow them. Each thread had then better take a share
 * of the terms: it reads only its own weights, and the channels that it has itself computed.
 */
function isNarrowing([, weights]: readonly View[], keptRank: number, { threads, target }: Host): boolean {
  if (weights?.source.kind !== 'constant' || weights.shape.length !== keptRank + 1) return false;
  const { shape, strides } = weights;
  const [rows, columns, terms] = [sizeOf(shape, 0, keptRank - 1), shape[keptRank - 1], shape[keptRank] / threads];
  return (
    threads > 1 &&
    rows >= LEAST_ROWS &&
    rows < MOST_ROWS_PER_THREAD * threads &&
    terms % LINE_ELEMENTS === 0 &&
    terms >= Math.max(LEAST_TERMS, TERMS_PER_COLUMN * columns) &&
    terms * columns * ELEMENT_BYTES <= target.l2Bytes &&
    strides.every((stride, axis) => axis >= keptRank - 1 || stride === 0)
  );
}

/** Undefined where one stage will do. */
export function splitIntoStages(given: readonly View[], keptRank: number, host?: Host): Stages | undefined {
  const kept = given[0].shape.slice(0, keptRank);
  const reducedOf = (view: View): View => withLayout(view, view.shape.slice(keptRank), view.strides.slice(keptRank));
  const reduced = commonRefinement(given.map((arg) => compact(reducedOf(arg)).shape))!;
  if (!reduced.length) return undefined;
  const args = given.map((arg) => restrided(arg, [...kept, ...reduced])!);
  // The parts go where they lie in memory: after the kept axes that enclose them.
  const axis =
    kept.findLastIndex((size, i) => size > 1 && args.every((arg) => arg.strides[i] > arg.strides[keptRank])) + 1;
  const inParts = (views: readonly View[], count: number): View[] =>
    views.map((view) => {
      const split = splitAxis(view, keptRank, count, view.shape[keptRank] / count);
      return permuted(split, range(split.shape.length).toSpliced(keptRank, 1).toSpliced(axis, 0, keptRank));
    });

  if (args.length === 1 && sizeOf(reduced) > LONG_SUM) {
    const [size] = reduced;
    const length = Math.ceil(LONG_SUM_PART / sizeOf(reduced, 1));
    const whole = size - (size % length);
    const slice = (begin: number, count: number): View[] => [sliced(args[0], keptRank, begin, count)];
    return {
      parts: inParts(slice(0, whole), whole / length),
      axis,
      rest: whole < size ? slice(whole, size - whole) : undefined,
    };
  }
  if (host && isNarrowing(args, keptRank, host)) return { parts: inParts(args, host.threads), axis };
  const count = sizeOf(kept) > 1 ? partsForLocality(args, keptRank) : 1;
  return count > 1 ? { parts: inParts(args, count), axis } : undefined;
}
