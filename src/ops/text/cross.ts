// Feature crosses: for each row, every way to take one value from each column.
import type { DType } from '../../core/dtype.js';
import { allocateElements } from '../../core/elements.js';
import { allocateArray } from '../../core/meter.js';
import { addDims, formatShape, mergeDims, withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { encodeText } from '../../core/text.js';
import { bigIntsOf, numbersOf, requireScalar, stringOf, stringsOf, vector, wordsOf } from '../../core/values.js';
import type { ShapeFunction } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import { fingerprint64 } from '../../numerics/hash/farmhash.js';
import { appendFingerprint } from '../../numerics/hash/hash64.js';
import { sipHasher } from '../../numerics/hash/siphash.js';
import { remainderBy, Word64 } from '../../numerics/hash/word64.js';
import { raggedOf } from '../ragged/splits.js';
import { hashStrings, type Hasher } from './hash.js';
import { sparseRows } from '../sparse/from-splits.js';
import { StringsBuilder } from './strings-builder.js';

const SEPARATOR = encodeText('_X_');
const MAX_INT64 = 2n ** 63n - 1n;

/** Row `i` has the flat values from `splits[i]` up to `splits[i + 1]`. */
interface Column {
  readonly values: Tensor;
  readonly splits: ArrayLike<number>;
}

function denseColumn(values: Tensor): Column {
  const [rows, width] = withRank(values.shape, 2, 'a dense input');
  return { values, splits: allocateElements('float64', rows + 1).map((_, row) => row * width) };
}

function sparseColumn(indices: Tensor, values: Tensor, shape: Tensor): Column {
  const [count, rank] = withRank(indices.shape, 2, 'sparse indices');
  withRank(shape.shape, 1, 'a sparse shape');
  if (rank !== 2 || shape.size !== 2) throw invalidArgument('a sparse input must have 2 dimensions');
  if (withRank(values.shape, 1, 'sparse values')[0] !== count) {
    throw invalidArgument(`a sparse input has ${count} indices, but ${values.size} values`);
  }
  const [[rows], positions] = [numbersOf(shape), numbersOf(indices)];
  if (rows < 0) throw invalidArgument(`a sparse input cannot have ${rows} rows`);
  const splits = allocateElements('float64', rows + 1);
  for (let row = 0, next = 0; row < rows; splits[++row] = next)
    while (next < count && positions[2 * next] === row) next++;
  return { values, splits };
}

function raggedColumn(values: Tensor, splits: Tensor): Column {
  withRank(values.shape, 1, 'ragged values');
  return { values, splits: raggedOf([splits, values]).splits[0] };
}

/** Reads `count` indices, values and shapes, and then dense inputs. */
function sparseAndDenseColumns(inputs: readonly Tensor[], count: number, valueCount: number): Column[] {
  if (valueCount !== count) throw invalidArgument(`there are ${count} sparse indices, but ${valueCount} values`);
  const sparse = inputs
    .slice(0, count)
    .map((indices, i) => sparseColumn(indices, inputs[count + i], inputs[2 * count + i]));
  return [...sparse, ...inputs.slice(3 * count).map(denseColumn)];
}

class Crosses {
  /** Where the crosses of each row start. */
  readonly splits: Float64Array;
  readonly #count: number;

  constructor(private readonly columns: readonly Column[]) {
    const rows = columns.length ? columns[0].splits.length - 1 : 0;
    const other = columns.find(({ splits }) => splits.length !== rows + 1);
    if (other) throw invalidArgument(`the inputs have batch sizes ${rows} and ${other.splits.length - 1}`);
    this.splits = allocateArray(Float64Array, rows + 1);
    for (let row = 0; row < rows; row++) {
      let product = 1;
      for (const { splits } of columns) product = Math.min(product * (splits[row + 1] - splits[row]), 2 ** 53);
      this.splits[row + 1] = this.splits[row] + product;
    }
    this.#count = this.splits[rows];
  }

  joined(separator: Uint8Array): Tensor {
    const texts = this.columns.map(({ values }) =>
      values.dtype === 'string' ? stringsOf(values) : Array.from(bigIntsOf(values), (value) => encodeText(`${value}`)),
    );
    const output = new StringsBuilder([this.#count]);
    this.#forEach((picks) => {
      for (let i = 0; i < picks.length; i++) {
        if (i) output.append(separator);
        output.append(texts[i][picks[i]]);
      }
      output.end();
    });
    return output.finish();
  }

  /** Chains `hashes`, one int64 for each value of each column, onto `key`, or else onto the first of them. */
  hashed(hashes: readonly Tensor[], bucketCount: number | bigint, key?: Word64): Tensor {
    const result = Tensor.allocate('int64', [this.#count]);
    const [words, sources] = [wordsOf(result), hashes.map(wordsOf)];
    const [hash, next, reduce] = [new Word64(), new Word64(), remainderBy(bucketCount > 0 ? bucketCount : MAX_INT64)];
    this.#forEach((picks, index) => {
      if (key) hash.set(key);
      for (let i = 0; i < picks.length; i++) {
        next.setWords(sources[i][2 * picks[i] + 1], sources[i][2 * picks[i]]);
        if (i || key) appendFingerprint(hash, next);
        else hash.set(next);
      }
      reduce(hash).store(words, index);
    });
    return result;
  }

  /** The values of SparseCross and RaggedCross, in which an integer is its own hash. */
  values(attrs: { num_buckets: number | bigint; hash_key: number | bigint }, dtype: DType): Tensor {
    if (dtype === 'string') return this.joined(SEPARATOR);
    const hashes = this.columns.map(({ values }) =>
      values.dtype === 'string' ? hashStrings(values, fingerprint64) : values,
    );
    return this.hashed(hashes, attrs.num_buckets, Word64.of(attrs.hash_key));
  }

  /** Gives the position of each column's value. The last column varies fastest. */
  #forEach(visit: (picks: Float64Array, index: number) => void): void {
    const { columns, splits } = this;
    const picks = allocateArray(Float64Array, columns.length);
    for (let row = 0; row < splits.length - 1; row++) {
      for (let i = 0; i < picks.length; i++) picks[i] = columns[i].splits[row];
      for (let index = splits[row]; index < splits[row + 1]; index++) {
        visit(picks, index);
        for (let i = picks.length - 1; i >= 0 && ++picks[i] === columns[i].splits[row + 1]; i--) {
          picks[i] = columns[i].splits[row];
        }
      }
    }
  }
}

