import type { Backend } from '../../../codegen/backend.js';
import { mapInPieces, type Task } from '../../../core/task.js';
import type { Buffer } from '../memory-plan.js';
import type { Pass } from '../pass.js';
import { canCarry } from '../riders.js';
import { bandedPasses, partsOf, type Group } from './parts.js';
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
  const chains = new Map((yield* findChains(passes, backend)).map((chain) => [chain.start, chain]));
  const groups: Group[] = [];
  for (let start = 0, end; start < passes.length; start = end) {
    yield;
    const chain = chains.get(start);
    const members = passes.slice(start, (end = start + (chain?.bands.length ?? 1)));
    const last = groups.at(-1);
    if (last && canCarry([...last.members, ...last.fills], members)) last.fills.push(...members);
    else groups.push({ members, chain, fills: [] });
  }
  const parts = partsOf(groups, outside, backend.threads);
  return yield* mapInPieces(groups, ({ members, chain, fills }) => ({
    passes: chain ? bandedPasses(members, chain, parts, backend) : members,
    bands: chain?.count,
    fills,
  }));
}
