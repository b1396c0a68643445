// PNG images, converted between channel counts and depths as libpng does it for TensorFlow.
import { encode } from 'fast-png';
import type { ZlibOptions } from 'fflate';
import { allocateElements } from '../../core/elements.js';
import { viewOf } from '../bytes.js';
import type { Image, Poll, Samples } from './image.js';
import { readPng, type StoredPng } from './png-file.js';

/** The shares of red, green and blue in grey, out of 2^15. */
const [RED, GREEN, BLUE] = [9797, 19234, 3737];
const SRGB_GAMMA = 0.45455;

function gammaOf({ chunks }: StoredPng): number {
  if (chunks.has('sRGB')) return SRGB_GAMMA;
  const chunk = chunks.get('gAMA');
  return (chunk?.length === 4 && viewOf(chunk).getUint32(0) / 1e5) || 1;
}

/** Where the file states a gamma, the colors are mixed in linear light. */
function greyMixer(png: StoredPng, bits: number): (red: number, green: number, blue: number) => number {
  const gamma = gammaOf(png);
  const isWide = png.depth === 16;
  if (Math.abs(gamma - 1) <= 0.05) {
    const rounding = isWide ? 1 << 14 : 0;
    return (red, green, blue) => (RED * red + GREEN * green + BLUE * blue + rounding) >>> 15;
  }
  const full = isWide ? 0xffff : 0xff;
  // libpng looks up only 11 bits where it will keep only 8.
  const shift = isWide && bits === 8 ? 5 : 0;
  const last = full >> shift;
  const [toLinear, fromLinear] = [Math.round(1e5 / gamma) / 1e5, gamma].map((power) =>
    new Uint16Array(last + 1).map((_, level) => Math.round(full * (level / last) ** power)),
  );
  return (red, green, blue) => {
    if (red === green && red === blue) return red;
    const mix = RED * toLinear[red >> shift] + GREEN * toLinear[green >> shift] + BLUE * toLinear[blue >> shift];
    return fromLinear[(mix + (1 << 14)) >>> (15 + shift)];
  };
}

/** The one color that stands for no color, in an image without alpha or a palette. */
function transparentColor({ chunks, channels, palette }: StoredPng): number[] | undefined {
  const chunk = chunks.get('tRNS');
  if (palette || channels % 2 === 0 || chunk?.length !== 2 * channels) return undefined;
  return [0, 1, 2].map((c) => viewOf(chunk).getUint16(channels === 1 ? 0 : 2 * c));
}

/** `wanted` is 1, 3 or 4 channels, or 0 for the file's own. */
export function decodePng(bytes: Uint8Array, wanted: number, bits: 8 | 16, poll: Poll): Image<Samples> {
  const png = readPng(bytes, poll);
  const { height, width, depth, palette, samples: source, channels: stored } = png;
  const alphas = palette && png.chunks.get('tRNS');
  const channels = wanted || (palette ? (alphas ? 4 : 3) : stored);
  if (channels === stored && depth === bits && !palette) return { height, width, channels, samples: source };

  const samples = allocateElements(bits === 8 ? 'uint8' : 'uint16', height * width * channels);
  const full = (1 << depth) - 1;
  const stretch = depth < 8 && !palette ? 255 / full : 1;
  const [widen, narrow] = [depth < 16 && bits === 16 ? 257 : 1, depth > bits ? 8 : 0];
  const key = transparentColor(png);
  // TensorFlow fills a missing alpha channel with the file's greatest sample, even where that is 1, 3 or 15.
  const opaque = (key || alphas) && depth < 8 ? 255 : full;
  const mix = channels < 3 && (stored >= 3 || palette) ? greyMixer(png, bits) : undefined;
  const step = stored < 3 ? 0 : 1;
  for (let from = 0, to = 0; from < source.length; from += stored) {
    let red = source[from];
    let green = source[from + step];
    let blue = source[from + 2 * step];
    let alpha = stored % 2 ? opaque : source[from + stored - 1];
    if (key && red === key[0] && green === key[1] && blue === key[2]) alpha = 0;
    if (palette) {
      alpha = alphas?.[red] ?? opaque;
      blue = palette[3 * red + 2] ?? 0;
      green = palette[3 * red + 1] ?? 0;
      red = palette[3 * red] ?? 0;
    }
    samples[to++] = ((mix ? mix(red, green, blue) : red) * stretch * widen) >> narrow;
    if (channels > 2) {
      samples[to++] = (green * stretch * widen) >> narrow;
      samples[to++] = (blue * stretch * widen) >> narrow;
    }
    if (channels % 2 === 0) samples[to++] = (alpha * widen) >> narrow;
  }
  return { height, width, channels, samples };
}

/** `compression` is zlib's level, or -1 for its default. */
export function encodePng({ height, width, channels, samples }: Image<Samples>, compression = -1): Uint8Array {
  const level = (compression < 0 ? 6 : compression) as ZlibOptions['level'];
  const depth = samples instanceof Uint16Array ? 16 : 8;
  return encode({ height, width, channels, depth, data: samples }, { zlib: { level } }).slice();
}
