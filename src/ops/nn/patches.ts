import { copyRun } from '../../core/movement.js';
import { multiplyDims, withRank, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient, type AttrsOf, type OpName } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { WindowWalk } from './window-walk.js';
import { spatialExtents, windowedShape, windowGeometry, type WindowAxis, type WindowGeometry } from './window.js';

type Attrs = AttrsOf<'ExtractVolumePatches'> & { readonly rates?: readonly number[] };

export function patchGeometry({ ksizes, strides, rates, padding }: Attrs, input: Shape): WindowGeometry {
  return windowGeometry(
    { strides, dilations: rates, padding },
    input,
    spatialExtents(ksizes, input.length, false, 'ksizes'),
  );
}

/** Where `SAME` windows leave part of a volume unread, TensorFlow centers them. In an image they start at the edge. */
function centered(axis: WindowAxis): WindowAxis {
  return { ...axis, before: Math.trunc(((axis.output - 1) * axis.stride + axis.window - axis.input) / 2) };
}

for (const [name, rank] of [
  ['ExtractImagePatches', 4],
  ['ExtractVolumePatches', 5],
] as const) {
  implementShapeChecked(name, {
    shape({ attrs, inputs }) {
      const input = withRank(inputs[0].shape, rank, 'the input');
      return [windowedShape(patchGeometry(attrs, input), input[0], multiplyDims([...attrs.ksizes, input[rank - 1]]))];
    },
    kernel({ attrs, environment }, [input], [shape]) {
      const result = Tensor.allocate(input.dtype, shape);
      const channels = input.shape[rank - 1];
      const { axes } = patchGeometry(attrs, input.shape);
      const placed = rank === 5 && attrs.padding === 'SAME' ? axes.map(centered) : axes;
      const walk = new WindowWalk(placed, channels && shape[0], environment);
      for (let window = 0; window < walk.windows; window++) {
        for (let k = walk.moveTo(window) - 1; k >= 0; k--) {
          copyRun(
            result,
            (window * walk.windowSize + walk.taps[k]) * channels,
            input,
            walk.positions[k] * channels,
            channels,
          );
        }
      }
      return [result];
    },
  });
}

// The patches of an image of pixel numbers say where each value came from. Padding, which is zero, becomes -1.
implementGradient(['ExtractImagePatches', 'ExtractVolumePatches'], ({ type, inputs: [x], attrs }, [dy]) => {
  const [batch, pixels, channels] = [ops.dim(x, 0), ops.size(x, 1, -1), ops.dim(x, -1)];
  const numbers = ops.reshape(ops.count(ops.plus(pixels, 1), 1), 1, ops.dims(x, 1, -1), 1);
  const sources = ops.reshape(ops.sub(ops.related(type as OpName, [numbers], attrs)[0], 1), -1);
  const swapped = (rows: Tensor): Tensor => emit('Transpose', [rows, ops.ints(1, 0, 2)]);
  const values = swapped(ops.reshape(dy, batch, ops.size(sources), channels));
  return [ops.reshapeLike(swapped(emit('UnsortedSegmentSum', [values, sources, pixels])), x)];
});
