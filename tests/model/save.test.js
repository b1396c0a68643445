import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { beforeEachChange, diskFull } from '../support/faults.js';
import { answers, copyOf, filesOf, fixture, scratch, status } from '../support/model-files.js';
import { REPLACES_OPEN_FILES } from '../support/platform.js';
import { runScript } from '../support/run-script.js';

const target = () => join(scratch(), 'model');
const serve = (model) => JSON.stringify(model.signatures.serving_default({ x: answers.x }));

function double(model) {
  for (const variable of model.signatures.serving_default.variables) variable.assign(tf.ops.mul(variable, 2));
}

/** Which save of the `tf2` fixture is in the folder. It must be whole. */
async function countIn(folder) {
  const model = await tf.loadSavedModel(folder);
  assert.deepEqual(model.signatures.lookup({ words: ['elm'] }).ids.toJS(), [2n]);
  const count = model.signatures.add({ by: 0 }).count.toJS();
  model.close();
  return count;
}

async function changed(folder) {
  const model = await tf.loadSavedModel(folder);
  model.signatures.add({ by: 1 });
  return model;
}

for (const name of ['keras3', 'tf2', 'tf1']) {
  test(`a ${name} model is saved with its current weights, and its other files`, async () => {
    const model = await tf.loadSavedModel(fixture(name));
    const before = serve(model);
    double(model);
    const folder = target();
    await model.save(folder);
    assert.notEqual(serve(model), before);
    assert.equal(serve(await tf.loadSavedModel(folder)), serve(model));

    const unchanging = (path) => [...filesOf(path)].filter(([file]) => !file.startsWith('variables/')).sort();
    assert.deepEqual(unchanging(folder), unchanging(fixture(name)));
    assert.deepEqual((await tf.openCheckpoint(folder)).keys(), (await tf.openCheckpoint(fixture(name))).keys());
  });
}

test('both copies of a Keras 3 weight are updated', async () => {
  const model = await tf.loadSavedModel(fixture('keras3'));
  double(model);
  const folder = target();
  await model.save(folder);
  const [old, saved] = [await tf.openCheckpoint(fixture('keras3')), await tf.openCheckpoint(folder)];
  const keys = saved.keys().filter((key) => key.endsWith('VARIABLE_VALUE'));
  assert.equal(keys.length, 8);
  for (const key of keys) assert.deepEqual(saved.tensor(key).toJS(), tf.ops.mul(old.tensor(key), 2).toJS(), key);
});

test('a mutable table is saved, and a model from a Map', async () => {
  const folder = target();
  await (await tf.loadSavedModel(filesOf(fixture('no_signature')))).save(folder);
  const { functions } = await tf.loadSavedModel(folder);
  assert.equal(functions.find('oak').toJS(), 7n);
  assert.equal(functions.read().toJS(), 'oak\nash\nelm\n');
});

test('a model can be saved over itself, and after its folder is gone', REPLACES_OPEN_FILES, async () => {
  const folder = copyOf('tf2');
  const model = await changed(folder);
  await model.save(folder, { overwrite: true });
  assert.equal(await countIn(folder), 1n);
  rmSync(folder, { recursive: true });
  model.signatures.add({ by: 1 });
  await model.save(folder);
  assert.equal(await countIn(folder), 2n);
});

test('overwriting needs asking, drops the old model, and keeps what is no part of it', async () => {
  const folder = copyOf('tf2');
  writeFileSync(join(folder, 'notes.txt'), 'mine');
  writeFileSync(join(folder, 'fingerprint.pb'), '');
  const model = await tf.loadSavedModel(fixture('keras3'));
  await assert.rejects(model.save(folder), status('ALREADY_EXISTS', /overwrite: true/));
  assert.equal(await countIn(folder), 0n);
  await model.save(folder, { overwrite: true });
  assert.deepEqual(readdirSync(folder), ['notes.txt', 'saved_model.pb', 'variables']);
  assert.deepEqual(readdirSync(dirname(folder)), ['model']);
});

test('an empty folder and a link are written into', async () => {
  const [folder, link] = [scratch(), target()];
  symlinkSync(folder, link);
  await (await changed(fixture('tf2'))).save(link);
  assert.equal(await countIn(folder), 1n);
});

