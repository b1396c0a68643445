import { abandon, type Task } from '../core/task.js';
import type { Tensor } from '../core/tensor.js';
import type { Execution } from './execution.js';
import { Frame, type Pause } from './frame.js';

/** A step that takes several turns. It ends with its outputs, or with a frame that will give them. */
export class TaskFrame extends Frame {
  readonly #task: Task<readonly Tensor[] | Frame>;

  constructor(
    task: Task<readonly Tensor[] | Frame>,
    private readonly inputs?: unknown,
  ) {
    super();
    this.#task = task;
  }

  resume(execution: Execution, returned: readonly Tensor[] | undefined): readonly Tensor[] | Frame | Pause {
    if (returned) return returned;
    if (this.awaited) return 'waiting';
    for (let wasLeft = true; ; wasLeft = false) {
      const next = this.#task.next(wasLeft);
      if (next.done) return next.value;
      if (next.value instanceof Promise) return this.waitFor(next.value);
      if (execution.shouldYield()) return 'yielded';
    }
  }

  override held(): unknown {
    return this.inputs;
  }

  override abandon(): void {
    abandon(this.#task);
  }
}
