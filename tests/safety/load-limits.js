// Run by refusals.test.js, with a heap of under 200 MB.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { encodeTable } from '../../dist/formats/checkpoint/table.js';
import * as tf from '../../dist/index.js';
import { encodeMessage } from '../../dist/proto/codec.js';
import { constant } from '../support/graphs.js';
import { addLoop, late, modelOf, past, tarOf, withFastClock } from '../support/hostile-files.js';
import { copyOf, fixture, scratch, scratchFile, status } from '../support/model-files.js';
import { serve } from '../support/static-server.js';

test('a file that is too large is not read', async () => {
  for (const name of ['saved_model.pb', 'variables/variables.data-00000-of-00001', 'variables/variables.index']) {
    const folder = copyOf('keras3');
    truncateSync(join(folder, name), 2e6);
    await assert.rejects(tf.loadSavedModel(folder, { limits: { fileBytes: 1e6 } }), past('fileBytes'), name);
    if (name !== 'saved_model.pb')
      await assert.rejects(tf.openCheckpoint(folder, { limits: { fileBytes: 1e6 } }), past('fileBytes'), name);
  }
  const path = scratchFile('graph.pb', '');
  truncateSync(path, 2e7);
  await assert.rejects(tf.loadGraph(path, { limits: { memoryBytes: 1e7 } }), past('memoryBytes'));
});

test('a small file that would decode to millions of objects is refused by default', async () => {
  await assert.rejects(tf.loadGraph(scratchFile('graph.pb', Buffer.alloc(4e6, '0a00', 'hex'))), past('memoryBytes'));
  await assert.rejects(tf.loadGraph(scratchFile('graph.pbtxt', 'node{}'.repeat(1e6))), past('memoryBytes'));
  assert.throws(() => tf.Graph.fromGraphDef(Buffer.alloc(4e6, '0a00', 'hex')), past('memoryBytes'));
});

test('long lists of numbers, and keys that repeat each other, are counted before they are made', async () => {
  const tensor = { dtype: 9, int64Val: new Array(200_000).fill(1n) };
  const bytes = encodeMessage('GraphDef', {
    node: [{ name: 'c', op: 'Const', attr: { value: { value: { case: 'tensor', value: tensor } } } }],
  });
  const limits = { memoryBytes: 2e6 };
  await assert.rejects(tf.loadGraph(scratchFile('graph.pb', bytes), { limits }), past('memoryBytes'));
  const entries = Array.from({ length: 160 }, (_, i) => ['k'.repeat(15_000) + i, new Uint8Array(0)]);
  const index = scratchFile('weights.index', Buffer.concat(encodeTable(entries)));
  await assert.rejects(tf.openCheckpoint(index, { limits }), past('memoryBytes'));
});

test('messages nest no deeper than their limit', async () => {
  let attr = {};
  for (let i = 0; i < 60; i++) attr = { f: { value: { case: 'func', value: { name: 'F', attr } } } };
  const text = `node { name: "n" op: "NoOp" ${'attr { key: "f" value { func {'.repeat(60)}${'}}}'.repeat(60)} }`;
  const bytes = encodeMessage('GraphDef', { node: [{ name: 'n', op: 'NoOp', attr }] });
  for (const path of [scratchFile('graph.pb', bytes), scratchFile('graph.pbtxt', text)]) {
    await assert.rejects(tf.loadGraph(path), past('nestingDepth'));
    assert.ok((await tf.loadGraph(path, { limits: { nestingDepth: 500 } })).operation('n'));
  }
  const archive = scratchFile('model.zip', zipSync({ ['a/'.repeat(200) + 'b']: Uint8Array.of(1) }));
  await assert.rejects(tf.loadSavedModel(archive), past('nestingDepth'));
});

test('an archive unpacks no further than the limits', async () => {
  const zeros = Buffer.alloc(4e6);
  for (const bytes of [gzipSync(tarOf([['saved_model.pb', zeros]])), zipSync({ 'saved_model.pb': zeros })]) {
    for (const name of ['decompressedBytes', 'fileBytes', 'memoryBytes'])
      await assert.rejects(tf.loadSavedModel(scratchFile('download', bytes), { limits: { [name]: 1e6 } }), past(name));
  }
});

