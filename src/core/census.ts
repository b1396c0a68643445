// Counts the memory that can be reached from some values. A buffer that several share counts once.

/** An object that keeps tensors, or other memory that a model can make grow. */
export interface Holder {
  /** Tensors, typed arrays, other holders, and arrays, Maps and plain objects of those. */
  held(): unknown;
}

/** What things take of the engine's heap, roughly. A step is a node that has been made ready to run. */
export const HEAP_COST = { slot: 8, object: 64, view: 104, tensor: 320, node: 750, step: 1500 } as const;

/** Smaller buffers are counted each time that they are met, which is cheaper than remembering them. */
const MIN_SHARED_BYTES = 256;

export class Census {
  /** Of buffers. */
  bytes = 0;
  heapBytes = 0;
  visits = 0;
  readonly #pending: object[] = [];
  /** One Set has room for 2^24 entries. */
  readonly #seen = [new Set<object>()];

  constructor(
    roots: unknown,
    /** Picks the buffers that have been counted elsewhere. */
    private readonly isCounted: (buffer: object) => boolean,
  ) {
    this.#meet(roots);
    while (this.#pending.length) this.#open(this.#pending.pop()!);
  }

  #meet(value: unknown): void {
    this.visits++;
    if (typeof value !== 'object' || value === null) return;
    if (ArrayBuffer.isView(value)) {
      const { buffer } = value;
      this.heapBytes += HEAP_COST.view;
      if (buffer.byteLength < MIN_SHARED_BYTES) this.bytes += value.byteLength;
      else if (this.#isNew(buffer) && !this.isCounted(buffer)) this.bytes += buffer.byteLength;
    } else if (this.#isNew(value)) this.#pending.push(value);
  }

  #isNew(value: object): boolean {
    if (this.#seen.some((set) => set.has(value))) return false;
    if (this.#seen[0].size === 2 ** 23) this.#seen.unshift(new Set());
    this.#seen[0].add(value);
    return true;
  }

  #open(value: object): void {
    this.heapBytes += HEAP_COST.object;
    if (Array.isArray(value)) {
      this.heapBytes += HEAP_COST.slot * value.length;
      for (let i = 0; i < value.length; i++) if (!i || value[i] !== value[i - 1]) this.#meet(value[i]);
    } else if (value instanceof Map) {
      this.heapBytes += HEAP_COST.object * value.size;
      for (const item of value.values()) this.#meet(item);
    } else if ('held' in value) {
      this.heapBytes += HEAP_COST.object;
      this.#meet((value as Holder).held());
    } else if (Object.getPrototypeOf(value) === Object.prototype) {
      for (const item of Object.values(value)) this.#meet(item);
    }
  }
}
