// Memory outside the JavaScript heap, and calls into machine code, through koffi on Linux x86-64.
import { StatusError, resourceExhausted } from '../core/status.js';
import { loadKoffi, type Koffi } from './koffi.js';

interface System {
  readonly koffi: Koffi;
  mmap(address: 0, length: number, protection: number, flags: number, file: -1, offset: 0): number;
  munmap(address: number, length: number): number;
  mprotect(address: number, length: number, protection: number): number;
  madvise(address: number, length: number, advice: number): number;
  alignedAlloc(alignment: number, length: number): number;
  free(address: number): void;
}

export interface NativeBlock {
  readonly address: number;
  readonly byteLength: number;
  readonly words: Int32Array;
  free(): void;
}

export type NativeCall = (entry: number, args: number, tile: number, thread: number) => number;

export const PAGE_BYTES = 4096;
const HUGE_PAGE_BYTES = 2 << 20;
/** Smaller blocks come from the C heap, so that each does not cost a page and two system calls. */
const MIN_MAPPED_BYTES = 32 << 10;
/** Node 20 aborts when asked for a longer view. */
const MAX_BLOCK_BYTES = 2 ** 32 - 64;
const PROTECTIONS = { writable: 0x3, executable: 0x5 };
const MAP_PRIVATE_ANONYMOUS = 0x22;
const MADV_HUGEPAGE = 14;

export const roundUp = (value: number, unit: number): number => Math.ceil(value / unit) * unit;

let loaded: System | undefined;

function system(): System {
  if (loaded) return loaded;
  if (process.platform !== 'linux' || process.arch !== 'x64')
    throw new StatusError('UNAVAILABLE', 'machine code runs only on Linux x86-64');
  const koffi = loadKoffi();
  const libc = koffi.load(null);
  return (loaded = {
    koffi,
    mmap: libc.func('intptr_t mmap(intptr_t, size_t, int, int, int, long)'),
    munmap: libc.func('int munmap(intptr_t, size_t)'),
    mprotect: libc.func('int mprotect(intptr_t, size_t, int)'),
    madvise: libc.func('int madvise(intptr_t, size_t, int)'),
    alignedAlloc: libc.func('intptr_t aligned_alloc(size_t, size_t)'),
    free: libc.func('void free(intptr_t)'),
  });
}

const noRoom = (byteLength: number): StatusError => resourceExhausted(`Cannot allocate ${byteLength} bytes`);

/** Gives the address of fresh writable pages. */
export function mapPages(byteLength: number): number {
  const address = system().mmap(0, byteLength, PROTECTIONS.writable, MAP_PRIVATE_ANONYMOUS, -1, 0);
  if (address === -1) throw noRoom(byteLength);
  return address;
}

export function unmapPages(address: number, byteLength: number): void {
  if (byteLength > 0) system().munmap(address, byteLength);
}

export function protectPages(address: number, byteLength: number, as: keyof typeof PROTECTIONS): void {
  if (system().mprotect(address, byteLength, PROTECTIONS[as]) !== 0)
    throw new StatusError('PERMISSION_DENIED', `the system refuses to make memory ${as}`);
}

export function viewOf(address: number, byteLength: number): ArrayBuffer {
  return system().koffi.view(BigInt(address), byteLength);
}

/** Only whole huge pages are used, so the block takes no more memory than its length. */
function mapHugePages(byteLength: number): number {
  const start = mapPages(byteLength + HUGE_PAGE_BYTES);
  const address = roundUp(start, HUGE_PAGE_BYTES);
  unmapPages(start, address - start);
  unmapPages(address + byteLength, start + HUGE_PAGE_BYTES - address);
  system().madvise(address, byteLength, MADV_HUGEPAGE);
  return address;
}

/** The block is 64-byte aligned. Freeing it twice does nothing. */
export function allocateNative(byteLength: number): NativeBlock {
  if (!(byteLength >= 0 && byteLength <= MAX_BLOCK_BYTES)) throw noRoom(byteLength);
  const isMapped = byteLength >= MIN_MAPPED_BYTES;
  const size = roundUp(byteLength || 1, isMapped ? PAGE_BYTES : 64);
  const address = !isMapped
    ? system().alignedAlloc(64, size)
    : size < HUGE_PAGE_BYTES
      ? mapPages(size)
      : mapHugePages(size);
  if (address === 0) throw noRoom(byteLength);
  let isFreed = false;
  return {
    address,
    byteLength,
    words: new Int32Array(viewOf(address, roundUp(byteLength || 1, 4)), 0, Math.ceil(byteLength / 4)),
    free() {
      if (isFreed) return;
      isFreed = true;
      if (isMapped) unmapPages(address, size);
      else system().free(address);
    },
  };
}

/** The machine code at `address` as a function. Each thread must make its own. */
export function nativeCaller(address: number): NativeCall {
  const { koffi } = system();
  return koffi.decode(BigInt(address), koffi.proto('int', ['intptr_t', 'intptr_t', 'intptr_t', 'intptr_t']));
}
