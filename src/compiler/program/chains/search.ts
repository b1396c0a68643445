// Finds chains: runs of passes that fall into independent bands. A thread takes a band through the whole chain, so it
// waits for no other thread on the way, and finds what one pass wrote still in its cache for the next.
import type { Backend } from '../../../codegen/backend.js';
import type { Cut } from '../../../codegen/kernels/bands.js';
import { ELEMENT_BYTES } from '../../../codegen/kernels/loops.js';
import { touchedBy, volumeOf } from '../../../codegen/kernels/nest.js';
import { MOST_TILE_WORK } from '../../../codegen/kernels/tiling.js';
import type { VectorizedNest } from '../../../codegen/kernels/vectorize.js';
import { range } from '../../../core/shape.js';
import type { Task } from '../../../core/task.js';
import type { Buffer } from '../memory-plan.js';
import { buffersOf, type Pass } from '../pass.js';
import { Bands, type Band } from './band.js';
import { Gain } from './gain.js';
import { isContested, territoryOf, unionOf, type Territory } from './territory.js';

export interface Chain {
  /** The position of its first pass. */
  readonly start: number;
  readonly count: number;
  /** For each pass. */
  readonly bands: readonly Band[];
  readonly territories: ReadonlyMap<Buffer, Territory>;
  readonly gain: number;
}

const MAX_BANDS = 1024;
/** This bounds the search. */
const MAX_LINKS = 22;
/** With this many bands for each thread, it matters little whether they come out even. */
const BANDS_THAT_EVEN_OUT = 8;
/** One image of a batch, or one head of an attention, is cut further if a buffer takes this much for it. */
const LARGE_SHARE_OF_CACHE = 1 / 8;
/** In vector instructions. */
const LEAST_BAND_WORK = 1000;
/** A search is given up when it has fallen a wait, and this share of its work, behind the best that it has seen. */
const HOPELESS_LOSS = 0.1;
/** Where this many passes repeat, as in an unrolled loop, only the cut that won before is tried. */
const PASSES_THAT_DECIDE = 6;

/**
 * The numbers of bands that are worth trying for an axis that comes `outer` times: the least that suits the threads, and
 * about doubling.
 */
function countsFor(size: number, threads: number, outer = 1): number[] {
  const counts: number[] = [];
  for (let parts = 2, count = 2 * outer; parts <= size && count <= MAX_BANDS; parts++, count += outer) {
    const isEven = count % threads === 0 || count >= BANDS_THAT_EVEN_OUT * threads;
    if (size % parts === 0 && isEven && count >= 1.7 * (counts.at(-1) ?? 0)) counts.push(count);
  }
  return counts;
}

class Search {
  readonly #bands: Bands;
  readonly #numbers = new Map<VectorizedNest, number>();
  /** By the nests that end a chain: the cut that was best for them, or none. */
  readonly #choices = new Map<string, Cut[]>();

  constructor(
    private readonly passes: readonly Pass[],
    private readonly backend: Backend,
  ) {
    this.#bands = new Bands(backend.target);
  }

