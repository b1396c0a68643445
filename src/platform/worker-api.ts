// What a worker thread looks like, in Node and in browsers alike.

/** One end of the line between a worker and the thread that started it. */
export interface WorkerPort {
  post(message: unknown, transfer?: readonly ArrayBuffer[]): void;
  onMessage<Message>(listener: (message: Message) => void): void;
}

export interface WorkerThread extends WorkerPort {
  /** Whether the worker keeps Node's process alive. At first it does not. */
  keepAlive(keep: boolean): void;
  terminate(): void;
  /** For a thread that cannot wait for `onError`. Ask seldom. It is false wherever the runtime does not tell. */
  hasEnded(): boolean;
}

export interface WorkerOptions {
  /** The worker did not start, or has ended. It may be called more than once. */
  onError(error: unknown): void;
}

/** Its place; or in the bundle for Node, its text. */
export type WorkerScript = URL | string;

/**
 * A worker's script, which lies beside the module at `base`. Bundlers would take a literal `new URL` for a file to copy.
 * Each script is also listed in `workers.browser.ts` and in `scripts/bundle/entries.mjs`.
 */
export const workerScript = (fileName: string, base: string): WorkerScript => new URL(fileName, base);

/** As `workerScript`, for one whose text is too long to load at every start. */
export const largeWorkerScript = async (fileName: string, base: string): Promise<WorkerScript> =>
  workerScript(fileName, base);
