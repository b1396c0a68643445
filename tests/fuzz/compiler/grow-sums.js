// Growers of reductions, normalisations and products.
import { range, sizeOf } from '../../../dist/core/shape.js';
import { exact, extreme, FUNCTION_ERROR, multiplied, overall, sumError, summed, winning } from './bounds.js';
import { Inconclusive } from './evaluation.js';
import { approximated, rounded } from './grow-elementwise.js';
import { axisOf, withRank } from './grow-movement.js';
import { between } from './recipe.js';

const MAX_MULTIPLY_ADDS = 2e7;

export function requireAffordable(multiplyAdds) {
  if (multiplyAdds > MAX_MULTIPLY_ADDS) throw new Inconclusive('the plain kernel would take too long');
}

export const widthOf = ({ random }) =>
  random.pick([
    1,
    random.int(1, 8),
    random.int(1, 40),
    random.int(1, 140),
    16 * random.int(1, 4),
    16 * random.int(1, 8),
  ]);

function axesOf(r, { shape }) {
  const chance = r.random.pick([0.3, 0.3, 0.6]);
  const axes = range(shape.length).filter(() => r.random.chance(chance));
  if (!axes.length && shape.length) return axisOf(r, shape.length)[1];
  return r.random.shuffled(axes).map((axis) => (r.random.chance(0.3) ? axis - shape.length : axis));
}

const reduce = (types, rule) => (r, x) =>
  r.op(r.random.pick(types), rule, [x, axesOf(r, x)], { keep_dims: r.random.chance(0.6) });
const extremes = reduce(['Max', 'Min'], extreme('Max'));

export const center = (r, x) =>
  r.op('Sub', rounded, [x, r.op('Mean', summed([0]), [x, axesOf(r, x)], { keep_dims: true })]);

/** Factors near one keep every partial product in range. */
function product(r, x) {
  const near = r.op('Mul', rounded, [r.op('Tanh', approximated, [x]), r.fresh([], 'float32', between(0.01, 0.02))]);
  const factors = r.op('Exp', approximated, [near]);
  const rule = (apply, inputs, results) => {
    const count = inputs[0].value.size / (results[0].size || 1);
    const errorOf = ({ own, error }) => (count > 2000 ? Infinity : 2 * own * (count * error + sumError(2 * count)));
    return overall(errorOf)(apply, inputs, results);
  };
  return reduce(['Prod'], rule)(r, factors);
}

function position(r, x) {
  const [axis, given] = axisOf(r, x.shape.length);
  const attrs = { output_type: r.random.pick(['int32', 'int64']) };
  return r.op(r.random.pick(['ArgMax', 'ArgMin']), winning(axis), [x, given], attrs);
}

function runningSum(r, x) {
  const [axis, given] = axisOf(r, x.shape.length);
  const rule = summed([0], ([{ value }]) => value.shape[axis]);
  return r.op('Cumsum', rule, [x, given], { exclusive: r.random.chance(0.4), reverse: r.random.chance(0.4) });
}

function segments(r, x) {
  const count = r.random.pick([1, 2, 7, 40]);
  const ids = r.indices(x.shape.slice(0, r.random.pick([0, 1, 1, 2])), count);
  if (r.random.chance(0.3))
    return r.op(r.random.pick(['UnsortedSegmentMax', 'UnsortedSegmentMin']), exact, [x, ids, count]);
  return r.op(
    'UnsortedSegmentSum',
    summed([0], ([, { value }]) => value.size),
    [x, ids, count],
  );
}

/** Each bin is a sum over a row, by weights of at most one. Going back averages the bins. */
function spectrum(r, x) {
  const length = r.random.int(1, x.shape.at(-1) || 1);
  const bins = r.op(
    'RFFT',
    overall(({ size, error }) => length * (error + size * sumError(length))),
    [x, [length]],
  );
  const rule = overall(({ own, error }) => 4 * error + FUNCTION_ERROR * own);
  return r.random.chance(0.5) ? r.op('IRFFT', rule, [bins, [length]]) : r.op('ComplexAbs', rule, [bins]);
}

const greatest = (r, x) =>
  r.random.pick(r.ops('TopKV2', exact, [x, r.random.int(0, Math.min(r.random.pick([4, 60]), x.shape.at(-1) ?? 1))]));

