// The one WebAssembly memory that all threads share, and its allocator.
import { Gaps } from '../../core/gaps.js';
import { resourceExhausted } from '../../core/status.js';
import type { Block } from '../backend.js';
import { MAX_PAGES, PAGE_BYTES } from './binary.js';

/**
 * No block lies below this. So an offset up to it can be left to the instruction, which does not wrap as a sum does:
 * the rest of the address cannot be negative.
 */
export const FIRST_ADDRESS = 1 << 20;
/** The heap's first word counts the changes that the other threads must catch up with. */
export const GENERATION = 0;

const ALIGNMENT = 64;
const LIMIT = MAX_PAGES * PAGE_BYTES;
/** Growing interrupts every thread, and pages cost nothing until they are touched. */
const GROWTH_BYTES = 16 << 20;

export class Heap {
  readonly memory = new WebAssembly.Memory({ initial: FIRST_ADDRESS / PAGE_BYTES, maximum: MAX_PAGES, shared: true });
  readonly #header = new Int32Array(this.memory.buffer, 0, 1);
  readonly #gaps = new Gaps(FIRST_ADDRESS, LIMIT);

  announceChange(): void {
    this.#header[GENERATION]++;
  }

  allocate(byteLength: number): Block {
    const size = Math.ceil((byteLength || 1) / ALIGNMENT) * ALIGNMENT;
    const address = byteLength >= 0 ? this.#gaps.take(size) : undefined;
    if (address === undefined || !this.#reach(address + size)) {
      if (address !== undefined) this.#gaps.release(address, size);
      throw resourceExhausted(`Cannot allocate ${byteLength} bytes in WebAssembly's memory`);
    }
    let isFreed = false;
    return {
      address,
      byteLength,
      words: new Int32Array(this.memory.buffer, address, Math.ceil(byteLength / 4)),
      free: () => {
        if (!isFreed) this.#gaps.release(address, size);
        isFreed = true;
      },
    };
  }

  #reach(end: number): boolean {
    const { byteLength } = this.memory.buffer;
    if (end <= byteLength) return true;
    try {
      this.memory.grow((Math.ceil(end / GROWTH_BYTES) * GROWTH_BYTES - byteLength) / PAGE_BYTES);
    } catch {
      return false;
    }
    this.announceChange();
    return true;
  }
}
