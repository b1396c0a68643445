import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Word64, remainderBy } from '../../dist/numerics/hash/word64.js';
import { seededRandom } from '../support/random.js';

test('64-bit registers agree with bigint arithmetic', () => {
  const random = seededRandom(1);
  const half = () =>
    BigInt(random.chance(0.4) ? random.pick([0, 1, 2 ** 31, 2 ** 32 - 1]) : random.int(0, 2 ** 32 - 1));
  const draw = () => (half() << 32n) | half();
  const check = (word, expected) => assert.equal(word.toBigInt(), BigInt.asUintN(64, expected));
  for (let i = 0; i < 5000; i++) {
    const [a, b, bits] = [draw(), draw(), BigInt(random.int(1, 63))];
    check(Word64.of(a).add(Word64.of(b)), a + b);
    check(Word64.of(a).multiply(Word64.of(b)), a * b);
    check(Word64.of(a).rotateRight(Number(bits)), (a >> bits) | (a << (64n - bits)));
    check(Word64.of(a).fold(), a ^ (a >> 47n));
    const divisor = (b >> bits) + 1n;
    check(remainderBy(divisor)(Word64.of(a)), a % divisor);
  }
});
