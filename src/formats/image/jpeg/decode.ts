// Decodes JPEG images to the pixels that libjpeg-turbo gives TensorFlow.
import { allocateElements } from '../../../core/elements.js';
import { invalidArgument, unimplemented } from '../../../core/status.js';
import { checkImageSize, type Image, type Poll } from '../image.js';
import { rowConverter } from './color.js';
import { allocateFrame } from './frame.js';
import { rowSourceOf, type Rendering, type Window } from './planes.js';
import { JpegReader } from './reader.js';

export interface JpegOptions extends Partial<Rendering> {
  /** Gives what there is of a file that is cut short, and grey for the rest. */
  readonly recover?: boolean;
  /** Without `recover`: the share of rows that such a file must have. The others are black. */
  readonly leastFraction?: number;
  /** In the picture as `ratio` shrinks it. */
  readonly crop?: Window;
}

/** Height, width and components, from the header alone. */
export function jpegShape(bytes: Uint8Array): number[] {
  const { height, width, samplings } = new JpegReader(bytes).header;
  return [height, width, samplings.length];
}

function checkWindow({ top, left, height, width }: Window, picture: Window): void {
  if (
    top >= 0 &&
    left >= 0 &&
    height > 0 &&
    width > 0 &&
    top + height <= picture.height &&
    left + width <= picture.width
  )
    return;
  throw invalidArgument(
    `the crop window [${top}, ${left}, ${height}, ${width}] is empty or not inside the image, ` +
      `which is ${picture.height} high and ${picture.width} wide`,
  );
}

/** `wanted` is 1 or 3 channels, or 0 for the file's own. */
export function decodeJpeg(bytes: Uint8Array, wanted: number, options: JpegOptions, poll: Poll): Image {
  const { ratio = 1, accurate = false, smooth = true, recover, leastFraction = 1 } = options;
  if (wanted === 4) throw invalidArgument('channels must be 0, 1 or 3 for a JPEG image, not 4');
  const reader = new JpegReader(bytes, recover);
  const { header, colorSpace, adobeTransform } = reader;
  const count = header.samplings.length;
  const channels = wanted || Math.min(count, 3);
  if (channels === 1 && count === 4) throw invalidArgument('a CMYK JPEG image cannot be decoded to one channel');
  checkImageSize('JPEG', header.height, header.width, count);
  const picture = { top: 0, left: 0, height: Math.ceil(header.height / ratio), width: Math.ceil(header.width / ratio) };
  const crop = options.crop ?? picture;
  checkWindow(crop, picture);

  const frame = allocateFrame(header);
  const { top, height, width } = crop;
  // Interpolation looks one subsampled row further down.
  const wholeUnits = reader.readScans(frame, Math.ceil(((top + height + 2) * ratio) / (8 * frame.down)), poll);
  if (reader.isCoarse && !recover)
    throw unimplemented('the progressive JPEG image lacks some of its scans: save it again as a whole image');
  const margin = crop.left % ((8 / ratio) * (count === 1 ? 1 : frame.across));
  const window = { ...crop, left: crop.left - margin, width: width + margin };
  const needed = channels === 1 && colorSpace !== 'RGB' ? frame.components.slice(0, 1) : frame.components;
  const sources = needed.map((component) => {
    const quantizers = reader.quantizers.get(component) ?? new Uint16Array(64);
    return rowSourceOf(frame, component, quantizers, window, { ratio, accurate, smooth }, poll);
  });
  const lag = sources.some(({ looksDown }) => looksDown) ? frame.down : 0;
  const end = wholeUnits === undefined ? Infinity : (wholeUnits * 8 * frame.down) / ratio - lag;
  const known = Math.max(0, Math.min(height, end - top));
  if (known < height && Math.fround(known / height) < leastFraction)
    throw invalidArgument(`the JPEG image is cut short after ${known} of its ${height} rows`);
  const convert = rowConverter(colorSpace, channels, adobeTransform !== undefined);
  const samples = allocateElements('uint8', height * width * channels);
  for (let y = 0; y < known; y++) {
    poll();
    const rows = sources.map(({ read }) => read(top + y));
    convert(rows, margin, new Uint8ClampedArray(samples.buffer, y * width * channels, width * channels));
  }
  return { height, width, channels, samples };
}
