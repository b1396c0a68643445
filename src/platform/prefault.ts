// Has another core ask for the pages of a fresh mapping. A fault for each 4 kB takes longer than packing weights there.
import { CodeSpace } from './code-space.js';
import { pageBytes, startThread } from './native.js';

/** An address that is a multiple of this leaves room for the count of pages, so the thread needs no memory of ours. */
const ADDRESS_UNIT = 2 << 20;

// prettier-ignore
const POPULATE = Uint8Array.of(
  0x89, 0xfe,                               // mov esi, edi
  0x81, 0xe6, 0xff, 0xff, 0x1f, 0x00,       // and esi, ADDRESS_UNIT - 1
  0x48, 0x29, 0xf7,                         // sub rdi, rsi
  0x48, 0xc1, 0xe6, 0x0c,                   // shl rsi, 12
  0xba, 0x17, 0x00, 0x00, 0x00,             // mov edx, MADV_POPULATE_WRITE
  0xb8, 0x1c, 0x00, 0x00, 0x00,             // mov eax, SYS_madvise
  0x0f, 0x05,                               // syscall
  0xc3,                                     // ret
);

let routine: number | undefined;

/** `address` is that of a huge page. No byte changes, so the mapping may be written, or even unmapped, meanwhile. */
export function prefault(address: number, byteLength: number): void {
  if (process.arch !== 'x64') return;
  routine ??= new CodeSpace().place(POPULATE).address;
  startThread(routine, address + Math.min(Math.floor(byteLength / pageBytes()), ADDRESS_UNIT - 1));
}
