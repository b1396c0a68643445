// One input for each kind of fault that fuzzing the ops has found.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { completeLimits } from '../../dist/core/limits.js';
import { Meter } from '../../dist/core/meter.js';
import { withRank } from '../../dist/core/shape.js';
import { executeOp, GradientTape, inferShapes, Tensor, tensor, trace, Variable } from '../../dist/index.js';
import { implementOp } from '../../dist/kernel/registry.js';
import { functionNamed } from './ops/functions.js';
import { floats, int32, int64, text } from './ops/values.js';

const empty = (...shape) => Tensor.allocate('float32', shape);
const refuses = (work, code, message) => assert.throws(work, { name: 'StatusError', code, message });

/** With respect to the input at `source`. */
function gradientOf(op, inputs, source = 0, attrs = {}) {
  const tape = new GradientTape();
  tape.watch(inputs[source]);
  return tape.gradient(
    tape.record(() => executeOp(op, inputs, attrs)[0]),
    inputs[source],
  )[0];
}

test('a negative size in a value does not broadcast as an unknown one would', () => {
  for (const op of ['BroadcastArgs', 'BroadcastGradientArgs'])
    refuses(() => executeOp(op, [int32([0]), int32([1, -256])]), 'INVALID_ARGUMENT', /incompatible shapes/);
  assert.deepEqual(executeOp('BroadcastArgs', [int32([-1, 1]), int32([1, 3])])[0].toJS(), [-1, 3]);
});

test('the extreme of two sparse tensors refuses an entry outside their shape', () => {
  const operand = (row) => [int64([[row, 0]]), floats(1), int64([2, 2])];
  refuses(() => executeOp('SparseSparseMaximum', [...operand(0), ...operand(2)]), 'INVALID_ARGUMENT', /outside shape/);
});

test('splits that leave values over are not put in a variant', () => {
  for (const batched_input of [true, false]) {
    const inputs = [[int64([0, 1, 2])], floats(3)];
    refuses(() => executeOp('RaggedTensorToVariant', inputs.flat(), { batched_input }), 'INVALID_ARGUMENT', /end at 2/);
  }
});

test('row ids out of order are refused, where they would overwrite each other', () => {
  const inputs = [int64([-1, -1]), floats(3), floats(), int32(2), int32([0, 1, 0])];
  const attrs = { row_partition_types: ['FIRST_DIM_SIZE', 'VALUE_ROWIDS'] };
  refuses(() => executeOp('RaggedTensorToTensor', inputs, attrs), 'INVALID_ARGUMENT', /must be sorted/);
});

test('a shape that is not made of integers is refused', () => {
  const state = new Variable(int64([1, 2, 3]));
  const call = () => executeOp('StatefulUniform', [state, int64(1), tensor([3, 2], { dtype: 'bfloat16' })]);
  refuses(call, 'INVALID_ARGUMENT', /must be integers/);
});

test("odd arguments get TensorFlow's answer", () => {
  const weights = new Variable([0.5]);
  executeOp('ResourceApplyProximalGradientDescent', [weights, -1, 0.5, 0.5, [0.5]]);
  assert.deepEqual(weights.read().toJS(), [3]);
  assert.equal(executeOp('ShardedFilename', [text('a'), 5, -2])[0].toJS(), 'a-00005-of--0002');
});

test('a gradient refuses a size that would wrap in int32', () => {
  refuses(() => gradientOf('MatrixSquareRoot', [empty(0, 2 ** 40, 2 ** 40)]), 'UNIMPLEMENTED', /fit int32/);
  refuses(() => gradientOf('Sum', [empty(2 ** 20, 2 ** 20, 0), int32(0)]), 'UNIMPLEMENTED', /fit int32/);
});

test('what is written to an empty slice has a gradient of zero, whatever its shape', () => {
  const inputs = [floats(2), int32([1]), int32([1]), int32([1]), floats(3)];
  assert.deepEqual(gradientOf('TensorStridedSliceUpdate', inputs, 4).toJS(), [0, 0, 0]);
});

test('SymbolicGradient blames a seed that does not fit its result', () => {
  const attrs = { f: functionNamed('square'), Tout: ['float32'] };
  refuses(() => executeOp('SymbolicGradient', [floats(), floats(2)], attrs), 'INVALID_ARGUMENT', /cannot broadcast/);
  refuses(() => executeOp('SymbolicGradient', [floats(), int32(1)], attrs), 'INVALID_ARGUMENT', /gradient is int32/);
  assert.deepEqual(executeOp('SymbolicGradient', [tensor([1, 2]), tensor(3)], attrs)[0].toJS(), [6, 12]);
});

test('an eager op keeps the deadline of the task that it is part of', () => {
  const meter = new Meter(completeLimits({ timeoutMs: 1e-9 }));
  meter.timeTask('the task');
  const call = () => executeOp('NonMaxSuppression', [floats(4, 4), floats(4), 4]);
  refuses(() => meter.during(call), 'DEADLINE_EXCEEDED', /limits.timeoutMs/);
});

