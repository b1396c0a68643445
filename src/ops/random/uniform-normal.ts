// The distributions without parameters, and the uniform integers.
import { byteWidthOf, isBigInt, isInteger } from '../../core/dtype.js';
import { withRank } from '../../core/shape.js';
import { invalidArgument, unimplemented } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { BLOCKS_PER_OUTPUT, normals, truncatedNormals, uniforms } from '../../numerics/random/uniform-normal.js';
import { knownSizes } from '../array/operands.js';
import { drawAll, implementRandom, inStretches, requireFloat, type Distribution } from './random-op.js';
import { entropyStream, FROM_ATTRS, FROM_KEY_AND_COUNTER, FROM_SEED, FROM_VARIABLE } from './streams.js';

const floats = (draws: typeof uniforms): Distribution => ({
  shape: ([shape]) => knownSizes(shape, 'shape'),
  sample(sampling) {
    requireFloat(sampling.dtype);
    return drawAll(sampling, draws(sampling.open(sampling.size * BLOCKS_PER_OUTPUT), sampling.dtype));
  },
});

for (const [distribution, seeded, stateless, stateful] of [
  [floats(uniforms), 'RandomUniform', 'StatelessRandomUniform', 'StatefulUniform'],
  [floats(normals), 'RandomStandardNormal', 'StatelessRandomNormal', 'StatefulStandardNormalV2'],
  [floats(truncatedNormals), 'TruncatedNormal', 'StatelessTruncatedNormal', 'StatefulTruncatedNormal'],
] as const) {
  implementRandom(seeded, FROM_ATTRS, distribution);
  implementRandom(stateless, FROM_SEED, distribution);
  implementRandom(`${stateless}V2`, FROM_KEY_AND_COUNTER, distribution);
  implementRandom(stateful, FROM_VARIABLE, distribution);
}

/** From `minval` up to `maxval`, or over the whole dtype where the op has no bounds. */
const integers: Distribution = {
  shape([shape, ...bounds]) {
    bounds.forEach((bound, i) => withRank(bound.shape, 0, i ? 'maxval' : 'minval'));
    return knownSizes(shape, 'shape');
  },
  sample(sampling, [, ...bounds]) {
    const { dtype, shape, size } = sampling;
    if (!isInteger(dtype) || byteWidthOf(dtype) < 4) throw unimplemented(`this distribution does not give ${dtype}`);
    const [low = 0n, high = 1n << BigInt(8 * byteWidthOf(dtype))] = bounds.map((bound) =>
      BigInt(bound.elements[0] as number),
    );
    if (size && low >= high) throw invalidArgument(`minval ${low} must be less than maxval ${high}`);
    const result = Tensor.allocate(dtype, shape);
    const [stream, values] = [sampling.open(size * BLOCKS_PER_OUTPUT), result.elements as unknown[]];
    const [span, shortLow, shortSpan] = [high - low, Number(low), Number(high - low)];
    const draw = isBigInt(dtype)
      ? () => low + (stream.doubleWord() % span)
      : () => shortLow + (stream.word() % shortSpan);
    inStretches(sampling, (from, to) => {
      for (let i = from; i < to; i++) values[i] = draw();
    });
    return result;
  },
};

implementRandom('RandomUniformInt', FROM_ATTRS, integers);
for (const range of ['Int', 'FullInt'] as const) {
  implementRandom(`StatelessRandomUniform${range}`, FROM_SEED, integers);
  implementRandom(`StatelessRandomUniform${range}V2`, FROM_KEY_AND_COUNTER, integers);
  implementRandom(`StatefulUniform${range}`, FROM_VARIABLE, integers);
}
implementRandom('NonDeterministicInts', { ...FROM_ATTRS, open: entropyStream }, integers);
