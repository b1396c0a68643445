// Resizes that filter the rows and then the columns, and their gradients, which apply the same filters transposed.
import type { DType } from '../../core/dtype.js';
import { range, sizeOf, withRank, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { fromNumbers, listOf, numbersOf } from '../../core/values.js';
import type { Environment } from '../../kernel/context.js';
import type { ShapeInput } from '../../kernel/definition.js';
import type { AttrsOf } from '../../kernel/registry.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked, type ShapeCheckedOp } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape } from '../nn/operands.js';
import {
  areaFilter,
  bicubicFilter,
  bilinearFilter,
  samplingKernel,
  scaledFilter,
  type Filter,
} from './resize-filters.js';
import { resizedShape, resizeShape, type ResizeAttrs } from './resize.js';

/** The filter for the rows (axis 1) or the columns (axis 2), given the sizes before and after the resize. */
type FilterSource = (axis: number, input: number, output: number) => Filter;
type Direction = 'forward' | 'backward';

function filterAxis(
  images: Tensor,
  axis: number,
  size: number,
  filters: FilterSource,
  direction: Direction,
  environment: Environment,
): Tensor {
  const result = Tensor.allocate('float64', images.shape.with(axis, size));
  const [source, target] = [images, result].map(numbersOf);
  const length = images.shape[axis];
  const [outer, inner] = [sizeOf(images.shape, 0, axis), sizeOf(images.shape, axis + 1)];
  const isForward = direction === 'forward';
  const filter = isForward ? filters(axis, length, size) : filters(axis, size, length);
  const tapsByPosition = range(isForward ? size : length).map(filter);
  for (let line = 0; line < outer; line++) {
    tapsByPosition.forEach((taps, position) => {
      if (position % 256 === 0) environment.checkDeadline();
      for (const { index, weight } of taps) {
        const from = (line * length + (isForward ? index : position)) * inner;
        const to = (line * size + (isForward ? position : index)) * inner;
        for (let i = 0; i < inner; i++) target[to + i] += source[from + i] * weight;
      }
    });
  }
  return result;
}

function resample(
  images: Tensor,
  shape: Shape,
  dtype: DType,
  filters: FilterSource,
  direction: Direction,
  environment: Environment,
): Tensor[] {
  if (!images.size) return [Tensor.allocate(dtype, shape)];
  const result = [1, 2].reduce(
    (partial, axis) => filterAxis(partial, axis, shape[axis], filters, direction, environment),
    images,
  );
  return [fromNumbers(dtype, shape, numbersOf(result))];
}

function originalShape(attrs: ResizeAttrs, [gradient, original]: readonly ShapeInput[]): Shape[] {
  const [batch, height, width, channels] = withRank(gradient.shape, 4, 'grads');
  const shape = expectShape(original, [batch, -1, -1, channels], 'original_image');
  resizedShape(attrs, shape, [height, width]);
  return [shape];
}

type SizedFilter = (attrs: ResizeAttrs, input: number, output: number) => Filter;

const resizeOp = (filter: SizedFilter, direction: Direction): ShapeCheckedOp<ResizeAttrs & { readonly T: DType }> => ({
  shape: (context) => (direction === 'forward' ? resizeShape(context) : originalShape(context.attrs, context.inputs)),
  kernel({ attrs, environment }, [images], [shape]) {
    const dtype = direction === 'forward' ? 'float32' : attrs.T;
    return resample(images, shape, dtype, (_, input, output) => filter(attrs, input, output), direction, environment);
  },
});

implementShapeChecked('ResizeArea', resizeOp(areaFilter, 'forward'));
implementShapeChecked('ResizeBicubic', resizeOp(bicubicFilter, 'forward'));
implementShapeChecked('ResizeBicubicGrad', resizeOp(bicubicFilter, 'backward'));
implementShapeChecked('ResizeBilinearGrad', resizeOp(bilinearFilter, 'backward'));

const scaleAndTranslateOp = (direction: Direction): ShapeCheckedOp<AttrsOf<'ScaleAndTranslate'>> => ({
  shape(context) {
    const { attrs, inputs } = context;
    samplingKernel(attrs.kernel_type);
    expectShape(inputs[2], [2], 'scale');
    expectShape(inputs[3], [2], 'translation');
    return direction === 'forward' ? resizeShape({ ...context, attrs: {} }) : originalShape({}, inputs);
  },
  kernel({ attrs, environment }, [images, , scale, translation], [shape]) {
    const kernel = samplingKernel(attrs.kernel_type);
    const filters: FilterSource = (axis, input) =>
      scaledFilter(kernel, attrs.antialias, input, listOf(scale)[axis - 1], listOf(translation)[axis - 1]);
    return resample(images, shape, 'float32', filters, direction, environment);
  },
});

implementShapeChecked('ScaleAndTranslate', scaleAndTranslateOp('forward'));
implementShapeChecked('ScaleAndTranslateGrad', scaleAndTranslateOp('backward'));

for (const op of ['ResizeBilinear', 'ResizeBicubic', 'ScaleAndTranslate'] as const) {
  implementGradient(op, ({ inputs: [x, , ...placement], attrs }, [dy]) => {
    const original = op === 'ScaleAndTranslate' ? ops.cast(x, 'float32') : ops.widen(x);
    return [ops.cast(ops.related(`${op}Grad`, [dy, original, ...placement], attrs)[0], x.dtype)];
  });
  implementGradient(`${op}Grad`, ({ inputs: [dy, , ...placement], attrs }, [dz]) =>
    ops.related(op, [dz, ops.dims(dy, 1, 3), ...placement], attrs),
  );
}
