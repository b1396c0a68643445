// Runs of short calls, in which handing each to the threads would take a good part of the time.
import { MAX_IN_TURN, type KernelCall } from '../../codegen/backend.js';
import type { Layout } from './layout.js';

const LEAST_CALLS = 8;
/** Some tens of microseconds. A deadline is not looked at within a burst. */
const MOST_FLOPS = 2 ** 22;

/** By the position of their first calls. None goes past the point from which a run cannot start again. */
export function burstsOf(
  { calls, firstUpdate, firstFill }: Layout,
  threads: number,
  addressOf: (slot: number) => number,
): Map<number, KernelCall[]> {
  const bursts = new Map<number, KernelCall[]>();
  for (let first = 0, end = 0; first < firstFill; first = end = Math.max(end, first + 1)) {
    const { tiles } = calls[first].kernel;
    const limit = Math.min(first + MAX_IN_TURN, first < firstUpdate ? firstUpdate : Infinity, firstFill);
    if (tiles < 2 || tiles > threads) continue;
    while (end < limit && calls[end].kernel.tiles === tiles && (calls[end].flops ?? 0) <= MOST_FLOPS) end++;
    if (end - first < LEAST_CALLS) continue;
    bursts.set(
      first,
      calls.slice(first, end).map(({ kernel, slot }) => ({ kernel: kernel.compiled, args: addressOf(slot) })),
    );
  }
  return bursts;
}
