/** One hold on a shared value. */
export interface Lease<T> {
  readonly value: T;
  release(): void;
}

/** Values that are made once for each key, and freed once nothing holds them. */
export class SharedValues<T extends { free(): void }> {
  readonly #entries = new Map<string, { value: T; holds: number }>();
  /** In the order in which they were released. */
  readonly #unheld = new Set<string>();

  /** Up to `spares` values are kept a while longer, in case they are wanted again. */
  constructor(private readonly spares = 0) {}

  acquire(key: string, create: () => T): Lease<T> {
    const entry = this.#entries.get(key) ?? { value: create(), holds: 0 };
    this.#entries.set(key, entry);
    this.#unheld.delete(key);
    entry.holds++;
    return {
      value: entry.value,
      release: () => {
        if (--entry.holds > 0 || this.#entries.get(key) !== entry) return;
        if (this.#unheld.add(key).size > this.spares) this.#free(this.#unheld.values().next().value!);
      },
    };
  }

  #free(key: string): void {
    this.#entries.get(key)!.value.free();
    this.#entries.delete(key);
    this.#unheld.delete(key);
  }

  /** Frees everything, held or not. */
  clear(): void {
    for (const key of this.#entries.keys()) this.#free(key);
  }
}
