"""Each family lists one random case per call. Most are valid, and a few have a wrong size, axis or index."""
import functools

from op_cases import *
from tensorflow.python.framework import op_def_registry

FAMILIES = {}
ANY_DTYPE = NUMBERS + [BOOL, STRING]
draw = functools.partial(case, may_fail=True)


def family(function):
    FAMILIES[function.__name__] = function


def between(low, high):
    return int(rng.randint(low, high + 1))


def chance(probability=0.5):
    return bool(rng.random_sample() < probability)


def named(names):
    return one_of(*names.split())


def dims(least=0, most=4):
    return [0 if chance(0.03) else between(1, 5) for _ in range(between(least, most))]


def now_and_then_wrong(values):
    return [value + 1 if chance(0.02) else value for value in values]


def broadcastable(shape):
    return now_and_then_wrong([1 if chance(0.3) else size for size in shape[between(0, len(shape)) * chance():]])


def axis_of(rank):
    return rank if chance(0.03) or not rank else between(-rank, rank - 1)


def indices(values):
    return arr(values, one_of(I32, I64))


def dtype_for(op, among=NUMBERS):
    """One of the dtypes that the op's definition allows."""
    allowed = next(attr for attr in op_def_registry.get(op).attr if attr.name == 'T').allowed_values.list.type
    return one_of(*[dtype for dtype in among if not allowed or tf.as_dtype(dtype).as_datatype_enum in allowed])


def summing_in(dtype):
    """TensorFlow rounds each partial sum of a half type, so its float32 kernel is the better reference."""
    return {'via': F32} if dtype in (F16, BF16) else {}


def with_edges(shape, dtype):
    values = rand(shape, dtype)
    if dtype not in REALS or chance(0.7):
        return values
    return np.where(rand(shape, BOOL), rng.choice(edges(dtype), shape), values).astype(dtype)


@family
def unary():
    op = named('''Abs Neg Sign Square Reciprocal Sqrt Rsqrt Floor Ceil Rint Round Exp Expm1 Log Log1p Sigmoid Sin Cos Tan
                  Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc IsNan IsInf IsFinite Invert Relu Relu6 Elu
                  Selu Softplus Softsign Cast''')
    if op == 'Cast':
        return draw(op, rand(dims(), one_of(*NUMBERS, BOOL), 0, 100), DstT=tf.as_dtype(one_of(*NUMBERS, BOOL)), tolerance=EXACT)
    draw(op, with_edges(dims(), dtype_for(op, FLOATS + COMPLEXES if op == 'Reciprocal' else NUMBERS)))


@family
def binary():
    op = named('''AddV2 Sub Mul RealDiv FloorDiv FloorMod TruncateMod Pow Maximum Minimum SquaredDifference DivNoNan
                  MulNoNan Xlogy Xdivy Atan2 Less LessEqual Greater GreaterEqual Equal NotEqual BitwiseAnd BitwiseXor
                  LeftShift RightShift SelectV2''')
    shape, dtype = dims(), dtype_for(op)
    # Dividing the least integer by -1 kills TensorFlow's process.
    values = rand if dtype in SIGNED and ('Div' in op or 'Mod' in op) else with_edges
    condition = [rand(broadcastable(shape), BOOL)] if op == 'SelectV2' else []
    x, y = values(broadcastable(shape), dtype), values(broadcastable(shape), dtype)
    if op == 'TruncateMod' and dtype in INTEGERS:  # TensorFlow calls its division by zero an internal error.
        y[y == 0] = 1
    # A complex power magnifies the rounding of TensorFlow's float32 logarithm.
    draw(op, *condition, x, y, via=C128 if (op, dtype) == ('Pow', C64) else None)


@family
def reductions():
    op = named('Sum Mean Prod Min Max All Any ArgMax ArgMin Cumsum Cumprod Softmax LogSoftmax')
    shape, dtype = dims(), BOOL if op in ('All', 'Any') else dtype_for(op)
    x, axis = rand(shape, dtype), indices(axis_of(len(shape)))
    if op.startswith('Arg'):
        draw(op, x, axis, output_type=one_of(tf.int32, tf.int64))
    elif op.startswith('Cum'):
        draw(op, x, axis, exclusive=chance(), reverse=chance(), **summing_in(dtype))
    elif op.endswith('max'):
        draw(op, x, **summing_in(dtype))
    else:
        axes = [i - len(shape) * chance() for i in rng.permutation(len(shape)) if chance()]
        draw(op, x, axis if chance(0.2) else indices(axes), keep_dims=chance(), **summing_in(dtype))


