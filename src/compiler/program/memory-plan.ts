// Lays a program's buffers out in one arena. Those that are never alive together share a region, about its middle.
// Steps give the first half of a buffer to one thread and the second to another, so each half of a region stays in
// one core's cache. Where cores share no cache, that is several times as quick as packing buffers tightly.

/** A cache line, in elements. */
const ALIGNMENT = 16;
/** A buffer does not take up a region that is more than this many times its size. */
const MAX_SLACK = 8;

export interface Buffer {
  readonly size: number;
}

export interface MemoryPlan {
  readonly offsets: ReadonlyMap<Buffer, number>;
  readonly size: number;
}

interface Region {
  capacity: number;
  /** Only buffers of this kind may use it. */
  readonly kind: string | undefined;
  readonly buffers: Buffer[];
}

const aligned = (size: number): number => Math.ceil(size / ALIGNMENT) * ALIGNMENT;

/** Lower is better. A region that is too small can grow. */
function misfitOf({ capacity, buffers }: Region, size: number): number {
  if (buffers.at(-1)!.size === size) return 0;
  if (capacity > MAX_SLACK * aligned(size) || MAX_SLACK * capacity < size) return Infinity;
  return capacity >= size ? capacity / size : MAX_SLACK + size / capacity;
}

/**
 * `moments` lists the buffers that are in use at each point in time. Buffers with a kind share only with the same
 * kind. Sizes and offsets are in elements.
 */
export function planMemory(moments: readonly (readonly Buffer[])[], kinds: ReadonlyMap<Buffer, string>): MemoryPlan {
  const lastUse = new Map<Buffer, number>();
  moments.forEach((buffers, time) => buffers.forEach((buffer) => lastUse.set(buffer, time)));
  const regionOf = new Map<Buffer, Region>();
  const free: Region[] = [];
  moments.forEach((buffers, time) => {
    for (const buffer of buffers) {
      if (regionOf.has(buffer)) continue;
      const kind = kinds.get(buffer);
      // Among equals, the region that was freed last is the likeliest to be in the cache still.
      let [best, least] = [-1, Infinity];
      for (let i = free.length - 1; i >= 0 && least > 0; i--) {
        const misfit = free[i].kind === kind ? misfitOf(free[i], buffer.size) : Infinity;
        if (misfit < least) [best, least] = [i, misfit];
      }
      const region = best < 0 ? { capacity: 0, kind, buffers: [] } : free.splice(best, 1)[0];
      region.capacity = Math.max(region.capacity, aligned(buffer.size));
      region.buffers.push(buffer);
      regionOf.set(buffer, region);
    }
    for (const buffer of new Set(buffers)) if (lastUse.get(buffer) === time) free.push(regionOf.get(buffer)!);
  });
  const offsets = new Map<Buffer, number>();
  let size = 0;
  for (const { capacity, buffers } of new Set(regionOf.values())) {
    for (const buffer of buffers) offsets.set(buffer, size + aligned((capacity - aligned(buffer.size)) / 2));
    size += capacity;
  }
  return { offsets, size };
}
