// Choosing among classes, and shuffling.
import { allocateArray } from '../../core/meter.js';
import { withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { numbersOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { noGradient } from '../../kernel/gradient.js';
import { implementGradient } from '../../kernel/registry.js';
import { BLOCKS_PER_OUTPUT, uniforms } from '../../numerics/random/uniform-normal.js';
import { decay } from '../../numerics/special/decay.js';
import * as ops from '../algebra/index.js';
import { takeRows } from '../array/gather.js';
import { knownNumber } from '../array/operands.js';
import { drawAll, implementRandom, type Distribution } from './random-op.js';
import { FROM_ATTRS, FROM_KEY_AND_COUNTER, FROM_SEED } from './streams.js';

/** The running sums of the classes' weights. A logit that is not finite has none. */
function accumulateWeights(logits: ArrayLike<number>, from: number, sums: Float64Array): void {
  let [greatest, sum] = [-Infinity, 0];
  for (let i = from; i < from + sums.length; i++)
    if (logits[i] > greatest && logits[i] < Infinity) greatest = logits[i];
  for (let i = 0; i < sums.length; i++) {
    if (Math.abs(logits[from + i]) < Infinity) sum += decay(greatest - logits[from + i]);
    sums[i] = sum;
  }
}

function countUpTo(sorted: Float64Array, value: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] > value) high = middle;
    else low = middle + 1;
  }
  return low;
}

const multinomial: Distribution = {
  shape([logits, samples]) {
    const count = knownNumber(samples, 'num_samples');
    if (count !== undefined && count < 0) throw invalidArgument(`num_samples must not be negative, but is ${count}`);
    return [withRank(logits.shape, 2, 'logits')[0], count ?? -1];
  },
  sample(sampling, [logits]) {
    const [[rows, each], [, classes]] = [sampling.shape, logits.shape];
    if (!classes) throw invalidArgument('logits must have at least one class');
    const uniform = uniforms(sampling.open(rows * Math.ceil(each / 4) * 8 * BLOCKS_PER_OUTPUT), 'float64');
    const [values, sums] = [numbersOf(logits), allocateArray(Float64Array, rows && classes)];
    let drawn = 0;
    return drawAll(sampling, () => {
      if (drawn % each === 0) accumulateWeights(values, (drawn / each) * classes, sums);
      drawn++;
      return countUpTo(sums, uniform() * sums[classes - 1]);
    });
  },
};

implementRandom('Multinomial', FROM_ATTRS, multinomial);
implementRandom('StatelessMultinomial', FROM_SEED, multinomial, 2);

const shuffle: Distribution = {
  shape: ([value]) => value.shape,
  sample({ open, size, shape: [length] }, [value]) {
    const moves = size > 1 ? length - 1 : 0;
    const stream = open(Math.ceil(moves / 4));
    if (!moves) return value;
    const order = allocateArray(Uint32Array, length).map((_, i) => i);
    for (let i = 0; i < moves; i++) {
      const other = i + (stream.word() % (length - i));
      const row = order[other];
      order[other] = order[i];
      order[i] = row;
    }
    return takeRows(value, order);
  },
};

implementRandom('RandomShuffle', FROM_ATTRS, shuffle);
implementRandom('StatelessShuffle', FROM_KEY_AND_COUNTER, shuffle);

implementGradient('RandomShuffle', noGradient);

implementGradient('StatelessShuffle', ({ inputs: [x, ...stream] }, [dy]) => [
  ops.rank(x) === 0 ? dy : ops.sumIntoRows(dy, emit('StatelessShuffle', [ops.rowNumbers(x), ...stream]), x),
]);
