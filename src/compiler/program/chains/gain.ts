// What a chain saves, against running its passes one after another. All is in vector instructions.
import type { Backend } from '../../../codegen/backend.js';
import { ELEMENT_BYTES } from '../../../codegen/kernels/loops.js';
import type { Pass } from '../pass.js';
import type { Band } from './band.js';

/** For each thread, to wait for the others after a pass; and to call one kernel. */
const WAIT_COST = 5000;
const CALL_COST = 700;
/** To fetch a vector from the core's own cache, and from further away. */
const NEAR_COST = 3;
const FAR_COST = 16;
/** What a vector costs more from main memory than from the shared cache, of which a core has a few times its own. */
const OFF_CHIP_COST = 12;
const CACHES_ON_CHIP = 4;
/** Where threads take turns in memory more often than this, each one's prefetcher takes the other's lines. */
const FINE_INTERLEAVING_BYTES = 1024;
/** The part of fetching that arithmetic does not hide. */
const EXPOSED = 1 / 8;

/** How much of a band stays in the cache for the next pass, by the share of the cache that it takes. */
const shareKeptOf = (own: number): number => (own <= 1 / 3 ? 1 : own <= 0.6 ? 1 / 4 : 0);

export class Gain {
  #saved: number;
  /** What every band reads whole, such as weights: its size, and the cost of that if it is near, or far. */
  readonly #common = new Set<unknown>();
  #commonBytes = 0;
  readonly #rereading = [0, 0];

  constructor(
    private readonly backend: Backend,
    private readonly count: number,
  ) {
    this.#saved = -this.wait;
  }

  /** What each further pass spares the threads. */
  get wait(): number {
    const { threads } = this.backend;
    return threads > 1 ? WAIT_COST * threads : 0;
  }

  /** `isHandedOn` says for each slot whether it is written for a later pass of the chain. */
  add(
    { work, args, vectorized }: Pass,
    { shifts, touched, isInterleaved }: Band,
    isHandedOn: readonly boolean[],
  ): void {
    const [{ count }, { nest, vectorAxis }] = [this, vectorized];
    const { threads, target } = this.backend;
    const sumOver = (isCounted: (slot: number) => boolean): number =>
      touched.reduce((sum, size, slot) => sum + (isCounted(slot) ? size : 0), 0);
    const isConstant = (slot: number): boolean => !!nest.constantSlots?.includes(slot);
    const ownBytes = sumOver((slot) => shifts[slot] !== 0) * ELEMENT_BYTES;
    // Bands may overlap in what they read.
    const allBytes = touched.reduce(
      (sum, size, slot) =>
        sum + (isInterleaved[slot] ? size : Math.min(size, Math.abs(shifts[slot]))) * count * ELEMENT_BYTES,
      0,
    );
    const [own, all] = [ownBytes, allBytes / threads].map((bytes) => bytes / target.l2Bytes);
    const staysOnChip = own <= CACHES_ON_CHIP && all > CACHES_ON_CHIP;
    const saving = Math.max(all > 0.75 ? FAR_COST * shareKeptOf(own) : 0, staysOnChip ? OFF_CHIP_COST : 0, 1);
    const handedOn = (count * sumOver((slot) => isHandedOn[slot])) / target.lanes;
    this.#saved += this.wait - count * CALL_COST + handedOn * saving;
    args.forEach((arg, slot) => {
      if (!isInterleaved[slot] || isConstant(slot)) return;
      // Each thread updates one stretch of a variable, and must win back the lines that another has read.
      const crosses = typeof arg === 'number' || Math.abs(shifts[slot]) * ELEMENT_BYTES < FINE_INTERLEAVING_BYTES;
      const cost = ((count * touched[slot]) / target.lanes) * (crosses ? 2 * FAR_COST : NEAR_COST);
      // A write that is handed on makes up for the read that was charged.
      this.#saved += isHandedOn[slot] ? cost : -cost;
    });

    // By itself, a batch of products gives each thread its own weights, which it has just packed.
    const isDealtOut = (slot: number): boolean =>
      vectorAxis > 0 && !!nest.axes[0].strides[slot] && !!nest.panelSlots?.includes(slot) && !isConstant(slot);
    this.#saved -= (sumOver((slot) => !shifts[slot] && isDealtOut(slot)) / target.lanes) * FAR_COST;

    const common = sumOver((slot) => shifts[slot] === 0) / target.lanes;
    [NEAR_COST, FAR_COST].forEach((cost, i) => {
      const excess = (readers: number): number =>
        Math.max(0, readers * common * cost - work) + readers * common * cost * EXPOSED;
      this.#rereading[i] += excess(count) - excess(1);
    });
    args.forEach((arg, slot) => {
      const source = typeof arg === 'number' ? arg : arg.buffer;
      if (shifts[slot] || this.#common.has(source)) return;
      this.#common.add(source);
      this.#commonBytes += touched[slot] * ELEMENT_BYTES;
    });
  }

  get total(): number {
    return this.#saved - this.#rereading[this.#commonBytes <= this.backend.target.l2Bytes / 2 ? 0 : 1];
  }
}