  /** The band of `pass` that lines up with what the later passes of a chain touch. */
  #matching(pass: Pass, territories: ReadonlyMap<Buffer, Territory>, count: number): Band | undefined {
    for (const slot of new Set([...pass.vectorized.nest.stores.map((store) => store.slot), ...pass.args.keys()])) {
      const arg = pass.args[slot];
      const shift = typeof arg !== 'number' && territories.get(arg.buffer)?.shift;
      const band = shift && this.#bands.shifting(pass.vectorized, slot, shift, count);
      if (band) return band;
    }
    return this.#bands.outermost(pass.vectorized, count);
  }

  /** Grows a chain backwards from `last`, the band of the pass before `end`, and gives its best part. */
  #grow(end: number, floor: number, last: Band, count: number): Chain | undefined {
    const territories = new Map<Buffer, Territory>();
    const gain = new Gain(this.backend, count);
    const bands: Band[] = [];
    let best: Chain | undefined;
    for (let start = end - 1, work = 0; start >= Math.max(floor, end - MAX_LINKS); start--) {
      const pass = this.passes[start];
      const band = bands.length ? this.#matching(pass, territories, count) : last;
      if (!band || (work += pass.work) > count * MOST_TILE_WORK) break;
      const isHandedOn = pass.args.map(
        (arg, slot) => typeof arg !== 'number' && band.accesses[slot].isWrite && !!territories.get(arg.buffer)?.isRead,
      );
      for (const [slot, arg] of pass.args.entries()) {
        if (typeof arg === 'number') continue;
        const own = territoryOf(band.accesses[slot], arg.offset, band.evenShifts[slot], count);
        const territory = territories.has(arg.buffer) ? unionOf(territories.get(arg.buffer)!, own) : own;
        if (isContested(territory)) return best;
        territories.set(arg.buffer, territory);
      }
      bands.unshift(band);
      gain.add(pass, band, isHandedOn);
      const { total } = gain;
      if (bands.length < 2) continue;
      if (total > (best?.gain ?? 0) && work >= count * LEAST_BAND_WORK)
        best = { start, count, bands: [...bands], territories: new Map(territories), gain: total };
      else if (total + gain.wait < (best?.gain ?? 0) - HOPELESS_LOSS * work) break;
    }
    return best;
  }

  #cutsOf({ nest }: VectorizedNest): Cut[] {
    const { threads, target } = this.backend;
    const bytes = Math.max(...range(nest.slotCount).map((slot) => touchedBy(nest, slot))) * ELEMENT_BYTES;
    return nest.axes.flatMap(({ size, reduced }, axis) => {
      if (reduced) return [];
      const outer = volumeOf(nest.axes.slice(0, axis));
      const isLarge = axis > 0 && bytes / outer > target.l2Bytes * LARGE_SHARE_OF_CACHE;
      return [
        ...countsFor(size, threads).map((count) => ({ axis, outer: 1, count })),
        ...(isLarge ? countsFor(size, threads, outer) : []).map((count) => ({ axis, outer: 1, count, isNested: true })),
      ];
    });
  }

  #keyBefore(end: number): string {
    const numbers = this.passes.slice(Math.max(0, end - PASSES_THAT_DECIDE), end).map(({ vectorized }) => {
      if (!this.#numbers.has(vectorized)) this.#numbers.set(vectorized, this.#numbers.size);
      return this.#numbers.get(vectorized);
    });
    return numbers.join();
  }

  /** It starts no earlier than `floor`. */
  bestBefore(end: number, floor = 0): Chain | undefined {
    const { vectorized } = this.passes[end - 1];
    const key = this.#keyBefore(end);
    let best: { chain: Chain; cut: Cut } | undefined;
    for (const cut of this.#choices.get(key) ?? this.#cutsOf(vectorized)) {
      const band = this.#bands.of(vectorized, cut);
      const chain = band && this.#grow(end, floor, band, cut.count);
      if (chain && chain.gain > (best?.chain.gain ?? 0)) best = { chain, cut };
    }
    if (!floor && !this.#choices.has(key)) this.#choices.set(key, best ? [best.cut] : []);
    return best?.chain;
  }

  /**
   * The search is greedy, so a chain may begin by reading a buffer that no cache holds. It then gives its first passes
   * to the chain that writes that buffer, if that gains more. This is where that one would end.
   */
  betterStartOf({ start, bands, gain }: Chain): number | undefined {
    const { threads, target } = this.backend;
    const isLarge = ({ size }: Buffer): boolean => size * ELEMENT_BYTES > threads * target.l2Bytes;
    const [own, before] = [start, start - 1].map((at) => buffersOf(this.passes[at]?.args ?? []));
    if (!own.some((buffer) => isLarge(buffer) && before.includes(buffer))) return undefined;
    let [best, most] = [undefined as number | undefined, gain + (this.bestBefore(start)?.gain ?? 0)];
    for (const end of range(bands.length - 1, start + 1)) {
      const rival = this.bestBefore(end);
      if (rival && rival.start < start && rival.gain > most) [best, most] = [end, rival.gain];
    }
    return best;
  }
}

/** In order. No pass may write through a fixed address. */
export function* findChains(passes: readonly Pass[], backend: Backend): Task<Chain[]> {
  const search = new Search(passes, backend);
  const chains: Chain[] = [];
  for (let end = passes.length; end > 1;) {
    yield;
    const greedy = search.bestBefore(end);
    const floor = greedy && search.betterStartOf(greedy);
    const chain = floor ? search.bestBefore(end, floor) : greedy;
    if (chain) chains.push(chain);
    end = floor ?? chain?.start ?? end - 1;
  }
  return chains.reverse();
}
