// SipHash-2-4, which is TensorFlow's `StrongKeyedHash`.
import { registers, Word64 } from './word64.js';

const INITIAL = [0x736f6d6570736575n, 0x646f72616e646f6dn, 0x6c7967656e657261n, 0x7465646279746573n].map((value) =>
  Word64.of(value),
);
const [v0, v1, v2, v3, block] = registers(5);

const rotateLeft = (word: Word64, bits: number): Word64 => word.rotateRight(64 - bits);

function rounds(count: number): void {
  for (let i = 0; i < count; i++) {
    v0.add(v1);
    v2.add(v3);
    rotateLeft(v1, 13).xor(v0);
    rotateLeft(v3, 16).xor(v2);
    v2.add(v1);
    rotateLeft(v0, 32).add(v3);
    rotateLeft(v1, 17).xor(v2);
    rotateLeft(v3, 21).xor(v0);
    rotateLeft(v2, 32);
  }
}

function absorb(word: Word64): void {
  v3.xor(word);
  rounds(2);
  v0.xor(word);
}

/** The hash function of a key, which is two 64-bit integers. It sets its second argument, and returns it. */
export function sipHasher(key: ArrayLike<number | bigint>): (bytes: Uint8Array, hash: Word64) => Word64 {
  const start = INITIAL.map((word, i) => Word64.of(key[i % 2]).xor(word));
  return (bytes, hash) => {
    v0.set(start[0]);
    v1.set(start[1]);
    v2.set(start[2]);
    v3.set(start[3]);
    let at = 0;
    for (; at + 8 <= bytes.length; at += 8) absorb(block.load(bytes, at));
    absorb(block.loadTail(bytes, at).addWords(bytes.length << 24, 0));
    v2.low ^= 0xff;
    rounds(4);
    return hash.set(v0).xor(v1).xor(v2).xor(v3);
  };
}
