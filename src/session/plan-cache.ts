import type { RunPlan } from '../graph/prune.js';
import type { PreparedRun } from './engine.js';

type Lists = Required<RunPlan>;

interface Entry extends Lists {
  readonly prepared: PreparedRun;
}

const CAPACITY = 64;

function sameItems(kept: readonly unknown[], given: readonly unknown[]): boolean {
  if (!Array.isArray(given) || kept.length !== given.length) return false;
  for (let i = 0; i < kept.length; i++) if (kept[i] !== given[i]) return false;
  return true;
}

/** A session's latest plans, the most recent first. Comparing a few names costs less than making a key of them. */
export class PlanCache {
  #entries: Entry[] = [];

  constructor(private readonly prepare: (plan: RunPlan) => PreparedRun) {}

  get(feeds: Lists['feeds'], fetches: Lists['fetches'], targets: Lists['targets']): PreparedRun {
    const entries = this.#entries;
    for (let i = 0; i < entries.length; i++) {
      const entry = entries[i];
      if (sameItems(entry.fetches, fetches) && sameItems(entry.feeds, feeds) && sameItems(entry.targets, targets)) {
        if (i) entries.unshift(...entries.splice(i, 1));
        return entry.prepared;
      }
    }
    const prepared = this.prepare({ feeds, fetches, targets });
    entries.unshift({ feeds: [...feeds], fetches: [...fetches], targets: [...targets], prepared });
    if (entries.length > CAPACITY) entries.pop();
    return prepared;
  }

  clear(): void {
    this.#entries = [];
  }
}