test('what cannot be saved is refused, and leaves nothing', async () => {
  const model = await tf.loadSavedModel(fixture('tf2'));
  const parent = scratch();
  writeFileSync(join(parent, 'file'), 'mine');
  await assert.rejects(model.save(join(parent, 'file'), { overwrite: true }), status('FAILED_PRECONDITION'));
  await assert.rejects(model.save(''), status('INVALID_ARGUMENT'));
  await assert.rejects(model.save(join(parent, 'a'), { overWrite: true }), status('INVALID_ARGUMENT', /overWrite/));
  model.close();
  await assert.rejects(model.save(join(parent, 'a')), status('CANCELLED', /closed/));
  assert.deepEqual(readdirSync(parent), ['file']);
});

test('the working directory is not replaced', () => {
  const folder = copyOf('tf2');
  const { stdout } = runScript(`
    import * as tf from 'millrace';
    process.chdir(${JSON.stringify(folder)});
    await (await tf.loadSavedModel('.')).save('.', { overwrite: true }).catch((error) => console.log(error.message));`);
  assert.match(stdout, /is the working directory/);
});

test('a link from the assets to a file outside the model is not copied', async () => {
  const folder = copyOf('tf2');
  const outside = join(scratch(), 'other.txt');
  writeFileSync(outside, 'mine');
  symlinkSync(outside, join(folder, 'assets', 'other.txt'));
  await assert.rejects((await tf.loadSavedModel(folder)).save(target()), status('PERMISSION_DENIED', /other\.txt/));
});

test('at every moment of a save, the disk holds the old model or the new one', REPLACES_OPEN_FILES, async () => {
  const folder = copyOf('tf2');
  writeFileSync(join(folder, 'notes.txt'), 'mine');
  const model = await changed(folder);
  const moments = [];
  const snapshot = () => {
    const copies = [scratch(), scratch()];
    for (const copy of copies) cpSync(dirname(folder), copy, { recursive: true });
    moments.push(copies.map((copy) => join(copy, 'model')));
  };
  await beforeEachChange(snapshot, () => model.save(folder, { overwrite: true }));
  assert.ok(moments.some(([copy]) => !existsSync(copy)));

  const counts = [];
  for (const [loaded, savedOver] of moments) {
    counts.push(await countIn(loaded));
    await model.save(savedOver, { overwrite: true });
    assert.equal(await countIn(savedOver), 1n);
    assert.equal(readFileSync(join(savedOver, 'notes.txt'), 'utf8'), 'mine');
  }
  assert.match(counts.join(''), /^0+1+$/);
});

test('a disk that fills at any write leaves the old model, and nothing else', REPLACES_OPEN_FILES, async () => {
  const folder = copyOf('tf2');
  const model = await changed(folder);
  for (let room = 0, isSaved = false; !isSaved; room++) {
    let writes = 0;
    const fill = (name) => {
      if (name === 'writeSync' && writes++ >= room) throw diskFull();
    };
    isSaved = await beforeEachChange(fill, () => model.save(folder, { overwrite: true })).then(
      () => true,
      (error) => assert.deepEqual([error.code, error.message.includes('.millrace')], ['RESOURCE_EXHAUSTED', false]),
    );
    assert.equal(await countIn(folder), isSaved ? 1n : 0n);
    assert.deepEqual(readdirSync(dirname(folder)), ['model']);
    assert.ok(room > 3 || !isSaved);
  }
});

function killSave(folder, condition) {
  const { signal, stderr } = runScript(`
    import * as tf from 'millrace';
    import { beforeEachChange } from './tests/support/faults.js';
    const folder = ${JSON.stringify(folder)};
    const model = await tf.loadSavedModel(folder);
    model.signatures.add({ by: 1 });
    const die = (name, args) => ${condition} && process.kill(process.pid, 'SIGKILL');
    await beforeEachChange(die, () => model.save(folder, { overwrite: true }));`);
  assert.equal(signal, 'SIGKILL', stderr);
}

test('after a process is killed while it writes, the next save removes its draft', REPLACES_OPEN_FILES, async () => {
  const folder = copyOf('tf2');
  killSave(folder, "name === 'writeSync'");
  assert.equal(readdirSync(dirname(folder)).length, 2);
  await (await changed(folder)).save(folder, { overwrite: true });
  assert.equal(await countIn(folder), 1n);
  assert.deepEqual(readdirSync(dirname(folder)), ['model']);
});

test(
  'after a process is killed between its renames, a load recovers the newest version',
  REPLACES_OPEN_FILES,
  async () => {
    const versions = scratch();
    mkdirSync(join(versions, '1'));
    const folder = copyOf('tf2', join(versions, '2'));
    killSave(folder, "name === 'renameSync' && args[1] === folder");
    assert.ok(!existsSync(folder));
    assert.equal(await countIn(versions), 0n);
    assert.ok(existsSync(folder));
  },
);
