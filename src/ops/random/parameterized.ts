// The distributions whose parameters are tensors: each element of those is a distribution of its own.
import { rounderOf } from '../../core/half.js';
import { broadcasted } from '../../core/movement.js';
import { broadcastShapes, formatShape, isCompatible, sizeOf, withRankAtLeast } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { numbersOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { noGradient } from '../../kernel/gradient.js';
import { implementGradient } from '../../kernel/registry.js';
import { boundedNormals, MAX_TRIES } from '../../numerics/random/bounded-normal.js';
import type { Philox } from '../../numerics/random/philox.js';
import { drawGamma, drawLargeBinomial, drawPoisson, drawSmallBinomial } from '../../numerics/random/rejection.js';
import { BLOCKS_PER_OUTPUT, type Draw } from '../../numerics/random/uniform-normal.js';
import * as ops from '../algebra/index.js';
import { knownSizes, type Operand } from '../array/operands.js';
import { drawAll, drawEach, implementRandom, limitOf, type Distribution, type Sampling } from './random-op.js';
import { FROM_ATTRS, FROM_KEY_AND_COUNTER, FROM_SEED, FROM_VARIABLE } from './streams.js';

/** The stateful ops' `shape` says how many numbers to draw from each distribution. */
function appendedShape([shape, parameter]: readonly Operand[]): PartialShape {
  const sizes = knownSizes(shape, 'shape');
  return sizes && parameter.shape && [...sizes, ...parameter.shape];
}

const commonShape = (parameters: readonly Operand[]): PartialShape =>
  parameters.reduce((shape: PartialShape, parameter) => broadcastShapes(shape, parameter.shape), []);

/** The other ops' `shape` is that of the whole output. */
function wholeShape([shape, ...parameters]: readonly Operand[]): PartialShape {
  const [sizes, tail] = [knownSizes(shape, 'shape'), commonShape(parameters)];
  if (sizes && tail && (sizes.length < tail.length || !isCompatible(sizes.slice(sizes.length - tail.length), tail))) {
    throw invalidArgument(`shape ${formatShape(sizes)} must end with that of the parameters, ${formatShape(tail)}`);
  }
  return sizes;
}

/** How many distributions there are, and the parameters of each. */
function distributionsOf(parameters: readonly Tensor[]): [count: number, valuesOf: (index: number) => number[]] {
  const shape = commonShape(parameters) as Shape;
  const columns = parameters.map((parameter) => numbersOf(broadcasted(parameter, shape)));
  return [sizeOf(shape), (index) => columns.map((column) => column[index])];
}

/** For a distribution of one parameter, in which each output has its own part of the stream. */
const separately =
  (draw: (stream: Philox, parameter: number, limit: number) => number): Distribution['sample'] =>
  (sampling, [, parameter]) => {
    const [stream, values] = [sampling.open(sampling.size * BLOCKS_PER_OUTPUT), numbersOf(parameter)];
    const limit = limitOf(sampling.dtype);
    return drawEach(sampling, values.length, (index) => (drawn) => {
      stream.seek(drawn * BLOCKS_PER_OUTPUT);
      return draw(stream, values[index], limit);
    });
  };

const [gamma, poisson] = [separately(drawGamma), separately(drawPoisson)];

implementRandom('RandomGamma', FROM_ATTRS, { shape: appendedShape, sample: gamma });
implementRandom('StatelessRandomGammaV2', FROM_SEED, { shape: wholeShape, sample: gamma });
implementRandom('StatelessRandomGammaV3', FROM_KEY_AND_COUNTER, { shape: wholeShape, sample: gamma });
implementRandom('RandomPoisson', FROM_ATTRS, { shape: appendedShape, sample: poisson });
implementRandom('RandomPoissonV2', FROM_ATTRS, { shape: appendedShape, sample: poisson });
implementRandom('StatelessRandomPoisson', FROM_SEED, { shape: wholeShape, sample: poisson });

/** What TensorFlow sets aside for `count` distributions, if each number may need `tries` pairs of words. */
const blocksFor = (count: number, each: number, tries: number): number => Math.floor((count * tries * (each + 3)) / 2);

const SMALL_BINOMIAL_BLOCKS = 42;

const binomial: Distribution = {
  shape: wholeShape,
  sample(sampling, [, ...parameters]) {
    const [count, valuesOf] = distributionsOf(parameters);
    const stream = sampling.open(count && blocksFor(count, sampling.size / count, 100) * BLOCKS_PER_OUTPUT);
    const round = rounderOf(parameters[0].dtype);
    return drawEach(sampling, count, (index) => {
      const [trials, p] = valuesOf(index);
      if (trials <= 0 || p <= 0) return () => 0;
      if (p >= 1) return () => trials;
      if (!Number.isFinite(trials * p)) return () => NaN;
      const rarer = p <= 0.5 ? p : round(1 - p);
      const isLarge = round(trials * rarer) >= 10;
      return (drawn) => {
        stream.seek(drawn * (isLarge ? BLOCKS_PER_OUTPUT : SMALL_BINOMIAL_BLOCKS));
        const hits = (isLarge ? drawLargeBinomial : drawSmallBinomial)(stream, trials, rarer);
        return p <= 0.5 ? hits : trials - hits;
      };
    });
  },
};

implementRandom('StatelessRandomBinomial', FROM_SEED, binomial);
implementRandom('StatefulRandomBinomial', FROM_VARIABLE, binomial);

implementRandom('StatelessParameterizedTruncatedNormal', FROM_SEED, {
  shape: wholeShape,
  sample(sampling, [, ...parameters]) {
    const [stream, [count, valuesOf]] = [sampling.open(0), distributionsOf(parameters)];
    return drawEach(sampling, count, (index) => boundedNormals(stream, sampling.dtype, valuesOf(index)));
  },
});

/** Where all parameters are scalars, TensorFlow draws in batches of this size whatever the shape. */
const SCALAR_BATCH_SIZE = 100;

function drawRows(sampling: Sampling, parameters: readonly Tensor[]): Tensor {
  const { dtype, shape, size } = sampling;
  const rowSize = parameters.every((parameter) => parameter.size === 1) ? SCALAR_BATCH_SIZE : sizeOf(shape, 1);
  const stream = sampling.open(size && blocksFor(Math.ceil(size / rowSize), rowSize, MAX_TRIES));
  const columns = parameters.map(numbersOf);
  let drawn = 0;
  let draw: Draw;
  return drawAll(sampling, () => {
    if (drawn % rowSize === 0) {
      const values = columns.map((column) => column[column.length === 1 ? 0 : drawn / rowSize]);
      draw = boundedNormals(stream, dtype, values);
    }
    drawn++;
    return draw();
  });
}

implementRandom('ParameterizedTruncatedNormal', FROM_ATTRS, {
  shape([shape, ...parameters]) {
    const sizes = withRankAtLeast(knownSizes(shape, 'shape'), 1, 'the output');
    for (const { shape: given } of parameters) {
      if (!given?.length || isCompatible(given, [1]) || isCompatible(given, [sizes?.[0] ?? -1])) continue;
      throw invalidArgument(`a parameter must have one element, or one for each row, not shape ${formatShape(given)}`);
    }
    return sizes;
  },
  sample: (sampling, [, ...parameters]) => drawRows(sampling, parameters),
});

implementGradient(
  ['RandomGamma', 'StatelessRandomGammaV2', 'StatelessRandomGammaV3'],
  ({ inputs, outputs: [sample] }, [dy]) => {
    const alpha = inputs.at(-1)!;
    const slopes = emit('RandomGammaGrad', [alpha, sample].map(ops.widen));
    return [...inputs.slice(1).map(() => null), ops.unbroadcast(ops.mul(dy, ops.cast(slopes, dy.dtype)), alpha)];
  },
);

// A sample keeps its quantile as a bound moves. As in TensorFlow, the bounds move along with the mean and the deviation.
implementGradient('StatelessParameterizedTruncatedNormal', ({ inputs, outputs: [sample] }, [dy]) => {
  const { sub, mul } = ops;
  const parameters = inputs.slice(2);
  const [mean, deviation, ...bounds] = parameters;
  const [z, low, high] = [sample, ...bounds].map((x) => ops.div(sub(x, mean), deviation));
  // Far out on the right, the mirror image keeps more digits.
  const side = ops.where(ops.greater(low, 0), ops.cast(Math.SQRT1_2, z.dtype), -Math.SQRT1_2);
  const [atZ, atLow, atHigh] = [z, low, high].map((x) => emit('Erfc', [mul(x, side)]));
  const byBound = (bound: Tensor, mass: Tensor): Tensor =>
    ops.product(dy, ops.div(mass, sub(atHigh, atLow)), ops.exp(mul(sub(ops.square(z), ops.square(bound)), 0.5)));
  const gradients = [dy, mul(dy, z), byBound(low, sub(atHigh, atZ)), byBound(high, sub(atZ, atLow))];
  return [null, null, ...gradients.map((gradient, i) => ops.unbroadcast(gradient, parameters[i]))];
});

implementGradient(
  [
    'RandomPoisson',
    'RandomPoissonV2',
    'StatelessRandomPoisson',
    'StatelessRandomBinomial',
    'StatefulRandomBinomial',
    'ParameterizedTruncatedNormal',
  ],
  noGradient,
);
