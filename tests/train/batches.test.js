import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { writeRecords } from '../../dist/io.js';
import { batches } from '../../dist/train.js';
import { scratch, status } from '../support/model-files.js';
import { assertFails } from '../support/status.js';

const numbers = Array.from({ length: 11 }, (_, i) => i);
const sorted = (values) => values.toSorted((a, b) => a - b);
async function* stream() {
  yield* numbers;
}
async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

const SOURCES = {
  arrays: async (options) => [...batches({ n: numbers }, options)].map(({ n }) => n),
  'a stream': (options) => all(batches(stream, { ...options, shuffleBuffer: 4 })),
};

for (const [name, take] of Object.entries(SOURCES)) {
  test(`${name}: each epoch has every example once, in an order of its own that follows the seed`, async () => {
    assert.deepEqual(await take({ size: 4 }), [numbers.slice(0, 4), numbers.slice(4, 8), numbers.slice(8)]);
    assert.deepEqual((await take({ size: 4, dropRemainder: true })).flat(), numbers.slice(0, 8));
    const [first, second] = await take({ size: 11, epochs: 2, seed: 1 });
    assert.deepEqual([sorted(first), sorted(second)], [numbers, numbers]);
    assert.notDeepEqual(first, second);
    assert.deepEqual(await take({ size: 11, seed: 1 }), [first]);
    assert.notDeepEqual(await take({ size: 11, seed: 2 }), [first]);
  });

  test(`${name}: skip resumes at any batch`, async () => {
    for (const dropRemainder of [false, true]) {
      const options = { size: 4, epochs: 4, seed: 7, dropRemainder };
      const whole = await take(options);
      for (let skip = 0; skip <= whole.length + 1; skip++)
        assert.deepEqual(await take({ ...options, skip }), whole.slice(skip));
    }
  });
}

test('the rows of tensors, typed arrays and arrays stay together', () => {
  const columns = {
    pair: tf.tensor(numbers.map((i) => [i, -i - 1])),
    label: Int32Array.from(numbers),
    text: tf.tensor(numbers.map(String)),
    plain: numbers,
  };
  const [{ pair, label, text, plain }] = batches(columns, { size: 5, seed: 3, epochs: Infinity, skip: 3e9 });
  assert.deepEqual([label.dtype, label.toJS(), text.toJS()], ['int32', plain, plain.map(String)]);
  assert.deepEqual(
    pair.toJS(),
    plain.map((i) => [i, -i - 1]),
  );
});

test('TFRecord files are read as one stream', async () => {
  const paths = ['a', 'b'].map((name) => join(scratch(), name));
  await writeRecords(
    paths[0],
    numbers.slice(0, 5).map((i) => Uint8Array.of(i)),
  );
  await writeRecords(
    paths[1],
    numbers.slice(5).map((i) => Uint8Array.of(i)),
  );
  const read = async (source, options) => (await all(batches(source, options))).map((batch) => batch.map(([i]) => i));
  assert.deepEqual(await read(paths[0], { size: 3 }), [
    [0, 1, 2],
    [3, 4],
  ]);
  const epochs = await read(paths, { size: 11, epochs: 2, seed: 1 });
  assert.deepEqual(epochs.map(sorted), [numbers, numbers]);
  assert.deepEqual(await read(paths, { size: 11, epochs: 2, seed: 1, skip: 1 }), epochs.slice(1));
  await assert.rejects(read(`${paths[0]}.absent`, { size: 1 }), status('NOT_FOUND'));
});

test('a stream is read no further than its buffer and its batches need', async () => {
  let count = 0;
  async function* endless() {
    for (;;) yield count++;
  }
  await batches(endless(), { size: 5, seed: 1, shuffleBuffer: 20 }).next();
  assert.equal(count, 25);
});

test('mistakes are named', async () => {
  for (const [mistake, message] of [
    [() => batches({ a: [1], b: [1, 2] }, { size: 1 }), /'a' has 1, 'b' has 2/],
    [() => batches({ a: 1 }, { size: 1 }), /'a': it has no axis/],
    [() => batches({ a: [] }, { size: 1 }), /0 examples/],
    [() => batches({ a: [1] }, { size: 2, dropRemainder: true }), /make no batch of 2/],
    [() => batches({ a: [1] }, {}), /size must be/],
    [() => batches({ a: [1] }, { size: 1, skip: -1 }), /skip/],
    [() => batches([1, 2], { size: 1 }), /takes an object/],
  ])
    assertFails(mistake, 'INVALID_ARGUMENT', message);
  await assert.rejects(all(batches(stream(), { size: 4, epochs: 2 })), status('FAILED_PRECONDITION', /spent/));
});
