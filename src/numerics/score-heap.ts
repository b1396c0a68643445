import { allocateArray } from '../core/meter.js';

/** The positions of the scores above a threshold, in a binary heap. Of equal scores, the earlier one is the better. */
export class ScoreHeap {
  size = 0;
  readonly #positions: Int32Array;

  constructor(
    private readonly scores: Float32Array,
    threshold: number,
  ) {
    this.#positions = allocateArray(Int32Array, scores.length);
    for (let i = 0; i < scores.length; i++) if (scores[i] > threshold) this.#positions[this.size++] = i;
    for (let parent = (this.size >> 1) - 1; parent >= 0; parent--) this.#sink(this.#positions[parent], parent);
  }

  get best(): number {
    return this.#positions[0];
  }

  dropBest(): void {
    this.#sink(this.#positions[--this.size], 0);
  }

  rescoreBest(score: number): void {
    this.scores[this.best] = score;
    this.#sink(this.best, 0);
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
