// Choices that change only the speed, and that no test of answers would miss if they were lost.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { patchCountOf } from '../../dist/codegen/kernels/loops.js';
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

const productNest = (axes, activation = 'copy') => ({
  slotCount: 3,
  axes,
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
});

function denseLayer({ rows, depth, width, activation }) {
  const axes = [
    { size: rows, reduced: false, strides: [depth, 0, width] },
    { size: width, reduced: false, strides: [0, 1, 1] },
    { size: depth, reduced: true, strides: [1, width, 0] },
  ];
  const { packed } = arrangeNest(productNest(axes, activation), TARGET);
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

test("a product's last patch on each thread fetches the next one's weights, from where that thread will begin", () => {
  const [dealt, shared] = [20, 400].map((rows) => denseLayer({ rows, depth: 250, width: 512 }));
  assert.deepEqual(dealt.weights, { slot: WEIGHTS, threadBytes: 4 * 250 * 256, fetchesNext: true });
  assert.deepEqual(shared.weights, { slot: WEIGHTS, threadBytes: 0, fetchesNext: true });
  const [{ patchesToNext }] = dealt.schedule.prefetches;
  assert.equal(patchesToNext, Math.ceil(patchCountOf(dealt.nest, dealt.schedule) / 2));
  assert.equal(denseLayer({ rows: 200, depth: 16, width: 96 }).weights.fetchesNext, false);
});

test('a single sum over packed weights is not shared out', () => {
  const axes = [{ size: 4096, reduced: true, strides: [1, 7, 0] }];
  const { weights } = generateKernel(arrangeNest(productNest(axes), TARGET).packed, TARGET, 2);
  assert.deepEqual(weights, { slot: WEIGHTS, threadBytes: 0, fetchesNext: false });
});

test('a block of a small window has several rows, which are not also fetched ahead', () => {
  const blockOf = (channels, target) => {
    const row = 114 * channels;
    const axes = [
      [112, row, 0, 112 * channels],
      [112, channels, 0, channels],
      [channels, 1, 1, 1],
      [3, row, 3 * channels, 0],
      [3, channels, channels, 0],
    ].map(([size, ...strides]) => ({ size, reduced: !strides[OUTPUT], strides }));
    const { schedule } = generateKernel(arrangeNest(productNest(axes), target).packed, target, 2);
    assert.deepEqual(schedule.prefetches, []);
    return schedule.blocks.slice(0, 2);
  };
  assert.deepEqual(blockOf(96, TARGET), [4, 2]);
  assert.deepEqual(blockOf(512, { ...TARGET, lanes: 16, vectorRegisters: 32 }), [2, 8]);
});

test('the instructions of a long activation are written for several outputs in turn', () => {
  const flat = (body) => body.flatMap((instruction) => (instruction.body ? flat(instruction.body) : instruction));
  const kinds = flat(denseLayer({ rows: 12, depth: 16, width: 32, activation: 'sigmoid' }).code.body).map(
    ({ kind }) => kind,
  );
  const first = kinds.indexOf('divide', kinds.indexOf('max'));
  assert.deepEqual(kinds.slice(first, first + 4), new Array(4).fill('divide'));
});

test('a kernel that only transposes does so in registers', () => {
  const axes = [
    { size: 300, reduced: false, strides: [1, 200] },
    { size: 200, reduced: false, strides: [300, 1] },
  ];
  const nest = {
    slotCount: 2,
    axes,
    terms: [{ op: 'load', slot: 0, offset: 0 }],
    stores: [{ slot: 1, offset: 0, term: 0 }],
  };
  const { schedule } = generateKernel(arrangeNest(nest, TARGET).packed, TARGET, 1);
  assert.deepEqual([schedule.transposeAxis, schedule.vectorAxis], [0, 1]);
});
