// Worker threads in Node.
import { MessageChannel, parentPort, Worker, workerData } from 'node:worker_threads';
import { codeLocation } from './location.js';
import type { WorkerOptions, WorkerPort, WorkerScript, WorkerThread } from './worker-api.js';

/** By default each worker reserves so much for its code that a limit on address space aborts the process. */
const LIMITS = { codeRangeSizeMb: 16 };

/** What starting one costs. A process that has no more than this to compute is better off without. */
export const WORKER_START_MS: number = 60;

/** `script` calls `serveWorker`, which is handed a copy of `data`. */
export function startWorker(script: WorkerScript, data: unknown, { onError }: WorkerOptions): WorkerThread {
  const isText = typeof script === 'string';
  const code = isText ? `'use strict';const parentLocation=${JSON.stringify(codeLocation())};${script}` : script;
  // A port closes with the thread that holds it, and from then on Node answers a message to it with false.
  const { port1: pulse, port2: lifeline } = new MessageChannel();
  // The process's own options, such as --input-type or a preloaded script, are not meant for these threads.
  const worker = new Worker(code, {
    eval: isText,
    workerData: { data, lifeline },
    transferList: [lifeline],
    execArgv: [],
    env: {},
    resourceLimits: LIMITS,
  });
  let isKept = false;
  const keepAlive = (keep: boolean): void => {
    isKept = keep;
    if (keep) worker.ref();
    else worker.unref();
  };
  worker.on('error', onError).on('exit', (status) => onError(new Error(`it exited with status ${status}`)));
  worker.unref();
  return {
    post: (message, transfer) => worker.postMessage(message, transfer),
    onMessage(listener) {
      worker.on('message', listener);
      // Listening has made the worker keep the process alive.
      keepAlive(isKept);
    },
    keepAlive,
    terminate: () => void worker.terminate(),
    hasEnded: () => (pulse.postMessage(0) as unknown) === false,
  };
}

/** In a worker: calls `serve` once, with what `startWorker` was given. */
export function serveWorker<Data>(serve: (data: Data, parent: WorkerPort) => void): void {
  serve((workerData as { data: Data }).data, {
    post: (message, transfer) => parentPort!.postMessage(message, transfer),
    onMessage: (listener) => void parentPort!.on('message', listener),
  });
}
