// The shared memory through which threads divide a step's tiles.
//
// Each thread has a word that packs the range of tiles left in its share. The owner claims from the front and the
// others from the back, by compare-exchange. A thread reads what the step is only after it has claimed a tile, since
// from then until it reports that tile the step cannot change.
import { mayBlock } from './host.js';

/** Gives 0 if the tile failed at an index. */
export type RunTile = (kernel: number, args: number, tile: number, thread: number) => number;

/** What can go wrong in a step, as bits. */
export const BAD_INDEX = 1;
export const THREW = 2;

/** Words in two cache lines, because processors fetch lines in pairs. */
const LINE = 32;
// The first line holds the step, and the second what comes of it.
const [KERNEL, ARGS] = [0, 1];
const [DONE, FAULTS, CALLER_SLEEPS] = [LINE, LINE + 1, LINE + 2];
const rangeOf = (thread: number): number => (2 + thread) * LINE;
/** After a thread's range. */
const SLEEPS = 1;

/** Long enough to bridge the gaps between steps, and between calls that come back to back. */
const SPIN_MILLISECONDS = 0.4;
const SPINS_PER_CLOCK_READ = 256;

export class TileBoard {
  readonly #words: Int32Array;
  readonly #step: Float64Array;
  readonly #threads: number;
  readonly #thread: number;
  readonly #runTile: RunTile;
  /** What `DONE` will hold once the workers have reported all that they took. It wraps, and is never reset. */
  #expected = 0;
  /** The last thing that a tile threw on this thread. */
  error: unknown;

  static allocate(threads: number): SharedArrayBuffer {
    return new SharedArrayBuffer(4 * rangeOf(threads));
  }

  /** One thread's view of the board. The caller is thread 0. */
  constructor(buffer: SharedArrayBuffer, thread: number, runTile: RunTile) {
    this.#words = new Int32Array(buffer);
    this.#step = new Float64Array(buffer, 0, 2);
    this.#threads = this.#words.length / LINE - 2;
    this.#thread = thread;
    this.#runTile = runTile;
  }

  /** Runs a step, with whichever workers turn up, and gives its faults. */
  lead(kernel: number, args: number, tiles: number, first: number): number {
    const words = this.#words;
    const threads = this.#threads;
    this.#step[KERNEL] = kernel;
    this.#step[ARGS] = args;
    for (let thread = threads - 1, end = tiles; end > 0; thread--) {
      const start = Math.ceil((thread * tiles) / threads);
      if (start === end) continue;
      const range = rangeOf(thread);
      Atomics.store(words, range, ((first + start) << 16) | (first + end));
      if (thread > 0 && Atomics.load(words, range + SLEEPS)) Atomics.notify(words, range);
      end = start;
    }
    let left = tiles;
    for (let owner = 0; owner < threads && left > 0; owner++) left -= this.#drain(owner);
    const expected = (this.#expected = (this.#expected + left) | 0);
    for (let done; (done = Atomics.load(words, DONE)) !== expected;) this.#awaitChange(DONE, done, CALLER_SLEEPS);
    return words[FAULTS] && Atomics.exchange(words, FAULTS, 0);
  }

  /** A worker's life. */
  follow(): never {
    for (;;) {
      this.#awaitChange(rangeOf(this.#thread), 0, rangeOf(this.#thread) + SLEEPS);
      this.#help();
    }
  }

  #help(): void {
    const words = this.#words;
    for (let i = 0; i < this.#threads; i++) {
      const count = this.#drain((this.#thread + i) % this.#threads);
      if (count === 0) continue;
      Atomics.add(words, DONE, count);
      if (Atomics.load(words, CALLER_SLEEPS)) Atomics.notify(words, DONE);
    }
  }

  /** Runs tiles from one share until it is empty, which is spelt 0, and gives how many. */
  #drain(owner: number): number {
    const words = this.#words;
    const index = rangeOf(owner);
    const isOwn = owner === this.#thread;
    let count = 0;
    for (let range; (range = Atomics.load(words, index)) !== 0;) {
      const first = range >> 16;
      const last = (range & 0xffff) - 1;
      const rest = first === last ? 0 : isOwn ? range + 0x10000 : range - 1;
      if (Atomics.compareExchange(words, index, range, rest) !== range) continue;
      count++;
      try {
        if (!this.#runTile(this.#step[KERNEL], this.#step[ARGS], isOwn ? first : last, this.#thread))
          Atomics.or(words, FAULTS, BAD_INDEX);
      } catch (error) {
        this.error = error;
        Atomics.or(words, FAULTS, THREW);
      }
      if (rest === 0) break;
    }
    return count;
  }

  /** Spins, and then sleeps with the word at `flag` set. It may return early. */
  #awaitChange(index: number, value: number, flag: number): void {
    const words = this.#words;
    for (let deadline = 0; ;) {
      for (let spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) if (Atomics.load(words, index) !== value) return;
      const now = performance.now();
      if (now > (deadline ||= now + SPIN_MILLISECONDS)) break;
    }
    if (!mayBlock) return;
    Atomics.store(words, flag, 1);
    Atomics.wait(words, index, value);
    Atomics.store(words, flag, 0);
  }
}
