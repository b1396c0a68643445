import { failedPrecondition, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { Wait } from './body-call.js';
import type { Execution } from './execution.js';
import { Frame, type Pause } from './frame.js';

/** Timers fire at once when asked for more. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** A run's wait for a device. */
export class WaitFrame extends Frame {
  readonly #subject: string;
  readonly #wait: Wait;
  #started: Promise<unknown> | undefined;
  #outcome: { readonly tensors: readonly Tensor[] } | { readonly error: unknown } | undefined;

  constructor(subject: string, wait: Wait) {
    super();
    this.#subject = subject;
    this.#wait = wait;
  }

  resume({ canWait }: Execution): readonly Tensor[] | Pause {
    if (!canWait)
      throw failedPrecondition(`${this.#subject} must come from a device, which only runAsync can wait for`);
    this.#started ??= this.#wait().then(
      (tensors) => (this.#outcome = { tensors }),
      (error: unknown) => (this.#outcome = { error }),
    );
    if (!this.#outcome) return 'waiting';
    if ('error' in this.#outcome) throw locate(this.#outcome.error, this.#subject);
    return this.#outcome.tensors;
  }

  /** Resolves when the wait ends, `signal` aborts, or `performance.now()` reaches `deadline`. */
  settled(signal: AbortSignal | undefined, deadline: number | undefined): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', end);
        resolve();
      };
      const timer =
        deadline === undefined ? undefined : setTimeout(end, Math.min(deadline - performance.now(), MAX_DELAY_MS));
      signal?.addEventListener('abort', end);
      if (signal?.aborted) end();
      void this.#started!.then(end);
    });
  }
}
