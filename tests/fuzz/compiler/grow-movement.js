// Growers that only move elements, of any dtype.
import { range, sizeOf } from '../../../dist/core/shape.js';
import { exact, moved, ofShapeOnly } from './bounds.js';
import { INTEGER_DTYPES } from './grow-elementwise.js';

export const first = moved((i) => i === 0);
const second = moved((i) => i === 1);
export const every = moved(() => true);
const allButLast = moved((i, count) => i < count - 1);

/** Steps that overflow an address, though they are never taken. */
export const FAR = [2 ** 20, 2 ** 29, 2 ** 30 + 1, 2 ** 31 - 1];

const wideOrNot = (r, numbers) => r.ints(numbers, r.random.chance(0.15) ? 'int64' : 'int32');
const shapeOf = (r, x) => r.op('Shape', ofShapeOnly, [x], { out_type: r.random.chance(0.2) ? 'int64' : 'int32' });
/** An axis, and the same as an op may be given it. */
export function axisOf({ random }, rank) {
  const axis = random.int(0, Math.max(0, rank - 1));
  return [axis, random.chance(0.3) ? axis - rank : axis];
}

/** A random shape of `rank` axes with as many elements. */
function refactored({ random }, size, rank) {
  const shape = new Array(rank).fill(1);
  if (!size) return shape.with(random.int(0, rank - 1), 0);
  for (let rest = size, factor = 2; rest > 1; factor++) {
    for (; rest % factor === 0; rest /= factor) shape[random.int(0, rank - 1)] *= factor;
  }
  return shape;
}

export function withRank(r, x, rank) {
  return x.shape.length === rank ? x : r.op('Reshape', first, [x, refactored(r, sizeOf(x.shape), rank)]);
}

function stridedSliceOf({ random }, shape) {
  const count = random.int(0, shape.length + 1);
  const sizeAt = (i) => shape[i] ?? 1;
  const strides = range(count).map(() =>
    random.pick(random.chance(0.05) ? [...FAR, -(2 ** 31)] : [1, 1, 1, 1, 2, 3, -1, -2]),
  );
  const ends = range(count).map((i) => {
    const low = random.int(0, Math.floor(sizeAt(i) / 2));
    const pair = [low, random.int(low + 1, sizeAt(i) + 1)];
    return (strides[i] > 0 ? pair : pair.toReversed()).map((at) => (random.chance(0.1) ? at - sizeAt(i) - 1 : at));
  });
  const mask = (chance) => range(count).reduce((bits, i) => bits | (random.chance(chance) << i), 0);
  const attrs = {
    begin_mask: mask(0.5),
    end_mask: mask(0.5),
    shrink_axis_mask: mask(0.12),
    new_axis_mask: mask(0.1),
    ellipsis_mask: count && random.chance(0.2) ? 1 << random.int(0, count - 1) : 0,
  };
  return { spec: [ends.map(([begin]) => begin), ends.map(([, end]) => end), strides], attrs };
}

const marginsOf = ({ random }, shape, most) =>
  shape.map((size) => [0, 1].map(() => (random.chance(0.5) ? 0 : random.int(0, Math.max(0, most(size))))));

/** Now and then the indices are computed. */
function indicesOf(r, shape, limit) {
  const indices = r.indices(shape, limit);
  if (r.random.chance(0.7)) return indices;
  return r.op('Sub', exact, [r.ints(limit - 1, indices.dtype), indices]);
}

function gather(r, x) {
  const { random } = r;
  const [axis, given] = axisOf(r, x.shape.length);
  const batchDims = random.chance(0.3) ? random.int(0, axis) : 0;
  const own = range(random.int(0, 2)).map(() => random.pick([1, 2, 3, 5, 17, x.shape[axis] ?? 1]));
  const indices = indicesOf(r, [...x.shape.slice(0, batchDims), ...own], x.shape[axis] ?? 1);
  if (!axis && !r.depth && random.chance(0.3)) {
    const inputs = [r.variable(x.shape, x.dtype), indices];
    return r.add({ type: 'Gather', rule: first, inputs, attrs: {}, takesHandle: true })[0];
  }
  if (!axis && random.chance(0.3)) return r.op('Gather', first, [x, indices]);
  const batch_dims = batchDims && own.length && random.chance(0.3) ? -own.length : batchDims;
  return r.op('GatherV2', first, [random.chance(0.2) ? r.fresh(x.shape, x.dtype) : x, indices, given], { batch_dims });
}

