import assert from 'node:assert/strict';
import { test } from 'node:test';
import { complexFft, realFft } from '../../dist/numerics/fft.js';
import { seededRandom } from '../support/random.js';

const random = seededRandom(1);
const noise = (length) => Float64Array.from({ length }, () => random.float(-1, 1));
// More lengths than the cache holds: every radix, large prime factors, and their products.
const LENGTHS = [...Array.from({ length: 80 }, (_, i) => i + 1), 121, 134, 201, 210, 256, 257, 400];

function directTransform(data) {
  const length = data.length / 2;
  return data.map((_, slot) => {
    let sum = 0;
    for (let j = 0; j < length; j++) {
      const angle = (-2 * Math.PI * ((j * (slot >> 1)) % length)) / length;
      const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
      sum += slot % 2 ? data[2 * j] * sin + data[2 * j + 1] * cos : data[2 * j] * cos - data[2 * j + 1] * sin;
    }
    return sum;
  });
}

function assertClose(actual, expected, scale, length) {
  const wrong = actual.findIndex((value, i) => !(Math.abs(value * scale - expected[i]) < 1e-12));
  assert.equal(wrong, -1, `length ${length}`);
}

test('complex transforms equal the definition, and invert', () => {
  for (const length of LENGTHS) {
    const signal = noise(2 * length);
    const data = signal.slice();
    complexFft(length)(data);
    assertClose(data, directTransform(signal), 1, length);
    complexFft(length, true)(data);
    assertClose(data, signal, 1 / length, length);
  }
});

test('real transforms give the first half of the spectrum, and invert', () => {
  for (const length of LENGTHS) {
    const signal = noise(length);
    const bins = new Float64Array(2 * (length >> 1) + 2);
    realFft(length).forward(signal, bins);
    assertClose(bins, directTransform(Float64Array.from([...signal].flatMap((value) => [value, 0]))), 1, length);
    const samples = new Float64Array(length);
    realFft(length).inverse(bins, samples);
    assertClose(samples, signal, 1 / length, length);
  }
});
