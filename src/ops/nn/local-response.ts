// Local response normalization: each channel is damped by the energy of its neighbours.
import type { FloatArray } from '../../core/dtype.js';
import { withRank, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import type { ShapeContext } from '../../kernel/definition.js';
import { implementGradient, type AttrsOf } from '../../kernel/registry.js';
import { implementShapeChecked, type CheckedContext } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape } from './operands.js';

type Attrs = AttrsOf<'LRN'>;

const ELEMENTS_PER_CHECK = 64;

function shape({ attrs, inputs }: ShapeContext<Attrs>): Shape[] {
  if (attrs.depth_radius < 0) throw invalidArgument(`depth_radius must not be negative, but is ${attrs.depth_radius}`);
  const first = withRank(inputs[0].shape, 4, 'the input');
  return [inputs.reduce((known, input, i) => expectShape(input, known, `input ${i}`), first)];
}

/** Visits each element with the base of its divisor, and the range of elements that make up that base. */
function forEachNeighbourhood(
  { attrs, environment }: CheckedContext<Attrs>,
  x: FloatArray,
  channels: number,
  visit: (index: number, base: number, first: number, end: number) => void,
): void {
  for (let pixel = 0; pixel < x.length; pixel += channels) {
    for (let index = pixel; index < pixel + channels; index++) {
      if (index % ELEMENTS_PER_CHECK === 0) environment.checkDeadline();
      const first = Math.max(pixel, index - attrs.depth_radius);
      const end = Math.min(pixel + channels, index + attrs.depth_radius + 1);
      let energy = 0;
      for (let i = first; i < end; i++) energy += x[i] * x[i];
      visit(index, attrs.bias + attrs.alpha * energy, first, end);
    }
  }
}

implementShapeChecked('LRN', {
  shape,
  kernel(context, [input]) {
    const result = Tensor.allocate(input.dtype, input.shape);
    const [x, y] = [input, result].map(floatsOf);
    forEachNeighbourhood(context, x, input.shape[3], (i, base) => (y[i] = x[i] * base ** -context.attrs.beta));
    return [result];
  },
});

implementShapeChecked('LRNGrad', {
  shape,
  kernel(context, inputs, [resultShape]) {
    const { alpha, beta } = context.attrs;
    const result = Tensor.allocate(inputs[0].dtype, resultShape);
    const [dy, x, y, dx] = [...inputs, result].map(floatsOf);
    forEachNeighbourhood(context, x, resultShape[3], (index, base, first, end) => {
      const throughEnergy = (-2 * alpha * beta * y[index] * dy[index]) / base;
      for (let i = first; i < end; i++) dx[i] += x[i] * throughEnergy;
      dx[index] += dy[index] * base ** -beta;
    });
    return [result];
  },
});

implementGradient('LRN', ({ inputs: [x], outputs: [y], attrs }, [dy]) => ops.related('LRNGrad', [dy, x, y], attrs));
