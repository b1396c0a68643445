// What the average and max pools share.
import { withRank, type PartialShape, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import type { Environment } from '../../kernel/context.js';
import { fromChannelsLast, toChannelsLast, WindowWalk } from './window-walk.js';
import { channelsOf, poolGeometry, windowedShape, type PoolAttrs } from './window.js';
import type { DType } from '../../core/dtype.js';

export const poolInputShape = (attrs: { readonly data_format?: string }, shape: PartialShape): Shape =>
  withRank(shape, (attrs.data_format ?? 'NHWC').replace('_VECT_C', '').length, 'the input');

export function pooledShape(attrs: PoolAttrs, shape: PartialShape): Shape {
  const input = poolInputShape(attrs, shape);
  const geometry = poolGeometry(attrs, input);
  return windowedShape(geometry, input[0], channelsOf(input, geometry.channelsFirst));
}

/** The windows of one call of a pool, and its tensors with the channels last. */
export class Pooling {
  readonly walk: WindowWalk;
  readonly channels: number;
  readonly #channelsFirst: boolean;
  readonly #shapes: Readonly<Record<'input' | 'output', Shape>>;

  constructor(attrs: PoolAttrs, inputShape: Shape, environment: Environment) {
    const { axes, channelsFirst } = poolGeometry(attrs, inputShape);
    const [batch] = inputShape;
    this.channels = channelsOf(inputShape, channelsFirst);
    this.walk = new WindowWalk(axes, this.channels && batch, environment);
    this.#channelsFirst = channelsFirst;
    this.#shapes = {
      input: [batch, ...axes.map((axis) => axis.input), this.channels],
      output: [batch, ...axes.map((axis) => axis.output), this.channels],
    };
  }

  allocate<D extends DType>(dtype: D, like: 'input' | 'output'): Tensor<D> {
    return Tensor.allocate(dtype, this.#shapes[like]);
  }

  /** From the op's data format. */
  operand(tensor: Tensor): Tensor {
    return toChannelsLast(tensor, this.#channelsFirst);
  }

  /** To the op's data format. */
  result(tensor: Tensor): Tensor {
    return fromChannelsLast(tensor, this.#channelsFirst);
  }
}
