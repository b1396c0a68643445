// Models in the forms, and with the accidents, in which people receive them.
import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import { toText } from '@bufbuild/protobuf/txtpb';
import { zipSync } from 'fflate';
import * as tf from '../../dist/index.js';
import { decodeMessage, schemaOf } from '../../dist/proto/codec.js';
import {
  answers,
  assertNear,
  change,
  copyOf,
  filesOf,
  fixture,
  flipped,
  scratch,
  scratchFile,
  status,
} from '../support/model-files.js';

const SHARD = 'variables/variables.data-00000-of-00001';
const LFS_POINTER = 'version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n';
const tarGz = readFileSync(fixture('archives/pax.tar.gz'));
const zipOf = (name, top) =>
  zipSync(Object.fromEntries([...filesOf(fixture(name))].map(([file, bytes]) => [top + file, bytes])));

async function assertLoads(place) {
  const model = await tf.loadSavedModel(place);
  assertNear(model.signatures.serve({ x: answers.x }).y.toJS(), answers.keras3);
  model.close();
}

test('the path of saved_model.pb, a trailing slash and a wrapping folder lead to the model', async () => {
  const wrapper = scratch();
  copyOf('keras3', join(wrapper, 'modèles (1)'));
  writeFileSync(join(wrapper, 'README.md'), 'A model.');
  for (const place of [fixture('keras3/saved_model.pb'), `${fixture('keras3')}/`, wrapper]) await assertLoads(place);
});

test('of numbered versions, the highest is loaded', async () => {
  const folder = scratch();
  for (const version of ['1', '9', 'temp-11']) copyOf('tf1', join(folder, version));
  copyOf('keras3', join(folder, '10'));
  await assertLoads(folder);
  mkdirSync(join(folder, '12'));
  await assert.rejects(tf.loadSavedModel(folder), status('NOT_FOUND', /12 has no saved_model.pb: it is empty/));
});

test('archives are read in memory', async () => {
  for (const form of ['pax', 'gnu', 'ustar']) await assertLoads(fixture(`archives/${form}.tar.gz`));
  await assertLoads(scratchFile('plain.tar', gunzipSync(tarGz)));
  await assertLoads(new Map([['model.tar.gz', tarGz]]));
  await assertLoads(scratchFile('model.zip', zipOf('keras3', 'export\\')));
  const model = await tf.loadSavedModel(scratchFile('model.zip', zipOf('tf2', '')));
  assert.deepEqual(model.signatures.lookup({ words: ['elm'] }).ids.toJS(), [2n]);
});

test('bad archives are refused', async () => {
  const load = (bytes, options) => tf.loadSavedModel(scratchFile('download', bytes), options);
  await assert.rejects(load(tarGz.subarray(0, 2000)), status('DATA_LOSS', /download.*truncated/));
  await assert.rejects(load(flipped(tarGz, tarGz.length - 6)), status('DATA_LOSS', /damaged/));
  await assert.rejects(load(gunzipSync(tarGz).subarray(0, 9000)), status('DATA_LOSS', /truncated/));
  await assert.rejects(load(flipped(gunzipSync(tarGz), 1)), status('DATA_LOSS', /damaged/));
  await assert.rejects(load(gzipSync('one file')), status('INVALID_ARGUMENT', /gunzip/));
  await assert.rejects(load(zipOf('keras3', '../')), status('PERMISSION_DENIED', /leads out/));
  await assert.rejects(load(zipSync({ 'inner.tar.gz': tarGz })), status('INVALID_ARGUMENT', /within an archive/));
  for (const bytes of [tarGz, zipOf('keras3', '')]) {
    await assert.rejects(
      load(bytes, { limits: { fileBytes: 20_000 } }),
      status('RESOURCE_EXHAUSTED', /unpacks.*limits.fileBytes/),
    );
  }
});

test('saved_model.pbtxt is read, with CRLF and a byte-order mark', async () => {
  const files = filesOf(fixture('tf1'));
  const text = toText(schemaOf('SavedModel'), decodeMessage('SavedModel', files.get('saved_model.pb')));
  files.delete('saved_model.pb');
  const model = await tf.loadSavedModel(
    files.set('saved_model.pbtxt', Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`)),
  );
  assert.deepEqual(model.signatures.lookup({ word: ['elm'] }).ids.toJS(), [2n]);
});

test('a missing or damaged file is named at load, with the cause', async () => {
  const accidents = [
    ['saved_model.pb', (bytes) => bytes.subarray(0, 9000), /saved_model.pb is truncated/],
    ['saved_model.pb', () => '', /saved_model.pb is empty/],
    ['saved_model.pb', () => LFS_POINTER, /saved_model.pb is a Git LFS pointer/],
    ['saved_model.pb', () => '\n<!DOCTYPE html><title>403</title>', /saved_model.pb is a web page/],
    [SHARD, (bytes) => bytes.subarray(0, 100), /00001 is truncated: it has 100 bytes/],
    [SHARD, () => LFS_POINTER, /00001 is a Git LFS pointer/],
    ['variables/variables.index', () => LFS_POINTER, /index is a Git LFS pointer/],
    ['assets/words.txt', () => LFS_POINTER, /words.txt is a Git LFS pointer/],
    ['saved_model.pb', null, /no saved_model.pb: it holds assets, variables/],
    [SHARD, null, /00001 is missing/],
    ['variables', null, /variables.index is missing/],
    ['assets/words.txt', null, /words.txt is missing/],
  ];
  for (const [file, edit, message] of accidents) {
    const folder = copyOf('tf2');
    if (edit) change(join(folder, file), edit);
    else rmSync(join(folder, file), { recursive: true });
    await assert.rejects(tf.loadSavedModel(folder), status(edit ? 'DATA_LOSS' : 'NOT_FOUND', message));
  }
});

test("another framework's file is told for what it is", async () => {
  const foreign = [
    [
      zipSync({ 'config.json': Uint8Array.of(1), 'model.weights.h5': Uint8Array.of(1) }),
      /Keras's own format.*model.export/,
    ],
    [Buffer.from('\x89HDF\r\n\x1a\n', 'latin1'), /HDF5.*model.export/],
    ['\x1c\0\0\0TFL3', /TensorFlow Lite/],
    ['\x08\x08\x12\x01a\x3a\x02\x12\0', /ONNX/],
    ['{"format": "graph-model", "modelTopology": {}}', /TensorFlow.js/],
  ];
  for (const [content, message] of foreign) {
    for (const load of [tf.loadSavedModel, tf.loadGraph])
      await assert.rejects(load(scratchFile('file', content)), status('UNIMPLEMENTED', message));
  }
});

test('loads that share a signal add one listener to it, and all hear it', async () => {
  const controller = new AbortController();
  const loads = Array.from({ length: 12 }, () => tf.loadSavedModel(fixture('tf2'), { signal: controller.signal }));
  assert.equal(getEventListeners(controller.signal, 'abort').length, 1);
  controller.abort();
  await Promise.all(loads.map((load) => assert.rejects(load, status('CANCELLED'))));
});
