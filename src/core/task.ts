// Long work that can be left between its pieces.

/**
 * Yields wherever it can be left, or yields a promise that it must wait for. It is resumed with whether other code
 * may have run meanwhile. One that is given up has its `return` called, so `finally` blocks hold.
 */
export type Task<T> = Generator<Promise<unknown> | Errand | void, T, boolean>;

/** Work that a task would rather have done before it goes on, by a driver that can wait. Any driver may skip it. */
export type Errand = () => Task<void>;

export const isTask = (value: object): value is Task<unknown> => 'next' in value;

/** Runs a task that waits for nothing to its end, calling `poll` between its pieces. */
export function finish<T>(task: Task<T>, poll?: () => void): T {
  try {
    for (;;) {
      const next = task.next(false);
      if (next.done) return next.value;
      poll?.();
    }
  } finally {
    abandon(task);
  }
}

/** How many small items, such as nodes, make a piece. Each yield passes through every task that waits for this one. */
export const SMALL_ITEMS = 32;

export function* mapInPieces<T, U>(items: readonly T[], transform: (item: T) => U): Task<U[]> {
  const results: U[] = [];
  for (let start = 0; start < items.length; start += SMALL_ITEMS) {
    results.push(...items.slice(start, start + SMALL_ITEMS).map((item) => transform(item)));
    yield;
  }
  return results;
}

export function abandon(task: Task<unknown>): void {
  task.return(undefined);
}

/** Lets a number of tasks in at once, in the order of their coming. */
export class Gate {
  readonly #waiting = new Set<() => void>();
  #inside = 0;

  constructor(private readonly capacity: number) {}

  get isFull(): boolean {
    return this.#inside >= this.capacity;
  }

  /** Runs `task` once there is room. */
  *admit<T>(task: Task<T>): Task<T> {
    let admit: (() => void) | undefined;
    try {
      if (this.isFull) yield new Promise<void>((resolve) => this.#waiting.add((admit = resolve)));
      else this.#inside++;
      return yield* task;
    } finally {
      if (!admit || !this.#waiting.delete(admit)) this.#leave();
    }
  }

  #leave(): void {
    const [next] = this.#waiting;
    if (this.#waiting.delete(next)) next();
    else this.#inside--;
  }
}
