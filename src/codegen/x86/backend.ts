// Runs kernels as x86-64 machine code.
import { requireProcessor } from '../../platform/native.js';
import type { Backend } from '../backend.js';
import { CodeHost } from '../machine/backend.js';
import { generateMachineCode } from './generate.js';
import { supportedTargets } from './processor.js';

/** `jmp rdi` */
const TRAMPOLINE = Uint8Array.of(0xff, 0xe7);

let host: CodeHost | undefined;
let targets: readonly string[] | undefined;

/** Throws, with the reason, where this machine cannot run the target. */
export function openX86Backend(name: 'avx2' | 'avx512', threads: number): Backend {
  requireProcessor('x64');
  host ??= new CodeHost(TRAMPOLINE);
  targets ??= supportedTargets(host.space, host.call);
  if (!targets.includes(name)) throw new Error('the processor lacks its instructions');
  const [lanes, vectorRegisters] = name === 'avx512' ? [16, 32] : [8, 16];
  return host.openBackend({ name, lanes, vectorRegisters }, (code) => generateMachineCode(code, lanes), threads);
}