test('links in an archive count as the copies that a save would make of them', async () => {
  const links = Array.from({ length: 11 }, (_, i) => [`assets/${i}`, 'blob', '1']);
  const archive = scratchFile('model.tar', tarOf([['blob', Buffer.alloc(1e5)], ...links]));
  await assert.rejects(tf.loadSavedModel(archive, { limits: { decompressedBytes: 1e6 } }), past('decompressedBytes'));
});

test('a zip entry that understates its size is not unpacked to its end', async () => {
  const zip = Buffer.from(
    zipSync({ 'saved_model.pb': Buffer.from(Array.from({ length: 30_000 }, (_, i) => i * i).join()) }, { level: 1 }),
  );
  const entry = zip.lastIndexOf('PK\x01\x02');
  zip.writeUInt32LE(1, entry + 24);
  // Its data ends too soon, which only a reader that got so far would tell.
  zip.writeUInt32LE(zip.readUInt32LE(entry + 20) - 100, entry + 20);
  await assert.rejects(tf.loadSavedModel(scratchFile('model.zip', zip)), status('DATA_LOSS', /size is not as stated/));
});

test('weights that cannot fit are refused by the load, from a disk or a server', async () => {
  const weights = new tf.Variable(tf.ones([1000, 1000]));
  const folder = scratch();
  const f = tf.trace({ x: { dtype: 'float32', shape: [1, 1000] } }, ({ x }) => ({ y: tf.ops.matMul(x, weights) }));
  await tf.saveSavedModel(folder, { f });
  const limits = { memoryBytes: 3e6 };
  await assert.rejects(tf.loadSavedModel(folder, { limits }), past('memoryBytes'));
  const reader = await tf.openCheckpoint(folder, { limits });
  const key = reader.keys().find((name) => reader.spec(name).dtype === 'float32');
  assert.throws(() => reader.tensor(key), past('memoryBytes'));
  const server = await serve({ '/model/': folder });
  await assert.rejects(tf.loadSavedModel(new URL('/model/', server.url), { limits }), past('memoryBytes'));
  await server.close();
  const model = await tf.loadSavedModel(folder, { limits: { memoryBytes: 5e6 } });
  for (let i = 0; i < 3; i++) assert.equal(model.signatures.f({ x: tf.ones([1, 1000]) }).y.data()[0], 1000);
});

const endless = new tf.Graph();
addLoop(endless, constant(endless, 1, 'float32'), (_, x) => x);

test('the time limit covers the load, and then starts afresh for each run', async () => {
  const collectionDef = { legacy_init_op: { kind: { case: 'nodeList', value: { value: ['y'] } } } };
  await assert.rejects(tf.loadSavedModel(modelOf(endless, { collectionDef }), { limits: { timeoutMs: 100 } }), late);
  await assert.rejects(tf.loadGraph(fixture('graphs/frozen.pb'), { limits: { timeoutMs: 1e-6 } }), late);
  const { session } = await tf.loadSavedModel(modelOf(endless), { limits: { timeoutMs: 1e6 } });
  const { now } = performance;
  performance.now = () => now.call(performance) + 2e6;
  assert.equal(session.run({ fetches: [endless.operation('y').inputs[1].name] })[0].toJS(), 1);
  delete performance.now;
});

test('by default, a run ends after ten minutes', () => {
  const session = new tf.Session(endless);
  withFastClock(() => assert.throws(() => session.run({ fetches: ['y'] }), status('DEADLINE_EXCEEDED', /600000 ms/)));
});

test('the command line sets limits', () => {
  const main = fileURLToPath(new URL('../../dist/bundle/cli.js', import.meta.url));
  const path = join(scratch(), 'graph.pb');
  writeFileSync(path, readFileSync(fixture('graphs/frozen.pb')));
  for (const [limit, message] of [
    ['fileBytes=1e1', /limits\.fileBytes, which is 10 /],
    ['files=10', /The limits are memoryBytes/],
  ]) {
    const result = spawnSync(process.execPath, [main, 'inspect', path, '--limit', limit], { encoding: 'utf8' });
    assert.equal(result.status, 2);
    assert.match(result.stderr, message);
  }
});
