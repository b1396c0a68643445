// TopKV2 takes one way for a few of a row and another for many. Both are held to JavaScript's stable sort.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fromNumbers, numbersOf, scalar } from '../../dist/core/values.js';
import '../../dist/index.js';
import { runOp } from '../../dist/kernel/compose.js';
import { seededRandom } from '../support/random.js';

const EDGES = {
  float32: [NaN, -NaN, Infinity, -Infinity, 0, -0, 1e-45, -1e-45, 3.4e38, -3.4e38],
  float16: [NaN, Infinity, -Infinity, 0, -0],
  int32: [2 ** 31 - 1, -(2 ** 31), 0, -1, 2 ** 24 + 1, 2 ** 24],
};
const descending = (a, b) => Number.isNaN(b) - Number.isNaN(a) || (a < b) - (a > b);

for (const [dtype, edges] of Object.entries(EDGES)) {
  test(`the greatest ${dtype} values come first, and of equal ones the earlier`, () => {
    const random = seededRandom(1);
    const draw = () => (random.chance(0.2) ? random.pick(edges) : random.float(-1, 1) * 10 ** random.int(0, 4));
    for (let round = 0; round < 30; round++) {
      const [rows, width] = [random.int(1, 3), random.int(1, 900)];
      const k = random.pick([width, random.int(0, width), Math.min(width, 20)]);
      const x = fromNumbers(dtype, [rows, width], Array.from({ length: rows * width }, draw));
      const [values, indices] = runOp('TopKV2', [x, scalar('int32', k)]).map((result) => [...numbersOf(result)]);
      for (let row = 0; row < rows; row++) {
        const given = numbersOf(x).subarray(row * width, (row + 1) * width);
        const order = [...given.keys()].sort((i, j) => descending(given[i], given[j])).slice(0, k);
        assert.deepEqual(indices.slice(row * k, (row + 1) * k), order);
        assert.deepEqual(
          values.slice(row * k, (row + 1) * k),
          order.map((i) => given[i]),
        );
      }
    }
  });
}
