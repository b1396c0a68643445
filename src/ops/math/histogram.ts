// Ops that sort values into bins.
import { isFloat } from '../../core/dtype.js';
import { rounderOf } from '../../core/half.js';
import { mergeShapes, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { numberOf, numbersOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { cast } from './cast.js';

function binCount(nbins: Tensor): number {
  const count = numberOf(nbins, 'nbins');
  if (count < 1) throw invalidArgument(`nbins must be at least 1, but is ${count}`);
  return count;
}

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
    withRank(count.shape, 0, 'nbins');
    return [[count.value ? binCount(count.value) : -1]];
  },
  kernel({ attrs }, [input, range, countInput]) {
    checkRangeShape(range.shape);
    const [count, [low, high]] = [binCount(countInput), numbersOf(range)];
    if (!(low < high)) throw invalidArgument(`value_range must rise, but is [${low}, ${high}]`);
    const round = rounderOf(isFloat(input.dtype) ? input.dtype : 'float64');
    const width = high / count - low / count;
    const bins = Tensor.allocate('float64', [count]);
    const [values, counts] = [numbersOf(input), bins.elements];
    for (let i = 0; i < values.length; i++) {
      const value = values[i];
      if (Number.isNaN(value)) throw invalidArgument('the values must not be NaN');
      const bin = round(value < low ? 0 : value - low) / width;
      if (Number.isNaN(bin)) throw invalidArgument(`${value} is in no bin of the value_range [${low}, ${high}]`);
      counts[bin < count ? bin | 0 : count - 1]++;
    }
    return [cast(bins, attrs.dtype)];
  },
});
