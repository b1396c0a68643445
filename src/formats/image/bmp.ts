// Uncompressed BMP files. As in TensorFlow, 8-bit pixels are levels of grey, whatever the palette says.
import { allocateElements } from '../../core/elements.js';
import { invalidArgument } from '../../core/status.js';
import { viewOf } from '../bytes.js';
import { checkImageSize, type Image } from './image.js';

const HEADER_BYTES = 32;

/** `wanted` is 3 or 4 channels, or 0 for the file's own. */
export function decodeBmp(bytes: Uint8Array, wanted: number): Image {
  if (wanted === 1) throw invalidArgument('channels must be 0, 3 or 4 for a BMP image, not 1');
  if (bytes.length < HEADER_BYTES) throw invalidArgument('the BMP image is cut short within its header');
  const header = viewOf(bytes);
  const [start, width, signedHeight] = [10, 18, 22].map((at) => header.getInt32(at, true));
  const bits = header.getInt16(28, true);
  if (![8, 24, 32].includes(bits)) throw invalidArgument(`a BMP image must have 8, 24 or 32 bits a pixel, not ${bits}`);
  const [height, stored] = [Math.abs(signedHeight), bits / 8];
  checkImageSize('BMP', height, width, 2);
  const rowBytes = Math.ceil((width * stored) / 4) * 4;
  if (start < 0 || start + height * rowBytes !== bytes.length) {
    throw invalidArgument(
      `the BMP image has ${bytes.length} bytes, but its header calls for ${start + height * rowBytes}`,
    );
  }
  const channels = wanted || stored;
  const samples = allocateElements('uint8', height * width * channels);
  const step = stored === 1 ? 0 : 1;
  for (let y = 0, to = 0; y < height; y++) {
    let from = start + rowBytes * (signedHeight < 0 ? y : height - 1 - y);
    for (let x = 0; x < width; x++, from += stored) {
      samples[to++] = bytes[from + 2 * step];
      if (channels === 1) continue;
      samples[to++] = bytes[from + step];
      samples[to++] = bytes[from];
      if (channels === 4) samples[to++] = stored === 4 ? bytes[from + 3] : 255;
    }
  }
  return { height, width, channels, samples };
}
