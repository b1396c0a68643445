import { copyRun } from '../../core/movement.js';
import { multiplyDims, withRank, type Shape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import type { AttrsOf } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { WindowWalk } from './window-walk.js';
import { spatialExtents, windowedShape, windowGeometry, type WindowAxis, type WindowGeometry } from './window.js';

type Attrs = AttrsOf<'ExtractVolumePatches'> & { readonly rates?: readonly number[] };

function geometryOf({ ksizes, strides, rates, padding }: Attrs, input: Shape): WindowGeometry {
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
      return [windowedShape(geometryOf(attrs, input), input[0], multiplyDims([...attrs.ksizes, input[rank - 1]]))];
    },
    kernel({ attrs, environment }, [input], [shape]) {
      const result = Tensor.allocate(input.dtype, shape);
      const channels = input.shape[rank - 1];
      const { axes } = geometryOf(attrs, input.shape);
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
