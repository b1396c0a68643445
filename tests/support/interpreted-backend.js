// A back end of any vector length that interprets its kernels, and throws if one reaches outside the arrays it was lent.
import { interpret } from './ir-interpreter.js';

/** Each array has a stretch of addresses of its own, with nothing on either side. */
const SPAN_WORDS = 2 ** 28;

export function interpretedBackend(lanes) {
  const arrays = [];
  const addressOf = ({ buffer, byteOffset, byteLength }) =>
    4 * SPAN_WORDS * (arrays.push(new Int32Array(buffer, byteOffset, byteLength / 4)) - 1);
  const words = new Proxy([], {
    get: (_, word) => arrays[Math.floor(word / SPAN_WORDS)]?.[word % SPAN_WORDS],
    set: (_, word, value) => Reflect.set(arrays[Math.floor(word / SPAN_WORDS)], word % SPAN_WORDS, value),
  });
  const target = { name: `${lanes} interpreted lanes`, lanes, vectorRegisters: 32 };
  return {
    target,
    threads: 3,
    lender: { leastBytes: 512, addressOf, allocate: (byteLength) => new Uint8Array(byteLength).fill(0xfe) },
    allocate(byteLength) {
      const own = new Int32Array(byteLength / 4);
      return { address: addressOf(own), byteLength, words: own, free() {} };
    },
    compile: (code) => ({ code, free() {} }),
    run({ code }, args, tiles) {
      for (let tile = tiles - 1; tile >= 0; tile--)
        interpret(code, target, { words, origin: 0, args, tile, thread: tile % 3 });
      return true;
    },
  };
}
