import type { TensorLike } from '../core/literal.js';
import { invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { Execution } from '../runtime/execution.js';
import type { Engine, PreparedRun } from './engine.js';
import { checkFeedCount } from './feeds.js';
import type { AsyncRunOptions, RunOptions } from './options.js';

/** One fixed run of a session, whose feeds go by position. */
export class Callable implements Disposable {
  readonly #engine: Engine;
  #prepared: PreparedRun | undefined;

  /** @internal */
  constructor(engine: Engine, prepared: PreparedRun) {
    this.#engine = engine;
    this.#prepared = prepared;
  }

  /** Gives one tensor for each fetch. */
  run(feeds: readonly TensorLike[] = [], options?: RunOptions): Tensor[] {
    const execution = this.#start(feeds);
    this.#engine.drive(execution, options);
    return execution.results as Tensor[];
  }

  async runAsync(feeds: readonly TensorLike[] = [], options?: AsyncRunOptions): Promise<Tensor[]> {
    const execution = this.#start(feeds);
    await this.#engine.driveAsync(execution, options);
    return execution.results as Tensor[];
  }

  #start(values: readonly TensorLike[]): Execution {
    this.#engine.requireOpen();
    if (!this.#prepared) throw invalidArgument('the callable is closed');
    checkFeedCount(this.#prepared.feeds, values);
    return this.#engine.start(this.#prepared, values);
  }

  /** Runs that have started still finish. */
  close(): void {
    this.#prepared = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
