// Grayscale dilation: the greatest sum of an input and a filter value in each window.
import { mergeDims, withRank, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import type { ShapeContext } from '../../kernel/definition.js';
import { implementGradient, type AttrsOf, type OpName } from '../../kernel/registry.js';
import { implementShapeChecked, type CheckedContext } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape, lowestOf, asStoredIn, summandsOf } from './operands.js';
import { WindowWalk } from './window-walk.js';
import { dilationGeometry, windowedShape } from './window.js';

type Attrs = AttrsOf<'Dilation2D'>;

function dilatedShape({ attrs, inputs }: ShapeContext<Attrs>): Shape {
  const input = withRank(inputs[0].shape, 4, 'the input');
  const filter = withRank(inputs[1].shape, 3, 'the filter');
  const channels = mergeDims(input[3], filter[2], 'the channels of the input and the filter');
  return windowedShape(dilationGeometry(attrs, input, filter), input[0], channels);
}

/** Visits each output with its value, and the indices in the input and the filter that gave it: -1 if none did. */
function forEachMaximum(
  { attrs, environment }: CheckedContext<Attrs>,
  [input, filter]: readonly Tensor[],
  visit: (output: number, value: number, indices: readonly number[]) => void,
): void {
  const channels = input.shape[3];
  const walk = new WindowWalk(
    dilationGeometry(attrs, input.shape, filter.shape).axes,
    channels && input.shape[0],
    environment,
  );
  const [x, weights] = [input, filter].map(summandsOf);
  const round = asStoredIn(attrs.T);
  const lowest = lowestOf(attrs.T);
  const indices = [0, 0];
  for (let window = 0; window < walk.windows; window++) {
    const count = walk.moveTo(window);
    for (let c = 0; c < channels; c++) {
      let best = lowest;
      indices[0] = indices[1] = -1;
      for (let k = 0; k < count; k++) {
        const from = walk.positions[k] * channels + c;
        const tap = walk.taps[k] * channels + c;
        const value = round(x[from] + weights[tap]);
        if (k === 0 || value > best) {
          indices[0] = from;
          indices[1] = tap;
        }
        if (value > best) best = value;
      }
      visit(window * channels + c, best, indices);
    }
  }
}

implementShapeChecked('Dilation2D', {
  shape: (context) => [dilatedShape(context)],
  kernel(context, inputs, [shape]) {
    const result = Tensor.allocate(inputs[0].dtype, shape);
    const y = summandsOf(result);
    forEachMaximum(context, inputs, (output, value) => (y[output] = value));
    return [result];
  },
});

for (const [name, operand] of [
  ['Dilation2DBackpropInput', 0],
  ['Dilation2DBackpropFilter', 1],
] as const) {
  implementShapeChecked(name, {
    shape(context) {
      expectShape(context.inputs[2], dilatedShape(context), 'out_backprop');
      return [context.inputs[operand].shape];
    },
    kernel(context, inputs, [shape]) {
      const result = Tensor.allocate(inputs[0].dtype, shape);
      const [dy, sums] = [inputs[2], result].map(summandsOf);
      forEachMaximum(context, inputs, (output, _, indices) => {
        if (indices[operand] >= 0) sums[indices[operand]] += dy[output];
      });
      return [result];
    },
  });
}

implementGradient('Dilation2D', (call, [dy]) => {
  const backprop = (op: OpName) => (): Tensor => ops.related(op, [...call.inputs, dy], call.attrs)[0];
  return ops.ifWanted(call, backprop('Dilation2DBackpropInput'), backprop('Dilation2DBackpropFilter'));
});
