import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { summarizeValues } from '../../dist/core/debug-string.js';
import { byteWidthOf, integerRange, isDType } from '../../dist/core/dtype.js';
import { toTensor } from '../../dist/core/literal.js';
import { range } from '../../dist/core/shape.js';
import { locate, notFound } from '../../dist/core/status.js';
import { Storage } from '../../dist/core/storage.js';
import { Tensor } from '../../dist/core/tensor.js';
import { assertRecorded, fullName, status } from '../support/eager.js';

const invalid = (message) => status('INVALID_ARGUMENT', message);

test('dtypes have widths and ranges', () => {
  assert.deepEqual(['bool', 'bfloat16', 'complex128', 'string'].map(byteWidthOf), [1, 2, 16, 0]);
  assert.deepEqual(['int8', 'quint16', 'uint64'].map(integerRange), [
    [-128n, 127n],
    [0n, 65535n],
    [0n, 2n ** 64n - 1n],
  ]);
  assert.deepEqual(['int8', 'toString', 1].map(isDType), [true, false, false]);
});

test('bytes are little-endian, and copied on the way in and out', () => {
  const [bytes, shape] = [Buffer.from([9, 1, 2, 3, 4]).subarray(1), [2]];
  const x = Tensor.fromBytes('int16', shape, bytes);
  bytes[0] = shape[0] = x.bytes()[0] = x.data()[0] = 0;
  assert.deepEqual([x.toJS(), x.bytes()], [[0x0201, 0x0403], Uint8Array.of(1, 2, 3, 4)]);

  const word = Buffer.from([255, 0]);
  const text = Tensor.fromBytes('string', [], [word]);
  word[0] = text.bytes()[0][0] = text.data()[0][0] = 1;
  assert.deepEqual([text.bytes(), text.toJS()], [[Uint8Array.of(255, 0)], '\ufffd\0']);
  assert.deepEqual(Tensor.fromBytes('bool', [2], Uint8Array.of(0, 7)).bytes(), Uint8Array.of(0, 1));
});

test('fromBytes says what is wrong', () => {
  const four = new Uint8Array(4);
  assert.throws(() => Tensor.fromBytes('float', [], four), invalid(/unknown dtype/));
  assert.throws(() => Tensor.fromBytes(1n, [], four), invalid(/unknown dtype/));
  assert.throws(() => Tensor.fromBytes('int32', 1, four), invalid(/array of numbers/));
  assert.throws(() => Tensor.fromBytes('int32', [2], four), invalid(/needs 8 bytes, not 4/));
  assert.throws(() => Tensor.fromBytes('int32', [], four.buffer), invalid(/in a Uint8Array/));
  assert.throws(() => Tensor.fromBytes('int32', [2 ** 40], four), invalid(/not 4/));
  assert.throws(() => Tensor.fromBytes('string', [1], ['a']), invalid(/1 Uint8Arrays/));
  assert.throws(() => Tensor.fromBytes('string', [1], new Array(1)), invalid(/1 Uint8Arrays/));
  assert.throws(() => Tensor.fromBytes('variant', [], four), status('UNIMPLEMENTED'));
});

test('data widens halves and interleaves complex parts, and JSON keeps every digit', () => {
  assert.deepEqual(toTensor([1.5], 'bfloat16').data(), Float32Array.of(1.5));
  assert.deepEqual(toTensor([{ re: 1, im: 2 }], 'complex64').data(), Float32Array.of(1, 2));
  assert.equal(
    JSON.stringify({ x: toTensor([[2n ** 63n - 1n]]), y: toTensor(0.5) }),
    '{"x":[["9223372036854775807"]],"y":0.5}',
  );
});

