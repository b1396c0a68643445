/** One hold on a shared value. */
export interface Lease<T> {
  readonly value: T;
  release(): void;
}

/** Takes a lease's value, and keeps the lease to be released with others. */
export type Holder = <T>(lease: Lease<T>) => T;

export function holderOf(leases: Lease<unknown>[]): Holder {
  // One lease on a value is enough, and an unrolled loop takes thousands.
  const held = new Set<unknown>();
  return (lease) => {
    if (held.has(lease.value)) lease.release();
    else leases.push(lease);
    held.add(lease.value);
    return lease.value;
  };
}

export function releaseAll(leases: Lease<unknown>[]): void {
  for (const lease of leases.splice(0)) lease.release();
}

/** Values that are made once for each key, and freed once nothing holds them. */
export class SharedValues<T extends { free(): void }> {
  readonly #entries = new Map<string, { value: T; holds: number }>();
  /** In the order in which they were released. */
  readonly #unheld = new Set<string>();

  /** Up to `spares` values are kept a while longer, in case they are wanted again. */
  constructor(private readonly spares = 0) {}

  has(key: string): boolean {
    return this.#entries.has(key);
  }

  acquire(key: string, create: () => T): Lease<T> {
    const entry = this.#entries.get(key) ?? { value: create(), holds: 0 };
    this.#entries.set(key, entry);
    this.#unheld.delete(key);
    entry.holds++;
    return this.#lease(key, entry);
  }

  // Apart from `acquire`, so that a lease does not keep alive whatever made its value.
  #lease(key: string, entry: { value: T; holds: number }): Lease<T> {
    const release = (): void => {
      if (--entry.holds > 0 || this.#entries.get(key) !== entry) return;
      if (this.#unheld.add(key).size > this.spares) this.#free(this.#unheld.values().next().value!);
    };
    return { value: entry.value, release };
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
