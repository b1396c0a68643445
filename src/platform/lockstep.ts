// Takes threads through a run of short steps, such as those of a recurrent layer, without the caller handing each out.
// That halves the cache lines that must pass between cores, one after the other, before a step can begin.
//
// A lane is one tile of every step. To the board the whole run is one step, whose tiles are the lanes. A thread claims
// each tile of its lane, so that the caller can take those that are left lying.
import { mayBlock } from './host.js';
import { SPIN_MILLISECONDS, SPINS_PER_CLOCK_READ, type RunTile } from './tile-board.js';

export interface Step {
  readonly kernel: number;
  readonly args: number;
}

export const MAX_STEPS = 64;
/** The handle that stands for the run. */
export const RUN = -1;

// In words. The table has a count of steps, one of lanes, and then each step's kernel and arguments, as doubles.
const [STEP_COUNT, LANE_COUNT, STEPS] = [0, 1, 32];
const LANES = STEPS + 4 * MAX_STEPS;
/** A lane's counts of steps lie on different pairs of cache lines, since only the second is watched. */
const [CLAIMED, HOLDER, DONE, LANE_WORDS] = [0, 1, 32, 64];
const laneAt = (lane: number): number => LANES + lane * LANE_WORDS;

const NAP_MILLISECONDS = 0.1;
const NAPS_PER_ROLL_CALL = 1000;

export class Lockstep {
  readonly #words: Int32Array;
  readonly #doubles: Float64Array;
  #hasFailed = false;

  static allocate(threads: number): SharedArrayBuffer {
    return new SharedArrayBuffer(4 * laneAt(threads));
  }

  /** One thread's view. The caller is thread 0. */
  constructor(
    buffer: SharedArrayBuffer,
    private readonly thread: number,
    private readonly runKernel: RunTile,
    private readonly hasDied: (thread: number) => boolean = () => false,
  ) {
    this.#words = new Int32Array(buffer);
    this.#doubles = new Float64Array(buffer);
  }

  /** For the board. Lane 0 is the caller's, and once that has ended there is nothing left of the others. */
  get runTile(): RunTile {
    const { runKernel } = this;
    const runTile: RunTile = (kernel, args, tile, thread) => {
      if (kernel !== RUN) return runKernel(kernel, args, tile, thread);
      this.#hasFailed = false;
      if (thread) this.#follow(tile);
      else if (!tile) this.#lead();
      return this.#hasFailed ? 0 : 1;
    };
    return Object.assign(runTile, { yieldCore: runKernel.yieldCore });
  }

  /** To be called while the board is idle. */
  prepare(steps: readonly Step[], lanes: number): void {
    const words = this.#words;
    for (let step = 0, at = STEPS / 2; step < steps.length; step++) {
      this.#doubles[at++] = steps[step].kernel;
      this.#doubles[at++] = steps[step].args;
    }
    words[STEP_COUNT] = steps.length;
    words[LANE_COUNT] = lanes;
    for (let lane = 0; lane < lanes; lane++) words[laneAt(lane) + CLAIMED] = words[laneAt(lane) + DONE] = 0;
  }

  #run(step: number, lane: number): void {
    const at = STEPS / 2 + 2 * step;
    try {
      if (!this.runKernel(this.#doubles[at], this.#doubles[at + 1], lane, this.thread)) this.#hasFailed = true;
    } finally {
      Atomics.store(this.#words, laneAt(lane) + DONE, step + 1);
    }
  }

  #claims(step: number, lane: number): boolean {
    return Atomics.compareExchange(this.#words, laneAt(lane) + CLAIMED, step, step + 1) === step;
  }

  /** Spins briefly, and says whether the lane has got through so many steps. */
  #reaches(steps: number, lane: number): boolean {
    const [words, done] = [this.#words, laneAt(lane) + DONE];
    for (let spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) if (Atomics.load(words, done) >= steps) return true;
    return false;
  }

  #lead(): void {
    const [steps, lanes] = [this.#words[STEP_COUNT], this.#words[LANE_COUNT]];
    for (let step = 0, isShorthanded = false; step < steps; step++) {
      this.#run(step, 0);
      // To look at a claim takes its line from its owner, so that waits until a tile is late, or the last one was.
      const isImpatient: boolean = isShorthanded;
      isShorthanded = false;
      for (let lane = 1; lane < lanes; lane++) {
        if ((isImpatient || !this.#reaches(step + 1, lane)) && this.#claims(step, lane)) {
          this.#run(step, lane);
          isShorthanded = true;
        } else if (!this.#outlasts(step, lane)) return;
      }
    }
  }

  /** Waits for a tile that a worker has. Gives false if that has died, which the board then finds too. */
  #outlasts(step: number, lane: number): boolean {
    for (let deadline = 0, naps = 0; !this.#reaches(step + 1, lane);) {
      const now = performance.now();
      if (now < (deadline ||= now + SPIN_MILLISECONDS) || !mayBlock) continue;
      Atomics.wait(this.#words, laneAt(lane) + DONE, step, NAP_MILLISECONDS);
      if (++naps % NAPS_PER_ROLL_CALL === 0 && this.hasDied(Atomics.load(this.#words, laneAt(lane) + HOLDER)))
        return false;
    }
    return true;
  }

  /** A worker that has had to wait long leaves the rest to the caller. */
  #follow(own: number): void {
    const words = this.#words;
    const [steps, lanes] = [words[STEP_COUNT], words[LANE_COUNT]];
    Atomics.store(words, laneAt(own) + HOLDER, this.thread);
    for (let step; (step = Atomics.load(words, laneAt(own) + CLAIMED)) < steps;) {
      for (let lane = 0, deadline = 0; lane < lanes;) {
        if (this.#reaches(step, lane)) lane++;
        else if (performance.now() > (deadline ||= performance.now() + SPIN_MILLISECONDS)) return;
      }
      if (this.#claims(step, own)) this.#run(step, own);
    }
  }
}