function gatherNd(r, x) {
  const lists = range(r.random.int(0, 2)).map(() => r.random.pick([1, 2, 5, 17]));
  const sizes = x.shape.slice(0, r.random.int(1, 3));
  const indices = indicesOf(r, [...lists, sizes.length], Math.min(...sizes, 2 ** 20));
  return r.op('GatherNd', first, [x, indices]);
}

function concat(r, x) {
  const [axis, given] = axisOf(r, x.shape.length);
  const other = () =>
    r.random.chance(0.5)
      ? r.like(x)
      : r.fresh(
          x.shape.map((size, i) => (i === axis ? r.random.int(0, 18) : size)),
          x.dtype,
        );
  const pieces = r.random.shuffled([x, ...range(r.random.int(1, 3)).map(other)]);
  if (r.random.chance(0.2))
    return r.op(
      'Concat',
      moved((i) => i > 0),
      [axis, ...pieces],
    );
  return r.op('ConcatV2', allButLast, [...pieces, given]);
}

/** The other outputs may be used later. */
function oneOf(r, outputs) {
  r.pool.push(...outputs.slice(0, 4));
  return r.random.pick(outputs);
}

export const reverse = (r, x) =>
  r.op('ReverseV2', first, [x, range(x.shape.length).filter(() => r.random.chance(0.5))]);
const transpose = (r, x) => r.op('Transpose', first, [x, wideOrNot(r, r.random.shuffled(range(x.shape.length)))]);

