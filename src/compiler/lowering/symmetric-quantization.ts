// The rounding to levels that models for TensorRT are trained with.
import { floatsOf, vector } from '../../core/values.js';
import { symmetricLevels, type SymmetricLevels } from '../../ops/array/nudged-ranges.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { alongAxis } from './elementwise.js';
import { defineLowering } from './lowering.js';
import { clamped } from './shorthand.js';

const MAX_BITS = 24;

defineLowering(['QuantizeAndDequantizeV2', 'QuantizeAndDequantizeV4'], {
  accepts: ({ attrs }) => attrs.T === 'float32' && attrs.range_given === true && attrs.round_mode === 'HALF_TO_EVEN',
  needsHost: true,
  lower({ attrs, graph, view, known }, [input, ...ends]) {
    const [mins, maxes] = ends.map((end) => Array.from(floatsOf(known(end))));
    if (attrs.num_bits < 1 || attrs.num_bits > MAX_BITS || !mins.every((min, i) => min < maxes[i]))
      throw new Refusal('it has too few levels, or too many');
    const levels = mins.map((min, i) => symmetricLevels('float32', min, maxes[i], attrs));
    const perChannel = (field: keyof SymmetricLevels): View => {
      const values = graph.constant(
        vector(
          'float32',
          levels.map((each) => each[field]),
        ),
      );
      return attrs.axis < 0 ? graph.reshape(values, []) : alongAxis(values, attrs.axis, input.shape.length);
    };
    const inside = clamped(graph, view(input), perChannel('low'), perChannel('high'));
    const level = graph.map('round', graph.map('multiply', inside, perChannel('scale')));
    return [graph.map('multiply', level, perChannel('step'))];
  },
});