const squaresError = ({ own, error, shape }) =>
  own * sumError(2 * sizeOf(shape)) + 2 * error * Math.sqrt(2 * own * sizeOf(shape)) + error ** 2 * sizeOf(shape);

const logitError = ({ size, error, shape }) => 2.2 * error + sumError(shape.at(-1)) + FUNCTION_ERROR * (1 + size);
const takesInfinities = true;
export const softmax = (r, x) =>
  r.op(
    'Softmax',
    overall((facts) => facts.own * logitError(facts), { takesInfinities }),
    [x],
  );

function crossEntropy(r, x) {
  const logits = withRank(r, x, 2);
  const [rows, classes] = logits.shape;
  const rule = overall((facts) => 2 * (1 + facts.own) * logitError(facts) + facts.own * sumError(facts.shape[1]));
  const shares = between(0, 2 / (classes || 1));
  return r.random.pick(
    r.random.chance(0.5)
      ? r.ops('SoftmaxCrossEntropyWithLogits', rule, [
          logits,
          r.fresh([r.random.pick([rows, rows, 1]), classes], 'float32', shares),
        ])
      : r.ops('SparseSoftmaxCrossEntropyWithLogits', rule, [logits, r.indices([rows], classes)]),
  );
}

/** With an epsilon of one, dividing by the deviation magnifies nothing. */
function batchNorm(r, input) {
  const { random } = r;
  const version = random.pick(['', 'V2', 'V3', 'V3']);
  const x = withRank(r, input, version === 'V3' && random.chance(0.2) ? 5 : 4);
  const isFirst = random.chance(0.3);
  const axis = isFirst ? 1 : x.shape.length - 1;
  const space = x.shape.length === 5 ? 'DHW' : 'HW';
  const attrs = { data_format: isFirst ? `NC${space}` : `N${space}C`, is_training: random.chance(0.5), epsilon: 1 };
  const [scale, offset, mean, variance] = [-1, -1, -1, 0].map((low) =>
    r.fresh([x.shape[axis]], 'float32', between(low, 1)),
  );
  const countOf = (shape) => sizeOf(shape) / (shape[axis] || 1);
  const drift = ({ size, error, shape }) => error + (1 + size) * sumError(attrs.is_training ? countOf(shape) : 8);
  if (random.chance(0.6)) {
    const rule = overall((facts) => 8 * drift(facts) * (1 + facts.size));
    const exponential_avg_factor = random.pick([1, 0.25]);
    const outputs = r.ops(`FusedBatchNorm${version}`, rule, [x, scale, offset, mean, variance], {
      ...attrs,
      exponential_avg_factor,
    });
    return outputs[random.pick([0, 0, 0, 1, 2, 3, 4])];
  }
  const rule = (apply, inputs, results) => {
    const count = countOf(inputs[0].value.shape);
    const term = ({ size, error }) => 2 * (1 + size) * (error + size * sumError(count));
    const [dx] = overall((facts) => 4 * (1 + facts.size) * term(facts))(apply, inputs, results);
    return [dx, ...overall((facts) => count * term(facts))(apply, inputs, results).slice(1)];
  };
  const inputs = [x, r.like(x), scale, mean, variance, ...(version === 'V3' ? [mean] : [])];
  return r.ops(`FusedBatchNormGrad${version}`, rule, inputs, attrs)[random.pick([0, 0, 1, 2])];
}

/** `x` is either factor, and either may be transposed. */
function matrixProduct(r, input) {
  const { random } = r;
  const x = input.shape.length < 2 ? withRank(r, input, 2) : input;
  const [isSecond, flipsOwn, flipsOther] = [0.25, 0.25, 0.3].map(random.chance);
  const depth = x.shape.at(isSecond === flipsOwn ? -1 : -2);
  const width = widthOf(r);
  const isBatched = x.shape.length > 2 || random.chance(0.2);
  const type = isBatched ? random.pick(['BatchMatMul', 'BatchMatMulV2', 'BatchMatMulV2', 'BatchMatMulV3']) : 'MatMul';
  let batch = x.shape.slice(0, -2);
  if (type !== 'BatchMatMul') batch = batch.map((size) => (random.chance(0.4) ? 1 : size)).slice(random.int(0, 4));
  const shape = [...batch, ...(isSecond === flipsOther ? [depth, width] : [width, depth])];
  requireAffordable(sizeOf(x.shape) * width);
  const other = random.chance(0.15) ? r.like({ dtype: 'float32', shape }) : r.weights(shape, depth);
  const flips = isSecond ? [flipsOther, flipsOwn] : [flipsOwn, flipsOther];
  const attrs = isBatched ? { adj_x: flips[0], adj_y: flips[1] } : { transpose_a: flips[0], transpose_b: flips[1] };
  return r.op(
    type,
    multiplied(0, 1, (a) => a.shape.at(flips[0] ? -2 : -1)),
    isSecond ? [other, x] : [x, other],
    attrs,
  );
}

