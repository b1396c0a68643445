/** A position far past the end of any kernel. */
export const NEVER = 1 << 28;

/** The positions at which each value is read, or written. Few are ever asked about, so lists are made on demand. */
export class References {
  /** Pairs of a position and the index of the value's previous pair. Index 0 ends a chain. */
  readonly #links = [0, 0];
  readonly #latest: Int32Array;
  readonly #lists = new Map<number, number[]>();

  constructor(valueCount: number) {
    this.#latest = new Int32Array(valueCount);
  }

  /** Positions must come in order, and all before the first question. */
  add(value: number, position: number): void {
    this.#latest[value] = this.#links.push(position, this.#latest[value]) - 2;
  }

  #list(value: number): number[] {
    let list = this.#lists.get(value);
    if (list) return list;
    list = [];
    for (let link = this.#latest[value]; link !== 0; link = this.#links[link + 1]) list.push(this.#links[link]);
    this.#lists.set(value, list.reverse());
    return list;
  }

  /** The first at or after `position`, or `NEVER`. */
  next(value: number, position: number): number {
    const positions = this.#list(value);
    let low = 0;
    let high = positions.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (positions[middle] < position) low = middle + 1;
      else high = middle;
    }
    return low < positions.length ? positions[low] : NEVER;
  }

  /** 0 if there is none. */
  last(value: number): number {
    return this.#links[this.#latest[value]];
  }
}
