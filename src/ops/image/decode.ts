// Image decoders. As in TensorFlow, those for JPEG, PNG and GIF read each other's files.
import { withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { listOf, stringOf, vector } from '../../core/values.js';
import { decodeImage, requireImageFormat, type DecodeOptions, type PixelType } from '../../formats/image/decode.js';
import { imageFormatOf, type ImageFormat } from '../../formats/image/image.js';
import { jpegShape, type JpegOptions } from '../../formats/image/jpeg/decode.js';
import type { Environment } from '../../kernel/context.js';
import type { ShapeInput } from '../../kernel/definition.js';
import type { AttrsOf } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { expectShape } from '../nn/operands.js';

const INTERCHANGEABLE: readonly ImageFormat[] = ['JPEG', 'PNG', 'GIF'];

function imageShape(contents: ShapeInput, channels: number): number[] {
  withRank(contents.shape, 0, 'contents');
  if (![0, 1, 3, 4].includes(channels)) throw invalidArgument(`channels must be 0, 1, 3 or 4, not ${channels}`);
  return [-1, -1, channels || -1];
}

function decode(
  environment: Environment,
  contents: Tensor,
  formats: readonly ImageFormat[],
  options: DecodeOptions,
): Tensor {
  const bytes = stringOf(contents, 'contents');
  const format = requireImageFormat(bytes);
  if (!formats.includes(format))
    throw invalidArgument(
      `this op reads ${formats.join(', ')}, but the image is ${format}; DecodeImage reads them all`,
    );
  return decodeImage(bytes, options, () => environment.checkDeadline());
}

function onlyFrame(frames: Tensor): Tensor {
  const [count, ...shape] = frames.shape;
  if (count > 1) throw invalidArgument(`the GIF image has ${count} frames; DecodeGif and DecodeImage read animations`);
  return frames.reshaped(shape);
}

function jpegOptions(attrs: AttrsOf<'DecodeJpeg'>): JpegOptions {
  const { ratio, dct_method } = attrs;
  if (![1, 2, 4, 8].includes(ratio)) throw invalidArgument(`ratio must be 1, 2, 4 or 8, not ${ratio}`);
  if (!['', 'INTEGER_FAST', 'INTEGER_ACCURATE'].includes(dct_method as string))
    throw invalidArgument(`dct_method must be '', 'INTEGER_FAST' or 'INTEGER_ACCURATE', not '${dct_method}'`);
  const accurate = dct_method === 'INTEGER_ACCURATE';
  return {
    ratio,
    accurate,
    smooth: attrs.fancy_upscaling,
    recover: attrs.try_recover_truncated,
    leastFraction: attrs.acceptable_fraction,
  };
}

implementShapeChecked('DecodeJpeg', {
  shape: ({ attrs, inputs: [contents] }) => [imageShape(contents, attrs.channels)],
  kernel: ({ attrs, environment }, [contents]) => [
    onlyFrame(decode(environment, contents, INTERCHANGEABLE, { channels: attrs.channels, jpeg: jpegOptions(attrs) })),
  ],
});

implementShapeChecked('DecodeAndCropJpeg', {
  shape({ attrs, inputs: [contents, window] }) {
    const [, , channels] = imageShape(contents, attrs.channels);
    expectShape(window, [4], 'crop_window');
    const size = window.value ? listOf(window.value).slice(2) : [-1, -1];
    if (window.value && size.some((side) => side < 0)) throw invalidArgument('crop_window has a negative size');
    return [[...size, channels]];
  },
  kernel({ attrs, environment }, [contents, window]) {
    const [top, left, height, width] = listOf(window);
    const jpeg = { ...jpegOptions(attrs), crop: { top, left, height, width } };
    return [onlyFrame(decode(environment, contents, ['JPEG'], { channels: attrs.channels, jpeg }))];
  },
});

implementShapeChecked('ExtractJpegShape', {
  shape({ inputs: [contents] }) {
    withRank(contents.shape, 0, 'contents');
    return [[3]];
  },
  kernel: ({ attrs }, [contents]) => [vector(attrs.output_type, jpegShape(stringOf(contents, 'contents')))],
});

implementShapeChecked('DecodePng', {
  shape: ({ attrs, inputs: [contents] }) => [imageShape(contents, attrs.channels)],
  kernel: ({ attrs: { channels, dtype }, environment }, [contents]) => [
    onlyFrame(decode(environment, contents, INTERCHANGEABLE, { channels, dtype: dtype as PixelType })),
  ],
});

implementShapeChecked('DecodeGif', {
  shape: ({ inputs: [contents] }) => [[-1, ...imageShape(contents, 3)]],
  kernel: ({ environment }, [contents]) => [decode(environment, contents, INTERCHANGEABLE, { channels: 3 })],
});

implementShapeChecked('DecodeBmp', {
  shape: ({ attrs, inputs: [contents] }) => [imageShape(contents, attrs.channels)],
  kernel: ({ attrs: { channels }, environment }, [contents]) => [
    onlyFrame(decode(environment, contents, ['BMP'], { channels })),
  ],
});

implementShapeChecked('DecodeImage', {
  shape({ attrs, inputs: [contents] }) {
    const shape = imageShape(contents, attrs.channels);
    return [attrs.expand_animations ? null : shape];
  },
  kernel({ attrs: { channels, dtype, expand_animations }, environment }, [contents]) {
    const isAnimation = expand_animations && imageFormatOf(stringOf(contents, 'contents')) === 'GIF';
    const options = { channels, dtype: dtype as PixelType, maxFrames: isAnimation ? Infinity : 1 };
    const frames = decode(environment, contents, [...INTERCHANGEABLE, 'BMP'], options);
    return [isAnimation ? frames : onlyFrame(frames)];
  },
});
