// JFIF's color conversions, in 16-bit fixed point.
import type { ColorSpace } from './reader.js';

const HALF = 1 << 15;
const CHROMA_BIAS = (128 << 16) + HALF - 1;

export const lumaOf = (r: number, g: number, b: number): number => (19595 * r + 38470 * g + 7471 * b + HALF) >> 16;
export const blueChromaOf = (r: number, g: number, b: number): number =>
  (32768 * b - 11059 * r - 21709 * g + CHROMA_BIAS) >> 16;
export const redChromaOf = (r: number, g: number, b: number): number =>
  (32768 * r - 27439 * g - 5329 * b + CHROMA_BIAS) >> 16;

/** Fills `pixels` from the components' rows, starting at their sample `left`. */
export type RowConverter = (rows: readonly Uint8Array[], left: number, pixels: Uint8ClampedArray) => void;

const copyGrey: RowConverter = ([luma], left, pixels) => pixels.set(luma.subarray(left, left + pixels.length));

const mixGrey: RowConverter = ([red, green, blue], left, pixels) => {
  for (let x = left, to = 0; to < pixels.length; x++) pixels[to++] = lumaOf(red[x], green[x], blue[x]);
};

const interleave: RowConverter = ([red, green = red, blue = red], left, pixels) => {
  for (let x = left, to = 0; to < pixels.length; x++, to += 3) {
    pixels[to] = red[x];
    pixels[to + 1] = green[x];
    pixels[to + 2] = blue[x];
  }
};

const fromYCbCr: RowConverter = ([lumas, blues, reds], left, pixels) => {
  for (let x = left, to = 0; to < pixels.length; x++, to += 3) {
    const luma = lumas[x];
    const blue = blues[x] - 128;
    const red = reds[x] - 128;
    pixels[to] = luma + ((91881 * red + HALF) >> 16);
    pixels[to + 1] = luma + ((HALF - 22554 * blue - 46802 * red) >> 16);
    pixels[to + 2] = luma + ((116130 * blue + HALF) >> 16);
  }
};

/** Adobe's files hold each ink inverted. */
function fromInks(isYcck: boolean, isAdobe: boolean): RowConverter {
  const blackFlip = isAdobe ? 0 : 255;
  const colorFlip = isYcck ? 255 : blackFlip;
  return (rows, left, pixels) => {
    (isYcck ? fromYCbCr : interleave)(rows, left, pixels);
    for (let i = 0; i < pixels.length; i++)
      pixels[i] = Math.floor(((pixels[i] ^ colorFlip) * (rows[3][left + Math.floor(i / 3)] ^ blackFlip)) / 255);
  };
}

export function rowConverter(space: ColorSpace, channels: number, isAdobe: boolean): RowConverter {
  if (channels === 1) return space === 'RGB' ? mixGrey : copyGrey;
  if (space === 'CMYK' || space === 'YCCK') return fromInks(space === 'YCCK', isAdobe);
  return space === 'YCbCr' ? fromYCbCr : interleave;
}
