// mpirun overlooks a rank that ends with status 0 before any has joined, and the others then wait in MPI_Init for ever.
import { Worker } from 'node:worker_threads';
import { findLauncher, localRanks } from './launcher.js';

const MESSAGE = 'millrace: joinMpi needs every rank, but one on this machine has exited without calling it\n';
const MAX_START_MILLISECONDS = 2000;

/** The launcher gets five seconds to start its ranks. Where the system lists no children, the watch just ends. */
const WATCH = `
  const { readdirSync, readFileSync, writeSync } = require('node:fs');
  const { tasks, ranks, message, started } = require('node:worker_threads').workerData;
  Atomics.store(started, 0, 1);
  Atomics.notify(started, 0);
  const childrenOf = (task) => readFileSync(tasks + task + '/children', 'utf8').match(/\\d+/g) ?? [];
  let misses = 0;
  setInterval(() => {
    misses = readdirSync(tasks).flatMap(childrenOf).length < ranks ? misses + 1 : 0;
    if (misses < 10) return;
    writeSync(2, message);
    process.kill(process.pid, 'SIGKILL');
  }, 500);`;

/** Runs `join`, which blocks and cannot be left, while a thread ends this process if a rank beside it is gone. */
export function watchingRanks(join: () => void): void {
  const ranks = localRanks();
  const launcher = ranks > 1 ? findLauncher() : undefined;
  if (!launcher) return join();
  const started = new Int32Array(new SharedArrayBuffer(4));
  const workerData = { tasks: `/proc/${launcher.pid}/task/`, ranks, message: MESSAGE, started };
  const watch = new Worker(WATCH, { eval: true, execArgv: [], workerData }).on('error', () => {});
  try {
    // A thread reads the environment as it starts, which is not safe while MPI_Init changes it.
    Atomics.wait(started, 0, 0, MAX_START_MILLISECONDS);
    join();
  } finally {
    void watch.terminate();
  }
}
