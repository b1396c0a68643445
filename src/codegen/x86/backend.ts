// Runs kernels as x86-64 machine code.
import { sumChecksumsWith, type WordSummer } from '../../formats/checksum.js';
import { requireProcessor } from '../../platform/native.js';
import type { Backend } from '../backend.js';
import { CodeHost } from '../machine/backend.js';
import { hardwareSummer } from './checksum.js';
import { generateMachineCode } from './generate.js';
import { identifyProcessor, type Processor } from './processor.js';

/** `jmp rdi` */
const TRAMPOLINE = Uint8Array.of(0xff, 0xe7);
// prettier-ignore
const CHAIN_RUNNER = Uint8Array.of(
  0x53, 0x55, 0x41, 0x54, // push rbx, rbp and r12
  0x48, 0x89, 0xf3,       // mov rbx, rsi
  0x48, 0x89, 0xd5,       // mov rbp, rdx
  0x49, 0x89, 0xcc,       // mov r12, rcx
  0x48, 0x8b, 0x3b,       // link: mov rdi, [rbx]
  0x48, 0x8d, 0x73, 0x10, // lea rsi, [rbx + 16]
  0x48, 0x03, 0x5b, 0x08, // add rbx, [rbx + 8]
  0x48, 0x89, 0xea,       // mov rdx, rbp
  0x4c, 0x89, 0xe1,       // mov rcx, r12
  0xff, 0xd7,             // call rdi
  0x85, 0xc0,             // test eax, eax
  0x74, 0x06,             // jz end
  0x48, 0x83, 0x3b, 0x00, // cmp qword [rbx], 0
  0x75, 0xe3,             // jne link
  0x41, 0x5c, 0x5d, 0x5b, // end: pop r12, rbp and rbx
  0xc3,                   // ret
);

let summer: WordSummer | undefined;
let host: CodeHost | undefined;
let processor: Processor | undefined;

/** Throws, with the reason, where this machine cannot run the target. */
export function openX86Backend(name: 'avx2' | 'avx512', threads: number): Backend {
  requireProcessor('x64');
  host ??= new CodeHost(TRAMPOLINE, CHAIN_RUNNER);
  processor ??= identifyProcessor(host.space, host.call);
  if (!processor.targets.includes(name)) throw new Error('the processor lacks its instructions');
  sumChecksumsWith((summer ??= hardwareSummer()));
  const [lanes, vectorRegisters] = name === 'avx512' ? [16, 32] : [8, 16];
  // One stream is nearly twice as quick as several on some Zen, level on others, and a third slower on Ice Lake.
  const prefersOneStream = processor.isAmd && name === 'avx512';
  // Zen has two adders beside its two multiply-add units. Using them takes more than 16 registers.
  const hasSpareAdders = processor.isAmd && name === 'avx512';
  return host.openBackend(
    { name, lanes, vectorRegisters, prefersOneStream, hasSpareAdders },
    (code) => generateMachineCode(code, lanes),
    threads,
  );
}
