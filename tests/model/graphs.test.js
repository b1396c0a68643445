import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { answers, filesOf, fixture, scratch, scratchFile, status } from '../support/model-files.js';

const answerOf = (session) => session.run({ feeds: { x: answers.x }, fetches: ['y'] })[0].toJS();
const text = readFileSync(fixture('graphs/frozen.pbtxt'), 'utf8');
const binary = readFileSync(fixture('graphs/frozen.pb'));
const META = fixture('meta/model.ckpt-7.meta');

test('a frozen graph is read as binary or text, whatever its name', async () => {
  const places = [
    fixture('graphs/frozen.pb'),
    fixture('graphs/frozen.pbtxt'),
    scratchFile('text.pb', text),
    scratchFile('binary.pbtxt', binary),
    scratchFile('windows.pbtxt', `\ufeff# edited {\n${text}`.replaceAll('\n', '\r\n')),
    new Map([['graph', binary]]),
  ];
  for (const place of places) assert.deepEqual(answerOf(new tf.Session(await tf.loadGraph(place))), answers.tf1);
});

test('a bad graph file is named, with the cause', async () => {
  const load = (content) => tf.loadGraph(scratchFile('g.pb', content));
  await assert.rejects(load(binary.subarray(0, 100)), status('DATA_LOSS', /g.pb is truncated/));
  await assert.rejects(load(text.slice(0, text.indexOf('attr {') + 6)), status('DATA_LOSS', /g.pb is truncated/));
  await assert.rejects(load(text.replace('op:', 'kind:')), status('INVALID_ARGUMENT', /g.pb.*kind/));
  await assert.rejects(load(text.replace('input: "x"', 'input: "z"')), status('INVALID_ARGUMENT', /g.pb.*'z'/));
  await assert.rejects(load('# nothing\n'), status('DATA_LOSS', /no nodes/));
  await assert.rejects(load(Buffer.from(`\ufeff${text}`, 'utf16le')), status('INVALID_ARGUMENT', /UTF-16/));
  await assert.rejects(tf.loadGraph(fixture('tf1/saved_model.pb')), status('INVALID_ARGUMENT', /loadSavedModel/));
});

test('a MetaGraph is restored from its checkpoint', async () => {
  assert.deepEqual(answerOf(await tf.loadMetaGraph(META, { checkpoint: fixture('meta/model.ckpt-7') })), answers.tf1);
  assert.deepEqual(
    answerOf(await tf.loadMetaGraph(filesOf(fixture('meta')), { checkpoint: 'model.ckpt-7' })),
    answers.tf1,
  );
  const bare = await tf.loadMetaGraph(META);
  assert.throws(() => answerOf(bare), status('FAILED_PRECONDITION'));
  await assert.rejects(
    tf.loadMetaGraph(META, { checkpoint: fixture('checkpoints/dtypes') }),
    status('NOT_FOUND', /no tensor named 'b'/),
  );
});

test("a MetaGraph's own saver writes what TensorFlow wrote, where that is allowed", async () => {
  const folder = scratch();
  const save = async (allow) => {
    const session = await tf.loadMetaGraph(META, { checkpoint: fixture('meta'), allow });
    session.run({ feeds: { 'save/Const': join(folder, 'model.ckpt-7') }, fetches: ['save/Identity'] });
  };
  await assert.rejects(save({}), status('PERMISSION_DENIED'));
  await save({ write: [folder] });
  const theirs = [...filesOf(fixture('meta'))].filter(([name]) => /\.(index|data)/.test(name));
  assert.deepEqual(filesOf(folder), new Map(theirs));
  assert.equal(readdirSync(folder).length, 2);
});
