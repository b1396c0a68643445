// What the image codecs share.
import { overLimit } from '../../core/limits.js';
import { currentLimits } from '../../core/meter.js';
import { invalidArgument } from '../../core/status.js';
import { hasMagic } from '../bytes.js';

export type Samples = Uint8Array | Uint16Array;

/** Rows from the top, with the channels of each pixel side by side. */
export interface Image<S extends Samples = Uint8Array> {
  readonly height: number;
  readonly width: number;
  readonly channels: number;
  readonly samples: S;
}

/** Called now and then during long work, which it ends by throwing. */
export type Poll = () => void;

export type ImageFormat = 'JPEG' | 'PNG' | 'GIF' | 'BMP';

const MAGIC = { JPEG: '\xff\xd8\xff', PNG: '\x89PNG\r\n\x1a\n', GIF: 'GIF8', BMP: 'BM' } as const;

export const imageFormatOf = (bytes: Uint8Array): ImageFormat | undefined =>
  (Object.keys(MAGIC) as ImageFormat[]).find((format) => hasMagic(bytes, MAGIC[format]));

/** TensorFlow's limit on the pixels of a PNG, and on the samples of a JPEG. */
const MAX_SIZE = 2 ** 29;

export function checkImageSize(format: ImageFormat, height: number, width: number, depth = 1): void {
  if (height < 1 || width < 1) throw invalidArgument(`a ${format} image cannot be ${width} by ${height} pixels`);
  if (height * width * depth >= MAX_SIZE)
    throw invalidArgument(`a ${format} image of ${width} by ${height} pixels is too large for any limits.imagePixels`);
  checkPixelCount(format, height * width);
}

export function checkPixelCount(format: ImageFormat, count: number): void {
  const limits = currentLimits();
  if (count > limits.imagePixels) throw overLimit(`a ${format} image has ${count} pixels`, 'imagePixels', limits);
}
