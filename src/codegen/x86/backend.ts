// Runs kernels as x86-64 machine code.
import { CodeSpace } from '../../platform/code-space.js';
import { cacheSizes } from '../../platform/cores.js';
import { allocateNative, nativeCaller, type NativeCall } from '../../platform/native.js';
import type { Backend } from '../backend.js';
import { threadedBackend } from '../threaded-backend.js';
import { generateMachineCode } from './generate.js';
import { supportedTargets } from './processor.js';

/** `jmp rdi`. Through it one foreign function calls every kernel. */
const TRAMPOLINE = Uint8Array.of(0xff, 0xe7);

interface Machine {
  readonly space: CodeSpace;
  readonly trampoline: number;
  readonly call: NativeCall;
  readonly targets: readonly string[];
}

let machine: Machine | undefined;

function openMachine(): Machine {
  // It has a space of its own, because it stays for good and would keep a slab from being unmapped.
  const trampoline = new CodeSpace().place(TRAMPOLINE).address;
  const call = nativeCaller(trampoline);
  const space = new CodeSpace();
  return { space, trampoline, call, targets: supportedTargets(space, call) };
}

/** Throws, with the reason, where this machine cannot run the target. */
export function openX86Backend(name: 'avx2' | 'avx512', threads: number): Backend {
  const { space, trampoline, call, targets } = (machine ??= openMachine());
  if (!targets.includes(name)) throw new Error('the processor lacks its instructions');
  const [lanes, vectorRegisters] = name === 'avx512' ? [16, 32] : [8, 16];
  return threadedBackend(threads, {
    target: { name, lanes, vectorRegisters, hasFusedMultiplyAdd: true, ...cacheSizes() },
    allocate: allocateNative,
    compile(code) {
      const { address, free } = space.place(generateMachineCode(code, lanes));
      return { handle: address, free };
    },
    runTile: call,
    workerSetup: { kind: 'native', trampoline },
  });
}
