// What the recorded scenarios cannot show: files, laziness, sharing and unseeded streams.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { Storage } from '../../dist/core/storage.js';
import * as tf from '../../dist/index.js';
import { findVariable } from '../../dist/kernel/resources.js';
import { PersistentArray } from '../../dist/ops/state/persistent-array.js';
import { seededRandom } from '../support/random.js';
import { assertFails } from '../support/status.js';

const folder = mkdtempSync(join(tmpdir(), 'millrace-'));
after(() => rmSync(folder, { recursive: true }));

/** Fills a table from a file of `text`, twice as loaders may, and looks up `keys`. */
function lookUp(text, keys, { valueType = 'int64', allow = { read: [folder] }, ...attrs } = {}) {
  const path = join(folder, 'words.txt');
  writeFileSync(path, text);
  const graph = new tf.Graph();
  const constant = (value) => graph.addOperation('Const', [], { value, dtype: value.dtype }).outputs[0];
  const keyTensor = tf.tensor(keys);
  const [table] = graph.addOperation('HashTableV2', [], { key_dtype: keyTensor.dtype, value_dtype: valueType }).outputs;
  const columns = { key_index: -2, value_index: -1, ...attrs };
  const fill = graph.addOperation('InitializeTableFromTextFileV2', [table, constant(tf.tensor(path))], columns);
  const fallback = constant(tf.zeros([], { dtype: valueType }));
  const [found] = graph.addOperation('LookupTableFindV2', [table, constant(keyTensor), fallback], {}).outputs;
  const session = new tf.Session(graph, { allow });
  for (let time = 0; time < 2; time++) session.run({ targets: [fill.name] });
  return session.run({ fetches: [found.name] })[0].toJS();
}

const FIELDS = { key_index: 0, value_index: 1 };

test('a table is filled from lines or fields of a text file', () => {
  assert.deepEqual(lookUp('a\r\nb c\r\nd\re\né', ['a', 'b c', 'de', 'd\re', 'é'], { offset: 5 }), [5n, 6n, 0n, 7n, 8n]);
  assert.deepEqual(lookUp('a\nb\n\n', ['b'], { vocab_size: 2 }), [1n]);
  assert.deepEqual(lookUp('a\nb\n\r', [1n, 2n], { key_index: -1, value_index: -2, valueType: 'string' }), ['b', '']);
  assert.deepEqual(lookUp('9007199254740992\n9007199254740993\n', [9007199254740993n]), [1n]);
  const commas = { ...FIELDS, delimiter: ',', offset: 3 };
  assert.deepEqual(lookUp('a, 7 \nb,+1,x\nc,-9223372036854775807', ['a', 'b', 'c'], commas), [7n, 1n, 1n - 2n ** 63n]);
  assert.deepEqual(lookUp('a,7\n', ['a'], { ...commas, valueType: 'int32' }), [10]);
  const floats = lookUp('a\t1e3\nb\t-inf\nc\t+.5\nd\t0x10\n', [...'abcd'], { ...FIELDS, valueType: 'float32' });
  assert.deepEqual(floats, [1000, -Infinity, 0.5, 16]);
});

test("a text file's floats are rounded once, and may have any of C's forms", () => {
  const text = 'a\t1.00000005960464477539062500001\nb\t0x1.8p1\nc\tnan(1)\n';
  assert.deepEqual(lookUp(text, [...'abc'], { ...FIELDS, valueType: 'float32' }), [1 + 2 ** -23, 3, NaN]);
});