@family
def products():
    op = named('MatMul BatchMatMulV2 Einsum')
    dtype = one_of(*FLOATS, *COMPLEXES, I32, I64)
    if op == 'Einsum':
        sizes, batch = dict(zip('abcde', dims(5, 5))), dims(0, 2)
        terms = [[one_of(*sizes) for _ in range(between(0, 3))] for _ in range(between(1, 2))]
        output = [label for label in rng.permutation(sorted(set(sum(terms, [])))) if chance()]
        if chance(0.4):
            for term in terms + [output]:
                term.insert(between(0, len(term)), '...')
        shapes = [sum((broadcastable(batch) if label == '...' else [sizes[label]] for label in term), []) for term in terms]
        equation = ','.join(map(''.join, terms)) + '->' + ''.join(output)
        return draw(op, [rand(shape, dtype) for shape in shapes], equation=equation, **summing_in(dtype))
    rows, depth, columns = (between(0, 24) for _ in range(3))
    batch, flips = [] if op == 'MatMul' else dims(0, 2), [chance(), chance()]
    a, b = (rand(broadcastable(batch) + now_and_then_wrong(sides[::-1] if flip else sides), dtype)
            for sides, flip in zip([[rows, depth], [depth, columns]], flips))
    names = ['transpose_a', 'transpose_b'] if op == 'MatMul' else ['adj_x', 'adj_y']
    draw(op, a, b, **dict(zip(names, flips)), **summing_in(dtype))


@family
def slicing():
    op = named('StridedSlice StridedSlice StridedSlice Slice Split SplitV Unpack Transpose ReverseV2 Reshape Squeeze')
    shape = dims(1)
    x, rank, axis = rand(shape, one_of(*ANY_DTYPE)), len(shape), between(-len(shape), len(shape) - 1)
    if op == 'StridedSlice':
        count, dtype = between(1, rank + 1), one_of(I32, I64)
        mask = lambda probability: sum(chance(probability) << i for i in range(count))
        draw(op, x, rand([count], dtype, -5, 3), rand([count], dtype, -3, 6),
             arr([one_of(1, 1, 1, 2, -1, -2) for _ in range(count)], dtype), begin_mask=mask(0.4), end_mask=mask(0.4),
             ellipsis_mask=mask(0.1), new_axis_mask=mask(0.2), shrink_axis_mask=mask(0.15))
    elif op == 'Slice':
        begin = [between(0, size) for size in shape]
        sizes = now_and_then_wrong([between(-1, size - start) for size, start in zip(shape, begin)])
        draw(op, x, *indices([begin, sizes]))
    elif op == 'Split':
        draw(op, axis, x, num_split=one_of(1, 2, shape[axis] or 1))
    elif op == 'SplitV':
        sizes = np.diff(sorted([0, shape[axis]] + [between(0, shape[axis]) for _ in range(between(0, 2))]))
        sizes[between(0, len(sizes) - 1)] = one_of(-1, sizes[0])
        # TensorFlow's inference takes an unknown axis for the last one.
        draw(op, x, indices(sizes), axis, num_split=len(sizes), check_shapes=False)
    elif op == 'Unpack':
        draw(op, x, num=shape[axis] or 1, axis=axis)
    elif op == 'Transpose':
        draw(op, x, indices(now_and_then_wrong(rng.permutation(rank))))
    elif op == 'ReverseV2':
        draw(op, x, indices([axis_of(rank) for _ in range(between(0, 2))]))
    elif op == 'Reshape':
        draw(op, x, indices([-1 if chance(0.2) else size for size in now_and_then_wrong(rng.permutation(shape))]))
    else:
        draw(op, x, squeeze_dims=[axis] * between(0, 1))


@family
def indexing():
    op = named('GatherV2 GatherV2 GatherNd ScatterNd TensorScatterAdd TensorScatterMax TensorScatterUpdate OneHot UnsortedSegmentSum')
    shape, outer = dims(1), dims(0, 2)
    dtype = one_of(*ANY_DTYPE) if 'Gather' in op else one_of(F32, F64, I32, I64)
    below = lambda size, places: rand(places, I64, 0, max(0, size - 1 + chance(0.03)))
    x = rand(shape, dtype)
    if op == 'GatherV2':
        axis = between(0, len(shape) - 1)
        batch = between(0, axis)
        draw(op, x, indices(below(shape[axis], shape[:batch] + outer)), axis - len(shape) * chance(), batch_dims=batch)
    elif op == 'OneHot':
        draw(op, rand(outer, one_of(I32, I64), -1, 5), between(0, 5), rand([], dtype), rand([], dtype), axis=between(-1, len(outer)))
    elif op == 'UnsortedSegmentSum':
        draw(op, x, rand(shape[:between(0, len(shape))], I32, -1, 3), between(3, 6))
    else:
        depth, outer = between(1, len(shape)), outer or [2]
        places = indices(np.stack([below(size, outer) for size in shape[:depth]], -1))
        updates = rand(now_and_then_wrong(outer + shape[depth:]), dtype)
        if op == 'GatherNd':
            draw(op, x, places)
        elif op == 'ScatterNd':
            draw(op, places, updates, arr(shape, places.dtype))
        else:
            draw(op, x, places, updates)


