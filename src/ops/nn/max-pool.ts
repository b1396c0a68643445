import type { DType } from '../../core/dtype.js';
import { sizeOf, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument, unimplemented } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromNumbers, listOf, numbersOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { Environment } from '../../kernel/context.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementGradient, type AttrsOf } from '../../kernel/registry.js';
import { implementShapeChecked, type ShapeCheckedOp } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape, lowestOf, summandsOf, TIE_DISTANCE } from './operands.js';
import { pooledShape, Pooling, poolInputShape } from './pooling.js';
import { channelsOf, checkExtents, isChannelsFirst, spatialPart, type PoolAttrs } from './window.js';

type MaxPoolAttrs = PoolAttrs & { readonly T: DType };

/** What the search for a maximum starts from. TensorFlow's planar pool never gives less than the lowest finite value. */
const floorOf = (dtype: DType, rank: number): number => (rank === 4 ? lowestOf(dtype) : -Infinity);

/** The number of neighbouring channels that are pooled together, which excludes pooling over space. */
function channelWindow(attrs: PoolAttrs, input: Shape): number {
  const channelsFirst = isChannelsFirst(attrs);
  const { ksize, strides } = attrs;
  checkExtents(ksize, input.length, 'ksize');
  checkExtents(strides, input.length, 'strides');
  const window = channelsOf(ksize, channelsFirst);
  if (window === 1 || input.length !== 4) return 1;
  if (ksize[0] !== 1 || strides[0] !== 1 || spatialPart(ksize, channelsFirst).some((size) => size !== 1)) {
    throw unimplemented(`a pool across channels cannot span other dimensions, but ksize is [${ksize.join(', ')}]`);
  }
  if (channelsOf(strides, channelsFirst) !== window || channelsOf(input, channelsFirst) % window > 0) {
    throw unimplemented(`a window of ${window} channels must equal its stride and divide the number of channels`);
  }
  return window;
}

function maxPoolShape(attrs: PoolAttrs, shape: PartialShape): Shape {
  const input = poolInputShape(attrs, shape);
  const window = channelWindow(attrs, input);
  if (window === 1) return pooledShape(attrs, input);
  const axis = isChannelsFirst(attrs) ? 1 : 3;
  return input.with(axis, input[axis] < 0 ? -1 : input[axis] / window);
}

/** NaN is passed over. */
function maxPool(attrs: PoolAttrs, input: Tensor, floor: number, environment: Environment): Tensor {
  const pooling = new Pooling(attrs, input.shape, environment);
  const { walk, channels } = pooling;
  const result = pooling.allocate(input.dtype, 'output');
  const x = summandsOf(pooling.operand(input));
  const y = summandsOf(result).fill(floor);
  for (let window = 0, to = 0; window < walk.windows; window++, to += channels) {
    for (let k = walk.moveTo(window) - 1; k >= 0; k--) {
      const from = walk.positions[k] * channels;
      for (let c = 0; c < channels; c++) if (x[from + c] > y[to + c]) y[to + c] = x[from + c];
    }
  }
  return pooling.result(result);
}

/** For each output, the flat index of the first maximum in its window, with the channels last. */
function findMaxima({ walk, channels }: Pooling, input: Tensor): Float64Array {
  const x = summandsOf(input);
  const indices = Tensor.allocate('float64', [walk.windows, channels]).elements;
  for (let window = 0, to = 0; window < walk.windows; window++, to += channels) {
    for (let k = 0, count = walk.moveTo(window); k < count; k++) {
      const from = walk.positions[k] * channels;
      for (let c = 0; c < channels; c++) if (k === 0 || x[from + c] > x[indices[to + c]]) indices[to + c] = from + c;
    }
  }
  return indices;
}

function gather(source: Tensor, indices: ArrayLike<number>, target: Tensor): Tensor {
  const from = summandsOf(source);
  const to = summandsOf(target);
  for (let i = 0; i < indices.length; i++) to[i] = from[indices[i]];
  return target;
}

function scatterAdd(source: Tensor, indices: ArrayLike<number>, target: Tensor): Tensor {
  const from = summandsOf(source);
  const to = summandsOf(target);
  for (let i = 0; i < indices.length; i++) to[indices[i]] += from[i];
  return target;
}

const forward: ShapeCheckedOp<MaxPoolAttrs> = {
  shape: ({ attrs, inputs: [input] }) => [maxPoolShape(attrs, input.shape)],
  kernel({ attrs, environment }, [input], [shape]) {
    const floor = floorOf(attrs.T, shape.length);
    const window = channelWindow(attrs, input.shape);
    if (window === 1) return [maxPool(attrs, input, floor, environment)];
    // Seen as one spatial axis, the channels are pooled like any other.
    const split = isChannelsFirst(attrs) ? 2 : 4;
    const line = input.reshaped([sizeOf(shape, 0, split), window, sizeOf(shape, split)]);
    const lineAttrs = { ksize: [1, window, 1], strides: [1, 1, 1], padding: 'VALID' };
    return [maxPool(lineAttrs, line, floor, environment).reshaped(shape)];
  },
};

