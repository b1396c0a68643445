// Resizes that filter the rows and then the columns, and their gradients, which apply the same filters transposed.
import { range, sizeOf, withRank, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { fromNumbers, numbersOf } from '../../core/values.js';
import type { Environment } from '../../kernel/context.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked, type CheckedContext } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape } from '../nn/operands.js';
import { filtersOf, isGradient, samplingKernel, type FilterSource } from './resize-filters.js';
import { resizedShape, resizeShape, type ResizeAttrs } from './resize.js';

function filterAxis(
  images: Tensor,
  axis: number,
  size: number,
  filters: FilterSource,
  isForward: boolean,
  environment: Environment,
): Tensor {
  const result = Tensor.allocate('float64', images.shape.with(axis, size));
  const [source, target] = [images, result].map(numbersOf);
  const length = images.shape[axis];
  const [outer, inner] = [sizeOf(images.shape, 0, axis), sizeOf(images.shape, axis + 1)];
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
  { op, environment }: CheckedContext<unknown>,
  [images, , ...placement]: readonly Tensor[],
  [shape]: readonly Shape[],
): Tensor[] {
  const [{ dtype }] = op.outputs;
  if (!images.size) return [Tensor.allocate(dtype, shape)];
  const filters = filtersOf(op, placement);
  const result = [1, 2].reduce(
    (partial, axis) => filterAxis(partial, axis, shape[axis], filters, !isGradient(op), environment),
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

implementShapeChecked(['ResizeArea', 'ResizeBicubic'], { shape: resizeShape, kernel: resample });
implementShapeChecked(['ResizeBicubicGrad', 'ResizeBilinearGrad'], {
  shape: ({ attrs, inputs }) => originalShape(attrs, inputs),
  kernel: resample,
});

for (const name of ['ScaleAndTranslate', 'ScaleAndTranslateGrad'] as const) {
  implementShapeChecked(name, {
    shape(context) {
      const { attrs, inputs } = context;
      samplingKernel(attrs.kernel_type);
      expectShape(inputs[2], [2], 'scale');
      expectShape(inputs[3], [2], 'translation');
      return name === 'ScaleAndTranslate' ? resizeShape({ ...context, attrs: {} }) : originalShape({}, inputs);
    },
    kernel: resample,
  });
}

for (const op of ['ResizeBilinear', 'ResizeBicubic', 'ScaleAndTranslate'] as const) {
  implementGradient(op, ({ inputs: [x, , ...placement], attrs }, [dy]) => {
    const original = op === 'ScaleAndTranslate' ? ops.cast(x, 'float32') : ops.widen(x);
    return [ops.cast(ops.related(`${op}Grad`, [dy, original, ...placement], attrs)[0], x.dtype)];
  });
  implementGradient(`${op}Grad`, ({ inputs: [dy, , ...placement], attrs }, [dz]) =>
    ops.related(op, [dz, ops.dims(dy, 1, 3), ...placement], attrs),
  );
}
