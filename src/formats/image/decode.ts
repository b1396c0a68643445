// Decodes an image of any format that TensorFlow reads.
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { hasMagic } from '../bytes.js';
import { decodeBmp } from './bmp.js';
import { decodeGif } from './gif.js';
import { imageFormatOf, type Image, type ImageFormat, type Poll, type Samples } from './image.js';
import { decodeJpeg, type JpegOptions } from './jpeg/decode.js';
import { decodePng } from './png.js';

export type PixelType = 'uint8' | 'uint16' | 'float32';

export interface DecodeOptions {
  /** 1, 3 or 4, or 0 for the file's own. */
  readonly channels: number;
  readonly dtype?: PixelType;
  readonly maxFrames?: number;
  readonly jpeg?: JpegOptions;
}

export function requireImageFormat(bytes: Uint8Array): ImageFormat {
  const format = imageFormatOf(bytes);
  if (format) return format;
  if (!bytes.length) throw invalidArgument('the image is empty (0 bytes)');
  const found = hasMagic(bytes, 'WEBP', 8)
    ? 'WebP'
    : hasMagic(bytes, 'ftyp', 4)
      ? 'HEIC, AVIF or a video'
      : 'none of these';
  throw invalidArgument(`an image must be JPEG, PNG, GIF or BMP, but this is ${found}`);
}

function decodeFrames(bytes: Uint8Array, options: DecodeOptions, poll: Poll): Image<Samples> & { frames?: number } {
  const { channels, dtype = 'uint8', maxFrames = Infinity, jpeg = {} } = options;
  switch (requireImageFormat(bytes)) {
    case 'JPEG':
      return decodeJpeg(bytes, channels, jpeg, poll);
    case 'PNG':
      return decodePng(bytes, channels, dtype === 'uint8' ? 8 : 16, poll);
    case 'BMP':
      return decodeBmp(bytes, channels);
    case 'GIF':
      if (channels % 3) throw invalidArgument(`channels must be 0 or 3 for a GIF image, not ${channels}`);
      return decodeGif(bytes, maxFrames, poll);
  }
}

/** Gives `[frames, height, width, channels]`. Floats go from 0 to 1. */
export function decodeImage(bytes: Uint8Array, options: DecodeOptions, poll: Poll = () => {}): Tensor {
  const { dtype = 'uint8' } = options;
  const { frames = 1, height, width, channels, samples } = decodeFrames(bytes, options, poll);
  const shape = [frames, height, width, channels];
  const stored = samples instanceof Uint8Array ? 'uint8' : 'uint16';
  if (stored === dtype) return Tensor.wrap(dtype, shape, samples);
  const image = Tensor.allocate(dtype, shape);
  const { elements } = image;
  const scale = dtype === 'uint16' ? 256 : Math.fround(1 / (stored === 'uint8' ? 0xff : 0xffff));
  for (let i = 0; i < samples.length; i++) elements[i] = samples[i] * scale;
  return image;
}
