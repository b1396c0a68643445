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

let summer: WordSummer | undefined;
let host: CodeHost | undefined;
let processor: Processor | undefined;

/** Throws, with the reason, where this machine cannot run the target. */
export function openX86Backend(name: 'avx2' | 'avx512', threads: number): Backend {
  requireProcessor('x64');
  host ??= new CodeHost(TRAMPOLINE);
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
