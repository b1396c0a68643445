// Worker threads in Node.
import { parentPort, Worker, workerData } from 'node:worker_threads';
import type { WorkerOptions, WorkerPort, WorkerThread } from './worker-api.js';

/** `script` calls `serveWorker`, which is handed a copy of `data`. */
export function startWorker(script: URL, data: unknown, { onError, limits }: WorkerOptions): WorkerThread {
  // The process's own options, such as --input-type or a preloaded script, are not meant for these threads.
  const worker = new Worker(script, { workerData: data, execArgv: [], env: {}, resourceLimits: limits });
  let isKept = false;
  const keepAlive = (keep: boolean): void => void ((isKept = keep) ? worker.ref() : worker.unref());
  worker.on('error', onError).unref();
  return {
    post: (message, transfer) => worker.postMessage(message, transfer),
    onMessage(listener) {
      worker.on('message', listener);
      // Listening has made the worker keep the process alive.
      keepAlive(isKept);
    },
    keepAlive,
    terminate: () => void worker.terminate(),
  };
}

/** In a worker: calls `serve` once, with what `startWorker` was given. */
export function serveWorker<Data>(serve: (data: Data, parent: WorkerPort) => void): void {
  serve(workerData as Data, {
    post: (message, transfer) => parentPort!.postMessage(message, transfer),
    onMessage: (listener) => void parentPort!.on('message', listener),
  });
}
