import { failedPrecondition, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { Wait } from './body-call.js';
import type { Execution } from './execution.js';
import { Frame, type Pause } from './frame.js';

/** A run's wait for a device. */
export class WaitFrame extends Frame {
  readonly #subject: string;
  readonly #wait: Wait;
  #outcome: { readonly tensors: readonly Tensor[] } | { readonly error: unknown } | undefined;

  constructor(subject: string, wait: Wait) {
    super();
    this.#subject = subject;
    this.#wait = wait;
  }

  resume({ canWait }: Execution): readonly Tensor[] | Pause {
    if (!canWait)
      throw failedPrecondition(`${this.#subject} must come from a device, which only runAsync can wait for`);
    if (this.awaited) return 'waiting';
    if (!this.#outcome) {
      return this.waitFor(
        this.#wait().then(
          (tensors) => (this.#outcome = { tensors }),
          (error: unknown) => (this.#outcome = { error }),
        ),
      );
    }
    if ('error' in this.#outcome) throw locate(this.#outcome.error, this.#subject);
    return this.#outcome.tensors;
  }
}
