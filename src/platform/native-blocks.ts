// Blocks of memory outside the JavaScript heap. All but the smallest lie in huge pages.
import { Gaps } from '../core/gaps.js';
import { HUGE_PAGE_BYTES, mapHugePages, unmapHugePages } from './huge-pages.js';
import { MAX_VIEW_BYTES } from './koffi.js';
import { allocateOnHeap, freeOnHeap, noRoom, pageBytes, roundUp, viewOf } from './native.js';

export interface NativeBlock {
  readonly address: number;
  readonly byteLength: number;
  readonly words: Int32Array;
  free(): void;
}

interface Place {
  readonly address: number;
  release(): void;
}

const ALIGNMENT = 64;
/** A model with only smaller blocks than this is not worth a huge page. */
const LEAST_IN_SLAB = 32 << 10;
const SLAB_BYTES = 8 << 20;

/** By their addresses. A slab is returned to the system with its last block. */
const slabs = new Map<number, Gaps>();

function placeInSlab(size: number): Place {
  for (const [start, gaps] of slabs) {
    const address = gaps.take(size);
    if (address === undefined) continue;
    const release = (): void => {
      if (gaps.release(address, size) < SLAB_BYTES) return;
      slabs.delete(start);
      unmapHugePages(start, SLAB_BYTES);
    };
    return { address, release };
  }
  const start = mapHugePages(SLAB_BYTES);
  slabs.set(start, new Gaps(start, start + SLAB_BYTES));
  return placeInSlab(size);
}

function placeFor(byteLength: number): Place {
  if (byteLength < LEAST_IN_SLAB) {
    const address = allocateOnHeap(ALIGNMENT, roundUp(byteLength || 1, ALIGNMENT));
    return { address, release: () => freeOnHeap(address) };
  }
  if (byteLength < HUGE_PAGE_BYTES) return placeInSlab(roundUp(byteLength, ALIGNMENT));
  const size = roundUp(byteLength, pageBytes());
  const address = mapHugePages(size);
  return { address, release: () => unmapHugePages(address, size) };
}

/** The block is 64-byte aligned, and may hold anything. Freeing it twice does nothing. */
export function allocateNative(byteLength: number): NativeBlock {
  if (!(byteLength >= 0 && byteLength <= MAX_VIEW_BYTES)) throw noRoom(byteLength);
  const { address, release } = placeFor(byteLength);
  let isFreed = false;
  let words: Int32Array | undefined;
  return {
    address,
    byteLength,
    // The engine takes a view for memory of its own, and collects garbage for it. Packed weights never need one.
    get words() {
      return (words ??= new Int32Array(viewOf(address, roundUp(byteLength || 1, 4)), 0, Math.ceil(byteLength / 4)));
    },
    free() {
      if (!isFreed) release();
      isFreed = true;
    },
  };
}
