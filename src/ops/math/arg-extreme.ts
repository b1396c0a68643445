import { formatShape, normalizeAxis, sizeOf, unknownShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numberOf } from '../../core/values.js';
import { widened } from '../../kernel/compose.js';
import { implementOp } from '../../kernel/registry.js';
import { cast } from './cast.js';

/** The first of equal extremes wins, and NaN never does. */
function positionsOfExtremes(input: Tensor, axis: number, greatest: boolean): Tensor {
  const { shape } = input;
  if (!shape[axis]) throw invalidArgument(`axis ${axis} of shape ${formatShape(shape)} is empty`);
  const result = Tensor.allocate('uint32', shape.toSpliced(axis, 1));
  const [values, positions] = [widened(input).elements as ArrayLike<number | bigint>, result.elements];
  const [length, inner] = [shape[axis], sizeOf(shape, axis + 1)];
  for (let at = 0; at < positions.length; at++) {
    const start = (at - (at % inner)) * length + (at % inner);
    let best: number | bigint = greatest ? -Infinity : Infinity;
    for (let i = 0; i < length; i++) {
      const value = values[start + i * inner];
      if (!(greatest ? value > best : value < best)) continue;
      best = value;
      positions[at] = i;
    }
  }
  return result;
}

for (const op of ['ArgMax', 'ArgMin'] as const) {
  implementOp(op, {
    shape({ inputs: [{ shape }, dimension] }) {
      if (dimension.shape?.length) throw invalidArgument('dimension must be a scalar');
      if (!shape || shape.length <= 1) return [shape && []];
      if (!dimension.value) return [unknownShape(shape.length - 1)];
      return [shape.toSpliced(normalizeAxis(numberOf(dimension.value, 'dimension'), shape.length), 1)];
    },
    kernel({ attrs }, [input, dimension]) {
      const axis = normalizeAxis(numberOf(dimension, 'dimension'), input.shape.length);
      return [cast(positionsOfExtremes(input, axis, op === 'ArgMax'), attrs.output_type)];
    },
  });
}
