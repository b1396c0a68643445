import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { EXPORTS } from '../support/exported.js';
import { fixture, scratch, status } from '../support/model-files.js';

const plain = (record) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, JSON.stringify(value)]));

for (const [name, create] of Object.entries(EXPORTS)) {
  test(`the ${name} model is the same after it is saved and loaded, twice`, async () => {
    const { signatures, calls } = await create();
    const [first, second] = [scratch(), scratch()];
    await tf.saveSavedModel(first, signatures);
    await (await tf.loadSavedModel(first)).save(second);
    const loaded = (await tf.loadSavedModel(second)).signatures;
    assert.deepEqual(Object.keys(loaded), Object.keys(signatures).sort());
    for (const [key, inputs] of calls) {
      assert.deepEqual(plain(loaded[key].inputs), plain(signatures[key].inputs));
      assert.deepEqual(plain(loaded[key].outputs), plain(signatures[key].outputs));
      assert.deepEqual(plain(loaded[key](inputs)), plain(signatures[key](inputs)));
    }
  });
}

test('signatures share their variables, which keep their names and whether they are trainable', async () => {
  const total = new tf.Variable(0, { name: 'total', trainable: false });
  const scale = new tf.Variable(2, { name: 'layer/scale' });
  const add = tf.trace({}, () => (total.assign(tf.ops.addV2(total, scale)), { total }));
  const folder = scratch();
  await tf.saveSavedModel(folder, { add, read: tf.trace({}, () => ({ total })) });
  const { signatures, variables } = await tf.loadSavedModel(folder);
  signatures.add();
  assert.equal(signatures.read().total.toJS(), 2);
  assert.deepEqual(
    variables.map(({ name, trainable }) => `${name} ${trainable}`),
    ['total false', 'layer/scale true'],
  );
});

test('what cannot be saved is refused, and leaves nothing', async () => {
  const parent = scratch();
  const save = (signatures, options) => tf.saveSavedModel(join(parent, 'model'), signatures, options);
  const { functions } = await tf.loadSavedModel(fixture('no_signature'));
  const one = tf.trace({}, () => ({ y: 1 }));
  await assert.rejects(save(one), status('INVALID_ARGUMENT', /signatures by name/));
  await assert.rejects(save({ f: () => ({}) }), status('INVALID_ARGUMENT', /'f': it must come from trace/));
  await assert.rejects(save({ f: tf.trace({}, () => {}) }), status('INVALID_ARGUMENT', /no outputs/));
  await assert.rejects(save({ '': one }), status('INVALID_ARGUMENT', /this name/));
  const find = tf.trace({}, () => ({ id: functions.find('oak') }));
  await assert.rejects(save({ find }), status('UNIMPLEMENTED', /only variables and fixed tables/));
  assert.deepEqual(readdirSync(parent), []);

  await save({ one });
  await assert.rejects(save({ one }), status('ALREADY_EXISTS'));
  await save({ other: one }, { overwrite: true });
  assert.deepEqual(Object.keys((await tf.loadSavedModel(join(parent, 'model'))).signatures), ['other']);
});
