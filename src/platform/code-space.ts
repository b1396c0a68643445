// Executable memory. No page is ever writable and executable at once.
import { flushInstructions, mapPages, pageBytes, protectPages, roundUp, unmapPages, viewOf } from './native.js';

const SLAB_BYTES = 256 << 10;
const ALIGNMENT = 64;

interface Slab {
  readonly address: number;
  readonly bytes: Uint8Array;
  used: number;
  tenants: number;
}

export class CodeSpace {
  #open: Slab | undefined;

  /** No thread may run this space's code during the call, since the new code can share a page with it. */
  place(code: Uint8Array): { readonly address: number; free(): void } {
    const slab = this.#slabWithRoom(code.length);
    const offset = slab.used;
    const firstPage = offset - (offset % pageBytes());
    const span = roundUp(offset + code.length, pageBytes()) - firstPage;
    protectPages(slab.address + firstPage, span, 'writable');
    slab.bytes.set(code, offset);
    protectPages(slab.address + firstPage, span, 'executable');
    flushInstructions(slab.address + offset, code.length);
    slab.used = roundUp(offset + code.length, ALIGNMENT);
    slab.tenants++;
    return { address: slab.address + offset, free: () => this.#leave(slab) };
  }

  #slabWithRoom(byteLength: number): Slab {
    if (this.#open && this.#open.used + byteLength <= this.#open.bytes.length) return this.#open;
    const size = Math.max(SLAB_BYTES, roundUp(byteLength, pageBytes()));
    const address = mapPages(size);
    return (this.#open = { address, bytes: new Uint8Array(viewOf(address, size)), used: 0, tenants: 0 });
  }

  #leave(slab: Slab): void {
    if (--slab.tenants > 0) return;
    unmapPages(slab.address, slab.bytes.length);
    if (this.#open === slab) this.#open = undefined;
  }
}
