import type { TensorLike } from '../../core/literal.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { Endpoints } from '../../graph/prune.js';
import { checkFeedCount, feedTensor } from '../../session/feeds.js';
import type { AsyncRunOptions } from '../../session/options.js';
import type { Runner } from './runner.js';

/** A callable that the server makes at its first run. */
export class RemoteCallable implements Disposable {
  readonly #active = new Set<Promise<unknown>>();
  #handle: Promise<bigint> | undefined;
  #isClosed = false;

  constructor(
    private readonly runner: Runner,
    private readonly endpoints: Endpoints,
  ) {}

  run(): never {
    return this.runner.refuseToWait();
  }

  async runAsync(given: readonly TensorLike[] = [], options?: AsyncRunOptions): Promise<Tensor[]> {
    const { runner, endpoints } = this;
    const { feeds, fetches } = endpoints;
    runner.requireOpen();
    if (this.#isClosed) throw invalidArgument('the callable is closed');
    checkFeedCount(feeds, given);
    const values = feeds.map((feed, i) => feedTensor(feed, given[i]));
    const run = runner.run(options, async (master, signal) => {
      await master.prepare(endpoints);
      signal.throwIfAborted();
      // Whether a server's callable traces is fixed when it is made.
      if (options?.onMetadata) return master.runStep({ ...endpoints, values, onMetadata: options.onMetadata }, signal);
      return master.runCallable(await this.#make(), fetches, values, signal);
    });
    this.#active.add(run);
    return run.finally(() => this.#active.delete(run));
  }

  #make(): Promise<bigint> {
    return (this.#handle ??= this.runner.master.makeCallable(this.endpoints).catch((error: unknown) => {
      this.#handle = undefined;
      throw error;
    }));
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    // If the release fails, closing the session frees it.
    Promise.allSettled(this.#active)
      .then(() => this.#handle?.then((handle) => this.runner.master.releaseCallable(handle)))
      .catch(() => {});
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
