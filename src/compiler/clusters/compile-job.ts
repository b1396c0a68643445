import { abandon, type Errand, type Task } from '../../core/task.js';
import type { Environment } from '../../kernel/context.js';

/**
 * A compilation under way. It belongs to its cluster and not to a run, so that a run which is aborted or late leaves
 * its progress to the next: otherwise, under a timeout shorter than compiling takes, no run would ever succeed.
 */
export class CompileJob {
  #isOver = false;
  #driver: Environment;
  #errand: Errand | undefined;
  readonly #task: Task<void>;

  constructor(environment: Environment, start: (environment: Environment) => Task<void>) {
    this.#driver = environment;
    this.#task = start(new Proxy({} as Environment, { get: (_, name: keyof Environment) => this.#ofDriver(name) }));
  }

  #ofDriver(name: keyof Environment): unknown {
    const member = this.#driver[name];
    return typeof member === 'function' ? member.bind(this.#driver) : member;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** Works on it, for the run of `environment`, until it is over. Other runs may do so too. */
  *drive(environment: Environment): Task<void> {
    while (!this.#isOver) {
      this.#driver = environment;
      if (this.#errand && environment.canWait) yield* this.#errand();
      if (this.#isOver) return;
      this.#driver = environment;
      // A task that throws is over too.
      this.#isOver = true;
      const next = this.#task.next(true);
      if (next.done) return;
      this.#isOver = false;
      this.#errand = typeof next.value === 'function' ? next.value : undefined;
      yield;
    }
  }

  cancel(): void {
    this.#isOver = true;
    abandon(this.#task);
  }
}
