import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HALF_CODECS } from '../../dist/core/half.js';

const FORMATS = { float16: { fractionBits: 10, bias: 15 }, bfloat16: { fractionBits: 7, bias: 127 } };

for (const [dtype, { fractionBits, bias }] of Object.entries(FORMATS)) {
  const { decode, encode } = HALF_CODECS[dtype];
  const infinity = (2 * bias + 1) << fractionBits;
  /** IEEE 754's definition. It takes infinity for the next power of two, as rounding does. */
  const valueOf = (bits) => {
    const [exponent, fraction] = [bits >> fractionBits, (bits % 2 ** fractionBits) / 2 ** fractionBits];
    return exponent ? (1 + fraction) * 2 ** (exponent - bias) : fraction * 2 ** (1 - bias);
  };

  test(`every finite ${dtype} decodes, and encodes back`, () => {
    for (let bits = 0; bits < infinity; bits++) {
      assert.equal(decode(bits), valueOf(bits));
      assert.equal(decode(bits | 0x8000), -valueOf(bits));
      assert.equal(encode(-valueOf(bits)), bits | 0x8000);
    }
  });

  test(`${dtype} rounds to the nearest, and ties to even`, () => {
    for (let bits = 0; bits < infinity; bits++) {
      const [low, gap] = [valueOf(bits), valueOf(bits + 1) - valueOf(bits)];
      assert.equal(encode(low + (gap * 255) / 512), bits);
      assert.equal(encode(low + gap / 2), bits + (bits & 1));
      assert.equal(encode(low + (gap * 257) / 512), bits + 1);
    }
  });

  test(`${dtype} has infinities and NaN`, () => {
    assert.deepEqual([Infinity, -Infinity, 1e300, NaN].map(encode).map(decode), [Infinity, -Infinity, Infinity, NaN]);
  });
}
