// Growers of ops that lower to many primitives: cells, colours, sparse products and the like.
import { range } from '../../../dist/core/shape.js';
import { exact, FUNCTION_ERROR, overall, ROUNDING_ERROR, sumError } from './bounds.js';
import { first, withRank } from './grow-movement.js';
import { requireAffordable, widthOf } from './grow-sums.js';
import { between } from './recipe.js';

/** A step's error is that of its sums and of a few functions. Each further step may multiply what came before. */
const cellError = (depth, steps) =>
  overall(({ error, size }) => 4 ** steps * (2 + size) * (depth * error + size * sumError(depth) + FUNCTION_ERROR));

function cell(r, input) {
  const { random } = r;
  const type = random.pick(['LSTMBlockCell', 'GRUBlockCell', 'BlockLSTM', 'BlockLSTMV2']);
  const x = withRank(r, input, type.startsWith('Block') ? 3 : 2);
  const [steps, cells] = [x.shape.at(-3) ?? 1, widthOf(r)];
  const depth = x.shape.at(-1) + cells;
  requireAffordable(steps > 12 ? Infinity : steps * x.shape.at(-2) * depth * 4 * cells);
  const [state, matrix] = [() => r.fresh([x.shape.at(-2), cells]), (gates) => r.weights([depth, gates * cells], depth)];
  const rule = cellError(depth, steps);
  if (type === 'GRUBlockCell')
    return random.pick(r.ops(type, rule, [x, state(), matrix(2), matrix(1), r.fresh([2 * cells]), r.fresh([cells])]));
  const inputs = [x, state(), state(), matrix(4), ...range(3).map(() => r.fresh([cells])), r.fresh([4 * cells])];
  if (type !== 'LSTMBlockCell') inputs.unshift(r.fresh([], 'int64', (source) => source.int(0, steps)));
  return random.pick(r.ops(type, rule, inputs, { use_peephole: random.chance(0.5), cell_clip: random.pick([0, 1]) }));
}

/** A hue jumps where two channels meet, so the pixels are exact. */
function colours(r, x) {
  const pixels = r.fed([...withRank(r, x, 2).shape, 3], 'float32', between(0, 1));
  const type = r.random.pick(['RGBToHSV', 'HSVToRGB', 'AdjustHue', 'AdjustSaturation', 'AdjustContrastv2']);
  const count = type === 'AdjustContrastv2' ? pixels.estimate.value.size : 0;
  const rule = overall(({ size }) => (1 + size) ** 2 * (8 * ROUNDING_ERROR + sumError(count)));
  return r.op(type, rule, type.startsWith('Adjust') ? [pixels, r.fresh([])] : [pixels]);
}

function sparseProduct(r, input) {
  const [b, count, adjoint_b] = [withRank(r, input, 2), widthOf(r), r.random.chance(0.3)];
  const side = b.shape[adjoint_b ? 1 : 0];
  const inputs = [r.indices([count, 2], side), r.fresh([count]), r.ints([side, side], 'int64'), b];
  const rule = overall(({ error, size }) => count * size * (error + size * sumError(count)));
  return r.op('SparseTensorDenseMatMul', rule, inputs, { adjoint_a: r.random.chance(0.3), adjoint_b });
}

const extents = ({ random }) => [1, random.int(1, 3), random.int(1, 3), 1];
const slidingAttrs = (r) => ({ strides: extents(r), padding: r.random.pick(['SAME', 'VALID']) });

function dilation(r, input) {
  const x = withRank(r, input, 4);
  const filter = r.fresh([...extents(r).slice(1, 3), x.shape[3]]);
  const rule = overall(({ error, own }) => error + ROUNDING_ERROR * own);
  return r.op('Dilation2D', rule, [x, filter], { ...slidingAttrs(r), rates: extents(r) });
}

function maxPool(r, input) {
  const [x, ksize, { strides, padding }] = [withRank(r, input, 4), extents(r), slidingAttrs(r)];
  if (r.random.chance(0.3)) return r.op('MaxPoolV2', exact, [x, ksize, strides], { padding });
  const attrs = { ksize, strides, padding, include_batch_in_index: r.random.chance(0.5) };
  return r.random.pick(r.ops('MaxPoolWithArgmax', exact, [x], attrs));
}

function reversedSequences(r, x) {
  const [batch_dim = 0, seq_dim = 1] = r.random.shuffled(range(x.shape.length));
  const lengths = r.indices([x.shape[batch_dim] ?? 1], (x.shape[seq_dim] ?? 0) + 1);
  return r.op('ReverseSequence', first, [x, lengths], { batch_dim, seq_dim });
}

function scatterInto(r, input) {
  const x = withRank(r, input, r.random.int(1, 3));
  const [depth, count] = [r.random.int(1, x.shape.length), widthOf(r)];
  const indices = r.indices([count, depth], Math.min(...x.shape.slice(0, depth)));
  const how = r.random.pick(['Update', 'Min', 'Max', 'Add', 'Sub']);
  const sums = overall(({ error, size }) => (count + 1) * (error + size * sumError(count + 1)));
  const rule = how === 'Add' || how === 'Sub' ? sums : exact;
  return r.op(`TensorScatter${how}`, rule, [x, indices, r.fresh([count, ...x.shape.slice(depth)])]);
}

function symmetricLevels(r, x) {
  const ends = [between(-2, 0), between(0.1, 2)].map((draw) => r.fresh([], 'float32', draw));
  return r.op('QuantizeAndDequantizeV4', exact, [x, ...ends], {
    range_given: true,
    signed_input: r.random.chance(0.5),
  });
}

export const COMPOSITES = [
  cell,
  cell,
  colours,
  sparseProduct,
  dilation,
  maxPool,
  reversedSequences,
  scatterInto,
  symmetricLevels,
  (r, x) => r.op('Bucketize', exact, [x], { boundaries: range(widthOf(r)).map((i) => i / 8 - 1) }),
];
