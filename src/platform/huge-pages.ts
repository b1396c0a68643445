// Mappings in huge pages, which spare a call that reads megabytes of weights thousands of misses in the processor's
// table of pages.
//
// A fresh one mostly takes a tenth of a millisecond. It takes several where the kernel must compact its memory, or a
// hypervisor has taken the free ones back. There a process starts on small pages, and has them joined if it goes on.
import type { Task } from '../core/task.js';
import { advise, mapPages, roundUp, unmapPages } from './native.js';

export const HUGE_PAGE_BYTES = 2 << 20;
/** What the small pages of as much memory take. */
const DEAR_PAGE_MS = 1;
/** One page may be slow only because the thread was interrupted. */
const DEAR_PAGES_TO_POSTPONE = 2;
const MAX_TRIED_BYTES = 4 * HUGE_PAGE_BYTES;

/** The lengths of the mappings that are still in small pages, by their addresses. */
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
  if (mayPostpone && dearPages >= DEAR_PAGES_TO_POSTPONE) postponed.set(address, byteLength);
  else advise(address, byteLength, 'hugePages');
  return address;
}

export function unmapHugePages(address: number, byteLength: number): void {
  postponed.delete(address);
  unmapPages(address, byteLength);
}

/** Before Linux 6.1 this only marks the mappings, and the kernel joins their pages in its own time. */
export function* joinPostponedPages(): Task<void> {
  mayPostpone = false;
  for (const [address, byteLength] of postponed) {
    advise(address, byteLength, 'hugePages');
    for (let end = HUGE_PAGE_BYTES; end <= byteLength && postponed.has(address); end += HUGE_PAGE_BYTES) {
      advise(address + end - HUGE_PAGE_BYTES, HUGE_PAGE_BYTES, 'collapse');
      yield;
    }
    postponed.delete(address);
  }
}
