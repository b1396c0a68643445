// A window cut from each image. What lies beyond the image's edge is filled with zeros or noise.
import { copyRun, extractRun } from '../../core/movement.js';
import { mergeDims, sizeOf, withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, vector } from '../../core/values.js';
import { runOp } from '../../kernel/compose.js';
import type { AttrsOf } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { expectShape, sizesIn } from '../nn/operands.js';

const { fround } = Math;

type Attrs = AttrsOf<'ExtractGlimpseV2'>;

function noiseOf({ noise, uniform_noise }: Attrs): string {
  if (!noise) return uniform_noise ? 'uniform' : 'gaussian';
  if (!['uniform', 'gaussian', 'zero'].includes(noise)) {
    throw invalidArgument(`noise is '${noise}', not one of uniform, gaussian, zero`);
  }
  if (uniform_noise && noise !== 'uniform') throw invalidArgument(`noise is '${noise}', but uniform_noise is set`);
  return noise;
}

/** The first row or column. In the first version an offset always names the window's center. */
function glimpseStart(
  { normalized, centered }: Attrs,
  isV1: boolean,
  offset: number,
  image: number,
  glimpse: number,
): number {
  if (normalized) offset = fround(offset * image);
  if (centered) offset = fround((isV1 || normalized ? offset / 2 : offset) + image / 2);
  return Math.trunc(isV1 || (normalized && centered) ? fround(offset - glimpse / 2) : offset);
}

/**
 * Uniform noise spans the image's values. Gaussian noise has each channel's mean and deviation, within its range.
 * The seed is fixed, because the op is stateless.
 */
function fillWithNoise(target: Float32Array, image: Tensor, isUniform: boolean, seed: number): void {
  const draw = isUniform ? 'StatelessRandomUniform' : 'StatelessRandomNormal';
  const noise = floatsOf(runOp(draw, [vector('int32', [target.length]), vector('int32', [seed, 0])])[0]);
  const groups = isUniform ? 1 : image.shape[2];
  for (let group = 0; group < groups; group++) {
    const values = floatsOf(image).filter((_, i) => i % groups === group);
    let [min, max, mean, variance] = [Infinity, -Infinity, 0, 0];
    for (const value of values) {
      min = Math.min(min, value);
      max = Math.max(max, value);
      mean += value / values.length;
    }
    for (const value of values) variance += (value - mean) ** 2 / values.length;
    const [center, spread] = isUniform ? [min, max - min] : [mean, Math.sqrt(variance)];
    for (let i = group; i < target.length; i += groups)
      target[i] = Math.max(min, Math.min(center + spread * noise[i], max));
  }
}

for (const name of ['ExtractGlimpse', 'ExtractGlimpseV2'] as const) {
  implementShapeChecked(name, {
    shape({ attrs, inputs: [images, size, offsets] }) {
      noiseOf(attrs);
      const [batch, , , channels] = withRank(images.shape, 4, 'the input');
      const [count] = expectShape(offsets, [-1, 2], 'offsets');
      return [[mergeDims(batch, count, 'the numbers of images and offsets'), ...sizesIn(size, 2, 'size'), channels]];
    },
    kernel({ attrs }, [images, , offsets], [shape]) {
      const [batch, height, width, channels] = images.shape;
      const [, rows, columns] = shape;
      const result = Tensor.allocate('float32', shape);
      const [imageSize, glimpseSize] = [sizeOf(images.shape, 1), sizeOf(shape, 1)];
      const noise = noiseOf(attrs);
      for (let b = 0; b < batch && imageSize && glimpseSize; b++) {
        const image = extractRun(images, b * imageSize, images.shape.slice(1));
        const [top, left] = [1, 2].map((axis) =>
          glimpseStart(
            attrs,
            name === 'ExtractGlimpse',
            floatsOf(offsets)[2 * b + axis - 1],
            images.shape[axis],
            shape[axis],
          ),
        );
        const isInside = top >= 0 && left >= 0 && top + rows <= height && left + columns <= width;
        if (!isInside && noise !== 'zero') {
          fillWithNoise(
            result.elements.subarray(b * glimpseSize, (b + 1) * glimpseSize),
            image,
            noise === 'uniform',
            b,
          );
        }
        const first = Math.max(0, left);
        const count = Math.min(width, left + columns) - first;
        for (let y = Math.max(0, top); count > 0 && y < Math.min(height, top + rows); y++) {
          const to = ((b * rows + y - top) * columns + first - left) * channels;
          copyRun(result, to, image, (y * width + first) * channels, count * channels);
        }
      }
      return [result];
    },
  });
}
