// Takes one run through its turns and waits, and wakes it as soon as it is to end.
import { MAX_DELAY_MS } from '../platform/event-loop.js';
import { onAbort } from '../platform/signals.js';
import type { Execution } from '../runtime/execution.js';
import { schedule } from './scheduler.js';

export class AsyncRun {
  #settle: { resolve(): void; reject(error: unknown): void } | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** `requireOpen` throws once the run's session has closed. */
  constructor(
    private readonly execution: Execution,
    private readonly requireOpen: () => void,
  ) {}

  /** Advances the execution until it is done, or waits for feeds. */
  async advance(): Promise<void> {
    const { signal } = this.execution;
    const stopListening = signal && onAbort(signal, () => this.wake());
    try {
      await new Promise<void>((resolve, reject) => {
        this.#settle = { resolve, reject };
        this.#watchDeadline();
        schedule(this.#turn, signal?.aborted);
      });
    } finally {
      clearTimeout(this.#timer);
      stopListening?.();
    }
  }

  /** Has the run look at its signal, its deadline and its session, wherever it is queued or waiting. */
  wake(): void {
    schedule(this.#turn, true);
  }

  readonly #watchDeadline = (): void => {
    const leftMs = this.execution.deadline - performance.now();
    if (leftMs < 0) this.wake();
    else if (leftMs < Infinity)
      this.#timer = setTimeout(this.#watchDeadline, Math.min(Math.ceil(leftMs), MAX_DELAY_MS));
  };

  readonly #turn = (budgetMs: number): boolean => {
    const { execution } = this;
    const settle = this.#settle;
    if (!settle) return false;
    try {
      this.requireOpen();
      if (execution.advance(budgetMs) === 'yielded') return true;
      if (execution.awaited) {
        void execution.awaited.then(() => schedule(this.#turn));
        return false;
      }
      settle.resolve();
    } catch (error) {
      execution.abandon();
      settle.reject(error);
    }
    this.#settle = undefined;
    return false;
  };
}
