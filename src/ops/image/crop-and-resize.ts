// A box is [top, left, bottom, right], in fractions of the distance from the image's first pixel to its last.
import { allocateArray } from '../../core/meter.js';
import { mergeDims, sizeOf, withRank, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument, outOfRange } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromNumbers, numbersOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked, type CheckedContext } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape, sizesIn } from '../nn/operands.js';
import { resizedShape } from './resize.js';

const { fround } = Math;

/** Where one row or column of a crop lies in the image. */
interface Sample {
  /** The offsets of the pixels on each side. */
  readonly lower: number;
  readonly upper: number;
  readonly weight: number;
  /** How far it is from the box's first edge to its second, from 0 to 1. */
  readonly fraction: number;
}

interface Crops {
  readonly imageShape: Shape;
  readonly cropShape: Shape;
  readonly boxes: Tensor;
  readonly boxImages: Tensor;
  /** The spacing of samples. Its rounding decides whether the last one is still inside the image. */
  readonly spacing?: (extent: number, last: number, intervals: number) => number;
}

/** Null for the samples outside the image. */
function samplesAlong(crops: Crops, axis: 1 | 2, from: number, to: number, method: string): (Sample | null)[] {
  const { imageShape, cropShape, spacing = (extent, last, intervals) => fround(extent * last) / intervals } = crops;
  const [last, length] = [imageShape[axis] - 1, cropShape[axis]];
  const stride = sizeOf(imageShape, axis + 1);
  const step = fround(spacing(fround(to - from), last, length - 1));
  return Array.from({ length }, (_, i) => {
    const exact = fround(length > 1 ? fround(from * last) + fround(i * step) : 0.5 * fround(from + to) * last);
    if (!(exact >= 0 && exact <= last)) return null;
    const position = method === 'nearest' ? Math.round(exact) : exact;
    const [lower, upper] = [Math.floor(position) * stride, Math.ceil(position) * stride];
    return { lower, upper, weight: position % 1, fraction: length > 1 ? i / (length - 1) : 0.5 };
  });
}

/** `origin` is the offset of the image, or of one channel in it. */
type Visit = (at: number, origin: number, row: Sample, column: Sample, box: number) => void;

/** Visits each pixel of the crops that lies inside its image. */
function forEachPixel(
  { attrs, environment }: CheckedContext<{ readonly method: string }>,
  crops: Crops,
  visit: Visit,
): void {
  const [batch, , , channels] = crops.imageShape;
  const edges = floatsOf(crops.boxes);
  if (!edges.every(Number.isFinite)) throw invalidArgument('the boxes must be finite');
  let at = 0;
  numbersOf(crops.boxImages).forEach((image, box) => {
    if (image < 0 || image >= batch) throw outOfRange(`box_ind[${box}] is ${image}, not in [0, ${batch})`);
    if (!channels) return;
    const origin = image * sizeOf(crops.imageShape, 1);
    const columns = samplesAlong(crops, 2, edges[4 * box + 1], edges[4 * box + 3], attrs.method);
    for (const row of samplesAlong(crops, 1, edges[4 * box], edges[4 * box + 2], attrs.method)) {
      environment.checkDeadline();
      for (const column of columns) {
        if (row && column) visit(at, origin, row, column, box);
        at += channels;
      }
    }
  });
}

function forEachSample(context: CheckedContext<{ readonly method: string }>, crops: Crops, visit: Visit): void {
  forEachPixel(context, crops, (at, origin, row, column, box) => {
    for (let c = 0; c < crops.imageShape[3]; c++) visit(at + c, origin + c, row, column, box);
  });
}

function cropsShape(image: PartialShape, boxes: ShapeInput, boxImages: ShapeInput, size: Shape): Shape {
  const shape = resizedShape({}, image, size);
  const [count] = expectShape(boxes, [-1, 4], 'boxes');
  return shape.with(
    0,
    mergeDims(count, withRank(boxImages.shape, 1, 'box_ind')[0], 'the lengths of boxes and box_ind'),
  );
}

function checkGradient(gradient: ShapeInput, image: PartialShape, boxes: ShapeInput, boxImages: ShapeInput): Shape {
  const size = withRank(gradient.shape, 4, 'grads').slice(1, 3);
  return expectShape(gradient, cropsShape(image, boxes, boxImages, size), 'grads');
}

