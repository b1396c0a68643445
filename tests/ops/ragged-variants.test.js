// Variants have no recorded form, so these ops are checked by round trips and against their string twins.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fromNumbers, vector } from '../../dist/core/values.js';
import { Tensor, executeOp } from '../../dist/index.js';
import { BoundOp } from '../../dist/kernel/bound-op.js';
import { inferOutputs, shapeInputOf } from '../../dist/kernel/shapes.js';

const INVALID = { code: 'INVALID_ARGUMENT' };
const splits = (...values) => vector('int32', values);
const plain = (tensors) => tensors.map((tensor) => tensor.toJS());

const values = fromNumbers('float32', [4, 2], [1, 2, 3, 4, 5, 6, 7, 8]);
const ragged = [splits(0, 2, 2, 3, 4), splits(0, 1, 3, 3, 4), values];

const encode = (parts, batched) =>
  executeOp('RaggedTensorToVariant', parts, { batched_input: batched, Tsplits: 'int32' })[0];
const decode = (encoded, inner, total, attrs) =>
  executeOp('RaggedTensorFromVariant', [encoded], {
    input_ragged_rank: inner,
    output_ragged_rank: total,
    Tvalues: 'float32',
    Tsplits: 'int32',
    ...attrs,
  });

test('a ragged tensor survives a round trip, whole or row by row', () => {
  assert.deepEqual(plain(decode(encode(ragged, false), 2, 2)), plain(ragged));
  assert.deepEqual(plain(decode(encode(ragged, true), -1, 2)), plain(ragged));
  assert.deepEqual(plain(decode(encode(ragged.slice(1), true), 0, 1)), plain(ragged.slice(1)));
  assert.deepEqual(plain(decode(encode([values], true), -1, 0)), plain([values]));
});

test('each variant of a batch holds one row', () => {
  const [row] = executeOp('Gather', [encode(ragged, true), fromNumbers('int32', [], [0])]);
  assert.deepEqual(plain(decode(row, 1, 1)), [[0, 1, 3], values.toJS().slice(0, 3)]);
});

test('the dimensions of a variant tensor become ragged ones', () => {
  const [square] = executeOp('Reshape', [encode(ragged, true), splits(2, 2)]);
  assert.deepEqual(plain(decode(square, 1, 3)), [[0, 2, 4], ...plain(ragged)]);
  assert.deepEqual(plain(decode(Tensor.allocate('variant', [0]), 0, 1)), [[0], []]);
});

test('decoding refuses another rank, dtype or payload', () => {
  const encoded = encode(ragged, true);
  assert.throws(() => decode(encoded, 1, 3), INVALID);
  assert.throws(() => decode(encoded, 2, 3), INVALID);
  assert.throws(() => decode(encoded, 1, 2, { Tvalues: 'int32' }), INVALID);
  assert.throws(() => decode(encoded, 1, 2, { Tsplits: 'int64' }), INVALID);
  assert.throws(() => decode(Tensor.allocate('variant', []), 0, 0), INVALID);
  assert.throws(() => encode([splits(0, 9), values], true), INVALID);
});

test('ragged variants have sums and zeros', () => {
  const encoded = encode(ragged, false);
  const valuesOf = (op, inputs) => [...decode(executeOp(op, inputs)[0], 2, 2)[2].data()];
  assert.deepEqual(valuesOf('AddN', [encoded, encoded]), [2, 4, 6, 8, 10, 12, 14, 16]);
  assert.deepEqual(valuesOf('ZerosLike', [encoded]), [0, 0, 0, 0, 0, 0, 0, 0]);
  assert.throws(() => executeOp('AddN', [encoded, encode([ragged[1], ragged[0], values], false)]), INVALID);
});

test('a row that no gradient reached has a gradient of zeros', () => {
  const [first] = executeOp('Slice', [encode(ragged.slice(1), true), splits(0), splits(1)]);
  const [gradients] = executeOp('ConcatV2', [first, Tensor.allocate('variant', [3]), fromNumbers('int32', [], [0])]);
  const run = (shape) =>
    executeOp('RaggedTensorToVariantGradient', [gradients, ragged[1], shape], { Tvalues: 'float32' });
  assert.deepEqual([...run(splits(4, 2))[0].data()], [1, 2, 0, 0, 0, 0, 0, 0]);
  assert.throws(() => run(splits(5, 2)), INVALID);
});

test('shape inference counts the rows of a batch', () => {
  const infer = (type, inputs, attrs) => {
    const op = BoundOp.of(
      type,
      inputs.map((input) => input.dtype),
      attrs,
    );
    return inferOutputs(op, inputs.map(shapeInputOf)).map((output) => output.shape);
  };
  assert.deepEqual(infer('RaggedTensorToVariant', ragged, { batched_input: true }), [[4]]);
  assert.deepEqual(infer('RaggedTensorToVariant', ragged, { batched_input: false }), [[]]);
  const attrs = { input_ragged_rank: 1, output_ragged_rank: 2, Tvalues: 'float32' };
  assert.deepEqual(infer('RaggedTensorFromVariant', [{ dtype: 'variant', shape: [4] }], attrs), [[-1], [-1], null]);
});

test('sparse tensors pass through variants as they do through strings', () => {
  const sparse = [fromNumbers('int64', [2, 2], [0, 1, 2, 0]), vector('float32', [1, 2]), vector('int64', [3, 2])];
  for (const op of ['SerializeSparse', 'SerializeManySparse']) {
    const encoded = executeOp(op, sparse, { out_type: 'variant' });
    assert.deepEqual(plain(executeOp('DeserializeSparse', encoded, { dtype: 'float32' })), plain(sparse));
  }
  assert.throws(() => executeOp('DeserializeSparse', [Tensor.allocate('variant', [3])], { dtype: 'float32' }), INVALID);
});

test('sparse indices that a double cannot hold are refused, not rounded', () => {
  const longs = (shape, ...items) => Tensor.wrap('int64', shape, BigInt64Array.from(items));
  const sparse = [longs([1, 1], 2n ** 60n + 1n), vector('float32', [1]), longs([1], 2n ** 61n)];
  assert.throws(() => executeOp('SparseReorder', sparse), { code: 'UNIMPLEMENTED' });
});