test('a bad text file is named, with its line', () => {
  for (const [text, attrs, code, message] of [
    ['', {}, 'OUT_OF_RANGE', /words.txt/],
    ['a\n\n', {}, 'INVALID_ARGUMENT', /words.txt.*line 2 is empty/],
    ['a\na\n', {}, 'FAILED_PRECONDITION', /'a'.*0 and 1/],
    ['a\n', { vocab_size: 2 }, 'INVALID_ARGUMENT', /vocab_size/],
    ['a\t1\nb\n', FIELDS, 'INVALID_ARGUMENT', /line 2 has no column 1/],
    ['a\t9223372036854775808\n', FIELDS, 'INVALID_ARGUMENT', /line 1 has no int64/],
    ['a\t\n', { ...FIELDS, valueType: 'float32' }, 'INVALID_ARGUMENT', /line 1 has no float32/],
    ['a\n', { valueType: 'int32' }, 'INVALID_ARGUMENT', /line numbers/],
    ['a\n', { delimiter: '::' }, 'INVALID_ARGUMENT', /delimiter/],
    ['a\n', { allow: { read: [] } }, 'PERMISSION_DENIED', /words.txt/],
  ]) {
    assertFails(() => lookUp(text, ['a'], attrs), code, message);
  }
});

test('a mutable table agrees with a Map through inserts and removals', () => {
  const random = seededRandom(2);
  for (const keyDtype of ['string', 'int64']) {
    const table = tf.ops.anonymousMutableHashTable({ keyDtype, valueDtype: 'int32' });
    const [model, all] = [new Map(), Array.from({ length: 500 }, (_, i) => String(BigInt(i) ** 7n))];
    const asKeys = (keys) => tf.tensor(keys, { dtype: keyDtype });
    for (let step = 0; step < 60; step++) {
      const keys = Array.from({ length: random.int(1, 400) }, () => random.pick(all));
      if (random.chance(0.5)) {
        tf.ops.lookupTableRemoveV2(table, asKeys(keys));
        for (const key of keys) model.delete(key);
      } else {
        tf.ops.lookupTableInsertV2(table, asKeys(keys), Int32Array.from(keys.keys()));
        keys.forEach((key, i) => model.set(key, i));
      }
      const found = tf.ops.lookupTableFindV2(table, asKeys(all), tf.tensor(-1, { dtype: 'int32' }));
      assert.deepEqual(
        found.toJS(),
        all.map((key) => model.get(key) ?? -1),
      );
      assert.equal(tf.ops.lookupTableSizeV2(table).toJS(), BigInt(model.size));
    }
  }
});

test('assigning leaves a value in its file', () => {
  let reads = 0;
  const storage = new (class extends Storage {
    read = () => Float32Array.of(++reads);
  })();
  const v = new tf.Variable([0]);
  v.assign(tf.Tensor.wrap('float32', [1], storage));
  assert.equal(reads, 0);
  assert.deepEqual(v.read().toJS(), [1]);
});

test("a variable's version rises with each change, and a deleted variable comes back as another", () => {
  const v = new tf.Variable([1, 2]);
  const cell = findVariable(v.handle);
  const changes = (action, before = cell.version) => (action(), cell.version > before);
  assert.ok(!changes(() => [v.read(), tf.ops.resourceGather(v, [0], { dtype: 'float32' })]));
  assert.ok(changes(() => v.assign([3, 4])));
  assert.ok(changes(() => tf.ops.assignAddVariableOp(v, [1, 1])));
  assert.ok(changes(() => tf.ops.resourceScatterUpdate(v, [0], [1])));
  assert.ok(changes(() => tf.ops.resourceApplyGradientDescent(v, 1, [1, 1])));
  assert.ok(changes(() => tf.ops.destroyResourceOp(v)));
  v.assign([5, 6]);
  assert.notEqual(findVariable(v.handle), cell);
});

test('every version of a persistent array keeps its items', () => {
  const random = seededRandom(1);
  const versions = [[PersistentArray.of([]), []]];
  for (let step = 0; step < 600; step++) {
    const [array, model] = versions[random.int(Math.max(0, versions.length - 5), versions.length - 1)];
    const [copy, index] = [model.slice(), random.int(0, 300)];
    const choice = random.int(0, 9);
    if (choice > 1) copy[index] = step;
    else copy.length = choice ? Math.max(0, copy.length - 1) : index;
    versions.push([choice > 1 ? array.with(index, step) : array.resized(copy.length), copy]);
  }
  for (const [array, model] of versions) assert.deepEqual(array.toArray(), Array.from(model));
});

