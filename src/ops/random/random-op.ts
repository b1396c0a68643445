// What all random ops share: each distribution is written once, for every source of a stream.
import { isBigInt, isFloat, type DType } from '../../core/dtype.js';
import { allocateElements } from '../../core/elements.js';
import { checkedSize, type PartialShape, type Shape } from '../../core/shape.js';
import { unimplemented } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { fromNumbers } from '../../core/values.js';
import type { Environment } from '../../kernel/context.js';
import { implementOp, type OpName } from '../../kernel/registry.js';
import type { Philox } from '../../numerics/random/philox.js';
import { fillWith, type Draw } from '../../numerics/random/uniform-normal.js';
import type { Operand } from '../array/operands.js';
import { FROM_VARIABLE, type StreamSource } from './streams.js';

/** One call of a random op. */
export interface Sampling {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly size: number;
  readonly environment: Environment;
  /** Opens the stream, once. One with state then moves on by `blocks`. */
  open(blocks: number): Philox;
}

/** Its functions see an op's inputs without those that name the stream. */
export interface Distribution {
  /** Checks the inputs, for the kernel too. */
  shape(inputs: readonly Operand[]): PartialShape;
  sample(sampling: Sampling, inputs: readonly Tensor[]): Tensor;
}

/** The stream's inputs start at `at`: by default they follow the shape, but a variable comes first. */
export function implementRandom(
  name: OpName,
  source: StreamSource,
  distribution: Distribution,
  at = source === FROM_VARIABLE ? 0 : 1,
): void {
  const split = <T extends Operand>(inputs: readonly T[]): [own: T[], ofStream: T[]] => {
    const own = [...inputs];
    const ofStream = own.splice(at, source.inputCount);
    source.check(ofStream);
    return [own, ofStream];
  };
  implementOp(name, {
    shape: ({ inputs }) => [distribution.shape(split(inputs)[0])],
    kernel(context, inputs) {
      const [own, ofStream] = split(inputs);
      const shape = distribution.shape(own)!;
      const sampling: Sampling = {
        dtype: context.op.outputs[0].dtype,
        shape,
        size: checkedSize(shape),
        environment: context.environment,
        open: (blocks) => source.open(context, ofStream, blocks),
      };
      return [distribution.sample(sampling, own)];
    },
  });
}

const POLL_INTERVAL = 2 ** 16;

/** Visits `size` elements in stretches, and checks the deadline between them. */
export function inStretches({ size, environment }: Sampling, visit: (from: number, to: number) => void): void {
  for (let from = 0; from < size; from += POLL_INTERVAL) {
    if (from) environment.checkDeadline();
    visit(from, Math.min(size, from + POLL_INTERVAL));
  }
}

export function requireFloat(dtype: DType): void {
  if (!isFloat(dtype)) throw unimplemented(`this distribution does not give ${dtype}`);
}

/** The output, of numbers that come in row-major order. */
export function drawAll(sampling: Sampling, draw: Draw): Tensor {
  const { dtype, shape, size } = sampling;
  const working = dtype === 'float32' ? dtype : 'float64';
  const values = allocateElements(working, size);
  inStretches(sampling, (from, to) => fillWith(draw, values, from, to));
  return dtype === working ? Tensor.wrap(dtype, shape, values) : fromNumbers(dtype, shape, values);
}

/**
 * The output, of `count` distributions that take turns along its last dimensions. Each is drawn from in one go.
 * `drawer` gives a distribution's `draw`, which is told how many numbers came before.
 */
export function drawEach(
  sampling: Sampling,
  count: number,
  drawer: (index: number) => (drawn: number) => number,
): Tensor {
  const { dtype, shape, size } = sampling;
  const values = allocateElements('float64', size);
  const each = size / count;
  let draw: (drawn: number) => number;
  inStretches(sampling, (from, to) => {
    for (let drawn = from; drawn < to; drawn++) {
      const index = Math.floor(drawn / each);
      if (drawn % each === 0) draw = drawer(index);
      values[(drawn % each) * count + index] = draw(drawn);
    }
  });
  return fromNumbers(dtype, shape, isFloat(dtype) ? values : values.map((value) => saturated(value, dtype)));
}

/** The greatest count that `dtype` holds. */
export function limitOf(dtype: DType): number {
  if (isBigInt(dtype)) return 2 ** 63 - 1024;
  return dtype === 'int32' ? 2 ** 31 - 1 : dtype === 'float16' ? 65504 : Number.MAX_VALUE;
}

/** Integers have no NaN, so that becomes the least of them. */
const saturated = (value: number, dtype: DType): number =>
  Number.isNaN(value) ? -(2 ** (isBigInt(dtype) ? 63 : 31)) : Math.min(value, limitOf(dtype));
