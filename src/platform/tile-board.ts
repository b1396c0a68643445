// The shared memory through which threads divide a step's tiles.
//
// Each thread has a word that packs the range of tiles left in its share. The owner claims from the front and the
// others from the back, by compare-exchange. A thread reads what the step is only after it has claimed a tile, since
// from then until it reports that tile the step cannot change. All that concerns one share lies side by side, since each
// cache line that passes between two cores can take longer than a small tile.
import { mayBlock } from './host.js';

export interface RunTile {
  /** Gives 0 if the tile failed at an index. */
  (kernel: number, args: number, tile: number, thread: number): number;
  /** Lets any other thread that wants this core have it, so that spinning takes only time that nobody would use. */
  readonly yieldCore?: () => void;
}

/** What can go wrong in a step, as bits. */
const BAD_INDEX = 1;
export const THREW = 2;
export const WORKER_DIED = 4;

/** In words. A multiple of two cache lines, because processors fetch lines in pairs. */
const SHARE = 32;
/** The board starts with the step's faults. */
const FAULTS = 0;
/** After each share comes its owner's state, on lines that no other thread reads while all goes well. */
const STRIDE = SHARE + 32;
const shareOf = (thread: number): number => (1 + thread) * STRIDE;
const stateOf = (thread: number): number => shareOf(thread) + SHARE;
/** A worker holds tiles only while it is helping. */
const [ABSENT, IDLE, HELPING] = [0, 1, 2];
// The words of a share. From `KERNEL` on they are doubles.
const [RANGE, OWNER_SLEEPS, DONE, CALLER_SLEEPS, KERNEL, ARGS] = [0, 1, 2, 3, 4, 6];

/** Long enough to bridge the gaps between steps, and between calls that come back to back. */
export const SPIN_MILLISECONDS = 0.4;
export const SPINS_PER_CLOCK_READ = 256;
/** How long the caller sleeps before it asks whether its workers are still there. */
const ROLL_CALL_MILLISECONDS = 1000;

export class TileBoard {
  readonly #words: Int32Array;
  readonly #doubles: Float64Array;
  readonly #threads: number;
  readonly #thread: number;
  readonly #runTile: RunTile;
  readonly #hasDied: (thread: number) => boolean;
  /** What each share's `DONE` will hold once the workers have reported all that they took. It wraps. */
  readonly #expected: Int32Array;
  /** The last thing that a tile threw on this thread. */
  error: unknown;

  static allocate(threads: number): SharedArrayBuffer {
    return new SharedArrayBuffer(4 * shareOf(threads));
  }

  /** One thread's view of the board. The caller is thread 0. */
  constructor(
    buffer: SharedArrayBuffer,
    thread: number,
    runTile: RunTile,
    hasDied: (thread: number) => boolean = () => false,
  ) {
    this.#words = new Int32Array(buffer);
    this.#doubles = new Float64Array(buffer);
    this.#threads = this.#words.length / STRIDE - 1;
    this.#thread = thread;
    this.#runTile = runTile;
    this.#hasDied = hasDied;
    this.#expected = new Int32Array(this.#threads);
  }

