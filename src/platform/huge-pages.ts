// Mappings in huge pages, which spare a call that reads megabytes of weights thousands of misses in the processor's
// table of pages.
//
// A fresh one mostly takes a tenth of a millisecond. It takes several where the kernel must compact its memory, or a
// hypervisor has taken the free ones back. There a process starts on small pages, and has them joined if it goes on.
import { advise, mapPages, roundUp, unmapPages } from './native.js';
import { prefault } from './prefault.js';

export const HUGE_PAGE_BYTES = 2 << 20;
/** What the small pages of as much memory take. */
const DEAR_PAGE_MS = 1;
/** One page may be slow only because the thread was interrupted. */
const DEAR_PAGES_TO_POSTPONE = 2;
const MAX_TRIED_BYTES = 4 * HUGE_PAGE_BYTES;

/** By the address of a mapping, how much of it, from there on, is still in small pages. */
const postponed = new Map<number, number>();
let dearPages = 0;
let mayPostpone = true;

/** Takes huge pages, one at a time, until they have proved dear. */
function tryPages(address: number, byteLength: number): void {
  const last = address + byteLength - HUGE_PAGE_BYTES;
  for (let page = address; page <= last && dearPages < DEAR_PAGES_TO_POSTPONE; page += HUGE_PAGE_BYTES) {
    const startMs = performance.now();
    advise(page, HUGE_PAGE_BYTES, 'hugePages');
    advise(page, 1, 'populate');
    if (performance.now() - startMs > DEAR_PAGE_MS) dearPages++;
  }
}

/** Only whole huge pages are used, so the block takes no more memory than its length. */
export function mapHugePages(byteLength: number): number {
  const start = mapPages(byteLength + HUGE_PAGE_BYTES);
  const address = roundUp(start, HUGE_PAGE_BYTES);
  unmapPages(start, address - start);
  unmapPages(address + byteLength, start + HUGE_PAGE_BYTES - address);
  if (mayPostpone) tryPages(address, Math.min(byteLength, MAX_TRIED_BYTES));
  if (mayPostpone && dearPages >= DEAR_PAGES_TO_POSTPONE) {
    postponed.set(address, byteLength);
    prefault(address, byteLength);
  } else {
    advise(address, byteLength, 'hugePages');
  }
  return address;
}

export function unmapHugePages(address: number, byteLength: number): void {
  postponed.delete(address);
  unmapPages(address, byteLength);
}

/**
 * Joins one postponed page, and gives true once none is left. Before Linux 6.1 this only marks its mapping, and the
 * kernel joins the pages in its own time.
 */
export function joinPostponedPage(): boolean {
  mayPostpone = false;
  const [next] = postponed;
  if (!next) return true;
  const [address, byteLength] = next;
  const last = byteLength - (byteLength % HUGE_PAGE_BYTES) - HUGE_PAGE_BYTES;
  advise(address, byteLength, 'hugePages');
  advise(address + last, HUGE_PAGE_BYTES, 'collapse');
  if (last > 0) postponed.set(address, last);
  else postponed.delete(address);
  return postponed.size === 0;
}