test('a sum of booleans is a boolean', () => {
  const [, total] = executeOp('SparseFillEmptyRowsGrad', [int64([0]), tensor([true, true, true])]);
  assert.deepEqual([...total.bytes()], [1]);
});

test('a kernel that takes an input of any rank has a shape function that does too', () => {
  const [list] = executeOp('TensorListFromTensor', [floats(3, 2), int32([2])]);
  const call = ['TensorListGather', [list, int32(2), int32([2])], { element_dtype: 'float32' }];
  assert.deepEqual(inferShapes(...call), [executeOp(...call)[0].shape]);
});

test('the gradient of an op that pairs elements in order does not broadcast them', () => {
  const inputs = [tensor([[2], [3]]), tensor([[1, 1]])];
  assert.deepEqual(gradientOf('ReciprocalGrad', inputs, 1).toJS(), [[-4, -9]]);
  assert.deepEqual(gradientOf('TanhGrad', inputs, 0).toJS(), [[-4], [-6]]);
});

test('a vector that is declared to be huge is not taken for a rank', () => {
  const specs = [
    { dtype: 'float32', shape: null },
    { dtype: 'int32', shape: [2 ** 31 - 1] },
  ];
  refuses(() => inferShapes('Transpose', specs), 'INVALID_ARGUMENT', /at most 254 dimensions/);
  const sizes = { dtype: 'int32', shape: [300] };
  assert.equal(inferShapes('SplitV', [{ dtype: 'float32', shape: [-1] }, sizes, 0], { num_split: 300 }).length, 300);
});

test('an inferred size that no tensor can have is unknown', () => {
  const strings = { dtype: 'string', shape: new Array(30).fill(2 ** 52) };
  assert.deepEqual(inferShapes('UnicodeDecode', [strings], { input_encoding: 'UTF-8' }), [[-1], [-1]]);
});

test('an edit distance refuses sequences whose entries are interleaved', () => {
  const sequences = (...rows) => [int64(rows.map((row, i) => [row, i])), int32([1, 2, 3]), int64([2, 3])];
  const call = () => executeOp('EditDistance', [...sequences(0, 1, 0), ...sequences(0, 0, 1)]);
  refuses(call, 'INVALID_ARGUMENT', /indices\[2\] is out of order/);
});

test('a scalar is checked even where there are no matrices to use it on', () => {
  const inputs = [empty(0, 3), empty(0, 0), Tensor.allocate('float64', [0])];
  refuses(() => executeOp('MatrixSolveLs', inputs), 'INVALID_ARGUMENT', /must be a scalar/);
});

test("a gradient of the wrong shape blames inputs that the op's shape function refuses", () => {
  // Millrace lacks this op, which takes one tensor and gives one.
  implementOp('DebugGradientIdentity', {
    shape: ({ inputs: [x] }) => [withRank(x.shape, 0, 'x')],
    kernel: (_, [x]) => [x.reshaped([])],
    gradient: (_, [dy]) => [dy],
  });
  refuses(() => gradientOf('DebugGradientIdentity', [floats(1)]), 'INVALID_ARGUMENT', /x must have rank 0/);
});

test('a histogram over an infinite range refuses a value that has no bin, and does not drop it', () => {
  const histogram = (values, range) => executeOp('HistogramFixedWidth', [tensor(values), tensor(range), int32(4)]);
  assert.deepEqual(histogram([0.3, 0.6], [0, Infinity])[0].toJS(), [2, 0, 0, 0]);
  refuses(() => histogram([0.3, Infinity], [0, Infinity]), 'INVALID_ARGUMENT', /Infinity is in no bin/);
  refuses(() => histogram([0.3], [-Infinity, 1]), 'INVALID_ARGUMENT', /is in no bin/);
});

test('a value that fits only an empty slice has a gradient of zeros, though the slice is not known to be empty', () => {
  const specs = { x: { dtype: 'float32', shape: [-1, 2] }, value: { dtype: 'float32', shape: [5] } };
  const traced = trace(specs, ({ x, value }) => {
    const inputs = [x, int32([0, 0]), int32([0, 2]), int32([1, 1]), value];
    return { gradient: gradientOf('TensorStridedSliceUpdate', inputs, 4, { end_mask: 1 }) };
  });
  assert.deepEqual(traced({ x: empty(0, 2), value: floats(5) }).gradient.toJS(), [0, 0, 0, 0, 0]);
});

test('an einsum equation of two million letters and a stray mark is refused', () => {
  const equation = `${'a'.repeat(2e6)}!->a`;
  assert.throws(() => executeOp('Einsum', [tensor([1, 2])], { equation }), {
    code: 'INVALID_ARGUMENT',
    message: /must be letters/,
  });
});
