// TensorFlow's `Hash64`, which is MurmurHash64A with a seed of its own, and its two ways to combine hashes.
import { Word64 } from './word64.js';

const SEED = Word64.of(0xdecafcaffen);
const MULTIPLIER = Word64.of(0xc6a4a7935bd1e995n);
const block = new Word64();

/** Sets `hash`, and returns it. */
export function hash64(bytes: Uint8Array, hash = new Word64()): Word64 {
  hash.setWords(0, bytes.length).multiply(MULTIPLIER).xor(SEED);
  let at = 0;
  for (; at + 8 <= bytes.length; at += 8) {
    hash.xor(block.load(bytes, at).multiply(MULTIPLIER).fold().multiply(MULTIPLIER)).multiply(MULTIPLIER);
  }
  if (at < bytes.length) hash.xor(block.loadTail(bytes, at)).multiply(MULTIPLIER);
  return hash.fold().multiply(MULTIPLIER).fold();
}

export const combineHash64 = (a: bigint, b: bigint): bigint =>
  BigInt.asUintN(64, a ^ (b + 0x9e3779b97f4a7800n + (a << 10n) + (a >> 4n)));

/** `FingerprintCat64`: changes `hash` to stand for itself followed by `next`. */
export function appendFingerprint(hash: Word64, next: Word64): Word64 {
  block.set(next).multiply(MULTIPLIER).fold().multiply(MULTIPLIER);
  return hash.xor(MULTIPLIER).xor(block).multiply(MULTIPLIER).fold().multiply(MULTIPLIER).fold();
}
