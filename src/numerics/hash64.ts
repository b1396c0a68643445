// TensorFlow's `Hash64`: MurmurHash64A with a seed of its own.
const SEED = 0xdecafcaffen;
const MULTIPLIER = 0xc6a4a7935bd1e995n;

const times = (value: bigint): bigint => BigInt.asUintN(64, value * MULTIPLIER);
const folded = (value: bigint): bigint => value ^ (value >> 47n);

function littleEndian(bytes: Uint8Array, from: number, to: number): bigint {
  let [low, high] = [0, 0];
  for (let i = from; i < to; i++) {
    if (i < from + 4) low |= bytes[i] << (8 * (i - from));
    else high |= bytes[i] << (8 * (i - from - 4));
  }
  return (BigInt(high >>> 0) << 32n) | BigInt(low >>> 0);
}

export function hash64(bytes: Uint8Array, seed = SEED): bigint {
  let hash = seed ^ times(BigInt(bytes.length));
  let at = 0;
  for (; at + 8 <= bytes.length; at += 8) hash = times(hash ^ times(folded(times(littleEndian(bytes, at, at + 8)))));
  if (at < bytes.length) hash = times(hash ^ littleEndian(bytes, at, bytes.length));
  return folded(times(folded(hash)));
}

export const combineHash64 = (a: bigint, b: bigint): bigint =>
  BigInt.asUintN(64, a ^ (b + 0x9e3779b97f4a7800n + (a << 10n) + (a >> 4n)));
