/** The free parts of a range of addresses. */
export class Gaps {
  /** In order of address, and never adjacent. */
  readonly #gaps: { start: number; end: number }[];

  constructor(start: number, end: number) {
    this.#gaps = [{ start, end }];
  }

  /** The lowest address at which `size` was free; undefined if there is none. */
  take(size: number): number | undefined {
    const index = this.#gaps.findIndex(({ start, end }) => end - start >= size);
    if (index < 0) return undefined;
    const gap = this.#gaps[index];
    gap.start += size;
    if (gap.start === gap.end) this.#gaps.splice(index, 1);
    return gap.start - size;
  }

  /** Gives the size of the gap that it has become part of. */
  release(address: number, size: number): number {
    const gaps = this.#gaps;
    let [start, end] = [address, address + size];
    let index = gaps.findLastIndex((gap) => gap.end <= start) + 1;
    if (gaps[index]?.start === end) end = gaps.splice(index, 1)[0].end;
    if (gaps[index - 1]?.end === start) start = gaps.splice(--index, 1)[0].start;
    gaps.splice(index, 0, { start, end });
    return end - start;
  }
}
