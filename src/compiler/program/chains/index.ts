import type { Backend } from '../../../codegen/backend.js';
import type { Task } from '../../../core/task.js';
import type { Buffer } from '../memory-plan.js';
import { buffersOf, type Pass } from '../pass.js';
import { bandedPasses } from './scratch.js';
import { findChains } from './search.js';

/** Passes that run as one call: a single one, or a chain in some number of bands. */
export interface Stretch {
  readonly passes: readonly Pass[];
  readonly bands?: number;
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
  for (let start = 0; start < passes.length; start += stretches.at(-1)!.passes.length) {
    yield;
    const chain = chains.get(start);
    const members = passes.slice(start, start + (chain?.bands.length ?? 1));
    const isPrivate = (buffer: Buffer): boolean =>
      !outside.has(buffer) && lifetimes.get(buffer)!.every((time) => time >= start && time < start + members.length);
    stretches.push(
      chain ? { passes: bandedPasses(members, chain, isPrivate, backend), bands: chain.count } : { passes: members },
    );
  }
  return stretches;
}
