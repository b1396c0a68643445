// Has another core ask for the pages of a fresh mapping. A fault for each 4 kB takes longer than packing weights there.
import { CodeSpace } from './code-space.js';
import { startThread } from './native.js';

/** While a piece is faulted in, no other thread can map or protect memory. */
const PIECE_BYTES = 0x40000;
/** The count of pieces goes in the low bits of the address, so the thread needs no memory of ours. */
const MOST_PIECES = 0x1fffff;

// prettier-ignore
const POPULATE = Uint8Array.of(
  0x41, 0x89, 0xf8,                         // mov r8d, edi
  0x41, 0x81, 0xe0, 0xff, 0xff, 0x1f, 0x00, // and r8d, MOST_PIECES
  0x4c, 0x29, 0xc7,                         // sub rdi, r8
  0xbe, 0x00, 0x00, 0x04, 0x00,             // mov esi, PIECE_BYTES
  0xba, 0x17, 0x00, 0x00, 0x00,             // mov edx, MADV_POPULATE_WRITE
  0xb8, 0x1c, 0x00, 0x00, 0x00,             // piece: mov eax, SYS_madvise
  0x0f, 0x05,                               // syscall
  0x48, 0x01, 0xf7,                         // add rdi, rsi
  0x41, 0xff, 0xc8,                         // dec r8d
  0x7e, 0x04,                               // jle end
  0x85, 0xc0,                               // test eax, eax
  0x74, 0xed,                               // jz piece
  0xc3,                                     // end: ret
);

let routine: number | undefined;

/** The mapping starts with a huge page. No byte changes, so it may be written, or even unmapped, meanwhile. */
export function prefault(address: number, byteLength: number): void {
  if (process.arch !== 'x64') return;
  routine ??= new CodeSpace().place(POPULATE).address;
  startThread(routine, address + Math.min(Math.floor(byteLength / PIECE_BYTES), MOST_PIECES));
}