export const MOVEMENTS = [
  gather,
  gather,
  gatherNd,
  concat,
  reverse,
  transpose,
  transpose,
  (r, x) => r.op(r.random.pick(['Identity', 'StopGradient', 'PreventGradient', 'Snapshot']), first, [x]),
  (r, x) => oneOf(r, r.ops('IdentityN', every, [x, r.like(x)])),
  (r, x) =>
    r.op(r.random.pick(['EnsureShape', 'PlaceholderWithDefault']), first, [x], { shape: x.shape.map(() => -1) }),
  (r, x) => {
    const shape = refactored(r, sizeOf(x.shape), r.random.int(1, 5));
    return r.op('Reshape', first, [x, wideOrNot(r, r.random.chance(0.7) ? shape.with(0, -1) : shape)]);
  },
  (r, x) => r.op('Reshape', first, [transpose(r, x), shapeOf(r, x)]),
  (r, x) => r.op('ExpandDims', first, [x, axisOf(r, x.shape.length + 1)[1]]),
  (r, x) => r.op('Squeeze', first, [x]),
  (r, x) => {
    const axes = range(r.random.int(1, 3)).map(() => axisOf(r, x.shape.length)[1]);
    return r.op('Roll', first, [
      x,
      wideOrNot(
        r,
        axes.map(() => r.random.int(-40, 40)),
      ),
      axes,
    ]);
  },
  (r, x) => {
    const limits = [-2, -1].map((axis) => r.random.pick([-1, 0, r.random.int(0, x.shape.at(axis) ?? 0)]));
    return r.op('MatrixBandPart', first, [x, ...limits]);
  },
  (r, x) => {
    const [ksizes, strides, rates] = range(3).map(() => [
      1,
      r.random.pick([1, 1, 2, 3]),
      r.random.pick([1, 2, 2, 3]),
      1,
    ]);
    const padding = r.random.pick(['SAME', 'VALID']);
    return r.op('ExtractImagePatches', first, [withRank(r, x, 4)], { ksizes, strides, rates, padding });
  },
  (r, x) => {
    const begin = x.shape.map((size) => (r.random.chance(0.5) ? 0 : r.random.int(0, Math.floor(size / 2))));
    const sizeFor = (size, i) => (r.random.chance(0.5) ? -1 : r.random.int(Math.min(1, size), size - begin[i]));
    return r.op('Slice', first, [x, begin, x.shape.map(sizeFor)]);
  },
  (r, x) => {
    const { spec, attrs } = stridedSliceOf(r, x.shape);
    return r.op('StridedSlice', first, [x, ...spec], attrs);
  },
  (r, x) => {
    const { spec, attrs } = stridedSliceOf(r, x.shape);
    const slice = r.op('StridedSlice', first, [x, ...spec], attrs);
    return r.op(
      'StridedSliceGrad',
      moved((i) => i === 4),
      [r.op('Shape', ofShapeOnly, [x]), ...spec, slice],
      attrs,
    );
  },
  (r, x) => {
    const [axis, given] = axisOf(r, x.shape.length);
    const num_split = r.random.pick([1, 2, 3, 4, 5, 7].filter((count) => !((x.shape[axis] ?? 1) % count)));
    return oneOf(r, r.ops('Split', second, [given, x], { num_split }));
  },
  (r, x) => {
    const [axis, given] = axisOf(r, x.shape.length);
    const sizes = r.random.shuffled([r.random.int(0, x.shape[axis] ?? 0), -1]);
    return oneOf(r, r.ops('SplitV', first, [x, sizes, given], { num_split: 2 }));
  },
  (r, x) => {
    const [axis, given] = axisOf(r, x.shape.length);
    return x.shape[axis] > 0 && x.shape[axis] < 40
      ? oneOf(r, r.ops('Unpack', first, [x], { axis: given, num: x.shape[axis] }))
      : x;
  },
  (r, x) =>
    r.op('Pack', every, [x, ...range(r.random.int(0, 3)).map(() => r.like(x))], {
      axis: axisOf(r, x.shape.length + 1)[1],
    }),
  (r, x) => {
    const shape = [r.random.int(1, 3), ...x.shape.map((size) => (size === 1 ? r.random.int(1, 20) : size))];
    return r.op('BroadcastTo', first, [x, shape.slice(r.random.int(0, 1))]);
  },
  (r, x) => r.op('Fill', second, [shapeOf(r, x), r.like({ dtype: x.dtype, shape: [] })]),
  (r, x) => {
    r.pool.push(r.op(r.random.pick(['ZerosLike', 'OnesLike']), ofShapeOnly, [x]));
    r.pool.push(r.op(r.random.pick(['Size', 'Rank', 'ShapeN']), ofShapeOnly, [x]));
    return r.random.chance(0.2) ? r.pool.at(-2) : x;
  },
  (r, x) =>
    r.op('Tile', first, [
      x,
      wideOrNot(
        r,
        x.shape.map(() => r.random.pick([1, 1, 1, 2, 3])),
      ),
    ]),
  (r, x) =>
    r.op('Pad', first, [
      x,
      wideOrNot(
        r,
        marginsOf(r, x.shape, () => 3),
      ),
    ]),
  (r, x) =>
    r.op(
      'PadV2',
      moved((i) => i !== 1),
      [x, marginsOf(r, x.shape, () => 2), r.like({ dtype: x.dtype, shape: [] })],
    ),
  (r, x) => {
    const mode = r.random.pick(['REFLECT', 'SYMMETRIC']);
    return r.op('MirrorPad', first, [x, marginsOf(r, x.shape, (size) => Math.min(4, size - (mode === 'REFLECT')))], {
      mode,
    });
  },
  (r, x) => {
    const blocks = range(r.random.int(1, Math.max(1, x.shape.length - 1))).map(() => r.random.int(1, 3));
    const paddings = blocks.map((block, i) => {
      const before = r.random.int(0, 2);
      return [before, (block - (((x.shape[i + 1] ?? 0) + before) % block)) % block];
    });
    const batched = r.op('SpaceToBatchND', first, [x, blocks, paddings]);
    if (r.random.chance(0.4)) return batched;
    const crops = r.random.chance(0.5) ? paddings : marginsOf(r, blocks, () => 1);
    return r.op('BatchToSpaceND', first, [r.random.chance(0.5) ? batched : reverse(r, batched), blocks, crops]);
  },
  (r, x) =>
    r.op(r.random.pick(['DepthToSpace', 'SpaceToDepth']), first, [withRank(r, x, 4)], {
      block_size: r.random.pick([2, 2, 3]),
    }),
  (r, x) => {
    const depth = r.random.int(1, 20);
    const indices = ['int32', 'int64', 'uint8'].includes(x.dtype) ? x : r.indices(x.shape.slice(0, 2), depth);
    const dtype = r.random.pick(['float32', 'float32', 'bool', ...INTEGER_DTYPES]);
    const [on, off] = [0, 1].map(() => r.like({ dtype, shape: [] }));
    return r.op(
      'OneHot',
      moved((i) => i > 1),
      [indices, depth, on, off],
      { axis: r.random.int(-1, indices.shape.length) },
    );
  },
];