function backwardShape(attrs: PoolAttrs, [input, output, gradient]: readonly ShapeInput[]): Shape[] {
  const pooled = expectShape(output, pooledShape(attrs, input.shape), 'orig_output');
  expectShape(gradient, pooled, 'grad');
  return [poolInputShape(attrs, input.shape)];
}

const backward: ShapeCheckedOp<MaxPoolAttrs> = {
  shape: ({ attrs, inputs }) => backwardShape(attrs, inputs),
  kernel({ attrs, environment }, [input, , gradient]) {
    const pooling = new Pooling(attrs, input.shape, environment);
    const maxima = findMaxima(pooling, pooling.operand(input));
    return [pooling.result(scatterAdd(pooling.operand(gradient), maxima, pooling.allocate(input.dtype, 'input')))];
  },
};

const secondOrder: ShapeCheckedOp<MaxPoolAttrs> = {
  shape({ attrs, inputs: [input, output, gradient] }) {
    const shape = expectShape(gradient, poolInputShape(attrs, input.shape), 'grad');
    return [expectShape(output, pooledShape(attrs, shape), 'orig_output')];
  },
  kernel({ attrs, environment }, inputs) {
    const pooling = new Pooling(attrs, inputs[0].shape, environment);
    const { walk, channels } = pooling;
    const [x, y, gradient] = inputs.slice(0, 3).map((input) => summandsOf(pooling.operand(input)));
    const result = pooling.allocate(inputs[0].dtype, 'output');
    const values = summandsOf(result);
    for (let window = 0, to = 0; window < walk.windows; window++, to += channels) {
      // Going backward leaves the first match in place.
      for (let k = walk.moveTo(window) - 1; k >= 0; k--) {
        const from = walk.positions[k] * channels;
        for (let c = 0; c < channels; c++) if (x[from + c] === y[to + c]) values[to + c] = gradient[from + c];
      }
    }
    return [pooling.result(result)];
  },
};

/** The V2 ops take `ksize` and `strides` as their last two inputs. */
function withWindowInputs(
  op: ShapeCheckedOp<MaxPoolAttrs>,
  resultIsLikeInput = false,
): ShapeCheckedOp<Omit<MaxPoolAttrs, 'ksize' | 'strides'>> {
  const windowAttrs = ([ksize, strides]: readonly Tensor[]): Pick<PoolAttrs, 'ksize' | 'strides'> => ({
    ksize: listOf(ksize),
    strides: listOf(strides),
  });
  return {
    shape({ attrs, inputs, outputTypes }) {
      const [ksize, strides] = inputs.slice(-2);
      expectShape(ksize, [4], 'ksize');
      expectShape(strides, [4], 'strides');
      if (ksize.value && strides.value) {
        return op.shape({ attrs: { ...attrs, ...windowAttrs([ksize.value, strides.value]) }, inputs, outputTypes });
      }
      const shape = poolInputShape(attrs, inputs[0].shape);
      return [resultIsLikeInput ? shape : [shape[0], -1, -1, -1]];
    },
    kernel: ({ op: bound, attrs, environment }, inputs, shapes) =>
      op.kernel({ op: bound, attrs: { ...attrs, ...windowAttrs(inputs.slice(-2)) }, environment }, inputs, shapes),
  };
}

implementShapeChecked(['MaxPool', 'MaxPool3D'], forward);
implementShapeChecked('MaxPoolV2', withWindowInputs(forward));
implementShapeChecked('MaxPoolGrad', backward);
implementShapeChecked('MaxPoolGradV2', withWindowInputs(backward, true));
implementShapeChecked(['MaxPoolGradGrad', 'MaxPool3DGradGrad'], secondOrder);
implementShapeChecked('MaxPoolGradGradV2', withWindowInputs(secondOrder));

implementShapeChecked('MaxPool3DGrad', {
  shape: ({ attrs, inputs }) => backwardShape(attrs, inputs),
  kernel({ attrs, environment }, inputs) {
    const pooling = new Pooling(attrs, inputs[0].shape, environment);
    const { walk, channels } = pooling;
    const [x, y, dy] = inputs.map((input) => floatsOf(pooling.operand(input)));
    const result = pooling.allocate('float32', 'input');
    const dx = result.elements;
    for (let window = 0, from = 0; window < walk.windows; window++, from += channels) {
      for (let k = walk.moveTo(window) - 1; k >= 0; k--) {
        const to = walk.positions[k] * channels;
        for (let c = 0; c < channels; c++)
          if (Math.abs(x[to + c] - y[from + c]) < TIE_DISTANCE) dx[to + c] += dy[from + c];
      }
    }
    return [pooling.result(result)];
  },
});

