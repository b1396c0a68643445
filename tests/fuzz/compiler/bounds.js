// How far a compiled result may be from the plain one, element by element, given how far its inputs may be.
//
// An estimate is the plain path's `value`, and a float32 tensor `bound` of the same shape, which is absent where the
// result must be exact. An infinite bound says that anything may come out, as at a jump or a pole.
// A rule takes `apply`, which runs the op's plain kernel on other inputs, the inputs' estimates, and the op's results.
import { range, sizeOf } from '../../../dist/core/shape.js';
import { Tensor } from '../../../dist/core/tensor.js';
import { numbersOf } from '../../../dist/core/values.js';
import { runOp } from '../../../dist/kernel/compose.js';

const UNIT = 2 ** -24;
/** Machine code flushes subnormals. */
const TINY = 1e-36;
const HUGE = 1e30;
/** What the elementary functions may be off by, on the two paths together. */
export const FUNCTION_ERROR = 24 * UNIT;
export const ROUNDING_ERROR = 4 * UNIT;

/** Of a sum of `count` terms in any order, relative to the sum of their magnitudes. */
export const sumError = (count) => (8 + count / 2) * UNIT;

const floats = (shape, numbers) => Tensor.wrap('float32', shape, numbers);
function tabulate({ shape, size }, at) {
  const numbers = new Float32Array(size);
  for (let i = 0; i < size; i++) numbers[i] = at(i);
  return floats(shape, numbers);
}
const unknown = (value) => tabulate(value, () => Infinity);
export const boundsOf = ({ value, bound }) => bound?.elements ?? new Float32Array(value.size);
const boundTensorOf = (input) => input.bound ?? floats(input.value.shape, boundsOf(input));
const finiteSize = (number) => (Number.isFinite(number) ? Math.abs(number) : 0);
const largest = (numbers, measure = finiteSize) => numbers.reduce((most, x) => Math.max(most, measure(x)), 0);
const isFloat = ({ value }) => value.dtype === 'float32';
const isWild = ({ value, bound }) => !value.elements.every(Number.isFinite) || bound?.elements.includes(Infinity);

/** A bound that is no longer small says nothing, and the rules count on those that remain being small. */
export function estimateOf(value, bound) {
  if (!bound || value.dtype === 'variant') return { value, bound };
  const [numbers, given] = [numbersOf(value), bound.elements];
  if (given.every((error) => error === 0)) return { value };
  const kept = (i) => {
    const size = finiteSize(numbers[i]);
    return given[i] === 0 || (given[i] <= 0.02 * (1 + size) && size < HUGE) ? given[i] : Infinity;
  };
  return { value, bound: tabulate(value, kept) };
}

/** For ops on integers, and whatever else must be exact if its inputs are. */
export const exact = (_, inputs, results) => (inputs.some(({ bound }) => bound) ? results.map(unknown) : []);

export const ofShapeOnly = () => [];

/** Copies and choices: the bounds go the way of the elements. `isData` picks the inputs that are copied from. */
export const moved = (isData) => (apply, inputs, results) => {
  const isList = ({ dtype }) => dtype === 'variant';
  if (inputs.some(({ bound }, i) => bound && !isData(i, inputs.length))) return results.map(unknown);
  if (!inputs.some(({ bound }) => bound) && !results.some(isList)) return [];
  return apply(inputs.map((input, i) => (isData(i, inputs.length) ? boundTensorOf(input) : input.value)));
};

export const selected = (apply, [condition, ...choices], [result]) => {
  const [bound] = apply([condition.value, ...choices.map(boundTensorOf)]);
  if (!condition.bound) return [bound];
  const [isOpen] = runOp('Cast', [condition.bound], { DstT: 'bool' });
  const [open] = apply([isOpen, unknown(choices[0].value), tabulate(choices[1].value, () => 0)]);
  return [tabulate(result, (i) => bound.elements[i] + open.elements[i])];
};

/** The maximum of some elements is off by no more than the largest of their bounds. */
export const extreme =
  (type) =>
  (apply, [x, ...rest]) => {
    const bound = boundTensorOf(x);
    return x.bound ? apply([bound, ...rest.map(({ value }) => value)], type) : [];
  };

