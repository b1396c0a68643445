// Uniform and normal floats, as dropout and noise draw them. They are the numbers that the plain kernels give.
import type { DType } from '../../core/dtype.js';
import { range, sizeOf } from '../../core/shape.js';
import { BLOCKS_PER_OUTPUT, FRACTION_BITS, LEAST_FOR_LOGARITHM } from '../../numerics/random/uniform-normal.js';
import { checkAlgorithm, SCRAMBLING_KEY } from '../../ops/random/streams.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { expanded, indexed } from '../primitives/view.js';
import { roundedTo } from './halves.js';
import { anyDTypes, defineLowering, type Lowering, type LoweringContext } from './lowering.js';
import { PendingPair, type Operand } from './operand.js';
import { streamOf, type Distribution } from './philox.js';

const TURN = Math.fround(2 * Math.PI);

const uniforms =
  (dtype: DType): Distribution =>
  (writer, words) =>
    words.map((word) => {
      const count = 2 ** FRACTION_BITS[dtype]!;
      const fraction = writer.apply('intToFloat', writer.apply('and', word, writer.int(count - 1)));
      return writer.apply('multiply', fraction, writer.float(1 / count));
    });

const normals: Distribution = (writer, words) => {
  const numbers = uniforms('float32')(writer, words);
  return [0, 2].flatMap((i) => {
    const logarithm = writer.apply(
      'log',
      writer.apply('maximumOrFirst', numbers[i], writer.float(LEAST_FOR_LOGARITHM)),
    );
    const radius = writer.apply('sqrt', writer.apply('multiply', logarithm, writer.float(-2)));
    // TensorFlow's pi is a double.
    const parts = [TURN, 2 * Math.PI - TURN].map((part) =>
      writer.apply('multiply', numbers[i + 1], writer.float(part)),
    );
    const angle = writer.apply('add', ...parts);
    return (['sin', 'cos'] as const).map((wave) => writer.apply('multiply', writer.apply(wave, angle), radius));
  });
};

/** Gives the six words of a stream's `start`, from the inputs that follow the shape. */
type Source = (context: LoweringContext<unknown>, inputs: readonly Operand[]) => View[];

const elementsOf = (vector: View): View[] => range(vector.shape[0]).map((i) => indexed(vector, 0, i));

const fromAttrs: Source = ({ draw, outputShape }) => elementsOf(draw(sizeOf(outputShape()) * BLOCKS_PER_OUTPUT));

const fromSeed: Source = ({ graph, view }, [seed]) => {
  const halves = [view(seed), graph.map('lessInt', view(seed), graph.int(0))];
  const counter = [0, 1].flatMap((i) => halves.map((half) => indexed(half, 0, i)));
  const key = [0n, 32n].map((shift) => graph.int(Number(BigInt.asIntN(32, SCRAMBLING_KEY >> shift))));
  const scrambled = elementsOf(streamOf(graph, [...key, ...counter], 4, (_, words) => [...words]));
  return scrambled.toSpliced(2, 0, graph.int(0), graph.int(0));
};

const fromKeyAndCounter: Source = ({ known }, [key, counter, algorithm]) => {
  checkAlgorithm(known(algorithm));
  if (!(key instanceof PendingPair && counter instanceof PendingPair && counter.size === 2))
    throw new Refusal('the key or the counter comes from outside');
  const wordsAt = ({ parts }: PendingPair, i: number): View[] => parts.map((part) => indexed(part, 0, i));
  return [...wordsAt(key, 0), ...wordsAt(counter, 0), ...wordsAt(counter, 1)];
};

defineLowering('StatelessRandomGetKeyCounter', {
  accepts: anyDTypes,
  lower(context, inputs) {
    const [keyLow, keyHigh, ...counter] = fromSeed(context, inputs);
    const counterParts = [0, 1].map((half) => context.graph.stack([counter[half], counter[2 + half]], 0));
    return [
      new PendingPair('uint64', [expanded(keyLow, 0), expanded(keyHigh, 0)]),
      new PendingPair('uint64', counterParts),
    ];
  },
});

const drawing = (source: Source, distributionOf: (dtype: DType) => Distribution): Lowering<unknown> => ({
  accepts: ({ outputs }) => outputs[0].dtype in FRACTION_BITS,
  needsHost: source === fromAttrs,
  lower(context, [, ...inputs]) {
    const { op, graph, outputShape } = context;
    const [shape, { dtype }] = [outputShape(), op.outputs[0]];
    const numbers = streamOf(graph, source(context, inputs), sizeOf(shape), distributionOf(dtype));
    return [roundedTo(graph, dtype, graph.reshape(numbers, shape))];
  },
});

for (const [distribution, seeded, stateless] of [
  [uniforms, 'RandomUniform', 'StatelessRandomUniform'],
  [() => normals, 'RandomStandardNormal', 'StatelessRandomNormal'],
] as const) {
  defineLowering(seeded, drawing(fromAttrs, distribution));
  defineLowering(stateless, drawing(fromSeed, distribution));
  defineLowering(`${stateless}V2`, drawing(fromKeyAndCounter, distribution));
}