const sparseShapes: ShapeFunction<unknown> = () => [[-1, 2], [-1], [2]];

implementOp('SparseCross', {
  shape: sparseShapes,
  kernel({ attrs }, inputs) {
    const crosses = new Crosses(sparseAndDenseColumns(inputs, attrs.N, attrs.sparse_types.length));
    return sparseRows(crosses.values(attrs, attrs.out_type), crosses.splits);
  },
});

implementOp('SparseCrossV2', {
  shape: sparseShapes,
  kernel({ attrs }, inputs) {
    const crosses = new Crosses(sparseAndDenseColumns(inputs.slice(0, -1), attrs.N, attrs.sparse_types.length));
    return sparseRows(crosses.joined(stringOf(inputs.at(-1)!, 'the separator')), crosses.splits);
  },
});

/** TensorFlow hashes only the first four bytes of each integer. */
function hashIntegers(values: Tensor, hasher: Hasher): Tensor {
  const { buffer, byteOffset, length } = bigIntsOf(values);
  const heads = Array.from({ length }, (_, i) => new Uint8Array(buffer, byteOffset + 8 * i, 4));
  return hashStrings(Tensor.wrap('string', [length], heads), hasher);
}

implementOp('SparseCrossHashed', {
  shape: sparseShapes,
  kernel({ attrs }, inputs) {
    const [bucketCount, strongHash, salt] = inputs.slice(-3);
    if (salt.size !== 2)
      throw invalidArgument(`the salt must have 2 elements, but has shape ${formatShape(salt.shape)}`);
    const isStrong = numbersOf(requireScalar(strongHash, 'strong_hash'))[0];
    const hasher = isStrong ? sipHasher(bigIntsOf(salt)) : fingerprint64;
    const columns = sparseAndDenseColumns(inputs.slice(0, -3), attrs.N, attrs.sparse_types.length);
    const hashes = columns.map(({ values }, i) => {
      if (values.dtype === 'string') return hashStrings(values, hasher);
      return i < attrs.N || isStrong ? hashIntegers(values, hasher) : values;
    });
    const crosses = new Crosses(columns);
    return sparseRows(crosses.hashed(hashes, bigIntsOf(requireScalar(bucketCount, 'num_buckets'))[0]), crosses.splits);
  },
});

implementOp('RaggedCross', {
  shape({ inputs, attrs }) {
    const raggedCount = attrs.ragged_values_types.length;
    const splits = inputs.slice(raggedCount, raggedCount + attrs.ragged_splits_types.length);
    const dense = inputs.slice(inputs.length - attrs.dense_types.length);
    const lengths = [
      ...splits.map(({ shape }) => withRank(shape, 1, 'row splits')[0]),
      ...dense.map(({ shape }) => addDims(withRank(shape, 2, 'a dense input')[0], 1)),
    ];
    return [[-1], [lengths.reduce((a, b) => mergeDims(a, b, 'the numbers of row splits'), -1)]];
  },
  kernel({ attrs }, inputs) {
    const {
      Nsparse,
      input_order: order,
      ragged_values_types: { length: raggedCount },
    } = attrs;
    if (attrs.ragged_splits_types.length !== raggedCount) {
      throw invalidArgument(`there are ${raggedCount} ragged values, but ${attrs.ragged_splits_types.length} splits`);
    }
    const others = sparseAndDenseColumns(inputs.slice(2 * raggedCount), Nsparse, attrs.sparse_values_types.length);
    const ragged = inputs.slice(0, raggedCount).map((values, i) => raggedColumn(values, inputs[raggedCount + i]));
    const kinds = new Map([
      ['R', ragged],
      ['S', others.slice(0, Nsparse)],
      ['D', others.slice(Nsparse)],
    ]);
    const columns = [...order].flatMap((kind) => kinds.get(kind)?.shift() ?? []);
    if (columns.length !== order.length || order.length !== raggedCount + others.length) {
      throw invalidArgument(`input_order '${order}' must have an R, S or D for each ragged, sparse or dense input`);
    }
    const crosses = new Crosses(columns);
    return [crosses.values(attrs, attrs.out_values_type), vector(attrs.out_row_splits_type, crosses.splits)];
  },
});