implementShapeChecked('MaxPoolWithArgmax', {
  shape: ({ attrs, inputs: [input] }) => new Array<Shape>(2).fill(pooledShape(attrs, input.shape)),
  kernel({ attrs, environment }, [input], [shape]) {
    const maxima = findMaxima(new Pooling(attrs, input.shape, environment), input);
    const imageSize = sizeOf(input.shape, 1);
    const indices = attrs.include_batch_in_index ? maxima : maxima.map((index) => index % imageSize);
    return [gather(input, maxima, Tensor.allocate(input.dtype, shape)), fromNumbers(attrs.Targmax, shape, indices)];
  },
});

/** Checks `argmax`, and makes its indices count from the start of the batch. */
function indicesInBatch(argmax: Tensor, input: Tensor, includeBatch: boolean): Float64Array {
  const imageSize = sizeOf(input.shape, 1);
  const perImage = sizeOf(argmax.shape, 1);
  return Float64Array.from(numbersOf(argmax), (index, i) => {
    const start = Math.floor(i / perImage) * imageSize;
    const least = includeBatch ? start : 0;
    if (index < least || index >= least + imageSize) {
      throw invalidArgument(`argmax holds ${index}, which is not in [${least}, ${least + imageSize})`);
    }
    return index - least + start;
  });
}

implementShapeChecked('MaxPoolGradWithArgmax', {
  shape({ attrs, inputs: [input, gradient, argmax] }) {
    expectShape(gradient, expectShape(argmax, pooledShape(attrs, input.shape), 'argmax'), 'grad');
    return [poolInputShape({}, input.shape)];
  },
  kernel: ({ attrs }, [input, gradient, argmax], [shape]) => [
    scatterAdd(
      gradient,
      indicesInBatch(argmax, input, attrs.include_batch_in_index),
      Tensor.allocate(input.dtype, shape),
    ),
  ],
});

implementShapeChecked('MaxPoolGradGradWithArgmax', {
  shape({ attrs, inputs: [input, gradient, argmax] }) {
    const shape = expectShape(gradient, poolInputShape({}, input.shape), 'grad');
    return [expectShape(argmax, pooledShape(attrs, shape), 'argmax')];
  },
  kernel: ({ attrs }, [input, gradient, argmax], [shape]) => [
    gather(gradient, indicesInBatch(argmax, input, attrs.include_batch_in_index), Tensor.allocate(input.dtype, shape)),
  ],
});

/** `MaxPoolGradGrad` takes no explicit padding, so the padding is made first. */
function valuesAtMaxima([x, y, values]: readonly Tensor[], attrs: AttrsOf<'MaxPoolGrad'>): Tensor {
  const paddings = ops.reshape(ops.ints(...attrs.explicit_paddings), 4, 2);
  const padded = [emit('PadV2', [x, paddings, -Infinity]), y, emit('Pad', [values, paddings])];
  return ops.related('MaxPoolGradGrad', padded, { ...attrs, padding: 'VALID' })[0];
}

for (const [pool, spread, pick] of [
  ['MaxPool', 'MaxPoolGrad', 'MaxPoolGradGrad'],
  ['MaxPoolV2', 'MaxPoolGradV2', 'MaxPoolGradGradV2'],
  ['MaxPool3D', 'MaxPool3DGrad', 'MaxPool3DGradGrad'],
] as const) {
  implementGradient(pool, ({ inputs: [x, ...window], outputs: [y], attrs }, [dy]) =>
    ops.related(spread, [x, y, dy, ...window], attrs),
  );
  // Spreading values to the maxima and picking them from there are each other's transposes.
  implementGradient([spread, pick], (call, [dz]) => {
    const { type, inputs, attrs } = call;
    const transposed = (): Tensor =>
      attrs.padding === 'EXPLICIT'
        ? valuesAtMaxima(inputs.with(2, dz), attrs as AttrsOf<'MaxPoolGrad'>)
        : ops.related(type === spread ? pick : spread, inputs.with(2, dz), attrs)[0];
    return ops.ifWanted(
      call,
      () => ops.zerosLike(inputs[0]),
      () => ops.zerosLike(inputs[1]),
      transposed,
    );
  });
}

implementGradient('MaxPoolWithArgmax', ({ inputs: [x], outputs: [, argmax], attrs }, [dy]) =>
  ops.related('MaxPoolGradWithArgmax', [x, dy, argmax], attrs),
);

implementGradient(['MaxPoolGradWithArgmax', 'MaxPoolGradGradWithArgmax'], ({ type, inputs, attrs }, [dz]) => {
  const transposed = type === 'MaxPoolGradWithArgmax' ? 'MaxPoolGradGradWithArgmax' : 'MaxPoolGradWithArgmax';
  return [null, ...ops.related(transposed, inputs.with(1, dz), attrs)];
});
