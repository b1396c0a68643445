// A buffer that only one chain uses needs room for just one band on each thread, and that room stays in the cache.
import { accessesOf, inScratch, reachOf, type Relayout } from '../../../codegen/kernels/bands.js';
import { ELEMENT_BYTES } from '../../../codegen/kernels/loops.js';
import type { VectorizedNest } from '../../../codegen/kernels/vectorize.js';
import type { Backend } from '../../../codegen/backend.js';
import { internal } from '../../../core/status.js';
import { planMemory, type Buffer } from '../memory-plan.js';
import { buffersOf, type Argument, type Pass } from '../pass.js';
import type { Chain } from './search.js';
import type { Territory } from './territory.js';

/** One band's part of a buffer: its window of each period, side by side. */
class Part implements Buffer {
  readonly size: number;
  readonly #period: number;

  constructor(
    whole: Buffer,
    private readonly territory: Territory,
    private readonly count: number,
  ) {
    this.#period = territory.shift * count;
    this.size = Math.ceil(whole.size / this.#period) * territory.shift;
  }

  /** Equal for parts that are laid out alike. */
  get key(): string {
    return `${this.size} ${this.territory.shift} ${this.territory.low}`;
  }

  indexOf(element: number): number {
    return Math.floor(element / this.#period) * this.territory.shift + (element % this.#period) - this.territory.low;
  }

  relayout(base: number): Relayout {
    return {
      stride: (stride, step) => ((stride * step) % this.#period === 0 ? stride / this.count : stride),
      offset: (offset) => this.indexOf(base + offset) - this.indexOf(base),
    };
  }
}

/** Machine code checks no bounds. */
function checkBounds(vectorized: VectorizedNest, args: readonly Argument[], lanes: number): void {
  for (const [slot, access] of accessesOf(vectorized, lanes).entries()) {
    const arg = args[slot];
    if (typeof arg === 'number' || !(arg.buffer instanceof Part)) continue;
    const [least, most] = reachOf(access);
    const [first, last] = [Math.min(...access.offsets) + least, Math.max(...access.offsets) + most];
    const isWhole = access.moves.every(({ stride }) => Number.isInteger(stride));
    if (!(isWhole && arg.offset + first >= 0 && arg.offset + last < arg.buffer.size))
      throw internal(`a band would reach elements ${first} to ${last} past ${arg.offset}, of ${arg.buffer.size}`);
  }
}

/** `known` has the nests that this one has become before, as in an unrolled loop. */
function movedToParts(
  pass: Pass,
  parts: ReadonlyMap<Buffer, Part>,
  known: Map<string, VectorizedNest>,
  lanes: number,
): Pass {
  const places = pass.args.map((arg) =>
    typeof arg !== 'number' && parts.has(arg.buffer) ? { part: parts.get(arg.buffer)!, base: arg.offset } : undefined,
  );
  if (!places.some(Boolean)) return pass;
  const args = places.map((place, slot): Argument =>
    place ? { buffer: place.part, offset: place.part.indexOf(place.base) } : pass.args[slot],
  );
  const key = places.map((place) => place && `${place.part.key} ${place.base}`).join();
  if (!known.has(key)) {
    const relayouts = places.map((place) => place?.part.relayout(place.base));
    const vectorized = inScratch(pass.vectorized, relayouts, lanes);
    checkBounds(vectorized, args, lanes);
    known.set(key, vectorized);
  }
  return { ...pass, vectorized: known.get(key)!, args };
}

/** The passes of a chain as they run on one band. `isPrivate` says that nothing outside it uses a buffer. */
export function bandedPasses(
  passes: readonly Pass[],
  { count, bands, territories }: Chain,
  isPrivate: (buffer: Buffer) => boolean,
  { threads, target }: Backend,
): Pass[] {
  const parts = new Map<Buffer, Part>();
  for (const [buffer, territory] of territories) {
    if (territory.shift && isPrivate(buffer)) parts.set(buffer, new Part(buffer, territory, count));
  }
  const moved = passes.map((pass, i) =>
    movedToParts({ ...pass, vectorized: bands[i].vectorized }, parts, bands[i].inScratch, target.lanes),
  );
  const { offsets, size } = planMemory(
    moved.map(({ args }) => buffersOf(args).filter((buffer) => buffer instanceof Part)),
    new Map(),
  );
  const scratch = { size: size * threads };
  return moved.map((pass) => {
    if (!pass.vectorized.nest.bands!.scratchSlots.length) return pass;
    const args = pass.args.map((arg) =>
      typeof arg !== 'number' && offsets.has(arg.buffer)
        ? { buffer: scratch, offset: offsets.get(arg.buffer)! + arg.offset }
        : arg,
    );
    return { ...pass, args: [...args, size * ELEMENT_BYTES] };
  });
}
