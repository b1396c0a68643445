// Image encoders, and the summary that holds images for TensorBoard.
import type { NumberArray } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { formatShape, sizeOf, withRank } from '../../core/shape.js';
import { internal, invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { decodeText, encodeText } from '../../core/text.js';
import { fromStrings, numberOf, numbersOf, stringOf } from '../../core/values.js';
import type { Image, Samples } from '../../formats/image/image.js';
import { encodeJpeg, type JpegSettings } from '../../formats/image/jpeg/encode.js';
import { encodePng } from '../../formats/image/png.js';
import type { Environment } from '../../kernel/context.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { encodeMessage } from '../../proto/codec.js';

/** The images in the last three dimensions of a tensor, up to `limit` of them. */
function imagesOf(tensor: Tensor, channelCounts: readonly number[], limit = Infinity): Image<Samples>[] {
  const [height, width, channels] = tensor.shape.slice(-3);
  if (!channelCounts.includes(channels))
    throw invalidArgument(`an image must have ${channelCounts.join(' or ')} channels, not ${channels}`);
  if (!height || !width) throw internal(`an image cannot be empty, but the shape is ${formatShape(tensor.shape)}`);
  const size = height * width * channels;
  return Array.from({ length: Math.min(limit, sizeOf(tensor.shape.slice(0, -3))) }, (_, i) => ({
    height,
    width,
    channels,
    samples: numbersOf(tensor).subarray(i * size, (i + 1) * size) as Samples,
  }));
}

function jpegOf(environment: Environment, tensor: Tensor, channelCounts: number[], settings: JpegSettings): Tensor {
  const { quality } = settings;
  if (quality < 0 || quality > 100) throw invalidArgument(`quality must be from 0 to 100, not ${quality}`);
  const [image] = imagesOf(tensor, channelCounts);
  return fromStrings([], [encodeJpeg(image as Image, settings, () => environment.checkDeadline())]);
}

implementShapeChecked('EncodeJpeg', {
  shape({ inputs: [image] }) {
    withRank(image.shape, 3, 'image');
    return [[]];
  },
  kernel: ({ attrs, environment }, [image]) => [
    jpegOf(environment, image, attrs.format === '' ? [1, 3] : [attrs.format === 'rgb' ? 3 : 1], {
      quality: attrs.quality,
      progressive: attrs.progressive,
      optimize: attrs.optimize_size,
      halveChroma: attrs.chroma_downsampling,
      density: { unit: attrs.density_unit, x: attrs.x_density, y: attrs.y_density },
      xmp: encodeText(attrs.xmp_metadata),
    }),
  ],
});

implementShapeChecked('EncodeJpegVariableQuality', {
  shape({ inputs: [image, quality] }) {
    withRank(image.shape, 3, 'images');
    return [withRank(quality.shape, 0, 'quality')];
  },
  kernel: ({ environment }, [image, quality]) => [
    jpegOf(environment, image, [1, 3], { quality: numberOf(quality, 'quality') }),
  ],
});

implementShapeChecked('EncodePng', {
  shape({ inputs: [{ shape }] }) {
    if (shape && shape.length < 3)
      throw invalidArgument(`image must have rank 3 or more, not shape ${formatShape(shape)}`);
    return [shape && shape.slice(0, -3)];
  },
  kernel({ attrs: { compression }, environment }, [tensor], [shape]) {
    if (compression < -1 || compression > 9)
      throw invalidArgument(`compression must be from -1 to 9, not ${compression}`);
    const files = imagesOf(tensor, [1, 2, 3, 4]).map((image) => {
      environment.checkDeadline();
      return encodePng(image, compression);
    });
    return [fromStrings(shape, files)];
  },
});

/** Stretches an image to 255, or around 128 if it has negative values. A pixel that is not finite takes `badColor`. */
function normalize(values: NumberArray, channels: number, badColor: NumberArray): Uint8Array {
  if (badColor.length < channels)
    throw invalidArgument(`bad_color has ${badColor.length} values for ${channels} channels`);
  const isBad = allocateArray(Uint8Array, values.length / channels);
  for (let i = 0; i < values.length; i++) if (!Number.isFinite(values[i])) isBad[Math.floor(i / channels)] = 1;
  let [isSigned, largest] = [false, 0];
  for (let i = 0; i < values.length; i++) {
    if (isBad[Math.floor(i / channels)]) continue;
    isSigned ||= values[i] < 0;
    largest = Math.max(largest, Math.abs(values[i]));
  }
  const scale = largest < 1e-6 ? 0 : Math.fround((isSigned ? 127 : 255) / largest);
  const offset = isSigned ? 128 : 0;
  return allocateArray(Uint8Array, values.length).map((_, i) =>
    isBad[Math.floor(i / channels)] ? badColor[i % channels] : Math.fround(Math.fround(values[i] * scale) + offset),
  );
}

implementShapeChecked('ImageSummary', {
  shape({ inputs: [tag, tensor] }) {
    withRank(tensor.shape, 4, 'tensor');
    return [withRank(tag.shape, 0, 'tag')];
  },
  kernel({ attrs: { max_images, bad_color } }, [tag, tensor]) {
    const name = `${decodeText(stringOf(tag, 'tag'))}/image`;
    const value = imagesOf(tensor, [1, 3, 4], max_images).map((image, i) => {
      const { height, width, channels } = image;
      const samples =
        tensor.dtype === 'uint8' ? image.samples : normalize(image.samples, channels, numbersOf(bad_color));
      const encoded = { height, width, colorspace: channels, encodedImageString: encodePng({ ...image, samples }) };
      return { tag: max_images > 1 ? `${name}/${i}` : name, value: { case: 'image', value: encoded } as const };
    });
    return [fromStrings([], [encodeMessage('Summary', { value })])];
  },
});
