// Filling a border is too little work for a call of its own, and the thread that writes the rest of those rows has them
// in its cache. So a fill rides along with the call before it, each tile of which does a share. The parts of a buffer
// never overlap, so their order does not matter.
import { buffersOf, type Pass, type Place } from './pass.js';

/** Where the pass writes, if all it does is repeat one constant. */
function filledBy({ vectorized: { nest }, args }: Pass): Place | undefined {
  const [value, place] = args;
  if (args.length !== 2 || typeof value !== 'number' || typeof place === 'number') return undefined;
  return nest.terms.length === 1 && nest.axes.every(({ strides }) => strides[0] === 0) ? place : undefined;
}

const totalWork = (passes: readonly Pass[]): number => passes.reduce((sum, { work }) => sum + work, 0);

/** Whether `others` are all fills of buffers that a call of `passes` uses, and its tiles can take them on. */
export function canCarry(passes: readonly Pass[], others: readonly Pass[]): boolean {
  const fits = (fill: Pass): boolean => {
    const place = filledBy(fill);
    return !!place && passes.some(({ args }) => buffersOf(args).includes(place.buffer));
  };
  return others.every(fits) && totalWork(others) <= totalWork(passes);
}

/** One pass for two fills that are alike, such as the top and the bottom of an image. */
function paired(first: Pass, second: Pass): Pass | undefined {
  const [a, b] = [filledBy(first)!, filledBy(second)!];
  const { nest, vectorAxis } = first.vectorized;
  const distance = b.offset - a.offset;
  const at = nest.axes.findIndex(({ strides }) => strides[1] < distance);
  const isAlike = first.vectorized === second.vectorized && first.args[0] === second.args[0] && a.buffer === b.buffer;
  if (!isAlike || at < 0 || at > vectorAxis) return undefined;
  const axes = nest.axes.toSpliced(at, 0, { size: 2, reduced: false, strides: [0, distance] });
  return { ...first, vectorized: { nest: { ...nest, axes }, vectorAxis: vectorAxis + 1 } };
}

/** The fills, each in so many tiles, which go through the buffer from its start to its end. */
export function asRiders(fills: readonly Pass[], tiles: number): Pass[] {
  const riders: Pass[] = [];
  for (let i = 0; i < fills.length; i++) {
    const pair = i + 1 < fills.length ? paired(fills[i], fills[i + 1]) : undefined;
    const { vectorized, ...rest } = pair ?? fills[i];
    riders.push({ ...rest, vectorized: { ...vectorized, nest: { ...vectorized.nest, tiles } } });
    if (pair) i++;
  }
  return riders;
}
