import assert from 'node:assert/strict';
import { test } from 'node:test';
import { multiplyMatrices, rowMajor, transposedView } from '../../dist/numerics/matrix-product.js';
import { seededRandom } from '../support/random.js';

const at = ({ offset, rowStride, columnStride }, i, j) => offset + i * rowStride + j * columnStride;

test('the product equals the naive sum on strided matrices of odd sizes, and writes nothing else', () => {
  const random = seededRandom(1);
  const matrix = (rows, columns) => {
    const [offset, gap] = [random.int(0, 3), random.int(0, 2)];
    const values = Float32Array.from({ length: offset + (rows + gap) * (columns + gap) }, () => random.int(-4, 4));
    return random.chance(0.5)
      ? rowMajor(values, columns + gap, offset)
      : transposedView(rowMajor(values, rows + gap, offset));
  };
  for (let round = 0; round < 60; round++) {
    const [rows, depth, columns] = [random.int(0, random.pick([5, 140])), random.int(0, 30), random.int(0, 21)];
    const [a, b, target] = [matrix(rows, depth), matrix(depth, columns), matrix(rows, columns)];
    const options = { accumulate: random.chance(0.5), scale: random.pick([1, -2]) };
    const expected = target.values.slice();
    for (let i = 0; i < rows; i++) {
      for (let j = 0; j < columns; j++) {
        if (!options.accumulate) expected[at(target, i, j)] = 0;
        for (let p = 0; p < depth; p++)
          expected[at(target, i, j)] += options.scale * a.values[at(a, i, p)] * b.values[at(b, p, j)];
      }
    }
    multiplyMatrices(rows, depth, columns, a, b, target, options);
    assert.deepEqual(target.values, expected);
  }
});
