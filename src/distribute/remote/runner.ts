// What a remote session, its callables and its partial runs share: their lifetime, and the bounds of each run.
import { failedPrecondition, StatusError } from '../../core/status.js';
import { checkedTimeout, checkRunOptions, type AsyncRunOptions } from '../../session/options.js';
import { silence, unlessAborted, within } from './deadline.js';
import type { MasterSession } from './master.js';

export class Runner {
  readonly #active = new Map<Promise<unknown>, AbortController>();
  /** A draining session finishes its runs, and starts no more. */
  #state: 'open' | 'draining' | 'closed' = 'open';

  constructor(
    private readonly address: string,
    readonly master: MasterSession,
    private readonly maxTimeoutMs: number,
  ) {}

  requireOpen(): void {
    if (this.#state === 'open') return;
    throw new StatusError('CANCELLED', `the session is ${this.#state === 'closed' ? 'closed' : 'closing'}`);
  }

  refuseToWait(): never {
    this.requireOpen();
    throw failedPrecondition(`a synchronous run cannot wait for the server at ${this.address}: use runAsync`);
  }

  /** Checks the options at once, before it gives a promise. */
  run<T>(
    options: AsyncRunOptions | undefined,
    action: (master: MasterSession, signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    this.requireOpen();
    checkRunOptions(options ?? {});
    const timeoutMs = Math.min(checkedTimeout(options?.timeoutMs) ?? Infinity, this.maxTimeoutMs);
    const { master } = this;
    const late = (): StatusError =>
      master.hasAnswered
        ? new StatusError('DEADLINE_EXCEEDED', `the run on ${this.address} took more than ${timeoutMs} ms`)
        : silence(this.address, timeoutMs);
    const closing = new AbortController();
    const run = within({ timeoutMs, late, signals: [options?.signal, closing.signal] }, (bounded) =>
      unlessAborted(action(master, bounded), bounded),
    ).finally(() => this.#active.delete(run));
    this.#active.set(run, closing);
    return run;
  }

  /** Cancels the active runs. The promise never fails. */
  async close(): Promise<void> {
    if (this.#state === 'closed') return;
    this.#state = 'closed';
    for (const closing of this.#active.values()) closing.abort(new StatusError('CANCELLED', 'the session is closed'));
    await this.master.close();
  }

  async closeWhenIdle(): Promise<void> {
    this.requireOpen();
    this.#state = 'draining';
    await Promise.allSettled(this.#active.keys());
    await this.close();
  }
}