const between = (a: number, b: number, weight: number): number => a + (b - a) * weight;

implementShapeChecked('CropAndResize', {
  shape: ({ inputs: [image, boxes, boxImages, size] }) => [
    cropsShape(image.shape, boxes, boxImages, sizesIn(size, 2, 'crop_size')),
  ],
  kernel(context, [image, boxes, boxImages], [cropShape]) {
    const result = Tensor.allocate('float32', cropShape);
    const target = result.elements.fill(context.attrs.extrapolation_value);
    const x = numbersOf(image);
    const isNearest = context.attrs.method === 'nearest';
    const channels = cropShape[3];
    forEachPixel(context, { imageShape: image.shape, cropShape, boxes, boxImages }, (at, origin, row, column) => {
      const { lower: left, upper: right, weight: across } = column;
      const down = row.weight;
      for (let c = 0, above = origin + row.lower, below = origin + row.upper; c < channels; c++, above++, below++) {
        const top = between(x[above + left], x[above + right], across);
        const bottom = between(x[below + left], x[below + right], across);
        target[at + c] = isNearest ? x[above + left] : between(top, bottom, down);
      }
    });
    return [result];
  },
});

implementShapeChecked('CropAndResizeGradImage', {
  shape({ inputs: [gradient, boxes, boxImages, size] }) {
    const shape = sizesIn(size, 4, 'image_size');
    checkGradient(gradient, shape, boxes, boxImages);
    return [shape];
  },
  kernel(context, [gradient, boxes, boxImages], [imageShape]) {
    const dx = Tensor.allocate('float64', imageShape).elements;
    const dy = floatsOf(gradient);
    forEachSample(context, { imageShape, cropShape: gradient.shape, boxes, boxImages }, (at, origin, row, column) => {
      const top = fround(fround(1 - row.weight) * dy[at]);
      const bottom = fround(row.weight * dy[at]);
      const left = fround(1 - column.weight);
      dx[origin + row.lower + column.lower] += fround(top * left);
      dx[origin + row.lower + column.upper] += fround(top * column.weight);
      dx[origin + row.upper + column.lower] += fround(bottom * left);
      dx[origin + row.upper + column.upper] += fround(bottom * column.weight);
    });
    return [fromNumbers(context.attrs.T, imageShape, dx)];
  },
});

implementShapeChecked('CropAndResizeGradBoxes', {
  shape: ({ inputs: [gradient, image, boxes, boxImages] }) => [
    [checkGradient(gradient, image.shape, boxes, boxImages)[0], 4],
  ],
  kernel(context, [gradient, image, boxes, boxImages], [shape]) {
    const [, height, width] = image.shape;
    const sums = allocateArray(Float64Array, sizeOf(shape));
    const [x, dy] = [image, gradient].map(numbersOf);
    const spacing: Crops['spacing'] = (extent, last, intervals) => extent * fround(last / intervals);
    const crops = { imageShape: image.shape, cropShape: gradient.shape, boxes, boxImages, spacing };
    forEachSample(context, crops, (at, origin, row, column, box) => {
      const topLeft = x[origin + row.lower + column.lower];
      const topRight = x[origin + row.lower + column.upper];
      const bottomLeft = x[origin + row.upper + column.lower];
      const bottomRight = x[origin + row.upper + column.upper];
      const downward = dy[at] * (height - 1) * between(bottomLeft - topLeft, bottomRight - topRight, column.weight);
      const rightward = dy[at] * (width - 1) * between(topRight - topLeft, bottomRight - bottomLeft, row.weight);
      sums[4 * box] += downward * (1 - row.fraction);
      sums[4 * box + 1] += rightward * (1 - column.fraction);
      sums[4 * box + 2] += downward * row.fraction;
      sums[4 * box + 3] += rightward * column.fraction;
    });
    return [fromNumbers('float32', shape, sums)];
  },
});

implementGradient('CropAndResize', (call, [dy]) => {
  const [image, boxes, boxImages] = call.inputs;
  const attrs = { method: call.attrs.method, T: image.dtype };
  return ops.ifWanted(
    call,
    () => emit('CropAndResizeGradImage', [dy, boxes, boxImages, ops.dims(image)], attrs),
    // As in TensorFlow, boxes get the bilinear gradient whatever the method.
    () => emit('CropAndResizeGradBoxes', [dy, image, boxes, boxImages]),
  );
});
