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
}

export interface WorkerOptions {
  /** The worker did not start, or died. */
  onError(error: unknown): void;
  /** Node's `resourceLimits`. */
  readonly limits?: { readonly codeRangeSizeMb?: number; readonly maxOldGenerationSizeMb?: number };
}

/**
 * A worker's script, which lies beside the module at `base`. Bundlers would take a literal `new URL` for a file to copy.
 * Each script is also listed in `workers.browser.ts` and in `scripts/bundle/entries.mjs`.
 */
export const workerScript = (fileName: string, base: string): URL => new URL(fileName, base);