  /** Runs a step, with whichever workers turn up, and gives its faults. The caller keeps the first tile for itself. */
  lead(kernel: number, args: number, tiles: number, first: number): number {
    const words = this.#words;
    const threads = this.#threads;
    const expected = this.#expected;
    for (let thread = threads - 1, end = tiles; end > 1; thread--) {
      const start = Math.ceil((thread * tiles) / threads) || 1;
      if (start === end) continue;
      this.#offer(shareOf(thread), kernel, args, ((first + start) << 16) | (first + end));
      expected[thread] += end - start;
      end = start;
    }
    try {
      if (!this.#runTile(kernel, args, first, 0)) Atomics.or(words, FAULTS, BAD_INDEX);
    } catch (error) {
      this.#noteThrown(error);
    }
    for (let owner = 0; owner < threads; owner++) expected[owner] -= this.#drain(owner);
    for (let owner = 0; owner < threads; owner++) {
      const share = shareOf(owner);
      for (let done; (done = Atomics.load(words, share + DONE)) !== expected[owner];)
        if (!this.#awaitChange(share + DONE, done, share + CALLER_SLEEPS, ROLL_CALL_MILLISECONDS)) this.#callRoll();
    }
    return words[FAULTS] && Atomics.exchange(words, FAULTS, 0);
  }

  /** Gives up the tiles that the dead hold, but only once no other worker writes to the step's memory any more. */
  #callRoll(): void {
    const words = this.#words;
    for (let thread = 1; thread < this.#threads; thread++)
      if (Atomics.load(words, stateOf(thread)) === HELPING && !this.#hasDied(thread)) return;
    for (let owner = 0; owner < this.#threads; owner++) {
      const done = Atomics.load(words, shareOf(owner) + DONE);
      if (done !== this.#expected[owner]) Atomics.or(words, FAULTS, WORKER_DIED);
      this.#expected[owner] = done;
    }
  }

  /** Clears the place of a worker that has ended, and says whether it had ever taken it. */
  dismiss(thread: number): boolean {
    return Atomics.exchange(this.#words, stateOf(thread), ABSENT) !== ABSENT;
  }

  #offer(share: number, kernel: number, args: number, range: number): void {
    const words = this.#words;
    this.#doubles[(share + KERNEL) / 2] = kernel;
    this.#doubles[(share + ARGS) / 2] = args;
    Atomics.store(words, share + RANGE, range);
    if (Atomics.load(words, share + OWNER_SLEEPS)) Atomics.notify(words, share + RANGE);
  }

  /** A worker's life. */
  follow(): never {
    const share = shareOf(this.#thread);
    const state = stateOf(this.#thread);
    for (;;) {
      Atomics.store(this.#words, state, IDLE);
      this.#awaitChange(share + RANGE, 0, share + OWNER_SLEEPS, Infinity);
      Atomics.store(this.#words, state, HELPING);
      this.#help();
    }
  }

  #help(): void {
    const words = this.#words;
    for (let i = 0; i < this.#threads; i++) {
      const owner = (this.#thread + i) % this.#threads;
      const count = this.#drain(owner);
      if (count === 0) continue;
      const share = shareOf(owner);
      Atomics.add(words, share + DONE, count);
      if (Atomics.load(words, share + CALLER_SLEEPS)) Atomics.notify(words, share + DONE);
    }
  }

  /** Runs tiles from one share until it is empty, which is spelt 0, and gives how many. */
  #drain(owner: number): number {
    const words = this.#words;
    const share = shareOf(owner);
    const isOwn = owner === this.#thread;
    let count = 0;
    for (let range; (range = Atomics.load(words, share + RANGE)) !== 0;) {
      const first = range >> 16;
      const last = (range & 0xffff) - 1;
      const rest = first === last ? 0 : isOwn ? range + 0x10000 : range - 1;
      if (Atomics.compareExchange(words, share + RANGE, range, rest) !== range) continue;
      count++;
      this.#runClaimed(share, isOwn ? first : last);
      if (rest === 0) break;
    }
    return count;
  }

  #runClaimed(share: number, tile: number): void {
    const doubles = this.#doubles;
    try {
      if (!this.#runTile(doubles[(share + KERNEL) / 2], doubles[(share + ARGS) / 2], tile, this.#thread))
        Atomics.or(this.#words, FAULTS, BAD_INDEX);
    } catch (error) {
      this.#noteThrown(error);
    }
  }

  #noteThrown(error: unknown): void {
    this.error = error;
    Atomics.or(this.#words, FAULTS, THREW);
  }

  /** Spins, and then sleeps with the word at `flag` set. It may return early. Gives false if the time ran out. */
  #awaitChange(index: number, value: number, flag: number, milliseconds: number): boolean {
    const words = this.#words;
    for (let deadline = 0; ;) {
      for (let spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) if (Atomics.load(words, index) !== value) return true;
      const now = performance.now();
      // The caller keeps its core: only it can begin the next step.
      if (deadline && this.#thread) this.#runTile.yieldCore?.();
      if (now > (deadline ||= now + SPIN_MILLISECONDS)) break;
    }
    if (!mayBlock) return true;
    Atomics.store(words, flag, 1);
    const outcome = Atomics.wait(words, index, value, milliseconds);
    Atomics.store(words, flag, 0);
    return outcome !== 'timed-out';
  }
}
