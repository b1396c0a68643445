// Lays a program's buffers out in one arena, so that those which are never alive together share memory.

/** A cache line, in elements. */
const ALIGNMENT = 16;

export interface Buffer {
  readonly size: number;
}

export interface MemoryPlan {
  readonly offsets: ReadonlyMap<Buffer, number>;
  readonly size: number;
}

/** `moments` lists the buffers that are in use at each point in time. Sizes and offsets are in elements. */
export function planMemory(moments: readonly (readonly Buffer[])[]): MemoryPlan {
  const lastUse = new Map<Buffer, number>();
  moments.forEach((buffers, time) => buffers.forEach((buffer) => lastUse.set(buffer, time)));
  const offsets = new Map<Buffer, number>();
  let alive: { start: number; end: number; until: number }[] = [];
  let size = 0;
  moments.forEach((buffers, time) => {
    alive = alive.filter(({ until }) => until >= time);
    for (const buffer of buffers) {
      if (offsets.has(buffer)) continue;
      const length = Math.ceil(buffer.size / ALIGNMENT) * ALIGNMENT;
      // The first gap that fits is the likeliest to be in the cache still.
      let [start, at] = [0, 0];
      while (at < alive.length && alive[at].start - start < length) start = alive[at++].end;
      alive.splice(at, 0, { start, end: start + length, until: lastUse.get(buffer)! });
      offsets.set(buffer, start);
      size = Math.max(size, start + length);
    }
  });
  return { offsets, size };
}
