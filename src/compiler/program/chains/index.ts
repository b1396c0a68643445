import type { Backend } from '../../../codegen/backend.js';
import type { Task } from '../../../core/task.js';
import type { Buffer } from '../memory-plan.js';
import { buffersOf, type Pass } from '../pass.js';
import { canCarry } from '../riders.js';
import { bandedPasses } from './scratch.js';
import { findChains } from './search.js';

/** Passes that run as one call: a single one, or a chain in some number of bands. */
export interface Stretch {
  readonly passes: readonly Pass[];
  readonly bands?: number;
  /** Fills of a buffer that the passes use, which are to run in the same call. */
  readonly fills: Pass[];
}

/** `outside` has the buffers that something other than these passes uses. */
export function* intoStretches(
  passes: readonly Pass[],
  outside: ReadonlySet<Buffer>,
  backend: Backend,
): Task<Stretch[]> {
  const lifetimes = new Map<Buffer, [number, number]>();
  passes.forEach(({ args }, time) => {
    for (const buffer of buffersOf(args)) lifetimes.set(buffer, [lifetimes.get(buffer)?.[0] ?? time, time]);
  });
  const chains = new Map((yield* findChains(passes, backend)).map((chain) => [chain.start, chain]));
  const stretches: Stretch[] = [];
  for (let start = 0, end; start < passes.length; start = end) {
    yield;
    const chain = chains.get(start);
    const members = passes.slice(start, (end = start + (chain?.bands.length ?? 1)));
    const last = stretches.at(-1);
    if (last && canCarry([...last.passes, ...last.fills], members)) {
      last.fills.push(...members);
      continue;
    }
    const isPrivate = (buffer: Buffer): boolean =>
      !outside.has(buffer) && lifetimes.get(buffer)!.every((time) => time >= start && time < start + members.length);
    const own = chain ? bandedPasses(members, chain, isPrivate, backend) : members;
    stretches.push({ passes: own, bands: chain?.count, fills: [] });
  }
  return stretches;
}
