import { temporaryArray } from '../core/temporaries.js';

/** A list that is no longer than this is not taken in stages. The first stage of another has about half as many. */
const ONE_STAGE = 1024;
const [SAMPLES, GROWTH] = [64, 3];

/** The scores that part the stages, from the threshold up. They come from a sample, so a stage may have any size. */
function cutoffsOf(scores: Float32Array, threshold: number): number[] {
  if (scores.length <= ONE_STAGE) return [threshold];
  const step = Math.floor(scores.length / SAMPLES) | 1;
  const sample = new Float32Array(SAMPLES).map((_, i) => (scores[i * step] > threshold ? scores[i * step] : -Infinity));
  sample.sort();
  const cutoffs: number[] = [];
  for (let rank = Math.ceil(ONE_STAGE / 2 / step); rank < SAMPLES; rank *= GROWTH)
    cutoffs.unshift(sample[SAMPLES - 1 - rank]);
  return [threshold, ...cutoffs.filter((cutoff) => cutoff > threshold)];
}

/**
 * The positions of the scores above a threshold, best first. Of equal scores, the earlier one is the better. Mostly a few
 * are enough, so the heap holds only those above a cutoff, which is lowered when they have run out.
 */
export class ScoreHeap {
  /** Zero only when none is left in any stage. */
  size = 0;
  readonly #positions: Int32Array;
  readonly #cutoffs: number[];
  #cutoff = Infinity;

  constructor(
    private readonly scores: Float32Array,
    threshold: number,
  ) {
    this.#positions = temporaryArray(Int32Array, scores.length);
    this.#cutoffs = cutoffsOf(scores, threshold);
    this.#refill();
  }

  #refill(): void {
    const [{ scores }, positions] = [this, this.#positions];
    while (!this.size && this.#cutoffs.length) {
      const [most, least] = [this.#cutoff, (this.#cutoff = this.#cutoffs.pop()!)];
      let size = 0;
      for (let i = 0; i < scores.length; i++) if (scores[i] > least && scores[i] <= most) positions[size++] = i;
      this.size = size;
      for (let parent = (size >> 1) - 1; parent >= 0; parent--) this.#sink(positions[parent], parent);
    }
  }

  get best(): number {
    return this.#positions[0];
  }

  dropBest(): void {
    this.#sink(this.#positions[--this.size], 0);
    if (!this.size) this.#refill();
  }

  /** The score must still be above the threshold. One that now belongs to a later stage is found again there. */
  rescoreBest(score: number): void {
    const { scores, best } = this;
    scores[best] = score;
    if (scores[best] > this.#cutoff) this.#sink(best, 0);
    else this.dropBest();
  }

  /** 1 or 0, found without a branch, since which of two children is the better cannot be foreseen. */
  #outranks(a: number, b: number): number {
    const { scores } = this;
    return +(scores[a] > scores[b]) | (+(scores[a] === scores[b]) & +(a < b));
  }

  #sink(position: number, from: number): void {
    const positions = this.#positions;
    let parent = from;
    for (let child = 2 * parent + 1; child < this.size; parent = child, child = 2 * child + 1) {
      if (child + 1 < this.size) child += this.#outranks(positions[child + 1], positions[child]);
      if (!this.#outranks(positions[child], position)) break;
      positions[parent] = positions[child];
    }
    positions[parent] = position;
  }
}
