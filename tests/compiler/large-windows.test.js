// Pools whose windows are too large to unroll, against their plain kernels.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { plainOps, Sketch } from '../support/fast-path.js';
import { property } from '../support/kernel-property.js';
import { drawWindow } from '../support/windows.js';

function drawPool(tools, explicit) {
  const { attrs, ksize, shapeWith } = drawWindow(tools, 2, { dilates: false, explicit, most: 13 });
  if (tools.random.chance(0.2)) attrs.strides = ksize;
  const shape = shapeWith(tools.size(20));
  // One window may then hold a whole axis.
  const whole = ksize.map((size, axis) => (size > 1 && tools.random.chance(0.25) ? shape[axis] : size));
  return { attrs: { ...attrs, ksize: attrs.padding === 'EXPLICIT' ? ksize : whole }, shape };
}

property('max pools and their gradients, with ties', 20, (s, tools) => {
  const { attrs, shape } = drawPool(tools, true);
  const most = tools.random.pick([2, 30, 1000]);
  const x = s.input(shape, () => tools.random.int(-most, most));
  const y = s.op('MaxPool', [x], attrs);
  return [
    s.op('MaxPool', [s.input(shape, tools.special)], attrs),
    s.op('MaxPoolGrad', [x, y, s.input(y.shape)], attrs),
  ];
});

property('average pools and their gradients', 16, (s, tools) => {
  const { attrs, shape } = drawPool(tools, false);
  const y = s.op('AvgPool', [s.input(shape)], attrs);
  return [y, s.op('AvgPoolGrad', [shape, s.input(y.shape)], attrs)];
});

test('a gradient whose input has no first maximum to be sure of takes the plain path', () => {
  for (const stray of [NaN, -Infinity]) {
    for (const ksize of [
      [1, 7, 7, 1],
      [1, 1, 12, 1],
    ]) {
      const s = new Sketch();
      const attrs = { ksize, strides: [1, 1, 1, 1], padding: 'SAME' };
      const x = s.input([1, 9, 14, 2], (_, i) => (i % 5 ? Math.sin(i) : stray));
      const dx = s.op('MaxPoolGrad', [x, s.op('MaxPool', [x], attrs), s.input(x.shape, (_, i) => i)], attrs);
      assert.deepEqual(plainOps(s.check([dx], { allowPlain: true })), ['MaxPoolGrad']);
    }
  }
});
