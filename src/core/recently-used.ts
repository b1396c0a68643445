/** Keeps the values of the keys that were asked for last. */
export class RecentlyUsed<K, V> {
  /** In order of use. */
  readonly #values = new Map<K, V>();

  constructor(
    private readonly capacity: number,
    private readonly onDrop?: (value: V) => void,
  ) {}

  /** `make` is called for a key that it does not hold. */
  get(key: K, make: () => V): V {
    const values = this.#values;
    const value = values.get(key) ?? make();
    values.delete(key);
    values.set(key, value);
    if (values.size > this.capacity) {
      const [[oldest, dropped]] = values;
      values.delete(oldest);
      this.onDrop?.(dropped);
    }
    return value;
  }
}
