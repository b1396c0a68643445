// A cluster finds what it compiled by the shapes of its inputs, and by the values of those that come from shapes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Origin } from '../../dist/compiler/clusters/eligibility.js';
import { EntryTable } from '../../dist/compiler/clusters/entry-table.js';
import { range } from '../../dist/core/shape.js';
import { Tensor } from '../../dist/core/tensor.js';
import * as tf from '../../dist/index.js';

const shaped = (...shapes) => shapes.map((shape) => Tensor.allocate('float32', shape));

test('the same sizes, dealt out differently among the inputs, are another key', () => {
  const table = new EntryTable([Origin.Data, Origin.Data]);
  const keys = [shaped([2, 1], [1]), shaped([2], [1, 1]), shaped([], [2, 1, 1]), shaped([2], [])];
  keys.forEach((inputs, i) => table.keep(inputs, { name: i }));
  assert.deepEqual(
    keys.map((inputs) => table.find(inputs).name),
    [0, 1, 2, 3],
  );
  assert.equal(table.find(shaped([1, 2], [1])), undefined);
});

test('values that have one hash are not taken for each other', () => {
  const table = new EntryTable([Origin.Shape]);
  const values = [2n ** 60n, 2n ** 60n + 1n, 2n ** 32n, 0n].map((value) => [tf.tensor([value], { dtype: 'int64' })]);
  for (const [i, inputs] of values.entries()) {
    assert.equal(table.find(inputs), undefined);
    table.keep(inputs, { name: i });
    assert.equal(table.find(inputs).name, i);
  }
});

test('the entry that was used longest ago makes room', () => {
  const table = new EntryTable([Origin.Data]);
  for (const size of range(256)) table.keep(shaped([size]), { name: size });
  table.find(shaped([0]));
  table.keep(shaped([256]), { name: 256 });
  assert.deepEqual(
    range(257).filter((size) => !table.find(shaped([size]))),
    [1],
  );
});
