/** One hold on a shared value. */
export interface Lease<T> {
  readonly value: T;
  release(): void;
}

/** Values that are made once for each key, and freed when the last hold on them ends. */
export class SharedValues<T extends { free(): void }> {
  readonly #entries = new Map<string, { value: T; holds: number }>();

  acquire(key: string, create: () => T): Lease<T> {
    const entry = this.#entries.get(key) ?? { value: create(), holds: 0 };
    this.#entries.set(key, entry);
    entry.holds++;
    return {
      value: entry.value,
      release: () => {
        if (--entry.holds > 0 || this.#entries.get(key) !== entry) return;
        this.#entries.delete(key);
        entry.value.free();
      },
    };
  }

  /** Frees everything, held or not. */
  clear(): void {
    for (const { value } of this.#entries.values()) value.free();
    this.#entries.clear();
  }
}
