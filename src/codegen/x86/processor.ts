// Asks the processor, and the system, which vector instructions can be used.
import type { CodeSpace } from '../../platform/code-space.js';
import { allocateNative } from '../../platform/native-blocks.js';
import type { NativeCall } from '../../platform/native.js';

/** Functions with a kernel's parameters. Each writes registers to `args`. */
// prettier-ignore
const CPUID = Uint8Array.of(
  0x53,             // push rbx
  0x89, 0xd0,       // mov eax, edx: the leaf comes as the tile, and the subleaf as the thread
  0x0f, 0xa2,       // cpuid
  0x89, 0x06,       // mov [rsi], eax
  0x89, 0x5e, 0x04, // mov [rsi + 4], ebx
  0x89, 0x4e, 0x08, // mov [rsi + 8], ecx
  0x5b,             // pop rbx
  0xc3,             // ret
);
// prettier-ignore
const XGETBV = Uint8Array.of(
  0x0f, 0x01, 0xd0, // xgetbv
  0x89, 0x06,       // mov [rsi], eax
  0xc3,             // ret
);

const hasBits = (word: number, ...bits: number[]): boolean => bits.every((bit) => (word >>> bit) & 1);
const [FMA, OSXSAVE, AVX] = [12, 27, 28];
const [AVX2, AVX512F, AVX512DQ, AVX512VL] = [5, 16, 17, 31];

/** The first four letters of "AuthenticAMD". */
const AMD = 0x68747541;

export interface Processor {
  /** The best comes first. */
  readonly targets: readonly ('avx512' | 'avx2')[];
  readonly isAmd: boolean;
}

export function identifyProcessor(space: CodeSpace, call: NativeCall): Processor {
  const ask = (code: Uint8Array, leaf: number): { eax: number; ebx: number; ecx: number } => {
    const placed = space.place(code);
    const answer = allocateNative(12);
    call(placed.address, answer.address, leaf, 0);
    const [eax, ebx, ecx] = answer.words;
    answer.free();
    placed.free();
    return { eax, ebx, ecx };
  };
  const { eax: lastLeaf, ebx: vendor } = ask(CPUID, 0);
  const having = (...targets: Processor['targets']): Processor => ({ targets, isAmd: vendor === AMD });
  if (lastLeaf < 7 || !hasBits(ask(CPUID, 1).ecx, FMA, OSXSAVE, AVX)) return having();
  const features = ask(CPUID, 7).ebx;
  const savedBySystem = ask(XGETBV, 0).eax;
  if (!hasBits(features, AVX2) || !hasBits(savedBySystem, 1, 2)) return having();
  return hasBits(features, AVX512F, AVX512DQ, AVX512VL) && hasBits(savedBySystem, 5, 6, 7)
    ? having('avx512', 'avx2')
    : having('avx2');
}
