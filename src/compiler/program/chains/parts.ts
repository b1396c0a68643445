// Gives each band its part of a buffer in one piece. A buffer that only one chain uses then needs room for just one band
// on each thread, and that room stays in the cache. One that several use no longer has the threads' lines side by side,
// where each core's prefetcher takes some of the other's, and every write must first win them back.
import { accessesOf, extentOf, relaid, type Relayout } from '../../../codegen/kernels/bands.js';
import { ELEMENT_BYTES } from '../../../codegen/kernels/loops.js';
import type { VectorizedNest } from '../../../codegen/kernels/vectorize.js';
import type { Backend } from '../../../codegen/backend.js';
import { internal } from '../../../core/status.js';
import { planMemory, type Buffer } from '../memory-plan.js';
import { buffersOf, type Argument, type Pass } from '../pass.js';
import type { Band, Relaid } from './band.js';
import type { Chain } from './search.js';
import { unionOf, type Territory } from './territory.js';

/** In elements: about as far as a prefetcher runs ahead. */
const GAP = 256;
/** With longer runs than this, in elements, few lines lie near another thread's. */
const LONGEST_RUN_TO_SEPARATE = 2048;

/** Passes that run as one call. */
export interface Group {
  readonly members: readonly Pass[];
  readonly chain: Chain | undefined;
  /** Fills of a buffer that the members use, which run in the same call. */
  readonly fills: Pass[];
}

/** One band's part of a buffer: its window of each period, side by side. */
class Part implements Buffer {
  readonly size: number;
  /** Holds the parts of all the bands; undefined if each is in the scratch of the thread that has it. */
  readonly home: Buffer | undefined;
  readonly #period: number;

  constructor(
    whole: Buffer,
    private readonly territory: Territory,
    private readonly count: number,
    lasts: boolean,
  ) {
    this.#period = territory.shift * count;
    this.size = Math.ceil(whole.size / this.#period) * territory.shift;
    this.home = lasts ? { size: count * (this.size + GAP) } : undefined;
  }

  /** Equal where the relayouts are. */
  keyAt(base: number): string {
    return `${this.size} ${this.territory.shift} ${this.territory.low} ${!this.home} ${base % this.#period}`;
  }

  indexOf(element: number): number {
    return Math.floor(element / this.#period) * this.territory.shift + (element % this.#period) - this.territory.low;
  }

  relayout(base: number): Relayout {
    return {
      stride: (stride, step) => ((stride * step) % this.#period === 0 ? stride / this.count : stride),
      offset: (offset) => this.indexOf(base + offset) - this.indexOf(base),
      bandStride: this.home && this.size + GAP,
    };
  }
}

/** The least and the greatest step that each slot takes from its address. */
function reachesOf(vectorized: VectorizedNest, lanes: number): Relaid['reaches'] {
  return accessesOf(vectorized, lanes).map((access) => {
    if (!access.moves.every(({ stride }) => Number.isInteger(stride)))
      throw internal('a band would step between elements');
    return extentOf(access);
  });
}

function movedToParts(pass: Pass, band: Band, parts: ReadonlyMap<Buffer, Part>, lanes: number): Pass {
  const places = pass.args.map((arg) =>
    typeof arg !== 'number' && parts.has(arg.buffer) ? { part: parts.get(arg.buffer)!, base: arg.offset } : undefined,
  );
  if (!places.some(Boolean)) return { ...pass, vectorized: band.vectorized };
  const key = places.map((place) => place?.part.keyAt(place.base)).join();
  if (!band.relaid.has(key)) {
    const relayouts = places.map((place) => place?.part.relayout(place.base));
    const vectorized = relaid(band.vectorized, relayouts, lanes);
    band.relaid.set(key, { vectorized, reaches: reachesOf(vectorized, lanes) });
  }
  const { vectorized, reaches } = band.relaid.get(key)!;
  const args = places.map((place, slot): Argument => {
    if (!place) return pass.args[slot];
    const { part, base } = place;
    const offset = part.indexOf(base);
    // Machine code checks no bounds.
    if (!(offset + reaches[slot][0] >= 0 && offset + reaches[slot][1] < part.size))
      throw internal(`a band would reach elements ${reaches[slot].join(' to ')} past ${offset}, of ${part.size}`);
    return { buffer: part, offset };
  });
  return { ...pass, vectorized, args };
}

/** Of the buffers that only chains use, and all in the same way. `outside` has those that anything else does. */
export function partsOf(groups: readonly Group[], outside: ReadonlySet<Buffer>, threads: number): Map<Buffer, Part> {
  const whole = new Set(outside);
  const uses = new Map<Buffer, { territory: Territory; count: number; lasts: boolean }>();
  for (const { members, chain, fills } of groups) {
    for (const { args } of chain ? fills : [...members, ...fills])
      for (const buffer of buffersOf(args)) whole.add(buffer);
    for (const [buffer, own] of chain?.territories ?? []) {
      const [earlier, { count }] = [uses.get(buffer), chain!];
      if (earlier && (earlier.count !== threads || count !== threads || own.shift > LONGEST_RUN_TO_SEPARATE))
        whole.add(buffer);
      uses.set(buffer, { territory: earlier ? unionOf(earlier.territory, own) : own, count, lasts: !!earlier });
    }
  }
  const parts = new Map<Buffer, Part>();
  for (const [buffer, { territory, count, lasts }] of uses)
    if (territory.shift && !whole.has(buffer)) parts.set(buffer, new Part(buffer, territory, count, lasts));
  return parts;
}

/** The passes of a chain as they run on one band. */
export function bandedPasses(
  passes: readonly Pass[],
  { bands }: Chain,
  parts: ReadonlyMap<Buffer, Part>,
  { threads, target }: Backend,
): Pass[] {
  const moved = passes.map((pass, i) => movedToParts(pass, bands[i], parts, target.lanes));
  const { offsets, size } = planMemory(
    moved.map(({ args }) => buffersOf(args).filter((buffer) => buffer instanceof Part && !buffer.home)),
    new Map(),
  );
  const scratch = { size: (size + GAP) * threads };
  const placed = (arg: Argument): Argument => {
    if (typeof arg === 'number' || !(arg.buffer instanceof Part)) return arg;
    return { buffer: arg.buffer.home ?? scratch, offset: (offsets.get(arg.buffer) ?? 0) + arg.offset };
  };
  return moved.map((pass) => {
    const distance = pass.vectorized.nest.bands!.scratchSlots.length ? [(size + GAP) * ELEMENT_BYTES] : [];
    return { ...pass, args: [...pass.args.map(placed), ...distance] };
  });
}
