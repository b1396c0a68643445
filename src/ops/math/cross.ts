import { copyRun } from '../../core/movement.js';
import { formatShape, mergeShapes, withRankAtLeast, type PartialShape } from '../../core/shape.js';
import { failedPrecondition, invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { applyBinary } from './broadcast.js';

function crossShape(a: PartialShape, b: PartialShape, refuse = invalidArgument): PartialShape {
  const shape = withRankAtLeast(mergeShapes(a, b, 'the shapes of a and b'), 1, 'a');
  if (shape && shape.at(-1) !== 3 && shape.at(-1) !== -1) {
    throw refuse(`the last dimension must be 3, but the shape is ${formatShape(shape)}`);
  }
  return shape && [...shape.slice(0, -1), 3];
}

/** Moves the components of each vector `by` places toward the front, and round. */
function cycled(vectors: Tensor, by: number): Tensor {
  const result = Tensor.allocate(vectors.dtype, vectors.shape);
  for (let at = 0; at < result.size; at += 3) {
    copyRun(result, at, vectors, at + by, 3 - by);
    copyRun(result, at + 3 - by, vectors, at, by);
  }
  return result;
}

implementOp('Cross', {
  shape: ({ inputs: [a, b] }) => [crossShape(a.shape, b.shape)],
  kernel(_, [a, b]) {
    crossShape(a.shape, b.shape, failedPrecondition);
    return [
      applyBinary(
        'Sub',
        applyBinary('Mul', cycled(a, 1), cycled(b, 2)),
        applyBinary('Mul', cycled(a, 2), cycled(b, 1)),
      ),
    ];
  },
});

implementGradient('Cross', ({ inputs: [a, b] }, [dy]) => [emit('Cross', [b, dy]), emit('Cross', [dy, a])]);
