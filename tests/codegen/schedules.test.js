// Choices that change only the speed, and that no test of answers would miss if they were lost.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { arrangeNest, generateKernel } from '../../dist/codegen/kernels/plan.js';
import { sizeOf } from '../../dist/core/shape.js';
import { seededRandom } from '../support/random.js';

const TARGET = {
  name: 'avx2',
  lanes: 8,
  vectorRegisters: 16,
  hasFusedMultiplyAdd: true,
  l1Bytes: 2 ** 15,
  l2Bytes: 2 ** 19,
};
const [INPUT, WEIGHTS, OUTPUT] = [0, 1, 2];

function denseLayer({ rows, depth, width, activation = 'copy' }) {
  const nest = {
    slotCount: 3,
    axes: [
      { size: rows, reduced: false, strides: [depth, 0, width] },
      { size: width, reduced: false, strides: [0, 1, 1] },
      { size: depth, reduced: true, strides: [1, width, 0] },
    ],
    terms: [
      { op: 'load', slot: INPUT, offset: 0 },
      { op: 'load', slot: WEIGHTS, offset: 0 },
      { op: 'multiply', args: [0, 1] },
      { op: 'total' },
      { op: activation, args: [3] },
    ],
    reduction: { combiner: 'add', term: 2 },
    stores: [{ slot: OUTPUT, offset: 0, term: 4 }],
    constantSlots: [WEIGHTS],
  };
  const { packed } = arrangeNest(nest, TARGET);
  return { nest: packed.nest, ...generateKernel(packed, TARGET, 2) };
}

test('a large input and output are fetched at the pace at which the loops go through them', () => {
  const random = seededRandom(1);
  for (let i = 0; i < 20; i++) {
    const [rows, depth, width] = [random.int(8000, 20000), random.int(16, 32), 16 * random.int(2, 8)];
    const { nest, schedule } = denseLayer({ rows, depth, width });
    const bodies = sizeOf(nest.axes.map(({ size }, axis) => Math.ceil(size / schedule.blocks[axis])));
    for (const [slot, bytes] of [
      [INPUT, 4 * rows * depth],
      [OUTPUT, 4 * rows * width],
    ]) {
      const { bytesPerBody } = schedule.prefetches.find((prefetch) => prefetch.slot === slot);
      assert.ok(Math.abs(bytesPerBody - bytes / bodies) < 1.5, `slot ${slot} of ${[rows, depth, width]}`);
    }
  }
});

test('what fits in the cache is not fetched ahead', () => {
  assert.deepEqual(denseLayer({ rows: 200, depth: 16, width: 96 }).schedule.prefetches, []);
});

test('the instructions of a long activation are written for several outputs in turn', () => {
  const flat = (body) => body.flatMap((instruction) => (instruction.body ? flat(instruction.body) : instruction));
  const kinds = flat(denseLayer({ rows: 12, depth: 16, width: 32, activation: 'sigmoid' }).code.body).map(
    ({ kind }) => kind,
  );
  const first = kinds.indexOf('divide', kinds.indexOf('max'));
  assert.deepEqual(kinds.slice(first, first + 4), new Array(4).fill('divide'));
});
