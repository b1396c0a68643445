// CRC32C by the processor's own instruction, which every processor with AVX2 has.
import type { WordSummer } from '../../formats/checksum.js';
import { CodeSpace } from '../../platform/code-space.js';
import { nativeFunction } from '../../platform/native.js';

// prettier-ignore
const SUM_WORDS = Uint8Array.of(
  0x89, 0xd0,                         // mov eax, edx
  0xf2, 0x48, 0x0f, 0x38, 0xf1, 0x07, // crc32 rax, qword [rdi]
  0x48, 0x83, 0xc7, 0x08,             // add rdi, 8
  0x48, 0xff, 0xce,                   // dec rsi
  0x75, 0xf1,                         // jnz to the crc32
  0xc3,                               // ret
);

export const hardwareSummer = (): WordSummer =>
  nativeFunction(new CodeSpace().place(SUM_WORDS).address, 'int32_t', ['const void *', 'size_t', 'int32_t']);
