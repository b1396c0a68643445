// Runs kernels as machine code, whatever the processor.
import { CodeSpace } from '../../platform/code-space.js';
import { cacheSizes } from '../../platform/cores.js';
import { joinPostponedPage } from '../../platform/huge-pages.js';
import { allocateNative } from '../../platform/native-blocks.js';
import {
  addressOf,
  allocateUncleared,
  encourageHeapReuse,
  nativeCaller,
  type NativeCall,
} from '../../platform/native.js';
import type { Backend } from '../backend.js';
import type { KernelCode, Target } from '../ir.js';
import { threadedBackend } from '../threaded-backend.js';

/** The arena stays in the caches from one run to the next, and its buffers are aligned, which repays a short copy. */
const LEAST_LENT_BYTES = 2 ** 20;

/** What the back ends of one process share. */
export class CodeHost {
  readonly space = new CodeSpace();
  readonly call: NativeCall;
  readonly #trampoline: number;
  readonly #chainRunner: number;

  /** `trampoline` jumps to its first argument. Through it one foreign function calls every kernel. */
  constructor(trampoline: Uint8Array, chainRunner: Uint8Array) {
    // These stay for good, and would keep a slab of kernels from being unmapped.
    const lasting = new CodeSpace();
    this.#trampoline = lasting.place(trampoline).address;
    this.#chainRunner = lasting.place(chainRunner).address;
    this.call = nativeCaller(this.#trampoline);
    encourageHeapReuse();
  }

  openBackend(
    vectors: Pick<Target, 'name' | 'lanes' | 'vectorRegisters' | 'prefersOneStream' | 'hasSpareAdders'>,
    generate: (code: KernelCode) => Uint8Array,
    threads: number,
  ): Backend {
    return threadedBackend(threads, {
      target: { ...vectors, hasFusedMultiplyAdd: true, ...cacheSizes() },
      allocate: allocateNative,
      lender: { leastBytes: LEAST_LENT_BYTES, addressOf, allocate: allocateUncleared },
      settle: joinPostponedPage,
      compile: (code) => {
        const { address, free } = this.space.place(generate(code));
        return { handle: address, free };
      },
      runTile: this.call,
      chainRunner: this.#chainRunner,
      workerSetup: { kind: 'native', trampoline: this.#trampoline },
    });
  }
}
