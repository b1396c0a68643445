import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import * as tf from '../../dist/index.js';
import { Adam, Checkpoints, layers } from '../../dist/train.js';
import { beforeEachChange, diskFull } from '../support/faults.js';
import { change, filesOf, fixture, flipped, scratch, status } from '../support/model-files.js';
import { KILLED } from '../support/platform.js';
import { assertFails } from '../support/status.js';

const namesOf = (...steps) => [
  'checkpoint',
  ...steps.flatMap((step) => [`ckpt-${step}.data-00000-of-00001`, `ckpt-${step}.index`]),
];

async function restored(folder) {
  const v = new tf.Variable(0);
  return [await new Checkpoints(folder, { v }).restore(), v.read().toJS()];
}

test('the latest checkpoints are kept, across processes, and the last is restored', async () => {
  const folder = join(scratch(), 'new', 'run');
  assert.deepEqual(await restored(folder), [0, 0]);
  for (const step of [8, 9, 10]) await new Checkpoints(folder, { v: new tf.Variable(-step) }, { keep: 2 }).save(step);
  assert.deepEqual(readdirSync(folder), namesOf(10, 9));
  assert.deepEqual(await restored(folder), [10, -10]);
  assert.equal((await tf.openCheckpoint(folder)).tensor('v').toJS(), -10);
});

test('a save holds the values of the moment of its call', async () => {
  const [folder, v] = [scratch(), new tf.Variable(1)];
  const saving = new Checkpoints(folder, { v }).save(1);
  tf.ops.assignAddVariableOp(v.handle, 1);
  await saving;
  assert.deepEqual(await restored(folder), [1, 1]);
});

test('models, networks, optimizers and lists are saved by name, and may be restored alone', async () => {
  const folder = scratch();
  const [model, other] = [await tf.loadSavedModel(fixture('tf2')), await tf.loadSavedModel(fixture('tf2'))];
  const net = layers.sequential([1], [layers.dense(1, { useBias: false })]);
  model.signatures.add({ by: 5 });
  const items = { model, net, adam: new Adam(net.variables), list: [new tf.Variable(1), new tf.Variable(2)] };
  const keys = (await tf.openCheckpoint(await new Checkpoints(folder, items).save(3))).keys();
  assert.equal(
    keys.join(' '),
    '_STEP adam/iterations adam/learning_rate adam/m/dense/kernel adam/v/dense/kernel list/Variable list/Variable_1 ' +
      'model/count model/w model/w_1 net/dense/kernel',
  );
  await new Checkpoints(folder, { model: other }).restore();
  assert.equal(other.signatures.add({ by: 0 }).count.toJS(), 5n);
});

test('a checkpoint that does not fit, or is damaged, changes nothing', async () => {
  const folder = scratch();
  const variable = (name, value) => new tf.Variable(value, { name });
  const prefix = await new Checkpoints(folder, { net: [variable('a', 1), variable('b', [2, 2])] }).save(1);
  const a = variable('a', 0);
  const restore = (...rest) => new Checkpoints(folder, { net: [a, ...rest] }).restore();
  await assert.rejects(restore(variable('b', [0])), status('FAILED_PRECONDITION', /'net\/b' is float32/));
  await assert.rejects(restore(variable('c', 0)), status('FAILED_PRECONDITION', /no 'net\/c'/));
  await assert.rejects(restore(), status('FAILED_PRECONDITION', /'net\/b' belongs to no variable/));
  change(`${prefix}.data-00000-of-00001`, (bytes) => flipped(bytes, 6));
  await assert.rejects(restore(variable('b', [0, 0])), status('DATA_LOSS'));
  assert.equal(a.read().toJS(), 0);
});

for (const step of [2, 1]) {
  test(`at every moment of saving step ${step} after step 1, one of the two can be restored`, async () => {
    const [folder, v] = [scratch(), new tf.Variable(10)];
    const saved = new Checkpoints(folder, { v }, { keep: 1 });
    await saved.save(1);
    v.assign(20);
    const moments = [];
    const snapshot = () => cpSync(folder, moments[moments.push(scratch()) - 1], { recursive: true });
    await beforeEachChange(snapshot, () => saved.save(step));
    const found = await Promise.all(moments.map(restored));
    assert.match(found.join(' '), new RegExp(`^(1,10 )+(${step},20 ?)+$`));
    assert.deepEqual(readdirSync(folder), namesOf(step));
  });
}

test('a disk that fills leaves the folder as it was', async () => {
  const folder = scratch();
  const saved = new Checkpoints(folder, { v: new tf.Variable(1) }, { keep: 1 });
  await saved.save(1);
  const before = filesOf(folder);
  for (const room of [0, 1, 2]) {
    let files = 0;
    const fill = (name) => {
      if (name === 'renameSync') files++;
      if (name === 'writeSync' && files >= room) throw diskFull();
    };
    await assert.rejects(
      beforeEachChange(fill, () => saved.save(2)),
      status('RESOURCE_EXHAUSTED', /disk is full/),
    );
    assert.deepEqual(filesOf(folder), before);
  }
});

test('a run that is killed and resumed ends with the same bytes, dropout included', () => {
  const script = fileURLToPath(new URL('../support/resumable-run.js', import.meta.url));
  const run = (...args) => {
    const { stdout, stderr, signal, status } = spawnSync(process.execPath, [script, ...args], { encoding: 'utf8' });
    return `${stderr}${stdout.trim()}: ${signal ?? status}`;
  };
  const [whole, resumed] = [scratch(), scratch()];
  assert.deepEqual([run(whole), run(resumed, '15'), run(resumed)], ['from 0: 0', `from 0: ${KILLED}`, 'from 10: 0']);
  assert.deepEqual(readdirSync(resumed), namesOf(30, 35));
  assert.deepEqual(filesOf(resumed), filesOf(whole));
});

test('mistakes are named', async () => {
  const v = new tf.Variable(1);
  assertFails(() => new Checkpoints(scratch(), {}), 'INVALID_ARGUMENT', /by name/);
  assertFails(() => new Checkpoints(scratch(), { step: 3 }), 'INVALID_ARGUMENT', /'step' must be/);
  assertFails(() => new Checkpoints(scratch(), { v }, { keep: 0 }), 'INVALID_ARGUMENT', /keep/);
  await assert.rejects(new Checkpoints(scratch(), { v }).save(), status('INVALID_ARGUMENT', /step/));
});
