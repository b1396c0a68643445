// Memory outside the JavaScript heap, and calls into machine code, through koffi on Linux.
import { StatusError, resourceExhausted } from '../core/status.js';
import { loadKoffi, loadLibrary, type Koffi } from './koffi.js';

interface System {
  readonly koffi: Koffi;
  /** Arm kernels are built with pages of 4, 16 or 64 kB. */
  readonly pageBytes: number;
  /** Absent on x86, whose caches need no help. */
  readonly clearCache?: (start: number, end: number) => void;
  mmap(address: 0, length: number, protection: number, flags: number, file: -1, offset: 0): number;
  munmap(address: number, length: number): number;
  mprotect(address: number, length: number, protection: number): number;
  schedYield: () => void;
  madvise(address: number, length: number, advice: number): number;
  alignedAlloc(alignment: number, length: number): number;
  free(address: number): void;
  pthreadCreate(thread: BigUint64Array, attributes: 0, routine: number, argument: number): number;
  pthreadDetach(thread: bigint): number;
}

export type NativeCall = (entry: number, args: number, tile: number, thread: number) => number;

/** glibc learns from no block of 32 MB or more. */
const LARGEST_REUSED_BYTES = 31 << 20;
const LINE_BYTES = 64;
const PROTECTIONS = { writable: 0x3, executable: 0x5 };
const MAP_PRIVATE_ANONYMOUS = 0x22;
/** MADV_HUGEPAGE, MADV_POPULATE_WRITE and MADV_COLLAPSE. */
const ADVICE = { hugePages: 14, populate: 23, collapse: 25 };

export const roundUp = (value: number, unit: number): number => Math.ceil(value / unit) * unit;

const PROCESSOR_NAMES = { x64: 'x86-64', arm64: 'arm64' };

/** Comes before any other call here. */
export function requireProcessor(arch: keyof typeof PROCESSOR_NAMES): void {
  if (process.platform !== 'linux' || process.arch !== arch)
    throw new StatusError('UNAVAILABLE', `it runs only on Linux ${PROCESSOR_NAMES[arch]}`);
}

let loaded: System | undefined;

function system(): System {
  if (loaded) return loaded;
  const koffi = loadKoffi();
  const libc = loadLibrary(null);
  return (loaded = {
    koffi,
    pageBytes: libc.func<() => number>('int getpagesize()')(),
    // koffi's own addon is linked against this library.
    clearCache:
      process.arch === 'arm64'
        ? loadLibrary('libgcc_s.so.1').func('void __clear_cache(intptr_t, intptr_t)')
        : undefined,
    mmap: libc.func('intptr_t mmap(intptr_t, size_t, int, int, int, long)'),
    munmap: libc.func('int munmap(intptr_t, size_t)'),
    mprotect: libc.func('int mprotect(intptr_t, size_t, int)'),
    madvise: libc.func('int madvise(intptr_t, size_t, int)'),
    schedYield: libc.func('int sched_yield()'),
    alignedAlloc: libc.func('intptr_t aligned_alloc(size_t, size_t)'),
    free: libc.func('void free(intptr_t)'),
    pthreadCreate: libc.func('int pthread_create(void *, intptr_t, intptr_t, intptr_t)'),
    pthreadDetach: libc.func('int pthread_detach(uintptr_t)'),
  });
}

export const pageBytes = (): number => system().pageBytes;

export const noRoom = (byteLength: number): StatusError => resourceExhausted(`Cannot allocate ${byteLength} bytes`);

/**
 * glibc maps each large block afresh, and a page fault for each 4 kB of an output takes longer than computing it. Once
 * it has seen a block freed, it reuses those up to that size (see M_MMAP_THRESHOLD in mallopt(3)).
 */
export function encourageHeapReuse(): void {
  system().free(system().alignedAlloc(64, LARGEST_REUSED_BYTES));
}

/** An array's buffer never moves, once it has been asked for. */
export const addressOf = (array: ArrayBufferView): number => Number(system().koffi.address(array));

function unclearedBuffer(byteLength: number): ArrayBuffer {
  try {
    return Buffer.allocUnsafeSlow(byteLength).buffer;
  } catch {
    throw noRoom(byteLength);
  }
}

/** Bytes that start a cache line. So many that glibc reuses no block for them take huge pages. */
export function allocateUncleared(byteLength: number): Uint8Array {
  const buffer = unclearedBuffer(byteLength + LINE_BYTES);
  const address = addressOf(new Uint8Array(buffer));
  if (byteLength > LARGEST_REUSED_BYTES)
    advise(roundUp(address, pageBytes()), roundUp(byteLength, pageBytes()) - 2 * pageBytes(), 'hugePages');
  const start = roundUp(address, LINE_BYTES) - address;
  // Nothing ever writes the margins, and DLPack hands out the whole buffer.
  return new Uint8Array(buffer)
    .fill(0, 0, start)
    .fill(0, start + byteLength)
    .subarray(start, start + byteLength);
}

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

/** Makes every core fetch the code that was just written there, and not what was there before. */
export function flushInstructions(address: number, byteLength: number): void {
  system().clearCache?.(address, address + byteLength);
}

export function viewOf(address: number, byteLength: number): ArrayBuffer {
  return system().koffi.view(BigInt(address), byteLength);
}

/** A kernel that does not know the advice ignores it. */
export function advise(address: number, byteLength: number, advice: keyof typeof ADVICE): void {
  system().madvise(address, byteLength, ADVICE[advice]);
}

export function allocateOnHeap(alignment: number, byteLength: number): number {
  const address = system().alignedAlloc(alignment, byteLength);
  if (address === 0) throw noRoom(byteLength);
  return address;
}

export const freeOnHeap = (address: number): void => system().free(address);

/** Runs the machine code at `routine` on a thread that nothing waits for; or not at all, where none can be started. */
export function startThread(routine: number, argument: number): void {
  const thread = new BigUint64Array(1);
  if (system().pthreadCreate(thread, 0, routine, argument) === 0) system().pthreadDetach(thread[0]);
}

/** The machine code at `address` as a function of these C types. Each thread must make its own. */
export function nativeFunction<F>(address: number, result: string, parameters: string[]): F {
  const { koffi } = system();
  return koffi.decode(BigInt(address), koffi.proto(result, parameters));
}

export function nativeCaller(address: number): NativeCall {
  const call = nativeFunction<NativeCall>(address, 'int', ['intptr_t', 'intptr_t', 'intptr_t', 'intptr_t']);
  return Object.assign(call, { yieldCore: system().schedYield });
}
