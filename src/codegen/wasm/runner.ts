// Kernels are kept in the shared heap, from where each thread compiles them on first sight.
import type { RunTile } from '../../platform/tile-board.js';
import { instantiate, type WasmFunction } from './binary.js';
import { GENERATION, type Heap } from './heap.js';

// A kernel's record is these words, then its constants, then its module.
const [SERIAL, CONSTANT_WORDS, MODULE_BYTES, HEADER_WORDS] = [0, 1, 2, 4];
/** A handle is a serial number above the record's address, which tells it from earlier kernels that were there. */
const ADDRESSES = 2 ** 32;
const SERIALS = 2 ** 21 - 1;
/** No kernel has this handle. */
export const CHAIN_RUNNER = 1;

let lastSerial = 0;

export function publishKernel(
  heap: Heap,
  module: Uint8Array,
  constants: readonly number[],
): { readonly handle: number; free(): void } {
  const moduleOffset = 4 * (HEADER_WORDS + constants.length);
  const { address, words, free } = heap.allocate(moduleOffset + module.length);
  words[SERIAL] = lastSerial = (lastSerial % SERIALS) + 1;
  words[CONSTANT_WORDS] = constants.length;
  words[MODULE_BYTES] = module.length;
  words.set(constants, HEADER_WORDS);
  new Uint8Array(words.buffer, address + moduleOffset).set(module);
  return {
    handle: lastSerial * ADDRESSES + address,
    free() {
      words[SERIAL] = 0;
      heap.announceChange();
      free();
    },
  };
}

/** One thread's compiled kernels. */
export class WasmRunner {
  readonly #memory: WebAssembly.Memory;
  readonly #kernels = new Map<number, { readonly run: WasmFunction; readonly constants: number }>();
  #words: Int32Array;
  #generation: number | undefined;

  constructor(memory: WebAssembly.Memory) {
    this.#memory = memory;
    this.#words = new Int32Array(memory.buffer);
  }

  readonly runTile: RunTile = (handle, args, tile, thread) => {
    if (this.#words[GENERATION] !== this.#generation) this.#catchUp();
    if (handle === CHAIN_RUNNER) return this.#runChain(args, tile, thread);
    const { run, constants } = this.#kernels.get(handle) ?? this.#compile(handle);
    return run(args, tile, thread, constants);
  };

  /** The table is as `Engine.chainRunner` says, in entries of two words. A handle's high word is never zero. */
  #runChain(table: number, tile: number, thread: number): number {
    const words = this.#words;
    for (let at = table / 4; words[at + 1]; at += words[at + 2] / 4)
      if (!this.runTile(words[at + 1] * ADDRESSES + (words[at] >>> 0), 4 * at + 16, tile, thread)) return 0;
    return 1;
  }

  #catchUp(): void {
    // Growing by nothing makes this thread see the memory's present size.
    this.#memory.grow(0);
    const words = (this.#words = new Int32Array(this.#memory.buffer));
    this.#generation = words[GENERATION];
    for (const handle of this.#kernels.keys())
      if (words[(handle % ADDRESSES) / 4 + SERIAL] !== Math.floor(handle / ADDRESSES)) this.#kernels.delete(handle);
  }

  #compile(handle: number): { readonly run: WasmFunction; readonly constants: number } {
    const address = handle % ADDRESSES;
    const header = new Int32Array(this.#words.buffer, address, HEADER_WORDS);
    const constants = address + header.byteLength;
    const module = new Uint8Array(header.buffer, constants + 4 * header[CONSTANT_WORDS], header[MODULE_BYTES]);
    const kernel = { run: instantiate(module.slice(), this.#memory), constants };
    this.#kernels.set(handle, kernel);
    return kernel;
  }
}
