// From pixels to a JPEG frame's coefficients.
import type { Image, Poll } from '../image.js';
import { blueChromaOf, lumaOf, redChromaOf } from './color.js';
import { forwardDct } from './dct.js';
import type { Component, Frame } from './frame.js';

/** Tables K.1 and K.2, for luminance and for chrominance. */
// prettier-ignore
const STANDARD_QUANTIZERS = [
  [
    16, 11, 10, 16,  24,  40,  51,  61,   12, 12, 14, 19,  26,  58,  60,  55,
    14, 13, 16, 24,  40,  57,  69,  56,   14, 17, 22, 29,  51,  87,  80,  62,
    18, 22, 37, 56,  68, 109, 103,  77,   24, 35, 55, 64,  81, 104, 113,  92,
    49, 64, 78, 87, 103, 121, 120, 101,   72, 92, 95, 98, 112, 100, 103,  99,
  ],
  [
    17, 18, 24, 47,  99,  99,  99,  99,   18, 21, 26, 66,  99,  99,  99,  99,
    24, 26, 56, 99,  99,  99,  99,  99,   47, 66, 99, 99,  99,  99,  99,  99,
    ...new Array<number>(32).fill(99),
  ],
];

export function quantizersFor(quality: number): Uint8Array[] {
  const percent = quality < 50 ? Math.floor(5000 / Math.max(1, quality)) : 200 - 2 * quality;
  return STANDARD_QUANTIZERS.map((table) =>
    Uint8Array.from(table, (step) => Math.max(1, Math.min(255, Math.floor((step * percent + 50) / 100)))),
  );
}

function planeOf({ samples, channels }: Image, index: number): Uint8Array {
  if (channels === 1) return samples;
  const mix = [lumaOf, blueChromaOf, redChromaOf][index];
  const plane = new Uint8Array(samples.length / 3);
  for (let i = 0; i < plane.length; i++) plane[i] = mix(samples[3 * i], samples[3 * i + 1], samples[3 * i + 2]);
  return plane;
}

/** Reads a plane at its own or half its size. Its edges repeat outwards. */
function samplerOf(plane: Uint8Array, { height, width }: Image, isHalved: boolean): (y: number, x: number) => number {
  const at = (y: number, x: number): number => plane[Math.min(y, height - 1) * width + Math.min(x, width - 1)];
  if (!isHalved) return at;
  return (y, x) => {
    const top = 2 * Math.min(y, (height - 1) >> 1);
    return (at(top, 2 * x) + at(top, 2 * x + 1) + at(top + 1, 2 * x) + at(top + 1, 2 * x + 1) + 1 + (x & 1)) >> 2;
  };
}

/** A block that only fills its unit is flat, at the level of the block that is coded before it. */
function fillPadding({ coefficients, columns, rows, stride, across }: Component): void {
  for (let block = 0; 64 * block < coefficients.length; block++) {
    const column = block % stride;
    if (block >= rows * stride)
      coefficients[64 * block] = coefficients[64 * (block - stride + across - 1 - (column % across))];
    else if (column >= columns) coefficients[64 * block] = coefficients[64 * (block - 1)];
  }
}

export function quantize(image: Image, frame: Frame, quantizers: readonly Uint8Array[], poll: Poll): void {
  const values = new Int32Array(64);
  frame.components.forEach((component, index) => {
    const { coefficients, rows, columns, stride } = component;
    const sample = samplerOf(planeOf(image, index), image, component.across < frame.across);
    const steps = quantizers[component.table];
    for (let row = 0; row < rows; row++) {
      poll();
      for (let column = 0, at = 64 * row * stride; column < columns; column++, at += 64) {
        for (let i = 0; i < 64; i++) values[i] = sample(8 * row + (i >> 3), 8 * column + (i & 7)) - 128;
        forwardDct(values);
        for (let i = 0; i < 64; i++)
          coefficients[at + i] = (values[i] + (values[i] < 0 ? -4 : 4) * steps[i]) / (8 * steps[i]);
      }
    }
    fillPadding(component);
  });
}