const byRows = multiplied(0, 1, (a) => a.shape.at(-1));

export function dense(r, x, width = widthOf(r), isDense = undefined) {
  const depth = x.shape.at(-1) ?? 1;
  // An empty input still has its weights.
  requireAffordable(Math.max(sizeOf(x.shape), depth) * width);
  return r.op(x.shape.length > 2 ? 'BatchMatMulV2' : 'MatMul', byRows, [x, r.weights([depth, width], depth, isDense)]);
}

export function attention(r, x) {
  requireAffordable(sizeOf(x.shape) * (x.shape.at(-2) ?? 1));
  const width = r.random.pick([4, 16, 32]);
  const scores = r.op('BatchMatMulV2', byRows, [dense(r, x, width), dense(r, x, width)], { adj_y: true });
  return r.op('BatchMatMulV2', byRows, [softmax(r, scores), x]);
}

function einsum(r, x) {
  const { random } = r;
  // Axes of one size may share a label, which takes their diagonal.
  const own = x.shape.map((size, axis) => 'abcdefgh'[random.chance(0.3) ? x.shape.indexOf(size) : axis]);
  const sizes = {
    ...Object.fromEntries(own.map((label, axis) => [label, x.shape[axis]])),
    y: widthOf(r),
    z: random.int(1, 3),
  };
  const some = (labels, chance) => random.shuffled([...new Set(labels)].filter(() => random.chance(chance)));
  const other = random.chance(0.25) ? undefined : some([...own, 'y', 'z'], 0.55);
  const labels = [...new Set([...own, ...(other ?? [])])];
  const output = some(labels, 0.7);
  const sizeOfAll = (list) => sizeOf(list.map((label) => sizes[label]));
  requireAffordable(4 * sizeOfAll(labels));
  const hidesFirst = own[0] === output[0] && own.lastIndexOf(own[0]) === 0 && !other?.includes(own[0]);
  const spelt = (list) => (hidesFirst ? list.join('').replace(own[0], '...') : list.join(''));
  const equation = `${[own, ...(other ? [other] : [])].map(spelt)}->${spelt(output)}`;
  if (!other) return r.op('Einsum', summed([0]), [x], { equation });
  const count = sizeOfAll(labels) / (sizeOfAll(output) || 1);
  const weights = r.weights(
    other.map((label) => sizes[label]),
    count,
  );
  // The plain kernel sums each factor's own axes first, which moves an infinity past a zero.
  const mixing = (a, b) => ([a, b].every(({ value }) => value.elements.every(Number.isFinite)) ? 0 : Infinity);
  return r.op(
    'Einsum',
    multiplied(0, 1, () => 4 * count, mixing),
    [x, weights],
    { equation },
  );
}

export const SUMS = {
  float: [
    reduce(['Sum', 'Mean'], summed([0])),
    reduce(['Sum', 'Mean'], summed([0])),
    extremes,
    center,
    product,
    softmax,
    (r, x) => r.op('LogSoftmax', overall(logitError, { takesInfinities }), [x]),
    crossEntropy,
    batchNorm,
    (r, x) => r.op('BiasAddGrad', summed([0]), [x], { data_format: r.random.pick(['NHWC', 'NCHW']) }),
    matrixProduct,
    matrixProduct,
    matrixProduct,
    dense,
    attention,
    position,
    runningSum,
    greatest,
    segments,
    segments,
    spectrum,
    (r, x) => r.op('L2Loss', overall(squaresError), [x]),
    einsum,
    einsum,
  ],
  integer: [reduce(['Sum', 'Prod', 'Max', 'Min'], exact), runningSum],
  bool: [reduce(['All', 'Any'], exact)],
};
