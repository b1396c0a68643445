// Ops that sort values into bins.
import { isFloat } from '../../core/dtype.js';
import { formatShape, mergeShapes, withRank, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numberOf, numbersOf, scalar } from '../../core/values.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { cast } from './cast.js';
import { combinerOf } from './loops.js';
import { rounderOf } from './scalar-functions.js';

function binCount(size: Tensor, what: string, least: number): number {
  const count = numberOf(size, what);
  if (count < least) throw invalidArgument(`${what} must be at least ${least}, but is ${count}`);
  return count;
}

function inferredBinCount(size: ShapeInput, what: string, least: number): number {
  withRank(size.shape, 0, what);
  return size.value ? binCount(size.value, what, least) : -1;
}

/** Counts or weighs each row of `input` into its own row of bins. Values past the last bin are dropped. */
function bincount(input: Tensor, shape: Shape, weights: Tensor, binary: boolean): Tensor {
  const isWeighted = weights.size > 0 && !binary;
  if (weights.size) mergeShapes(input.shape, weights.shape, 'the shapes of the values and their weights');
  const bins = Tensor.allocate(weights.dtype, shape);
  const add = combinerOf(binary ? 'Maximum' : 'AddV2', bins, isWeighted ? weights : scalar(weights.dtype, 1));
  const values = numbersOf(input);
  const [size, rowLength] = [shape.at(-1)!, shape.length > 1 ? input.shape[1] : input.size];
  for (let i = 0; i < values.length; i++) {
    if (values[i] < 0) throw invalidArgument(`the values must not be negative, but one is ${values[i]}`);
    if (values[i] < size) add(Math.floor(i / rowLength) * size + values[i], isWeighted ? i : 0, 1);
  }
  return bins;
}

implementOp('Bincount', {
  shape: ({ inputs }) => [[inferredBinCount(inputs[1], 'size', 0)]],
  kernel: (_, [input, size, weights]) => [bincount(input, [binCount(size, 'size', 0)], weights, false)],
});

function denseBinsShape(input: PartialShape, size: number): PartialShape {
  if (input && input.length > 2)
    throw invalidArgument(`input must have rank 2 or less, but has shape ${formatShape(input)}`);
  return input && [...input.slice(0, -1), size];
}

implementOp('DenseBincount', {
  shape: ({ inputs: [input, size] }) => [denseBinsShape(input.shape, inferredBinCount(size, 'size', 0))],
  kernel: ({ attrs }, [input, size, weights]) => [
    bincount(input, denseBinsShape(input.shape, binCount(size, 'size', 0))!, weights, attrs.binary_output),
  ],
});

implementOp('Bucketize', {
  shape: unchangedShapes,
  kernel({ attrs: { boundaries } }, [input]) {
    if (boundaries.some((boundary, i) => boundary < boundaries[i - 1]))
      throw invalidArgument('boundaries must be sorted');
    const result = Tensor.allocate('int32', input.shape);
    // The boundaries are float32, and so C compares integers with them in float32.
    const [values, buckets] = [numbersOf(isFloat(input.dtype) ? input : cast(input, 'float32')), result.elements];
    for (let i = 0; i < values.length; i++) {
      let low = 0;
      for (let high = boundaries.length; low < high;) {
        const middle = (low + high) >>> 1;
        if (values[i] < boundaries[middle]) high = middle;
        else low = middle + 1;
      }
      buckets[i] = low;
    }
    return [result];
  },
});

const checkRangeShape = (shape: PartialShape): PartialShape =>
  mergeShapes(shape, [2], 'the shape of value_range and [2]');

implementOp('HistogramFixedWidth', {
  shape({ inputs: [, range, count] }) {
    checkRangeShape(range.shape);
    return [[inferredBinCount(count, 'nbins', 1)]];
  },
  kernel({ attrs }, [input, range, countInput]) {
    checkRangeShape(range.shape);
    const [count, [low, high]] = [binCount(countInput, 'nbins', 1), numbersOf(range)];
    if (!(low < high)) throw invalidArgument(`value_range must rise, but is [${low}, ${high}]`);
    const round = rounderOf(isFloat(input.dtype) ? input.dtype : 'float64');
    const width = high / count - low / count;
    const bins = Tensor.allocate('float64', [count]);
    for (const value of numbersOf(input)) {
      if (Number.isNaN(value)) throw invalidArgument('the values must not be NaN');
      bins.elements[Math.min(count - 1, Math.floor(round(Math.max(value, low) - low) / width))]++;
    }
    return [cast(bins, attrs.dtype)];
  },
});
