// FarmHash's `Fingerprint64`, which has one recipe for each range of lengths.
import { registers, Word64, wordAt } from './word64.js';

const K0 = Word64.of(0xc3a5c85c97cb3127n);
const K1 = Word64.of(0xb492b66fbe98f273n);
const K2 = Word64.of(0x9ae16a3b2f90404fn);
const [ONE, NINE, SEED] = [1, 9, 81].map((value) => Word64.of(value));

const [a, b, c, d, x, y, z, spare, multiplier] = registers(9);
/** The two pairs of lanes that a long input runs through. */
const [v0, v1, w0, w1] = registers(4);

/** Mixes `second` into `first`. */
function mixPair(first: Word64, second: Word64): Word64 {
  first.xor(second).multiply(multiplier).fold();
  return first.xor(second).multiply(multiplier).fold().multiply(multiplier);
}

function hashUpTo3(bytes: Uint8Array, hash: Word64): Word64 {
  const { length } = bytes;
  if (!length) return hash.set(K2);
  hash.setWords(0, bytes[0] + (bytes[length >> 1] << 8)).multiply(K2);
  spare.setWords(0, length + (bytes[length - 1] << 2)).multiply(K0);
  return hash.xor(spare).fold().multiply(K2);
}

function hashUpTo7(bytes: Uint8Array, hash: Word64): Word64 {
  const head = wordAt(bytes, 0);
  hash.setWords(head >>> 29, head << 3).addWords(0, bytes.length);
  return mixPair(hash, spare.setWords(0, wordAt(bytes, bytes.length - 4)));
}

function hashUpTo16(bytes: Uint8Array, hash: Word64): Word64 {
  a.load(bytes, 0).add(K2);
  b.load(bytes, bytes.length - 8);
  hash.set(b).rotateRight(37).multiply(multiplier).add(a);
  return mixPair(hash, a.rotateRight(25).add(b).multiply(multiplier));
}

/** Mixes `a`, `b`, `c` and `d` into `hash`, and leaves the first half of the mixture in `y`. */
function mixFour(salt: Word64, hash: Word64): Word64 {
  y.set(a).add(b).rotateRight(43).add(spare.set(c).rotateRight(30)).add(d);
  return mixPair(hash.set(y), b.add(salt).rotateRight(18).add(a).add(c));
}

function hashUpTo64(bytes: Uint8Array, hash: Word64): Word64 {
  const { length } = bytes;
  a.load(bytes, 0).multiply(length <= 32 ? K1 : K2);
  b.load(bytes, 8);
  c.load(bytes, length - 8).multiply(multiplier);
  d.load(bytes, length - 16).multiply(K2);
  mixFour(K2, hash);
  if (length <= 32) return hash;
  x.set(a);
  a.load(bytes, 16).multiply(multiplier);
  b.load(bytes, 24);
  c.load(bytes, length - 32)
    .add(y)
    .multiply(multiplier);
  d.load(bytes, length - 24)
    .add(hash)
    .multiply(multiplier);
  return mixFour(x, hash);
}

/** Takes 32 bytes into a pair of lanes, which start as `a` and `b`. */
function absorbHalf(bytes: Uint8Array, at: number, first: Word64, second: Word64): void {
  a.addAt(bytes, at);
  b.add(a)
    .addAt(bytes, at + 24)
    .rotateRight(21)
    .add(a);
  a.addAt(bytes, at + 8).addAt(bytes, at + 16);
  first.set(a).addAt(bytes, at + 24);
  second.set(b).add(a.rotateRight(44));
}

/** Takes in 64 bytes. */
function absorb(bytes: Uint8Array, at: number, weight: Word64): void {
  x.add(y)
    .add(v0)
    .addAt(bytes, at + 8)
    .rotateRight(37)
    .multiply(multiplier);
  y.add(v1)
    .addAt(bytes, at + 48)
    .rotateRight(42)
    .multiply(multiplier);
  x.xor(spare.set(w1).multiply(weight));
  y.add(spare.set(v0).multiply(weight)).addAt(bytes, at + 40);
  z.add(w0).rotateRight(33).multiply(multiplier);
  a.set(v1).multiply(multiplier);
  b.set(x).add(w0);
  absorbHalf(bytes, at, v0, v1);
  a.set(z).add(w1);
  b.set(y).addAt(bytes, at + 16);
  absorbHalf(bytes, at + 32, w0, w1);
  spare.set(x);
  x.set(z);
  z.set(spare);
}

function hashLong(bytes: Uint8Array, hash: Word64): Word64 {
  const { length } = bytes;
  x.set(SEED).multiply(K2).addAt(bytes, 0);
  y.set(SEED).multiply(K1).addWords(0, 113);
  z.set(y).multiply(K2).addWords(0, 113).fold().multiply(K2);
  v0.set(v1.set(w0.set(w1.setWords(0, 0))));
  multiplier.set(K1);
  for (let at = 0; at + 64 < length; at += 64) absorb(bytes, at, ONE);
  multiplier.addWords(0, (z.low & 0xff) << 1);
  w0.addWords(0, (length - 1) & 63);
  w0.add(v0.add(w0));
  absorb(bytes, length - 64, NINE);
  hash.set(mixPair(v0, w0)).add(y.fold().multiply(K0)).add(z);
  return mixPair(hash, mixPair(v1, w1).add(x));
}

/** Sets `hash`, and returns it. */
export function fingerprint64(bytes: Uint8Array, hash = new Word64()): Word64 {
  const { length } = bytes;
  if (length < 4) return hashUpTo3(bytes, hash);
  if (length > 64) return hashLong(bytes, hash);
  multiplier.set(K2).addWords(0, 2 * length);
  if (length < 8) return hashUpTo7(bytes, hash);
  return length <= 16 ? hashUpTo16(bytes, hash) : hashUpTo64(bytes, hash);
}