/** The position of an extreme along `axis` is open where another element comes within rounding of it. */
export const winning =
  (axis) =>
  (_, [{ value, bound }], [result]) => {
    if (!bound) return [];
    const [count, step] = [value.shape[axis], sizeOf(value.shape, axis + 1)];
    const [x, error, winners] = [value.elements, bound.elements, numbersOf(result)];
    const isOpen = (i) => {
      const start = Math.floor(i / step) * count * step + (i % step);
      const best = start + winners[i] * step;
      const isClose = (at, gap = error[at] + error[best]) => gap > 0 && !(Math.abs(x[at] - x[best]) > 2 * gap);
      return range(count).some((k) => k !== winners[i] && isClose(start + k * step));
    };
    return [tabulate(result, (i) => (isOpen(i) ? Infinity : 0))];
  };

function spreadOver(result, tensor) {
  if (tensor.size === result.size) return numbersOf(tensor);
  const shape = Tensor.wrap('int32', [result.shape.length], Int32Array.from(result.shape));
  return numbersOf(runOp('BroadcastTo', [tensor, shape])[0]);
}

/** The ends of each element's interval, and zero where that is inside it. */
function pointsOf(input) {
  if (!input.bound || !isFloat(input)) return [input.value];
  const [x, error] = [input.value.elements, input.bound.elements];
  const reach = (i) => error[i] && error[i] + 2 * UNIT * finiteSize(x[i]);
  const ends = [-1, 1].map((side) => tabulate(input.value, (i) => (error[i] ? x[i] + side * reach(i) : x[i])));
  const spansZero = (value, i) => error[i] > 0 && Math.abs(value) <= error[i];
  return x.some(spansZero) ? [...ends, tabulate(input.value, (i) => (spansZero(x[i], i) ? 0 : x[i]))] : ends;
}

/** A sine moves no further than its input does. Near its zeros, its own error grows with the input, up to that of a crest. */
export const wave = (_, [input], [result]) => {
  const [x, errors] = [input.value.elements, boundsOf(input)];
  const ownError = (i) =>
    FUNCTION_ERROR * (finiteSize(result.elements[i]) + Math.min(1, UNIT * finiteSize(x[i]))) + TINY;
  return [tabulate(result, (i) => errors[i] + ownError(i))];
};

/**
 * An op that is monotonic in each input on either side of zero, so that the corners show how far it can move.
 * Its own error is relative to its result, or with `cancels`, to the terms that it may subtract.
 */
export const pointwise =
  (ownError = 0, { cancels = false } = {}) =>
  (apply, inputs, [result]) => {
    const center = numbersOf(result);
    const bound = new Float32Array(result.size);
    if (inputs.some((input) => input.bound)) {
      const corners = inputs.reduce(
        (all, input) => pointsOf(input).flatMap((point) => all.map((chosen) => [...chosen, point])),
        [[]],
      );
      for (const corner of corners) {
        const other = numbersOf(apply(corner)[0]);
        for (let i = 0; i < bound.length; i++) {
          if (other[i] === center[i] || (Number.isNaN(other[i]) && Number.isNaN(center[i]))) continue;
          bound[i] = Math.max(bound[i], (result.dtype === 'float32' && Math.abs(other[i] - center[i])) || Infinity);
        }
      }
    }
    const operands = inputs.map(({ value }) => spreadOver(result, value));
    for (let i = 0; i < bound.length; i++) {
      let [terms, hasZero, areFinite] = [1, false, true];
      for (const operand of operands) {
        terms *= 1 + finiteSize(operand[i]);
        hasZero ||= Math.abs(operand[i]) < TINY;
        areFinite &&= Number.isFinite(operand[i]);
      }
      if (!ownError) continue;
      bound[i] += ownError * (finiteSize(center[i]) + (cancels ? terms ** 2 : 0)) + TINY;
      // The sign of a zero is not kept, and a fused product does not overflow.
      if (Math.abs(center[i]) === Infinity && (hasZero || areFinite)) bound[i] = Infinity;
    }
    for (const input of inputs.filter((some) => some.bound)) {
      const errors = spreadOver(result, input.bound);
      for (let i = 0; i < bound.length; i++) if (errors[i] === Infinity) bound[i] = Infinity;
    }
    return [floats(result.shape, bound)];
  };

export const compared = (_, inputs, [result]) => {
  if (!inputs.some(({ bound }) => bound)) return [];
  const [x, y, xError, yError] = [...inputs.map(({ value }) => value), ...inputs.map(boundTensorOf)].map((tensor) =>
    spreadOver(result, tensor),
  );
  const isOpen = (i, error = xError[i] + yError[i]) =>
    error === Infinity || (error > 0 && Math.abs(x[i] - y[i]) <= 2 * error);
  return [tabulate(result, (i) => (isOpen(i) ? Infinity : 0))];
};

