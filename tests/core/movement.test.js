import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toTensor } from '../../dist/core/literal.js';
import { broadcasted, copyRun, extractBox, extractRun, transposed } from '../../dist/core/movement.js';
import { range, sizeOf, stridesOf } from '../../dist/core/shape.js';
import { Tensor } from '../../dist/core/tensor.js';
import { seededRandom } from '../support/random.js';

const ELEMENTS = { float32: Number, int64: BigInt, string: String, complex64: (i) => ({ re: i, im: i + 0.5 }) };
const numbered = (dtype, shape) => toTensor(range(sizeOf(shape)).map(ELEMENTS[dtype]), dtype).reshaped(shape);
const flat = (tensor) => tensor.reshaped([tensor.size]).toJS();

test('a box holds the elements that its strides lead to, whatever their sign', () => {
  const random = seededRandom(3);
  for (let round = 0; round < 300; round++) {
    const dtype = random.pick(Object.keys(ELEMENTS));
    const whole = range(random.int(0, 3)).map((axis) => random.pick([1, 2, 3, axis ? 4 : 30]));
    const steps = whole.map(() => random.pick([1, 1, 1, 2, 0, -1]));
    const shape = whole.map((size, axis) => (random.chance(0.03) ? 0 : steps[axis] === 2 ? Math.ceil(size / 2) : size));
    const strides = stridesOf(whole).map((stride, axis) => stride * steps[axis]);
    const offset = strides.reduce((sum, stride, axis) => sum + (stride < 0 ? -stride * (whole[axis] - 1) : 0), 0);
    const indices = shape.reduce(
      (starts, size, axis) => starts.flatMap((start) => range(size).map((i) => start + i * strides[axis])),
      [offset],
    );
    assert.deepEqual(
      flat(extractBox(numbered(dtype, whole), shape, { offset, strides })),
      indices.map(ELEMENTS[dtype]),
    );
  }
});

test('transposing and broadcasting', () => {
  const x = numbered('float32', [2, 3]);
  assert.deepEqual(flat(transposed(x, [1, 0])), [0, 3, 1, 4, 2, 5]);
  assert.deepEqual(flat(broadcasted(numbered('float32', [2, 1]), [2, 2, 2])), [0, 0, 1, 1, 0, 0, 1, 1]);
  assert.ok(transposed(x, [0, 1]) === x && broadcasted(x, [2, 3]) === x);
});

test('runs count elements, not slots', () => {
  const source = numbered('complex64', [40]);
  const target = Tensor.allocate('complex64', [31]);
  copyRun(target, 1, source, 5, 30);
  assert.deepEqual(flat(target), [{ re: 0, im: 0 }, ...range(30, 5).map(ELEMENTS.complex64)]);
  assert.deepEqual(flat(extractRun(source, 38, [2, 1])), [38, 39].map(ELEMENTS.complex64));
});
