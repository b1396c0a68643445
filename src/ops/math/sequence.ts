import { isBigInt, isFloat, isHalf } from '../../core/dtype.js';
import { rounderOf } from '../../core/half.js';
import { formatShape, withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { bigIntsOf, numberOf, numbersOf } from '../../core/values.js';
import { noGradient } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { cast } from './cast.js';

const RANGE_INPUTS = ['start', 'limit', 'delta'];

const floatBounds = (bounds: readonly Tensor[]): number[] => bounds.map((bound) => numbersOf(bound)[0]);
const integerBounds = (bounds: readonly Tensor[]): bigint[] =>
  bounds.map((bound) => bigIntsOf(cast(bound, 'int64'))[0]);

function rangeLength(bounds: readonly Tensor[]): number {
  const { dtype } = bounds[0];
  const [start, limit, delta] = isFloat(dtype) ? floatBounds(bounds) : integerBounds(bounds);
  if (!delta) throw invalidArgument(`delta must not be ${delta}`);
  if (!(delta > 0 ? start <= limit : start >= limit)) {
    throw invalidArgument(`a range cannot go from ${start} to ${limit} in steps of ${delta}`);
  }
  let length;
  if (typeof delta === 'bigint') {
    const span = BigInt(limit) - BigInt(start);
    length = Number(span / delta + (span % delta ? 1n : 0n));
  } else {
    const round = rounderOf(dtype);
    length = Math.ceil(Math.abs(round(round(Number(limit) - Number(start)) / delta)));
  }
  if (!Number.isSafeInteger(length)) throw invalidArgument(`a range cannot have ${length} elements`);
  return length;
}

implementOp('Range', {
  shape({ inputs }) {
    inputs.forEach((input, i) => withRank(input.shape, 0, RANGE_INPUTS[i]));
    const bounds = inputs.map((input) => input.value);
    return [[bounds.every((bound) => bound !== null) ? rangeLength(bounds) : -1]];
  },
  kernel({ attrs: { Tidx: dtype } }, bounds) {
    bounds.forEach(({ size, shape }, i) => {
      if (size === 1 && shape.length <= 1) return;
      throw invalidArgument(`${RANGE_INPUTS[i]} must be a scalar, but has shape ${formatShape(shape)}`);
    });
    const length = rangeLength(bounds);
    const result = Tensor.allocate(isHalf(dtype) ? 'float32' : dtype, [length]);
    if (isBigInt(dtype)) {
      const [start, , delta] = integerBounds(bounds);
      const values = bigIntsOf(result);
      for (let i = 0, value = start; i < length; i++, value += delta) values[i] = value;
    } else {
      const [start, , delta] = floatBounds(bounds);
      const values = numbersOf(result);
      for (let i = 0; i < length; i++) values[i] = start + i * delta;
    }
    return [cast(result, dtype)];
  },
});

function pointCount(num: Tensor): number {
  const count = numberOf(num, 'num');
  if (count <= 0) throw invalidArgument(`num must be positive, but is ${count}`);
  return count;
}

implementOp('LinSpace', {
  shape({ inputs }) {
    inputs.forEach((input, i) => withRank(input.shape, 0, ['start', 'stop', 'num'][i]));
    return [[inputs[2].value ? pointCount(inputs[2].value) : -1]];
  },
  kernel({ attrs }, [startInput, stopInput, num]) {
    const [start, stop, count] = [numberOf(startInput, 'start'), numberOf(stopInput, 'stop'), pointCount(num)];
    const result = Tensor.allocate('float64', [count]);
    const [values, round] = [result.elements, rounderOf(attrs.T)];
    const step = round(round(stop - start) / (count - 1));
    for (let i = 1; i < count - 1; i++) values[i] = start + round(step * i);
    values[count - 1] = stop;
    values[0] = start;
    return [cast(result, attrs.T)];
  },
});

implementGradient(['Range', 'LinSpace'], noGradient);
