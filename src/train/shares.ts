// Each rank of a group goes through the same batches, and takes its own stretch of each.
import type { Group } from '../distribute/mpi/group.js';
import type { BatchOptions } from './batches.js';

/** Ranks that made other batches would train on some examples twice, and on some never. */
export function agreeOnBatches({ group, size, seed, skip }: BatchOptions, source: string): void {
  group?.agree(['batches', source, `size ${size}`, `seed ${seed}`, `skip ${skip}`]);
}

/** The first ranks take what does not divide evenly, so rank 0 is never without an example. */
export function shareOf<T extends { length: number; slice(from: number, to: number): T }>(batch: T, group?: Group): T {
  if (!group) return batch;
  const startOf = (rank: number): number =>
    rank * Math.floor(batch.length / group.size) + Math.min(rank, batch.length % group.size);
  return batch.slice(startOf(group.rank), startOf(group.rank + 1));
}

/** Yields `share`. Until the loop goes on, a step that cannot count its examples is taken to have this many. */
export function* whileShared<T>(share: T, examples: number, group: Group | undefined): Generator<T> {
  if (!group) return yield share;
  const held = { examples };
  group.shares.push(held);
  try {
    yield share;
  } finally {
    group.shares.splice(group.shares.indexOf(held), 1);
  }
}

export async function* sharesOf<T>(batches: AsyncIterable<T[]>, group: Group): AsyncGenerator<T[]> {
  for await (const batch of batches) {
    const share = shareOf(batch, group);
    yield* whileShared(share, share.length, group);
  }
}