test('sizes are checked before anything is allocated', () => {
  assert.throws(() => Tensor.allocate('float32', [2 ** 33]), status('RESOURCE_EXHAUSTED'));
  assert.throws(() => Tensor.allocate('string', [2 ** 30]), status('RESOURCE_EXHAUSTED'));
  assert.throws(() => Tensor.allocate('int8', [2 ** 40, 2 ** 40]), invalid(/too many elements/));
  assert.throws(() => Tensor.wrap('complex64', [2], new Float32Array(2)), status('INTERNAL'));
  assert.throws(() => Tensor.allocate('int8', [2 ** 40, 0]).toJS(), status('RESOURCE_EXHAUSTED'));
});

test('opaque values have words, but bytes only if they say so', () => {
  const unset = Tensor.allocate('variant', []);
  assert.equal(unset.toJS(), '<unset>');
  assert.throws(() => unset.bytes(), status('UNIMPLEMENTED'));
  assert.match(String(unset), /^TensorHandle\(<unset>, shape=\[\], dtype=DT_VARIANT/);
});

test('deferred elements are read once, on first use', () => {
  let reads = 0;
  const storage = new (class extends Storage {
    read = () => Int8Array.of(++reads);
  })();
  const x = Tensor.wrap('int8', [], storage);
  assert.deepEqual([x.device, reads, x.toJS(), x.toJS()], [fullName('CPU:0'), 0, 1, 1]);
});

test('the debug string is also what console.log prints', () => {
  const expected = `TensorHandle(5, shape=[], dtype=DT_FLOAT, device="${fullName('CPU:0')}")`;
  assert.deepEqual([String(toTensor(5)), inspect(toTensor(5))], [expected, expected]);
  assert.match(`${toTensor([[1]], 'float16')}`, /shape=\[1,1\], dtype=DT_HALF,/);
  assert.match(`${toTensor({ re: 1, im: -2 })}`, /\(1,-2\), shape=\[\], dtype=DT_COMPLEX128,/);
});

test('values are summarized as TensorFlow does', () => {
  const counting = (...shape) => toTensor(range(shape.reduce((a, b) => a * b)), 'int32').reshaped(shape);
  const tensors = {
    float32: toTensor(5),
    fractions: toTensor([0.1, -1.5, 1e-7]),
    large: toTensor([1e10, Infinity, NaN]),
    digits: toTensor([1 / 3, 100000, 1234567, 0.0001, -0]),
    float64: toTensor([0.1, 1 / 3], 'float64'),
    float16: toTensor([0.1, 2], 'float16'),
    int8: toTensor([-1, 65], 'int8'),
    int64: toTensor([2n ** 63n - 1n]),
    bool: toTensor([true, false]),
    string: toTensor(['a\n', '"é']),
    matrix: toTensor([[1, 2, 3], [4, 5, 6]]),
    cube: counting(2, 2, 2),
    long: counting(10),
    tall: counting(8, 2),
    empty: Tensor.allocate('float32', [0, 2]),
  }; // prettier-ignore
  for (const [name, tensor] of Object.entries(tensors))
    assertRecorded(`summary ${name}`, () => summarizeValues(tensor));
});

test('values past 100 characters are cut', () => {
  assert.ok(String(toTensor('x'.repeat(1000))).startsWith(`TensorHandle("${'x'.repeat(99)} [...], shape=[]`));
  assert.ok(String(toTensor('x'.repeat(98))).startsWith(`TensorHandle("${'x'.repeat(98)}", shape=[]`));
  assert.match(
    String(Tensor.allocate('int8', new Array(20).fill(2))),
    /^TensorHandle\(.{100} \[\.\.\.\], shape=\[2,2,/s,
  );
});

test('locating an error keeps its code and its cause', () => {
  const cause = notFound('gone');
  assert.throws(
    () => {
      throw locate(cause, 'here');
    },
    { ...status('NOT_FOUND', 'here: gone'), cause },
  );
  assert.deepEqual(
    [locate('odd', 'here').code, locate(new Error('odd'), 'here', 'DATA_LOSS').code],
    ['INTERNAL', 'DATA_LOSS'],
  );
});
