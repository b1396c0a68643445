import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fromNumbers, vector } from '../../dist/core/values.js';
import { executeOp } from '../../dist/index.js';

/** The pixels of a glimpse whose first two are the whole image. */
function glimpse(noise) {
  const image = fromNumbers('float32', [1, 1, 2, 2], [0, 10, 2, 14]);
  const inputs = [image, vector('int32', [1, 500]), fromNumbers('float32', [1, 2], [0, 0])];
  const attrs = { centered: false, normalized: false, uniform_noise: false, noise };
  return executeOp('ExtractGlimpseV2', inputs, attrs)[0].toJS()[0][0];
}

for (const [noise, ranges] of [
  [
    'uniform',
    [
      [0, 14],
      [0, 14],
    ],
  ],
  [
    'gaussian',
    [
      [0, 2],
      [10, 14],
    ],
  ],
]) {
  test(`${noise} noise beyond the edge spreads over the image's values`, () => {
    const pixels = glimpse(noise);
    assert.deepEqual(pixels.slice(0, 2).flat(), [0, 10, 2, 14]);
    ranges.forEach(([low, high], channel) => {
      const fractions = pixels.slice(2).map((pixel) => (pixel[channel] - low) / (high - low));
      assert.ok(fractions.every((fraction) => fraction >= 0 && fraction <= 1));
      assert.ok(Math.min(...fractions) < 0.05 && Math.max(...fractions) > 0.95);
      assert.ok(Math.abs(fractions.reduce((a, b) => a + b) / fractions.length - 0.5) < 0.1);
    });
  });
}