test('persistent arrays of any depths merge item by item', () => {
  const random = seededRandom(2);
  const sparse = (length) => {
    let array = PersistentArray.of([]).resized(length + 1);
    for (let i = random.int(0, 60); i > 0; i--) array = array.with(random.int(0, length), random.int(1, 99));
    return array.resized(length);
  };
  for (const length of [0, 1, 15, 16, 17, 255, 256, 300]) {
    const dense = PersistentArray.of(Array.from({ length }, (_, i) => (i % 3 ? i : undefined)));
    for (const [a, b] of [
      [sparse(length), sparse(length)],
      [dense, sparse(length)],
      [sparse(length), dense],
    ]) {
      const expected = a.toArray().map((x, i) => (x && b.get(i) ? `${x}+${b.get(i)}` : (x ?? b.get(i))));
      assert.deepEqual(a.merge(b, (x, y) => `${x}+${y}`).toArray(), expected);
    }
  }
});

test('the rows of a list keep their values when the variable that they came from changes', () => {
  const v = new tf.Variable(tf.ops.fill([3, 40], 1));
  const list = tf.ops.tensorListFromTensor(v.read(), -1);
  tf.ops.assignAddVariableOp(v.handle, tf.ops.fill([3, 40], 1));
  assert.deepEqual(tf.ops.tensorListGetItem(list, 2, -1, { elementDtype: 'float32' }).toJS(), Array(40).fill(1));
});

test('a list costs memory for what is set, and an absurd length is refused', () => {
  const reserve = (length) => tf.ops.tensorListReserve(-1, length, { elementDtype: 'float32' });
  const versions = [reserve(2 ** 24)];
  for (let i = 0; i < 2000; i++) versions.push(tf.ops.tensorListSetItem(versions[i], 8000 * i, i));
  const get = (list) => tf.ops.tensorListGetItem(list, 8000 * 1500, [], { elementDtype: 'float32' }).toJS();
  assert.deepEqual([get(versions[1500]), get(versions[2000])], [0, 1500]);
  assertFails(() => reserve(2 ** 31 - 1), 'RESOURCE_EXHAUSTED');
});

test('unseeded streams differ, and seeded ones restart in each session', () => {
  const graph = new tf.Graph();
  const value = tf.tensor([4], { dtype: 'int32' });
  const shape = graph.addOperation('Const', [], { value, dtype: 'int32' }).outputs;
  graph.addOperation('RandomUniform', shape, { dtype: 'float64' }, { name: 'unseeded' });
  graph.addOperation('RandomUniform', shape, { dtype: 'float64', seed: 1 }, { name: 'seeded' });
  graph.addOperation('NonDeterministicInts', shape, {}, { name: 'entropy' });
  const draw = () =>
    new tf.Session(graph).run({ fetches: ['unseeded:0', 'entropy:0', 'seeded:0'] }).map((x) => x.toJS());
  const [first, second] = [draw(), draw()];
  assert.notDeepEqual(first[0], second[0]);
  assert.notDeepEqual(first[1], second[1]);
  assert.deepEqual(first[2], second[2]);
});

test('parameters that allow no sample end at once', () => {
  const seed = tf.tensor([1n, 2n]);
  assert.deepEqual(tf.ops.statelessRandomGammaV2([2], seed, [NaN, -5]).toJS(), [NaN, NaN]);
  assert.deepEqual(tf.ops.statelessRandomPoisson([1], seed, NaN, { dtype: 'float32' }).toJS(), [NaN]);
  assertFails(() => tf.ops.statelessRandomPoisson([1], seed, 1e12, { dtype: 'int32' }), 'INVALID_ARGUMENT', /fit/);
});