/** Each element's bound, plus `share` of its magnitude. */
function widened(input, share) {
  const [x, error] = [input.value.elements, boundsOf(input)];
  return tabulate(
    input.value,
    (i) => error[i] + share * finiteSize(x[i]) + (Math.abs(x[i]) < HUGE ? 0 : hugeness(x[i])),
  );
}
/** A finite term that is this large may overflow in one order and not in another. */
const hugeness = (number) => (Number.isFinite(number) ? Infinity : 0);

const plus = (bound, more) => tabulate(bound, (i) => bound.elements[i] + more + TINY);

/** Sums, with weights that are not negative, of at most `count` elements of the inputs at `positions`. */
export const summed =
  (positions, count = (inputs, result) => inputs[positions[0]].value.size / (result.size || 1)) =>
  (apply, inputs, [result]) => {
    if (result.dtype !== 'float32' || inputs.some(({ bound }, i) => bound && !positions.includes(i)))
      return exact(apply, inputs, [result]);
    const share = sumError(count(inputs, result));
    return [plus(apply(inputs.map((x, i) => (positions.includes(i) ? widened(x, share) : x.value)))[0], 0)];
  };

/**
 * Sums of at most `count` products of the inputs at `first` and `second`. `mixing` is for methods in which an element
 * reaches results that it has no part in, through padding or a transform: it gives their extra error.
 */
export const multiplied =
  (first, second, count, mixing) =>
  (apply, inputs, [result]) => {
    const [a, b] = [inputs[first], inputs[second]];
    const extra = mixing?.(a, b, result) ?? 0;
    if (extra === Infinity) return [unknown(result)];
    const product = (x, y) => apply(inputs.map(({ value }, i) => (i === first ? x : i === second ? y : value)))[0];
    // An infinity times what may be of either sign can be anything.
    const sizes = (x, other) =>
      other.bound ? tabulate(x.value, (i) => Math.abs(x.value.elements[i]) + boundsOf(x)[i]) : widened(x, 1);
    const own = product(widened(a, sumError(count(a.value, b.value, result))), sizes(withBounds(b), a));
    if (!b.bound) return [plus(own, extra)];
    const passed = product(sizes(withBounds(a), b), b.bound);
    return [tabulate(result, (i) => own.elements[i] + passed.elements[i] + extra + TINY)];
  };
const withBounds = (input) => ({ value: input.value, bound: boundTensorOf(input) });

const fitsTiles = ([rows, columns, inputs, outputs]) => rows === 3 && columns === 3 && Math.min(inputs, outputs) >= 16;

/** Padding is multiplied like the rest, and Winograd's errors are relative to the largest input and whole filters. */
export const convolutionMixing = (x, filter) => {
  const [, , inputs, outputs] = filter.value.shape;
  const mayUseTiles = fitsTiles(filter.value.shape);
  if (isWild(filter) || (mayUseTiles && isWild(x))) return Infinity;
  if (!mayUseTiles) return 0;
  const totals = new Float64Array(inputs + outputs);
  filter.value.elements.forEach((weight, i) => {
    totals[i % outputs] += Math.abs(weight);
    totals[outputs + (Math.floor(i / outputs) % inputs)] += Math.abs(weight);
  });
  return 2 * sumError(inputs + outputs) * largest(totals) * largest(x.value.elements);
};

/** As `convolutionMixing`, for the gradient by the filter. */
export const filterGradientMixing = (x, dy, { shape }) => {
  if (isWild(dy) || (fitsTiles(shape) && isWild(x))) return Infinity;
  const pixels = dy.value.size / shape[3];
  return fitsTiles(shape) ? sumError(0) * pixels * largest(dy.value.elements) * largest(x.value.elements) : 0;
};

/**
 * For ops that are many steps: `errorOf` bounds an element from its magnitude, and the largest magnitude and bound
 * among the inputs. Only if `takesInfinities` is anything said of inputs that are not finite.
 */
export const overall =
  (errorOf, { takesInfinities = false } = {}) =>
  (_, inputs, results) => {
    const data = inputs.filter(isFloat);
    const error = largest(inputs, ({ bound }) => largest(bound?.elements ?? [], Math.abs));
    if (error > 0.02 || (!takesInfinities && data.some(isWild))) return results.map(unknown);
    const size = largest(data, ({ value }) => largest(value.elements));
    const { shape } = inputs[0].value;
    return results.map((result) =>
      tabulate(result, (i) => errorOf({ own: finiteSize(result.elements[i]), size, error, shape }) + TINY),
    );
  };
