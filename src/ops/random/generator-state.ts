// The ops that give out keys and counters, and draw nothing themselves.
import { withRank } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { bigIntsOf, requireScalar, scalar } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { scalarShapes } from '../../kernel/shapes.js';
import { BLOCKS_PER_OUTPUT } from '../../numerics/random/uniform-normal.js';
import { advanceVariable, FROM_SEED, PHILOX } from './streams.js';

implementOp('StatelessRandomGetAlg', { shape: scalarShapes, kernel: () => [scalar('int32', PHILOX)] });

implementOp(['StatelessRandomGetKeyCounter', 'StatelessRandomGetKeyCounterAlg'], {
  shape({ inputs, outputTypes }) {
    FROM_SEED.check(inputs);
    return [[1], [2], []].slice(0, outputTypes.length);
  },
  kernel(context, inputs) {
    FROM_SEED.check(inputs);
    const { key, counter } = FROM_SEED.open(context, inputs, 0);
    return [
      Tensor.wrap('uint64', [1], BigUint64Array.of(key)),
      Tensor.wrap('uint64', [2], BigUint64Array.of(counter, counter >> 64n)),
      scalar('int32', PHILOX),
    ].slice(0, context.op.outputs.length);
  },
});

implementOp(['RngSkip', 'RngReadAndSkip'], {
  shape({ inputs: [, algorithm, delta], outputTypes }) {
    withRank(algorithm.shape, 0, 'the algorithm');
    withRank(delta.shape, 0, 'delta');
    return outputTypes.map(() => [3]);
  },
  kernel(context, [, algorithm, delta]) {
    const blocks = bigIntsOf(requireScalar(delta, 'delta'))[0] * BigInt(BLOCKS_PER_OUTPUT);
    const { key, counter } = advanceVariable(context, algorithm, blocks);
    return context.op.outputs.map(() => Tensor.wrap('int64', [3], BigInt64Array.of(counter, counter >> 64n, key)));
  },
});
