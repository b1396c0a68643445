import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { writeRecords } from '../../dist/io.js';
import { Adam, Checkpoints, SGD, SummaryWriter } from '../../dist/train.js';
import { EXPORTS } from '../support/exported.js';
import { answers, assertNear, fixture, scratch } from '../support/model-files.js';
import { readSaved, recordRun, withoutPython } from '../support/read-saved.js';

async function recordCalls(signatures, calls) {
  const runs = [];
  for (const [signature, inputs] of calls)
    runs.push(await recordRun(inputs, signatures[signature](inputs), { signature }));
  return runs;
}

/** Each is a name, a job for Python, and what that must give or a function that checks it. */
async function* modelChecks() {
  const both = (name, folder, runs) =>
    ['signatures', 'session'].map((job) => [`${name}: ${job}`, [job, folder, runs], runs.length]);
  for (const [name, create] of Object.entries(EXPORTS)) {
    const { signatures, calls } = await create();
    const folder = scratch();
    await tf.saveSavedModel(folder, signatures);
    yield* both(`the traced ${name} model`, folder, await recordCalls(signatures, calls));
    if (name === 'convolutional' || name === 'text')
      yield await trainingCheck(name, signatures.serving_default, calls[0][1]);
  }
  for (const name of ['keras3', 'tf2', 'tf1']) {
    const model = await tf.loadSavedModel(fixture(name));
    for (const variable of model.signatures.serving_default.variables) variable.assign(tf.ops.mul(variable, -2));
    const [folder, inputs] = [scratch(), { x: tf.tensor(answers.x) }];
    await model.save(folder);
    yield* both(
      `the changed ${name} model`,
      folder,
      await recordCalls(model.signatures, [['serving_default', inputs]]),
    );
    if (name === 'keras3') yield await trainingCheck(name, model.signatures.serving_default, inputs, folder);
  }
}

/** Python takes a step through `.trainable_variables` and saves the model again. It must be the step that we take. */
async function trainingCheck(name, serve, inputs, saved) {
  const [folder, trained] = [saved ?? scratch(), scratch()];
  if (!saved) await tf.saveSavedModel(folder, { serving_default: serve });
  const run = await recordRun(inputs, {}, { signature: 'serving_default' });
  const output = (signature) => Object.values(signature(inputs))[0];
  const before = output(serve).toJS();
  const sgd = new SGD(
    serve.variables.filter(({ trainable }) => trainable),
    { learningRate: 0.01 },
  );
  sgd.minimize(() => tf.ops.sum(tf.ops.square(output(serve)), [0, 1]));
  const check = async (names) => {
    assert.deepEqual(
      names,
      serve.variables.map((variable) => `${variable.name}:0`),
    );
    const after = output((await tf.loadSavedModel(trained)).signatures.serving_default).toJS();
    assert.notDeepEqual(after, before);
    assertNear(after, output(serve).toJS());
  };
  return [`the ${name} model is trained further`, ['train', folder, run, trained], check];
}

async function* fileChecks() {
  const [run, logs, records] = [scratch(), scratch(), join(scratch(), 'data.tfrecord')];
  const w = new tf.Variable([1, 2], { name: 'w' });
  const saved = new Checkpoints(run, { w, adam: new Adam([w], { learningRate: 0.5 }) }, { keep: 2 });
  for (const step of [1, 2, 3]) {
    w.assign([step, -step]);
    await saved.save(step);
  }
  const adam = { 'adam/iterations': 0, 'adam/learning_rate': 0.5, 'adam/m/w': [0, 0], 'adam/v/w': [0, 0] };
  yield ['a checkpoint', ['checkpoint', run], { all: ['ckpt-2', 'ckpt-3'], values: { _STEP: 3, w: [3, -3], ...adam } }];

  await writeRecords(
    records,
    ['oak', '', 'größe'].map((text) => new TextEncoder().encode(text)),
  );
  yield ['a TFRecord file', ['records', records], ['oak', '', 'größe']];

  const log = new SummaryWriter(logs);
  for (const step of [1, 2]) log.scalar('train/loss', 1 / step, step);
  log.histogram('w', [1, 2, 6], 2);
  await log.flush();
  yield [
    'summaries',
    ['events', logs],
    {
      'train/loss': [
        [1, 1],
        [2, 0.5],
      ],
      w: [[2, 1, 6, 3, 9]],
    },
  ];
}

test('TensorFlow opens what we write, and gives our answers', { skip: withoutPython }, async (t) => {
  const checks = [];
  for (const source of [modelChecks, fileChecks]) for await (const check of source()) checks.push(check);
  const results = readSaved(Object.fromEntries(checks.map(([name, job]) => [name, job])));
  for (const [name, , expected] of checks) {
    await t.test(name, async () => {
      assert.ok(!results[name].error, results[name].error);
      if (typeof expected === 'function') await expected(results[name]);
      else assert.deepEqual(results[name], expected);
    });
  }
});
