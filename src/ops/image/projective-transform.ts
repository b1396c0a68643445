// Each transform is the first eight entries of a matrix that takes output positions to input positions. All arithmetic
// is rounded to float32, because integer images truncate the result.
import { isFloat, type NumberArray } from '../../core/dtype.js';
import { withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromNumbers, numberOf, numbersOf, scalar } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { AttrsOf } from '../../kernel/registry.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked, type CheckedContext } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape, sizesIn, summandsOf } from '../nn/operands.js';
import { inside } from './resize.js';

const { fround, trunc } = Math;

type Attrs = AttrsOf<'ImageProjectiveTransformV2'>;

function reflect(position: number, size: number): number {
  const period = 2 * size;
  const folded = fround(position - period * trunc(fround(position / period)));
  if (position < 0) return fround(folded < -size ? folded + period : -folded - 1);
  return folded >= size ? fround(fround(period - folded) - 1) : folded;
}

/** TensorFlow counts the periods in units of `size - 1`. */
function wrap(position: number, size: number): number {
  if (size === 1 || (position >= 0 && position <= size - 1)) return position;
  const periods = trunc(fround(position / (size - 1)));
  return fround(position - size * (position < 0 ? periods - 1 : periods));
}

/** What each mode makes of a position along an axis. */
const FILL_MODES = new Map<string, (position: number, size: number) => number>([
  ['CONSTANT', (position) => position],
  ['NEAREST', inside],
  ['REFLECT', (position, size) => inside(reflect(position, size), size)],
  ['WRAP', (position, size) => inside(wrap(position, size), size)],
]);

const affine = (a: number, x: number, b: number, y: number, c: number): number =>
  fround(fround(fround(a * x) + fround(b * y)) + c);

/** Visits each output pixel, by the offset of its channels, with its position in its image. That is NaN at infinity. */
function forEachSource(
  { attrs, environment }: CheckedContext<Attrs>,
  [images, transforms]: readonly Tensor[],
  [batch, rows, columns, channels]: readonly number[],
  visit: (at: number, image: number, y: number, x: number) => void,
): void {
  const [, height, width] = images.shape;
  const place = FILL_MODES.get(attrs.fill_mode) ?? inside;
  for (let image = 0, at = 0; image < batch && channels; image++) {
    const m = floatsOf(transforms).subarray(transforms.shape[0] === 1 ? 0 : 8 * image);
    for (let y = 0; y < rows; y++) {
      environment.checkDeadline();
      for (let x = 0; x < columns; x++, at += channels) {
        const depth = affine(m[6], x, m[7], y, 1) || NaN;
        const sourceX = fround(affine(m[0], x, m[1], y, m[2]) / depth);
        const sourceY = fround(affine(m[3], x, m[4], y, m[5]) / depth);
        visit(at, image, place(sourceY, height), place(sourceX, width));
      }
    }
  }
}

/** Reads a channel of a pixel, or `fill` outside the image. */
type PixelReader = (image: number, y: number, x: number, c: number) => number;

function pixelReader([, height, width, channels]: readonly number[], values: NumberArray, fill: number): PixelReader {
  return (image, y, x, c) =>
    y >= 0 && y < height && x >= 0 && x < width ? values[((image * height + y) * width + x) * channels + c] : fill;
}

const roundAwayFromZero = (value: number): number => Math.sign(value) * Math.round(Math.abs(value));

function blend(a: number, b: number, position: number): number {
  const lower = Math.floor(position);
  return affine(fround(lower + 1 - position), fround(a), fround(position - lower), fround(b), 0);
}

implementShapeChecked(['ImageProjectiveTransformV2', 'ImageProjectiveTransformV3'], {
  shape({ attrs: { interpolation, fill_mode }, inputs: [images, transforms, size, fill] }) {
    if (interpolation !== 'NEAREST' && interpolation !== 'BILINEAR') {
      throw invalidArgument(`interpolation is '${interpolation}', not NEAREST or BILINEAR`);
    }
    if (!FILL_MODES.has(fill_mode)) {
      throw invalidArgument(`fill_mode is '${fill_mode}', not one of ${[...FILL_MODES.keys()].join(', ')}`);
    }
    const [batch, , , channels] = withRank(images.shape, 4, 'the images');
    expectShape(transforms, [transforms.shape?.[0] === 1 ? 1 : batch, 8], 'transforms');
    if (fill) expectShape(fill, [], 'fill_value');
    const sizes = sizesIn(size, 2, 'output_shape');
    if (sizes.includes(0)) throw invalidArgument(`output_shape must be positive, but is [${sizes.join(', ')}]`);
    return [[batch, ...sizes, channels]];
  },
  kernel(context, inputs, [shape]) {
    const [images, , , fillValue] = inputs;
    const stated = fillValue ? numberOf(fillValue, 'fill_value') : 0;
    const finite = (value: number): number => (isFloat(images.dtype) || Number.isFinite(value) ? value : 0);
    const fill = scalar(images.dtype, finite(stated));
    const channels = shape[3];
    if (context.attrs.interpolation === 'NEAREST') {
      const result = Tensor.allocate(images.dtype, shape);
      const target = summandsOf(result);
      const read = pixelReader(images.shape, summandsOf(images), summandsOf(fill)[0]);
      forEachSource(context, inputs, shape, (at, image, y, x) => {
        for (let c = 0; c < channels; c++) target[at + c] = read(image, roundAwayFromZero(y), roundAwayFromZero(x), c);
      });
      return [result];
    }
    const [outside] = numbersOf(fill);
    const target = Tensor.allocate('float32', shape).elements.fill(outside);
    const read = pixelReader(images.shape, numbersOf(images), outside);
    forEachSource(context, inputs, shape, (at, image, y, x) => {
      const top = Math.floor(y);
      const left = Math.floor(x);
      for (let c = 0; c < channels && Number.isFinite(y + x); c++) {
        const above = blend(read(image, top, left, c), read(image, top, left + 1, c), x);
        const below = blend(read(image, top + 1, left, c), read(image, top + 1, left + 1, c), x);
        target[at + c] = finite(blend(above, below, y));
      }
    });
    return [fromNumbers(images.dtype, shape, target)];
  },
});

// TensorFlow's gradient resamples by the inverse transform. That is exact only where pixels map one to one.
implementGradient(
  ['ImageProjectiveTransformV2', 'ImageProjectiveTransformV3'],
  ({ inputs: [images, transforms], attrs }, [dy]) => {
    const matrices = ops.reshape(
      emit('PadV2', [
        transforms,
        [
          [0, 0],
          [0, 1],
        ],
        1,
      ]),
      -1,
      3,
      3,
    );
    const [entries, corner] = ops.split(ops.reshape(emit('MatrixInverse', [matrices]), -1, 9), [8, 1], 1);
    return ops.related('ImageProjectiveTransformV2', [dy, ops.div(entries, corner), ops.dims(images, 1, 3)], attrs);
  },
);
