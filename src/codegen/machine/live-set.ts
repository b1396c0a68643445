/**
 * A set of values that knows how many it has from each file.
 * Unlike `Set`, it allocates nothing as they come and go.
 */
export class LiveSet {
  readonly counts = [0, 0];
  readonly #members: Int32Array;
  /** One more than each value's index in `#members`, or 0. */
  readonly #places: Int32Array;
  #size = 0;

  constructor(private readonly files: readonly number[]) {
    this.#members = new Int32Array(files.length);
    this.#places = new Int32Array(files.length);
  }

  /** Gives whether the value is new. */
  add(value: number): boolean {
    if (this.#places[value] !== 0) return false;
    this.#members[this.#size++] = value;
    this.#places[value] = this.#size;
    this.counts[this.files[value]]++;
    return true;
  }

  /** Gives whether the value was there. */
  delete(value: number): boolean {
    const place = this.#places[value];
    if (place === 0) return false;
    const moved = this.#members[--this.#size];
    this.#members[place - 1] = moved;
    this.#places[moved] = place;
    this.#places[value] = 0;
    this.counts[this.files[value]]--;
    return true;
  }

  toArray(): number[] {
    const values = [];
    for (let i = 0; i < this.#size; i++) values.push(this.#members[i]);
    return values;
  }

  addAll(values: readonly number[]): void {
    for (let i = 0; i < values.length; i++) this.add(values[i]);
  }

  /** Gives the values that it held. */
  replace(values: readonly number[]): number[] {
    const old = this.toArray();
    for (let i = 0; i < old.length; i++) this.delete(old[i]);
    this.addAll(values);
    return old;
  }
}