@family
def joining():
    op = named('ConcatV2 Pack Pad PadV2 MirrorPad Tile BroadcastTo')
    shape, dtype = dims(), one_of(*ANY_DTYPE)
    x, rank = rand(shape, dtype), len(shape)
    paddings = indices(rand([rank, 2], I32, 0, 2))
    if op == 'ConcatV2':
        axis = axis_of(rank)
        part = lambda: [between(0, 3) if i in (axis, axis + rank) else size for i, size in enumerate(shape)]
        draw(op, [rand(now_and_then_wrong(part()), dtype) for _ in range(between(2, 4))], indices(axis))
    elif op == 'Pack':
        draw(op, [rand(now_and_then_wrong(shape), dtype) for _ in range(between(1, 3))], axis=axis_of(rank + 1))
    elif op == 'Pad':
        draw(op, x, paddings)
    elif op == 'PadV2':
        draw(op, x, paddings, rand([], dtype))
    elif op == 'MirrorPad':
        draw(op, x, paddings, mode=named('REFLECT SYMMETRIC'))
    elif op == 'Tile':
        draw(op, x, indices(rand([rank], I32, 0 if chance(0.1) else 1, 3)))
    else:
        draw(op, rand(broadcastable(shape), dtype), indices(shape))


def framed(values):
    return [1, *values, 1]


def strides_for(window):
    """In three dimensions, TensorFlow's kernels disagree with each other once a stride exceeds the window."""
    return [between(1, 3 if len(window) == 2 else size) for size in window]


def padding_attrs(may_be_explicit, most):
    if not may_be_explicit or chance(0.7):
        return {'padding': named('SAME VALID')}
    return {'padding': 'EXPLICIT', 'explicit_paddings': [0, 0] + [between(0, most) for _ in range(4)] + [0, 0]}


@family
def convolution():
    op = named('Conv2D Conv2D Conv3D DepthwiseConv2dNative Conv2DBackpropInput Conv2DBackpropFilter')
    rank, dtype = 3 if op == 'Conv3D' else 2, one_of(*FLOATS, F32)
    draws = lambda low, high: [between(low, high) for _ in range(rank)]
    channels, groups = between(1, 4), between(1, 2) if op == 'Conv2D' else 1
    x = rand([between(1, 2), *draws(5, 9), channels * groups], dtype, -1, 1)
    weights = rand([*draws(1, 3), channels, between(1, 3) * groups], dtype, -1, 1)
    attrs = {'strides': framed([between(1, 3)] * 2 if op.startswith('Depth') else strides_for(weights.shape[:rank])),
             **padding_attrs(rank == 2, 2)}
    if op == 'Conv2D':
        attrs['dilations'] = framed(draws(1, 2))
    if 'Backprop' not in op:
        return draw(op, x, weights, **attrs, **summing_in(dtype))
    x, weights = x.astype(F32), weights.astype(F32)
    upstream = rand(list(tf.raw_ops.Conv2D(input=x, filter=weights, **attrs).shape), F32, -1, 1)
    operands = (list(x.shape), weights) if op.endswith('Input') else (x, list(weights.shape))
    draw(op, *operands, upstream, **attrs)


@family
def pooling():
    op = named('MaxPool AvgPool MaxPool3D AvgPool3D MaxPoolWithArgmax')
    rank, dtype = 3 if op.endswith('3D') else 2, one_of(*FLOATS, F32)
    draws = lambda low, high: [between(low, high) for _ in range(rank)]
    window = draws(1, 4)
    draw(op, rand([between(1, 2), *draws(3, 8), between(1, 3)], dtype), ksize=framed(window),
         strides=framed(strides_for(window)), **padding_attrs(op == 'MaxPool', min(window) - 1), **summing_in(dtype))


@family
def resizing():
    op = named('ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea')
    x = rand([between(1, 2), between(1, 12), between(1, 12), between(1, 4)], dtype_for(op))
    attrs = {'align_corners': chance(0.3)}
    if op != 'ResizeArea' and not attrs['align_corners']:
        attrs['half_pixel_centers'] = chance()
    draw(op, x, [between(0 if chance(0.1) else 1, 15), between(1, 15)], **attrs)
