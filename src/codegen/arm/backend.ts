// Runs kernels as A64 machine code. Every processor that Linux arm64 runs Node on has NEON.
import { requireProcessor } from '../../platform/native.js';
import type { Backend } from '../backend.js';
import { CodeHost } from '../machine/backend.js';
import { LANES } from './assembler.js';
import { generateArmCode, generateTrampoline } from './generate.js';
import { VECTOR_REGISTERS } from './machine.js';

// prettier-ignore
const CHAIN_RUNNER = Uint32Array.of(
  0xa9bd7bfd, // stp x29, x30, [sp, -48]!
  0x910003fd, // mov x29, sp
  0xa9010fe2, // stp x2, x3, [sp, 16]
  0xa9402420, // link: ldp x0, x9, [x1]
  0x8b090029, // add x9, x1, x9
  0xf90013e9, // str x9, [sp, 32]
  0x91004021, // add x1, x1, 16
  0xa9410fe2, // ldp x2, x3, [sp, 16]
  0xd63f0000, // blr x0
  0x34000080, // cbz w0, end
  0xf94013e1, // ldr x1, [sp, 32]
  0xf9400029, // ldr x9, [x1]
  0xb5fffee9, // cbnz x9, link
  0xa8c37bfd, // end: ldp x29, x30, [sp], 48
  0xd65f03c0, // ret
);

let host: CodeHost | undefined;

/** Throws, with the reason, where this machine cannot run the target. */
export function openArmBackend(threads: number): Backend {
  requireProcessor('arm64');
  host ??= new CodeHost(generateTrampoline(), new Uint8Array(CHAIN_RUNNER.buffer));
  return host.openBackend({ name: 'neon', lanes: LANES, vectorRegisters: VECTOR_REGISTERS }, generateArmCode, threads);
}
