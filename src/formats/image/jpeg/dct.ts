// The integer cosine transforms, with libjpeg's constants and roundings, so that every pixel equals TensorFlow's.

/** Turns the block at `from` into a square of pixels at `to`, in rows of `stride`. */
export type InverseDct = (
  coefficients: Int16Array,
  from: number,
  pixels: Uint8ClampedArray,
  to: number,
  stride: number,
) => void;

/** By output size: the weight of each frequency in the first half of the outputs. The second half mirrors it. */
// prettier-ignore
const WEIGHTS: Readonly<Record<number, Int32Array>> = {
  8: Int32Array.of(
    8192, 11363,  10703,   9633,  8192,   6437,   4433,   2260,
    8192,  9633,   4433,  -2259, -8192, -11362, -10704,  -6436,
    8192,  6437,  -4433, -11362, -8192,   2261,  10704,   9633,
    8192,  2260, -10703,  -6436,  8192,   9633,  -4433, -11363,
  ),
  4: Int32Array.of(
    16384, 20995,  15137,   7373, 0, -4926, -6270, -4176,
    16384,  8697, -15137, -17799, 0, 11893,  6270, -1730,
  ),
  2: Int32Array.of(32768, 29692, 0, -10426, 0, 6967, 0, -5906),
};

const work = new Int32Array(64);
const { imul } = Math;

/** The accurate transform, which also shrinks a block to a `size` of 4, 2 or 1. */
export function accurateInverse(quantizers: Uint16Array, size: number): InverseDct {
  if (size === 1)
    return (block, from, pixels, to) => void (pixels[to] = ((block[from] * quantizers[0] + 4) >> 3) + 128);
  const w = WEIGHTS[size];
  const columnShift = 14 - Math.log2(size);
  const rowShift = columnShift + 7;
  const [columnBias, rowBias] = [1 << (columnShift - 1), (1 << (rowShift - 1)) + (128 << rowShift)];
  return (block, from, pixels, to, stride) => {
    for (let c = 0, at = from; c < 8; c++, at++) {
      const x0 = block[at] * quantizers[c];
      const x1 = block[at + 8] * quantizers[c + 8];
      const x2 = block[at + 16] * quantizers[c + 16];
      const x3 = block[at + 24] * quantizers[c + 24];
      const x4 = block[at + 32] * quantizers[c + 32];
      const x5 = block[at + 40] * quantizers[c + 40];
      const x6 = block[at + 48] * quantizers[c + 48];
      const x7 = block[at + 56] * quantizers[c + 56];
      if (!(x1 | x2 | x3 | x4 | x5 | x6 | x7)) {
        for (let i = 0; i < size; i++) work[8 * i + c] = x0 << 2;
        continue;
      }
      for (let i = 0, k = 0; k < w.length; i++, k += 8) {
        const even = imul(x0, w[k]) + imul(x2, w[k + 2]) + imul(x4, w[k + 4]) + imul(x6, w[k + 6]) + columnBias;
        const odd = imul(x1, w[k + 1]) + imul(x3, w[k + 3]) + imul(x5, w[k + 5]) + imul(x7, w[k + 7]);
        work[8 * i + c] = (even + odd) >> columnShift;
        work[8 * (size - 1 - i) + c] = (even - odd) >> columnShift;
      }
    }
    for (let at = 0; at < 8 * size; at += 8, to += stride) {
      const x0 = work[at];
      const x1 = work[at + 1];
      const x2 = work[at + 2];
      const x3 = work[at + 3];
      const x4 = work[at + 4];
      const x5 = work[at + 5];
      const x6 = work[at + 6];
      const x7 = work[at + 7];
      for (let i = 0, k = 0; k < w.length; i++, k += 8) {
        const even = imul(x0, w[k]) + imul(x2, w[k + 2]) + imul(x4, w[k + 4]) + imul(x6, w[k + 6]) + rowBias;
        const odd = imul(x1, w[k + 1]) + imul(x3, w[k + 3]) + imul(x5, w[k + 5]) + imul(x7, w[k + 7]);
        pixels[to + i] = (even + odd) >> rowShift;
        pixels[to + size - 1 - i] = (even - odd) >> rowShift;
      }
    }
  };
}

