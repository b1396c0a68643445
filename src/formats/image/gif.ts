// GIF files, as TensorFlow reads them: each frame is drawn over the last, on a canvas as large as the largest frame.
import { allocateElements } from '../../core/elements.js';
import { invalidArgument, StatusError } from '../../core/status.js';
import { concatBytes } from '../../core/text.js';
import { viewOf } from '../bytes.js';
import { checkImageSize, checkPixelCount, type Image, type Poll } from './image.js';

/** The frames follow each other in `samples`. */
export interface Animation extends Image {
  readonly frames: number;
}

interface Frame {
  readonly left: number;
  readonly top: number;
  readonly width: number;
  readonly height: number;
  readonly isInterlaced: boolean;
  readonly palette: Uint8Array | undefined;
  /** The index that leaves the canvas as it is, or -1. */
  readonly transparent: number;
  readonly indices: Uint8Array;
}

const [EXTENSION, IMAGE, TRAILER, GRAPHIC_CONTROL] = [0x21, 0x2c, 0x3b, 0xf9];
const MAX_CODES = 4096;
/** The first row and the step of each pass. */
const INTERLACED_PASSES = [0, 4, 2, 1].map((first) => [first, 2 * first || 8]);

const damaged = (problem: string): StatusError => invalidArgument(`the GIF image is damaged: ${problem}`);

/** LZW. Every code stands for a run of earlier output, so the dictionary holds only positions. */
function decompress(data: Uint8Array, rootBits: number, size: number): Uint8Array {
  if (rootBits > 8) throw damaged(`its codes start at ${rootBits} bits`);
  if (size > data.length * MAX_CODES) throw damaged('a frame has too little data for its size');
  const output = allocateElements('uint8', size);
  const [starts, lengths] = [new Int32Array(MAX_CODES), new Int32Array(MAX_CODES)];
  const clear = 1 << rootBits;
  let [bits, next, previousLength] = [rootBits + 1, clear + 2, 0];
  for (let position = 0, at = 0; at < size;) {
    const byte = position >>> 3;
    const code = ((data[byte] | (data[byte + 1] << 8) | (data[byte + 2] << 16)) >> (position & 7)) & ((1 << bits) - 1);
    position += bits;
    if (position > 8 * data.length || code === clear + 1) throw damaged('a frame ends early');
    if (code === clear) {
      [bits, next, previousLength] = [rootBits + 1, clear + 2, 0];
      continue;
    }
    if (previousLength && next < MAX_CODES) {
      starts[next] = at - previousLength;
      lengths[next++] = previousLength + 1;
    }
    if (code >= next) throw damaged('a code is not in the dictionary');
    if (next >= 1 << bits && bits < 12) bits++;
    previousLength = code < clear ? 1 : Math.min(lengths[code], size - at);
    if (code < clear) output[at++] = code;
    else for (let from = starts[code], end = at + previousLength; at < end;) output[at++] = output[from++];
  }
  return output;
}

function* readFrames(bytes: Uint8Array): Generator<Frame> {
  let at = 0;
  const take = (length: number): Uint8Array => {
    if (at + length > bytes.length) throw invalidArgument('the GIF image is cut short');
    return bytes.subarray(at, (at += length));
  };
  const takePalette = (flags: number): Uint8Array | undefined => (flags & 0x80 ? take(6 << (flags & 7)) : undefined);
  const takeBlocks = (): Uint8Array => {
    const blocks: Uint8Array[] = [];
    for (let [length] = take(1); length; [length] = take(1)) blocks.push(take(length));
    return concatBytes(blocks);
  };
  const sharedPalette = takePalette(take(13)[10]);
  let control: Uint8Array | undefined;
  for (let [kind] = take(1); kind !== TRAILER; [kind] = take(1)) {
    if (kind === EXTENSION) {
      const [[label], content] = [take(1), takeBlocks()];
      if (label === GRAPHIC_CONTROL) control ??= content;
      continue;
    }
    if (kind !== IMAGE) throw damaged(`a block starts with byte ${kind}`);
    const descriptor = take(9);
    const [left, top, width, height] = [0, 2, 4, 6].map((offset) => viewOf(descriptor).getUint16(offset, true));
    checkImageSize('GIF', height, width);
    const palette = takePalette(descriptor[8]) ?? sharedPalette;
    const [rootBits] = take(1);
    const indices = decompress(takeBlocks(), rootBits, width * height);
    const transparent = control?.length === 4 && control[0] & 1 ? control[3] : -1;
    yield { left, top, width, height, isInterlaced: (descriptor[8] & 0x40) > 0, palette, transparent, indices };
    control = undefined;
  }
}

function draw(frame: Frame, { samples, width, height }: Image): void {
  const { palette, indices, transparent, left, top } = frame;
  if (!palette) throw damaged('a frame has no palette');
  const columns = Math.min(frame.width, width - left);
  let from = 0;
  for (const [first, step] of frame.isInterlaced ? INTERLACED_PASSES : [[0, 1]]) {
    for (let y = first; y < frame.height; y += step, from += frame.width) {
      if (top + y >= height) continue;
      for (let x = 0, to = 3 * ((top + y) * width + left); x < columns; x++, to += 3) {
        const index = indices[from + x];
        if (3 * index >= palette.length) throw damaged(`color ${index} is not in its palette`);
        if (index === transparent) continue;
        samples[to] = palette[3 * index];
        samples[to + 1] = palette[3 * index + 1];
        samples[to + 2] = palette[3 * index + 2];
      }
    }
  }
}

export function decodeGif(bytes: Uint8Array, maxFrames: number, poll: Poll): Animation {
  const frames: Frame[] = [];
  let [height, width] = [0, 0];
  try {
    for (const frame of readFrames(bytes)) {
      poll();
      [height, width] = [Math.max(height, frame.height), Math.max(width, frame.width)];
      if (frames.length < maxFrames) frames.push(frame);
      checkPixelCount('GIF', frames.length * height * width);
    }
  } catch (error) {
    // TensorFlow keeps the frames that come before a fault.
    if (!frames.length || !(error instanceof StatusError) || error.code !== 'INVALID_ARGUMENT') throw error;
  }
  if (!frames.length) throw invalidArgument('the GIF image has no frames');
  const size = height * width * 3;
  const samples = allocateElements('uint8', frames.length * size);
  frames.forEach((frame, i) => {
    poll();
    if (i) samples.copyWithin(i * size, (i - 1) * size, i * size);
    draw(frame, { height, width, channels: 3, samples: samples.subarray(i * size) });
  });
  return { frames: frames.length, height, width, channels: 3, samples };
}
