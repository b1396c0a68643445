// Worker threads that share a step's tiles with the caller. They start on first need and never keep the process alive.
import { internal, locate, messageOf } from '../core/status.js';
import { onExit } from './host.js';
import { debugLog } from './settings.js';
import { runStages, THREW, TileBoard, type RunTile, type Stages } from './tile-board.js';
import type { WorkerScript } from './worker-api.js';
import { serveWorker, startWorker } from './workers.js';

interface WorkerData<Setup> {
  readonly board: SharedArrayBuffer;
  readonly thread: number;
  readonly gate: Int32Array;
  readonly setup: Setup;
}

/** The words of the gate: whether the process is ending, and how many workers are setting themselves up. */
const [CLOSED, STARTING] = [0, 1];
const MAX_EXIT_WAIT_MILLISECONDS = 2000;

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
  #board: TileBoard | undefined;

  /** `script` calls `serveTiles`, which is handed a copy of `setup`. */
  constructor(
    private readonly threads: number,
    private readonly runTile: RunTile,
    private readonly script: WorkerScript,
    private readonly setup: Setup,
  ) {}

  /** Gives false if a tile failed at an index. */
  run(stages: Stages, args: number, tiles: number, first = 0): boolean {
    if (tiles <= 1 || this.threads === 1) return this.#runAlone(stages, args, tiles, first);
    const board = (this.#board ??= this.#start());
    const faults = board.lead(stages, args, tiles, first);
    if (!(faults & THREW)) return faults === 0;
    const { error } = board;
    board.error = undefined;
    throw error ? locate(error, 'A kernel failed') : internal('A kernel failed on a worker thread');
  }

  #runAlone(stages: Stages, args: number, tiles: number, first: number): boolean {
    const { runTile } = this;
    let succeeded = true;
    try {
      for (let tile = 0; tile < tiles; tile++) if (!runStages(runTile, stages, args, first + tile)) succeeded = false;
    } catch (error) {
      throw locate(error, 'A kernel failed');
    }
    return succeeded;
  }

  /** A worker that starts late, or never, only leaves its share to the others. */
  #start(): TileBoard {
    const board = TileBoard.allocate(this.threads);
    const report = (error: unknown): void => debugLog(1, () => `a worker thread did not start: ${messageOf(error)}`);
    try {
      for (let thread = 1; thread < this.threads; thread++) {
        const data: WorkerData<Setup> = { board, thread, gate: exitGate(), setup: this.setup };
        startWorker(this.script, data, { onError: report });
      }
    } catch (error) {
      report(error);
    }
    return new TileBoard(board, 0, this.runTile);
  }
}

/** In a worker: runs tiles until the process ends. */
export function serveTiles<Setup>(prepare: (setup: Setup) => RunTile): void {
  serveWorker<WorkerData<Setup>>((data) => followBoard(data, prepare));
}

function followBoard<Setup>(
  { board, thread, gate, setup }: WorkerData<Setup>,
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
  new TileBoard(board, thread, runTile).follow();
}
