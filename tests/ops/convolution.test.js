// What TensorFlow's CPU kernels cannot record: groups and dilations in every op, and inputs of several blocks.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sizeOf } from '../../dist/core/shape.js';
import { fromNumbers, vector } from '../../dist/core/values.js';
import { executeOp } from '../../dist/index.js';
import { seededRandom } from '../support/random.js';

const random = seededRandom(2);
// Small whole numbers make every sum exact.
const noise = (shape) =>
  fromNumbers(
    'float64',
    shape,
    Array.from({ length: sizeOf(shape) }, () => random.int(-3, 3)),
  );

function dot(a, b) {
  const values = b.data();
  return a.data().reduce((sum, value, i) => sum + value * values[i], 0);
}

function directConvolution(input, filter, { strides, dilations, explicit_paddings: paddings }, shape) {
  const [x, w] = [input.toJS(), filter.toJS()];
  const [rows, columns, inputs, outputs] = filter.shape;
  const outputsInGroup = outputs / (input.shape[3] / inputs);
  return Float64Array.from({ length: sizeOf(shape) }, (_, index) => {
    const [b, y, z, o] = shape.map((size, axis) => Math.floor(index / sizeOf(shape, axis + 1)) % size);
    let sum = 0;
    for (let i = 0; i < rows; i++) {
      for (let j = 0; j < columns; j++) {
        const pixel =
          x[b][y * strides[1] + i * dilations[1] - paddings[2]]?.[z * strides[2] + j * dilations[2] - paddings[4]];
        for (let c = 0; pixel && c < inputs; c++)
          sum += pixel[Math.floor(o / outputsInGroup) * inputs + c] * w[i][j][c][o];
      }
    }
    return sum;
  });
}

function checkConvolution(op, x, w, groupedFilter) {
  const pair = (low, high) => [random.int(low, high), random.int(low, high)];
  const attrs = {
    strides: [1, ...pair(1, 2), 1],
    dilations: [1, ...pair(1, 2), 1],
    padding: 'EXPLICIT',
    explicit_paddings: [0, 0, ...pair(0, 3), ...pair(0, 3), 0, 0],
  };
  const [y] = executeOp(op, [x, w], attrs);
  assert.deepEqual(y.data(), directConvolution(x, groupedFilter, attrs, y.shape));
  // A convolution is linear in each operand, so each backprop is its transpose.
  const dy = noise(y.shape);
  const [dx] = executeOp(`${op}BackpropInput`, [vector('int32', x.shape), w, dy], attrs);
  const [dw] = executeOp(`${op}BackpropFilter`, [x, vector('int32', w.shape), dy], attrs);
  assert.deepEqual([dot(dx, x), dot(dw, w)], [dot(dy, y), dot(dy, y)]);
}

test('grouped, dilated and depthwise convolutions equal the definition, and their backprops transpose them', () => {
  for (let round = 0; round < 30; round++) {
    const [groups, inputs, outputs, rows, columns] = Array.from({ length: 5 }, () => random.int(1, 3));
    const x = noise([random.int(1, 2), random.int(5, 7), random.int(5, 7), groups * inputs]);
    const w = noise([rows, columns, inputs, groups * outputs]);
    checkConvolution('Conv2D', x, w, w);
    const depthwise = noise([rows, columns, groups * inputs, outputs]);
    checkConvolution(
      'DepthwiseConv2dNative',
      x,
      depthwise,
      depthwise.reshaped([rows, columns, 1, groups * inputs * outputs]),
    );
  }
});

test('so does one whose patches take several blocks', () => {
  const w = noise([9, 9, 16, 2]);
  checkConvolution('Conv2D', noise([2, 30, 30, 32]), w, w);
});
