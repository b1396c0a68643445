// Long sums are done in two stages. That keeps rounding errors small, and lets each thread sum its own share of
// the inputs while it is in the cache. The stages never depend on the number of threads.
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

/** Undefined where one stage will do. */
export function splitIntoStages(given: readonly View[], keptRank: number): Stages | undefined {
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
  const count = sizeOf(kept) > 1 ? partsForLocality(args, keptRank) : 1;
  return count > 1 ? { parts: inParts(args, count), axis } : undefined;
}
