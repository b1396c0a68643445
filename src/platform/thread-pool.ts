// Worker threads that share a step's tiles with the caller. They never keep the process alive.
import { range } from '../core/shape.js';
import { internal, locate, messageOf, StatusError } from '../core/status.js';
import { onExit } from './host.js';
import { Lockstep, RUN, type Step } from './lockstep.js';
import { debugLog } from './debug.js';
import { THREW, TileBoard, WORKER_DIED, type RunTile } from './tile-board.js';
import type { WorkerScript, WorkerThread } from './worker-api.js';
import { serveWorker, startWorker, WORKER_START_MS } from './workers.js';

interface WorkerData<Setup> {
  readonly board: SharedArrayBuffer;
  readonly lanes: SharedArrayBuffer;
  readonly thread: number;
  readonly gate: Int32Array;
  readonly setup: Setup;
}

/** The words of the gate: whether the process is ending, and how many workers are setting themselves up. */
const [CLOSED, STARTING] = [0, 1];
const MAX_EXIT_WAIT_MILLISECONDS = 2000;

/** Past this many, workers that never got as far as the board are not replaced: the next would fare no better. */
const MAX_FAILED_STARTS = 3;

let sharedGate: Int32Array | undefined;

/** Stopping a worker while it loads a native addon aborts the process, so an exit waits for those that are. */
function exitGate(): Int32Array {
  if (sharedGate) return sharedGate;
  const gate = new Int32Array(new SharedArrayBuffer(8));
  onExit(() => {
    Atomics.store(gate, CLOSED, 1);
    for (let count; (count = Atomics.load(gate, STARTING)) > 0;)
      if (Atomics.wait(gate, STARTING, count, MAX_EXIT_WAIT_MILLISECONDS) === 'timed-out') break;
  });
  return (sharedGate = gate);
}

export class ThreadPool<Setup> {
  readonly #workers = new Map<number, WorkerThread>();
  /** The threads that the next step is to start. */
  readonly #vacancies: number[];
  #failedStarts = 0;
  /** How much longer the caller is to work alone. A worker repays its start only if as much work is left after it. */
  #aloneMs = 2 * WORKER_START_MS;
  #buffers: Pick<WorkerData<Setup>, 'board' | 'lanes'> | undefined;
  #board: TileBoard | undefined;
  #lockstep: Lockstep | undefined;

  /** `script` calls `serveTiles`, which is handed a copy of `setup`. */
  constructor(
    private readonly threads: number,
    private readonly runTile: RunTile,
    private readonly script: WorkerScript,
    private readonly setup: Setup,
  ) {
    this.#vacancies = range(threads).slice(1);
  }

  /** Gives false if a tile failed at an index. */
  run(kernel: number, args: number, tiles: number, first = 0): boolean {
    if (tiles <= 1 || this.threads === 1) return this.#runAlone(kernel, args, tiles, first);
    if (this.#aloneMs > 0) return this.#beginAlone(kernel, args, tiles, first);
    if (this.#vacancies.length) this.#recruit();
    const faults = this.#board!.lead(kernel, args, tiles, first);
    if (faults & (THREW | WORKER_DIED)) throw this.#errorOf(faults);
    return faults === 0;
  }

  /** As `run` for each of up to `MAX_STEPS` steps in turn, but the steps after a failed one may run too. */
  runInLockstep(steps: readonly Step[], tiles: number): boolean {
    if (!this.#lockstep || tiles < 2 || tiles > this.threads)
      return steps.every(({ kernel, args }) => this.run(kernel, args, tiles));
    this.#lockstep.prepare(steps, tiles);
    return this.run(RUN, 0, tiles);
  }

  /** Has the next step that can be shared start the workers. */
  expectMoreWork(): void {
    this.#aloneMs = 0;
  }

  #beginAlone(kernel: number, args: number, tiles: number, first: number): boolean {
    const deadline = performance.now() + this.#aloneMs;
    let [done, succeeded] = [0, true];
    for (; done < tiles && this.#aloneMs > 0; this.#aloneMs = deadline - performance.now())
      if (!this.#runAlone(kernel, args, 1, first + done++)) succeeded = false;
    return this.run(kernel, args, tiles - done, first + done) && succeeded;
  }

  #runAlone(kernel: number, args: number, tiles: number, first: number): boolean {
    const { runTile } = this;
    let succeeded = true;
    try {
      for (let tile = 0; tile < tiles; tile++) if (!runTile(kernel, args, first + tile, 0)) succeeded = false;
    } catch (error) {
      throw locate(error, 'A kernel failed');
    }
    return succeeded;
  }

  /** Starts the workers that are missing. One that starts late, or never, only leaves its share to the others. */
  #recruit(): void {
    const buffers = (this.#buffers ??= {
      board: TileBoard.allocate(this.threads),
      lanes: Lockstep.allocate(this.threads),
    });
    const hasDied = (thread: number): boolean => this.#workers.get(thread)!.hasEnded();
    this.#lockstep ??= new Lockstep(buffers.lanes, 0, this.runTile, hasDied);
    this.#board ??= new TileBoard(buffers.board, 0, this.#lockstep.runTile, hasDied);
    for (const thread of this.#vacancies.splice(0)) {
      const data: WorkerData<Setup> = { ...buffers, thread, gate: exitGate(), setup: this.setup };
      try {
        const worker = startWorker(this.script, data, { onError: (error) => this.#lose(thread, worker, error) });
        this.#workers.set(thread, worker);
      } catch (error) {
        debugLog(1, () => `a worker thread did not start: ${messageOf(error)}`);
      }
    }
  }

  #lose(thread: number, worker: WorkerThread, error: unknown): void {
    if (this.#workers.get(thread) !== worker) return;
    this.#workers.delete(thread);
    const hadJoined = this.#board!.dismiss(thread);
    debugLog(1, () => `a worker thread ${hadJoined ? 'stopped' : 'did not start'}: ${messageOf(error)}`);
    if (hadJoined || this.#failedStarts++ < MAX_FAILED_STARTS) this.#vacancies.push(thread);
  }

  #errorOf(faults: number): StatusError {
    const { error } = this.#board!;
    this.#board!.error = undefined;
    if (error) return locate(error, 'A kernel failed');
    if (!(faults & WORKER_DIED)) return internal('A kernel failed on a worker thread');
    for (const [thread, worker] of this.#workers) if (worker.hasEnded()) this.#lose(thread, worker, 'it was in a step');
    return new StatusError('ABORTED', 'a worker thread stopped in the middle of a kernel');
  }
}

/** In a worker: runs tiles until the process ends. */
export function serveTiles<Setup>(prepare: (setup: Setup) => RunTile): void {
  serveWorker<WorkerData<Setup>>((data) => followBoard(data, prepare));
}

function followBoard<Setup>(
  { board, lanes, thread, gate, setup }: WorkerData<Setup>,
  prepare: (setup: Setup) => RunTile,
): void {
  let runTile: RunTile;
  Atomics.add(gate, STARTING, 1);
  try {
    if (Atomics.load(gate, CLOSED)) return;
    runTile = prepare(setup);
  } finally {
    Atomics.sub(gate, STARTING, 1);
    Atomics.notify(gate, STARTING);
  }
  new TileBoard(board, thread, new Lockstep(lanes, thread, runTile).runTile).follow();
}
