// Ops that move the entries of sparse tensors, whatever their values.
import { mergeDims, normalizeAxis, range, withRank, type PartialShape } from '../../core/shape.js';
import { internal, invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { bigIntsOf, listOf, numberOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { concatenated } from '../array/concat.js';
import { filled } from '../array/fill.js';
import { takeRows } from '../array/gather.js';
import { sliceNumbers } from '../array/indices.js';
import { bigListOf, int64Vector, knownSizes, type Operand } from '../array/operands.js';
import { combineRows } from '../array/scatter.js';
import { Entries, SparseTensor, sparseShapes, sparseSizes } from './sparse-tensor.js';

implementOp('SparseToDense', {
  shape: ({ inputs }) => [knownSizes(inputs[1], 'output_shape')],
  kernel({ attrs }, [given, outputShape, values, defaultValue]) {
    const shape = knownSizes(outputShape, 'output_shape')!;
    const indices = given.shape.length < 2 ? given.reshaped([given.size, 1]) : given;
    const { count } = sparseSizes([indices, values.shape.length ? values : undefined, outputShape]);
    withRank(defaultValue.shape, 0, 'default_value');
    if (attrs.validate_indices) new Entries(indices).checkOrder();
    const places = sliceNumbers(indices, shape);
    const dense = filled(shape, defaultValue);
    combineRows(dense, places, 1, values.shape.length ? values : filled([count], values), 'update');
    return [dense];
  },
});

implementOp('SparseReorder', {
  shape({ inputs }) {
    const { count, rank } = sparseSizes(inputs);
    return [[count, rank], [count]];
  },
  kernel: (_, inputs) => new SparseTensor(inputs).reordered(),
});

function sparseReshapeShapes([indices, shape, newShape]: readonly Operand[]): PartialShape[] {
  const [rank] = withRank(newShape.shape, 1, 'new_shape');
  return [[sparseSizes([indices, undefined, shape]).count, rank], [rank]];
}

const productOf = (sizes: readonly bigint[]): bigint => sizes.reduce((a, b) => a * b, 1n);

/** Dense sizes go far past 2^53 where a dimension counts hash buckets, so this computes with bigints. */
function resolveShape(shape: readonly bigint[], wanted: readonly bigint[]): bigint[] {
  const fixed = wanted.filter((size) => size !== -1n);
  const [total, known] = [productOf(shape), productOf(fixed)];
  const open = wanted.length - fixed.length;
  const fits = open ? open === 1 && known > 0n && total % known === 0n : known === total;
  if (!fits || total >= 2n ** 63n || [...shape, ...fixed].some((size) => size < 0n)) {
    throw invalidArgument(`cannot reshape a sparse tensor of shape [${shape.join(', ')}] to [${wanted.join(', ')}]`);
  }
  return wanted.map((size) => (size === -1n ? total / known : size));
}

implementOp('SparseReshape', {
  shape: ({ inputs }) => sparseReshapeShapes(inputs),
  kernel(_, inputs) {
    const [count, rank] = sparseReshapeShapes(inputs)[0]!;
    const from = bigListOf(inputs[1]);
    const to = resolveShape(from, bigListOf(inputs[2]));
    if (from.join() === to.join()) return inputs.slice(0, 2);
    if (count && !productOf(to))
      throw invalidArgument(`a sparse tensor of shape [${from.join(', ')}] cannot have entries`);
    const [source, result] = [bigIntsOf(inputs[0]), Tensor.allocate('int64', [count, rank])];
    for (let entry = 0; entry < count; entry++) {
      let rest = 0n;
      for (let axis = 0; axis < from.length; axis++) rest = rest * from[axis] + source[entry * from.length + axis];
      for (let axis = rank - 1; axis >= 0; rest /= to[axis--])
        result.elements[entry * rank + axis] = axis ? rest % to[axis] : rest;
    }
    return [result, int64Vector(to)];
  },
});

/** The three tensors of each of several sparse ones, which come as three lists. */
const triplesOf = <T>(inputs: readonly T[]): T[][] =>
  range(inputs.length / 3).map((i) => range(3).map((list) => inputs[(list * inputs.length) / 3 + i]));

function sparseConcatShapes(inputs: readonly Operand[]): PartialShape[] {
  const sizes = triplesOf(inputs).map(sparseSizes);
  const count = sizes.some((part) => part.count < 0) ? -1 : sizes.reduce((sum, part) => sum + part.count, 0);
  return sparseShapes(
    count,
    sizes.reduce((rank, part) => mergeDims(rank, part.rank, 'the ranks of all inputs'), -1),
  );
}

implementOp('SparseConcat', {
  shape: ({ inputs }) => sparseConcatShapes(inputs),
  kernel({ attrs }, inputs) {
    const [rank] = sparseConcatShapes(inputs)[2]!;
    const axis = normalizeAxis(attrs.concat_dim, rank, 'concat_dim');
    const parts = triplesOf(inputs).map((triple) => new SparseTensor(triple));
    const shape = parts[0].exactShape.map((size, i) => (i === axis ? 0n : size));
    const indices = parts.map((part) => {
      if (part.exactShape.some((size, i) => i !== axis && size !== shape[i])) {
        const shapes = [parts[0], part].map(({ exactShape }) => `[${exactShape.join(', ')}]`).join(' and ');
        throw invalidArgument(`shapes may differ only in dimension ${axis}, but are ${shapes}`);
      }
      const offset = Number(shape[axis]);
      shape[axis] += part.exactShape[axis];
      return Entries.build(range(part.count), rank, (entry, i) => part.at(entry, i) + (i === axis ? offset : 0));
    });
    const values = concatenated(
      parts.map((part) => part.values),
      0,
    );
    return [
      ...new SparseTensor([concatenated(indices, 0), values, int64Vector(shape)]).reordered(),
      int64Vector(shape),
    ];
  },
});

/** Some entries of `sparse`, as a tensor of `shape` whose origin is `start`. */
function excerpt(
  sparse: SparseTensor,
  entries: readonly number[],
  start: readonly number[],
  shape: readonly bigint[],
): Tensor[] {
  const indices = Entries.build(entries, sparse.rank, (entry, axis) => sparse.at(entry, axis) - start[axis]);
  return [indices, takeRows(sparse.values, entries), int64Vector(shape)];
}

implementOp('SparseSplit', {
  shape: ({ inputs: [, ...sparse], attrs }) =>
    sparseShapes(-1, sparseSizes(sparse).rank).flatMap((shape) => range(attrs.num_split).map(() => shape)),
  kernel({ attrs: { num_split: count } }, [dim, ...inputs]) {
    const sparse = new SparseTensor(inputs);
    const axis = normalizeAxis(numberOf(dim, 'split_dim'), sparse.rank, 'split_dim');
    const length = sparse.exactShape[axis];
    if (count > length) throw invalidArgument(`a dimension of ${length} does not split ${count} ways`);
    // The first pieces take one more each, until the remainder is used up.
    const [short, extra] = [length / BigInt(count), Number(length % BigInt(count))];
    const width = Number(short);
    const members = range(count).map((): number[] => []);
    for (let entry = 0; entry < sparse.count; entry++) {
      const index = sparse.at(entry, axis);
      if (index < 0 || index >= length)
        throw invalidArgument(`index ${index} of entry ${entry} is not in [0, ${length})`);
      members[Math.floor(index < extra * (width + 1) ? index / (width + 1) : (index - extra) / width)].push(entry);
    }
    const pieces = members.map((entries, piece) => {
      const start = sparse.shape.map((_, i) => (i === axis ? piece * width + Math.min(piece, extra) : 0));
      const shape = sparse.exactShape.map((size, i) => (i === axis ? short + BigInt(piece < extra) : size));
      return excerpt(sparse, entries, start, shape);
    });
    return range(3).flatMap((list) => pieces.map((piece) => piece[list]));
  },
});

function sparseSliceRank([indices, values, ...vectors]: readonly Operand[]): number {
  return vectors.reduce(
    (rank, { shape }) =>
      mergeDims(
        rank,
        withRank(shape, 1, 'each of shape, start and size')[0],
        'the rank and the lengths of shape, start and size',
      ),
    sparseSizes([indices, values]).rank,
  );
}

implementOp('SparseSlice', {
  shape: ({ inputs }) => sparseShapes(-1, sparseSliceRank(inputs)),
  kernel(_, inputs) {
    sparseSliceRank(inputs);
    const sparse = new SparseTensor(inputs);
    const [start, sizes] = inputs.slice(3).map(bigListOf);
    const shape = sizes.map((size, axis) => {
      const rest = sparse.exactShape[axis] - start[axis];
      if (size < rest && size < 0n) throw invalidArgument(`size must not be negative, but is [${sizes.join(', ')}]`);
      return size < rest ? size : rest > 0n ? rest : 0n;
    });
    const [lows, highs] = [start.map(Number), start.map((first, axis) => Number(first + sizes[axis]))];
    const isInside = (entry: number): boolean =>
      lows.every((low, axis) => sparse.at(entry, axis) >= low && sparse.at(entry, axis) < highs[axis]);
    return excerpt(sparse, range(sparse.count).filter(isInside), lows, shape);
  },
});

implementOp('SparseSliceGrad', {
  shape: ({ inputs: [, indices] }) => [[sparseSizes([indices]).count]],
  kernel(_, [gradients, inputIndices, start, outputIndices]) {
    sparseSizes([inputIndices, undefined, start]);
    sparseSizes([outputIndices, gradients, start]);
    const [input, output, origin] = [new Entries(inputIndices), new Entries(outputIndices), listOf(start)];
    let next = 0;
    const isNext = (entry: number): boolean =>
      next < output.count && origin.every((offset, axis) => input.at(entry, axis) === output.at(next, axis) + offset);
    const sources = range(input.count).map((entry) => (isNext(entry) ? next++ : -1));
    if (next < output.count) throw internal(`output_indices[${next}] matches none of the input's entries`);
    return [takeRows(gradients, sources)];
  },
});
