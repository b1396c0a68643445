import assert from 'node:assert/strict';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { readIndex } from '../../dist/formats/checkpoint/v2-reader.js';
import * as tf from '../../dist/index.js';
import { disk } from '../../dist/platform/disk.js';
import {
  answers,
  assertNear,
  change,
  copyOf,
  filesOf,
  fixture,
  flipped,
  scratch,
  status,
} from '../support/model-files.js';
import { runScript } from '../support/run-script.js';

const { x } = answers;
const SHARD = 'variables/variables.data-00000-of-00001';
const values = (outputs) => Object.fromEntries(Object.entries(outputs).map(([key, tensor]) => [key, tensor.toJS()]));

test("a Keras 3 export gives TensorFlow's answer from a path, a URL and a Map", async () => {
  for (const place of [fixture('keras3'), pathToFileURL(fixture('keras3')), filesOf(fixture('keras3'))]) {
    const model = await tf.loadSavedModel(place);
    const serve = model.signatures.serving_default;
    assert.deepEqual({ ...serve.inputs }, { x: { dtype: 'float32', shape: [-1, 3] } });
    assert.deepEqual({ ...serve.outputs }, { y: { dtype: 'float32', shape: [-1, 2] } });
    assertNear(serve({ x }).y.toJS(), answers.keras3);
    assertNear(serve({ x: new tf.Variable(x) }).y.toJS(), answers.keras3);
    assertNear((await serve.runAsync({ x: tf.tensor(x) })).y.toJS(), answers.keras3);
    model[Symbol.dispose]();
    assert.throws(() => serve({ x }), status('CANCELLED'));
  }
});

test('only the weights that a call uses are read, and each is checked', async () => {
  const { entries } = readIndex(disk, fixture('keras3/variables/variables'));
  const failures = [];
  const weights = [...entries].filter(([key]) => key.endsWith('VARIABLE_VALUE'));
  for (const [, { offset }] of weights) {
    const files = filesOf(fixture('keras3'));
    const model = await tf.loadSavedModel(files.set(SHARD, flipped(files.get(SHARD), Number(offset))));
    try {
      assertNear(model.signatures.serve({ x }).y.toJS(), answers.keras3);
    } catch (error) {
      assert.match(error.message, /data-00000-of-00001: the checksum does not match/);
      failures.push(error.code);
    }
  }
  assert.equal(weights.length, 8);
  assert.deepEqual(failures, Array(4).fill('DATA_LOSS'));
});

test('a model outlives its folder, and results outlive the model', async () => {
  const folder = copyOf('tf2');
  const model = await tf.loadSavedModel(folder);
  rmSync(folder, { recursive: true });
  const { spare } = model.signatures.weights();
  const w = model.signatures.serving_default.variables[0].read();
  model.close();
  assert.deepEqual(spare.toJS(), [10, 20]);
  assert.deepEqual([...w.data()], [1, 0, 0, 2, 3, -1]);
});

test('closing, and failing to load, leave no file open', { skip: !existsSync('/dev/fd') }, async () => {
  const descriptors = () => readdirSync('/dev/fd').length;
  const broken = copyOf('tf2');
  change(join(broken, SHARD), (bytes) => bytes.subarray(0, 20));
  const before = descriptors();
  const model = await tf.loadSavedModel(fixture('tf2'));
  assert.equal(descriptors(), before + 2, 'its shard and its asset');
  model.close();
  await assert.rejects(tf.loadSavedModel(broken), status('DATA_LOSS'));
  assert.ok(descriptors() <= before);
});

test('signatures, tables and variables of a TensorFlow 2 model share their state', async () => {
  const model = await tf.loadSavedModel(fixture('tf2'), { tags: ['serve'] });
  const { add, lookup, serving_default: serve } = model.signatures;
  assert.deepEqual(Object.keys(model.signatures), ['add', 'lookup', 'serving_default', 'weights']);
  assert.deepEqual(lookup({ words: ['elm', 'yew', 'oak'] }).ids.toJS(), [2n, -1n, 0n]);
  assert.deepEqual(
    model.variables.map((v) => [v.name, v.shape, v.trainable]),
    [
      ['count', [], false],
      ['w', [2], true],
      ['w', [3, 2], true],
    ],
  );
  add({ by: '9007199254740993' });
  assert.equal(add({ by: 1 }).count.toJS(), 9007199254740994n);
  assert.equal(model.variables[0].read().toJS(), 9007199254740994n);
  assert.deepEqual(serve.variables, [model.variables[2]]);
  assert.deepEqual(serve({ x: [[1, 2, 3]] }).y.toJS(), [[10, 1]]);
  serve.variables[0].assign(tf.ones([3, 2]));
  assert.deepEqual(serve({ x: [[1, 2, 3]] }).y.toJS(), [[6, 6]]);
});

test('the two copies that Keras 3 saves of a weight are one variable', async () => {
  const model = await tf.loadSavedModel(fixture('keras3'));
  assert.equal(model.variables.map((v) => v.read()).length, 4);
  const names = model.signatures.serve.variables.map((v) => v.name);
  assert.deepEqual(names, ['hidden/kernel', 'hidden/bias', 'out/kernel', 'out/bias']);
});

