// Nearest-neighbour and bilinear resizing. Coordinates are rounded to float32 at each step, as TensorFlow's are,
// because that decides which pixel a position on a boundary reads.
import type { DType } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { withRank, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { fromNumbers, numbersOf } from '../../core/values.js';
import type { ShapeContext } from '../../kernel/definition.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { sizesIn, summandsOf } from '../nn/operands.js';

const { fround } = Math;

export interface ResizeAttrs {
  readonly align_corners?: boolean;
  readonly half_pixel_centers?: boolean;
}

/** Output position `i` is `source[lower[i]] + (source[upper[i]] - source[lower[i]]) * weight[i]`. */
export interface ResizeSources {
  readonly lower: Int32Array;
  readonly upper: Int32Array;
  readonly weight: Float32Array;
}

/** The nearest position on an axis of `size` pixels. */
export const inside = (position: number, size: number): number => Math.max(0, Math.min(position, size - 1));

/** Source pixels for each output pixel. */
export const resizeScale = (attrs: ResizeAttrs, input: number, output: number): number =>
  fround(attrs.align_corners && input > 1 && output > 1 ? (input - 1) / (output - 1) : input / output);

/** Where an output pixel lies among the source pixels. */
export const sourceCoordinate = (attrs: ResizeAttrs, position: number, scale: number): number =>
  attrs.half_pixel_centers ? fround(fround((position + 0.5) * scale) - 0.5) : fround(position * scale);

/** What each position along one axis reads. For `nearest`, both indices are the same and the weight is 0. */
export function resizeSources(
  method: 'nearest' | 'bilinear',
  attrs: ResizeAttrs,
  input: number,
  output: number,
): ResizeSources {
  const scale = resizeScale(attrs, input, output);
  const [lower, upper, weight] = [
    allocateArray(Int32Array, output),
    allocateArray(Int32Array, output),
    allocateArray(Float32Array, output),
  ];
  for (let i = 0; i < output; i++) {
    if (method === 'nearest') {
      const source = fround((attrs.half_pixel_centers ? i + 0.5 : i) * scale);
      lower[i] = upper[i] = inside(attrs.align_corners ? Math.round(source) : Math.floor(source), input);
    } else {
      const source = sourceCoordinate(attrs, i, scale);
      lower[i] = inside(Math.floor(source), input);
      upper[i] = inside(Math.ceil(source), input);
      weight[i] = source - Math.floor(source);
    }
  }
  return { lower, upper, weight };
}

/** The shape of `images` at another height and width. */
export function resizedShape(attrs: ResizeAttrs, images: PartialShape, [height, width]: Shape): Shape {
  const [batch, rows, columns, channels] = withRank(images, 4, 'the images');
  if (attrs.align_corners && attrs.half_pixel_centers) {
    throw invalidArgument('align_corners and half_pixel_centers cannot both be set');
  }
  if (height === 0 || width === 0) throw invalidArgument(`the size must be positive, but is [${height}, ${width}]`);
  if (rows === 0 || columns === 0) throw invalidArgument('the images must have at least one pixel');
  return [batch, height, width, channels];
}

export const resizeShape = ({ attrs, inputs: [images, size] }: ShapeContext<ResizeAttrs>): Shape[] => [
  resizedShape(attrs, images.shape, sizesIn(size, 2, 'the size')),
];

/** Visits each pixel of the resized images, with the offsets of its channels there and in the source. */
function forEachNearest(
  attrs: ResizeAttrs,
  source: Shape,
  resized: Shape,
  visit: (to: number, from: number) => void,
): void {
  const [batch, height, width, channels] = source;
  if (!batch || !channels) return;
  const [rows, columns] = [1, 2].map((axis) => resizeSources('nearest', attrs, source[axis], resized[axis]).lower);
  for (let image = 0, to = 0; image < batch; image++) {
    for (const row of rows) {
      const start = (image * height + row) * width;
      for (let x = 0; x < columns.length; x++, to += channels) visit(to, (start + columns[x]) * channels);
    }
  }
}

implementShapeChecked('ResizeNearestNeighbor', {
  shape: resizeShape,
  kernel({ attrs }, [images], [shape]) {
    const result = Tensor.allocate(images.dtype, shape);
    const [source, target] = [images, result].map(summandsOf);
    const channels = shape[3];
    forEachNearest(attrs, images.shape, shape, (to, from) => {
      for (let c = 0; c < channels; c++) target[to + c] = source[from + c];
    });
    return [result];
  },
});

implementShapeChecked('ResizeNearestNeighborGrad', {
  shape: resizeShape,
  kernel({ attrs }, [gradient], [shape]) {
    const result = Tensor.allocate(gradient.dtype, shape);
    const [dy, dx] = [gradient, result].map(summandsOf);
    const channels = shape[3];
    forEachNearest(attrs, shape, gradient.shape, (to, from) => {
      for (let c = 0; c < channels; c++) dx[from + c] += dy[to + c];
    });
    return [result];
  },
});

export function resizeBilinear(attrs: ResizeAttrs, images: Tensor, shape: Shape, dtype: DType): Tensor {
  const [batch, height, width, channels] = images.shape;
  const source = numbersOf(images);
  if (!images.size || (height === shape[1] && width === shape[2])) return fromNumbers(dtype, shape, source);
  const result = Tensor.allocate(dtype, shape);
  const target = numbersOf(result);
  const rows = resizeSources('bilinear', attrs, height, shape[1]);
  const columns = resizeSources('bilinear', attrs, width, shape[2]);
  for (let image = 0, to = 0; image < batch; image++) {
    for (let y = 0; y < shape[1]; y++) {
      const above = (image * height + rows.lower[y]) * width * channels;
      const below = (image * height + rows.upper[y]) * width * channels;
      for (let x = 0; x < shape[2]; x++) {
        const weight = columns.weight[x];
        let left = columns.lower[x] * channels;
        let right = columns.upper[x] * channels;
        for (let c = 0; c < channels; c++, left++, right++) {
          const top = source[above + left] + (source[above + right] - source[above + left]) * weight;
          const bottom = source[below + left] + (source[below + right] - source[below + left]) * weight;
          target[to++] = top + (bottom - top) * rows.weight[y];
        }
      }
    }
  }
  return result;
}

implementShapeChecked('ResizeBilinear', {
  shape: resizeShape,
  kernel: ({ attrs }, [images], [shape]) => [resizeBilinear(attrs, images, shape, 'float32')],
});

for (const [op, transposed] of [
  ['ResizeNearestNeighbor', 'ResizeNearestNeighborGrad'],
  ['ResizeNearestNeighborGrad', 'ResizeNearestNeighbor'],
] as const) {
  implementGradient(op, ({ inputs: [x], attrs }, [dy]) => ops.related(transposed, [dy, ops.dims(x, 1, 3)], attrs));
}