/** Arai, Agui and Nakajima's transform of the 8 values of `work` that start at `at`, `step` apart, in place. */
function fastPass(at: number, step: number): void {
  const x0 = work[at];
  const x1 = work[at + step];
  const x2 = work[at + 2 * step];
  const x3 = work[at + 3 * step];
  const x4 = work[at + 4 * step];
  const x5 = work[at + 5 * step];
  const x6 = work[at + 6 * step];
  const x7 = work[at + 7 * step];
  const turned = (imul(x2 - x6, 362) >> 8) - x2 - x6;
  const even0 = x0 + x4 + x2 + x6;
  const even1 = x0 - x4 + turned;
  const even2 = x0 - x4 - turned;
  const even3 = x0 + x4 - x2 - x6;
  const shared = imul(x5 - x3 + x1 - x7, 473) >> 8;
  const odd0 = x1 + x7 + x5 + x3;
  const odd1 = (imul(x5 - x3, -669) >> 8) + shared - odd0;
  const odd2 = (imul(x1 + x7 - x5 - x3, 362) >> 8) - odd1;
  const odd3 = shared - (imul(x1 - x7, 277) >> 8) - odd2;
  work[at] = even0 + odd0;
  work[at + step] = even1 + odd1;
  work[at + 2 * step] = even2 + odd2;
  work[at + 3 * step] = even3 + odd3;
  work[at + 4 * step] = even3 - odd3;
  work[at + 5 * step] = even2 - odd2;
  work[at + 6 * step] = even1 - odd1;
  work[at + 7 * step] = even0 - odd0;
}

const fastScale = (frequency: number): number => (frequency ? Math.SQRT2 * Math.cos((frequency * Math.PI) / 16) : 1);

/** TensorFlow's default. Its scale factors are folded into the quantizers. */
export function fastInverse(quantizers: Uint16Array): InverseDct {
  const scales = Int32Array.from(
    quantizers,
    (quantizer, i) => (quantizer * Math.round(2 ** 14 * fastScale(i >> 3) * fastScale(i & 7)) + 2048) >> 12,
  );
  return (block, from, pixels, to, stride) => {
    for (let c = 0, at = from; c < 8; c++, at++) {
      const upper = block[at + 8] | block[at + 16] | block[at + 24];
      if (upper | block[at + 32] | block[at + 40] | block[at + 48] | block[at + 56]) {
        for (let i = c; i < 64; i += 8) work[i] = imul(block[from + i], scales[i]);
        fastPass(c, 8);
      } else {
        const level = imul(block[at], scales[c]);
        for (let i = c; i < 64; i += 8) work[i] = level;
      }
    }
    for (let at = 0; at < 64; at += 8, to += stride) {
      fastPass(at, 1);
      for (let i = 0; i < 8; i++) pixels[to + i] = (work[at + i] >> 5) + 128;
    }
  };
}

function forwardPass(values: Int32Array, at: number, step: number, shift: number): void {
  const w = WEIGHTS[8];
  for (let i = 0; i < 4; i++) {
    work[i] = values[at + i * step] + values[at + (7 - i) * step];
    work[4 + i] = values[at + i * step] - values[at + (7 - i) * step];
  }
  for (let k = 0; k < 8; k++) {
    const half = 4 * (k & 1);
    const sum = work[half] * w[k] + work[half + 1] * w[8 + k] + work[half + 2] * w[16 + k] + work[half + 3] * w[24 + k];
    values[at + k * step] = (sum + (1 << (shift - 1))) >> shift;
  }
}

/** From 64 levels around zero to 8 times their coefficients, in place. */
export function forwardDct(values: Int32Array): void {
  for (let row = 0; row < 8; row++) forwardPass(values, 8 * row, 1, 11);
  for (let column = 0; column < 8; column++) forwardPass(values, column, 8, 15);
}
