// Module workers in a browser.
import { baseName } from './paths.js';
import type { WorkerPort } from './worker-api.js';
import type * as node from './workers.js';

/** Bundlers find a worker's script only where it is spelt exactly so. */
const STARTERS: Readonly<Record<string, () => Worker>> = {
  'worker.js': () => new Worker(new URL('./worker.js', import.meta.url), { type: 'module' }),
  'op-worker.js': () => new Worker(new URL('./op-worker.js', import.meta.url), { type: 'module' }),
};

/** A page's worker starts only once its script yields, so it is asked for at the first need. */
export const WORKER_START_MS: number = 0;

const portOf = (end: Worker | Window): WorkerPort => ({
  post: (message, transfer = []) => end.postMessage(message, { transfer: [...transfer] }),
  onMessage: (listener) => end.addEventListener('message', (event) => listener((event as MessageEvent).data)),
});

export const startWorker: typeof node.startWorker = (script, data, { onError }) => {
  const worker = STARTERS[baseName((script as URL).pathname)]();
  worker.addEventListener('error', (event) => {
    event.preventDefault();
    onError(new Error(event.message || "the worker's script did not load"));
  });
  worker.postMessage(data);
  return { ...portOf(worker), keepAlive() {}, terminate: () => worker.terminate(), hasEnded: () => false };
};

export const serveWorker: typeof node.serveWorker = (serve) =>
  self.addEventListener('message', (event) => serve(event.data, portOf(self)), { once: true });