test('a TensorFlow 1 model has tags, assets, a main op and reference variables', async () => {
  const model = await tf.loadSavedModel(fixture('tf1'));
  assert.deepEqual(values(model.signatures.serving_default({ x })), { same: x, y: answers.tf1 });
  assert.deepEqual(model.signatures.lookup({ word: ['ash'] }).ids.toJS(), [1n]);
  assert.deepEqual(
    model.variables.map((v) => [v.name, v.trainable]),
    [
      ['w', true],
      ['b', false],
    ],
  );
  model.variables[0].assign(tf.zeros([3, 2]));
  assert.deepEqual(model.session.run({ feeds: { x: [[1, 2, 3]] }, fetches: ['y'] })[0].toJS(), [[0.5, 0.25]]);

  const other = await tf.loadSavedModel(fixture('tf1'), { tags: ['gpu', 'train'] });
  assert.deepEqual(other.signatures.score({ x }).y.toJS(), answers.tf1);
  await assert.rejects(
    tf.loadSavedModel(fixture('tf1'), { tags: ['train'] }),
    status('NOT_FOUND', /has \[serve\], \[gpu, train\]/),
  );
});

test('sparse and ragged values go in and out as their parts', async () => {
  const sparse = { 'sp.indices': [[0n, 1n]], 'sp.values': [4], 'sp.dense_shape': [1n, 4n] };
  const ragged = { 'words.values': [1, 2], 'words.row_splits_0': [0n, 0n, 2n] };
  const want = { ...sparse, 'sp.values': [8], ...ragged, 'words.values': [2, 3] };
  const serve = (await tf.loadSavedModel(fixture('composite'))).signatures.serving_default;
  assert.deepEqual(Object.keys(serve.inputs), Object.keys(want));
  assert.deepEqual(values(serve({ ...sparse, ...ragged })), want);
  assert.deepEqual(values(serve({ ...sparse, words: [1, 2], words_1: [0, 0, 2] })), want);
  assert.throws(() => serve({ ...sparse, ...ragged, words: [1] }), status('INVALID_ARGUMENT', /the same input/));
  const old = await tf.loadSavedModel(fixture('tf1'));
  assert.deepEqual(values(old.signatures.sparse(sparse)), { ...sparse, 'sp.values': [8] });
});

test('a wrong input says what the signature takes', async () => {
  const serve = (await tf.loadSavedModel(fixture('tf2'))).signatures.serving_default;
  const wrong = [
    [{ X: x }, "there is no input 'X'"],
    [{ x: tf.tensor(x), extra: 1 }, "there is no input 'extra'"],
    [undefined, "input 'x' is missing"],
    [{ x: tf.zeros([1, 3], { dtype: 'float64' }) }, 'the tensor is float64'],
    [{ x: [['a', 2, 3]] }, 'element [0][0]'],
    [{ x: [[1, 2]] }, "input 'x' is float32 [1, 2]"],
    [{ x: [1, 2, 3] }, 'without a batch dimension'],
    [tf.tensor(x), 'by name'],
    [x, 'by name'],
    [null, 'by name'],
  ];
  for (const [inputs, cause] of wrong) {
    const expected = "signature 'serving_default' takes { x: float32 [?, 3] }";
    assert.throws(
      () => serve(inputs),
      ({ code, message }) => code === 'INVALID_ARGUMENT' && message.includes(cause) && message.endsWith(expected),
      cause,
    );
  }
  await assert.rejects(serve.runAsync({}), status('INVALID_ARGUMENT'));
});

test('wrong options and places are refused', async () => {
  const load = (options) => tf.loadSavedModel(fixture('tf2'), options);
  await assert.rejects(load({ tag: 'serve' }), status('INVALID_ARGUMENT', /no option 'tag'/));
  await assert.rejects(load({ tags: {} }), status('INVALID_ARGUMENT', /array of strings/));
  await assert.rejects(load({ allow: { read: '/' } }), status('INVALID_ARGUMENT', /allow.read/));
  await assert.rejects(load({ limits: { fileBytes: 100 } }), status('RESOURCE_EXHAUSTED', /limits.fileBytes/));
  await assert.rejects(load({ limits: { fileBytes: '1 GB' } }), status('INVALID_ARGUMENT', /limits.fileBytes/));
  await assert.rejects(tf.loadSavedModel(), status('INVALID_ARGUMENT'));
  await assert.rejects(tf.loadSavedModel(new Map([['a', 'text']])), status('INVALID_ARGUMENT', /'a'/));
  await assert.rejects(tf.loadSavedModel(join(scratch(), 'absent')), status('NOT_FOUND', /absent is missing/));
  await assert.rejects(tf.loadSavedModel(fixture('graphs/frozen.pb')), status('INVALID_ARGUMENT', /loadGraph/));
});

test('a script that loads a model and calls it exits by itself', () => {
  const {
    status: code,
    stdout,
    stderr,
  } = runScript(`
    import * as tf from 'millrace';
    const model = await tf.loadSavedModel('tests/fixtures/models/keras3');
    console.log(model.signatures.serve({ x: tf.zeros([50_000, 3]) }).y.shape.join());`);
  assert.deepEqual([code, stdout, stderr], [0, '50000,2\n', '']);
});
