// A buffer that only one chain uses needs room for just one band on each thread, and that room stays in the cache.
import { accessesOf, inScratch, reachOf, type Relayout } from '../../../codegen/kernels/bands.js';
import { ELEMENT_BYTES } from '../../../codegen/kernels/loops.js';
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
function checkBounds({ vectorized, args }: Pass, lanes: number): void {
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
  const moved = passes.map((pass, i): Pass => {
    const { vectorized } = bands[i];
    const relayouts = pass.args.map((arg) =>
      typeof arg === 'number' ? undefined : parts.get(arg.buffer)?.relayout(arg.offset),
    );
    if (!relayouts.some(Boolean)) return { ...pass, vectorized };
    const args = pass.args.map((arg): Argument => {
      const part = typeof arg === 'number' ? undefined : parts.get(arg.buffer);
      return part ? { buffer: part, offset: part.indexOf((arg as Exclude<Argument, number>).offset) } : arg;
    });
    const banded = { ...pass, vectorized: inScratch(vectorized, relayouts, target.lanes), args };
    checkBounds(banded, target.lanes);
    return banded;
  });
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
