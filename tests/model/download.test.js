// Models that come from a web server, or from a user's hand.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import * as tf from '../../dist/index.js';
import { decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import { answers, assertNear, filesOf, fixture, status } from '../support/model-files.js';
import { serve } from '../support/static-server.js';

const SHARD = 'variables/variables.data-00000-of-00001';
const FRONT_PAGE = '\n<!DOCTYPE html>\n<title>oak</title>\n';
const tarGz = readFileSync(fixture('archives/pax.tar.gz'));
const answering = (code) => (_, response) => response.writeHead(code).end();

/** Gives a function from a path to its URL. The fixtures are under /models/. */
async function host(t, routes = {}, options = {}) {
  const server = await serve({ '/models/': fixture(''), ...routes }, options);
  t.after(() => server.close());
  return Object.assign((path) => new URL(path, server.url), { requests: server.requests });
}

const routesOf = (name, folder) =>
  Object.fromEntries([...filesOf(fixture(name))].map(([file, bytes]) => [folder + file, bytes]));

async function assertKeras(place, options) {
  const model = await tf.loadSavedModel(place, options);
  assertNear(model.signatures.serve({ x: answers.x }).y.toJS(), answers.keras3);
}

async function assertLooksUp(place, options) {
  const model = await tf.loadSavedModel(place, options);
  assert.deepEqual(model.signatures.lookup({ words: ['elm'] }).ids.toJS(), [2n]);
}

function withAssetNamed(filename) {
  const saved = decodeMessage('SavedModel', readFileSync(fixture('tf2/saved_model.pb')));
  saved.metaGraphs[0].assetFileDef[0].filename = filename;
  return encodeMessage('SavedModel', saved);
}

test('the URL of a folder or of its saved_model.pb leads to the weights and assets, with no wasted request', async (t) => {
  const url = await host(t);
  await assertLooksUp(url('models/tf2'));
  const names = ['assets/words.txt', 'saved_model.pb', SHARD, 'variables/variables.index'];
  assert.deepEqual(
    url.requests.toSorted(),
    names.map((name) => `/models/tf2/${name}`),
  );
  await assertLooksUp(url('models/tf2/'));
  await assertKeras(url('models/keras3/saved_model.pb#top'));
  (await tf.loadSavedModel(url('models/tf1'))).close();
});

test('names are escaped, and the query goes to every file but into no message', async (t) => {
  const guarded = Object.entries({
    ...routesOf('tf2', '/mes modèles/'),
    '/mes modèles/saved_model.pb': withAssetNamed('100% #1?.txt'),
    '/mes modèles/assets/100% #1?.txt': readFileSync(fixture('tf2/assets/words.txt')),
  }).map(([path, bytes]) => [
    path,
    (request, response) => (request.url.endsWith('?key=right') ? response.end(bytes) : response.writeHead(403).end()),
  ]);
  const url = await host(t, Object.fromEntries(guarded));
  await assertLooksUp(url('mes modèles?key=right'));
  await assert.rejects(
    tf.loadSavedModel(url('mes modèles?key=wrong')),
    status('PERMISSION_DENIED', /saved_model\.pb cannot be read: the server answered HTTP 403 Forbidden$/),
  );
});

test('an archive is known by its content, whatever its URL', async (t) => {
  const url = await host(t, { '/download': tarGz }, { otherwise: FRONT_PAGE });
  for (const path of ['models/archives/gnu.tar.gz', 'download?id=3']) await assertKeras(url(path));
  await assertKeras(new URL(`data:application/gzip;base64,${tarGz.toString('base64')}`));
});

test('graphs, MetaGraphs and checkpoints load from URLs as from the disk', async (t) => {
  const url = await host(t);
  const graph = await tf.loadGraph(url('models/graphs/frozen.pbtxt'));
  assert.deepEqual(graph.toGraphDef(), (await tf.loadGraph(fixture('graphs/frozen.pbtxt'))).toGraphDef());
  const contents = (reader) => reader.keys().map((key) => [key, String(reader.tensor(key))]);
  const places = ['meta', 'meta/checkpoint', 'meta/model.ckpt-7', 'checkpoints/sliced.data-00001-of-00002', 'keras3/'];
  for (const place of places) {
    const local = await tf.openCheckpoint(fixture(place));
    assert.deepEqual(contents(await tf.openCheckpoint(url(`models/${place}`))), contents(local), place);
  }
  const reader = await tf.openCheckpoint(url('models/meta'));
  const [key] = reader.keys();
  for (const checkpoint of ['model.ckpt-7', url('models/meta/')]) {
    const session = await tf.loadMetaGraph(url('models/meta/model.ckpt-7.meta'), { checkpoint });
    const read = session.graph.operation(`${key}/Read/ReadVariableOp`) ?? session.graph.operation(key);
    assert.deepEqual(session.run({ fetches: [read.name] })[0].toJS(), reader.tensor(key).toJS());
  }
});

test('progress only grows, and has the total before the weights have come', async (t) => {
  const shard = readFileSync(fixture(`keras3/${SHARD}`));
  let sendRest;
  const url = await host(t, {
    [`/models/keras3/${SHARD}`]: (_, response) => {
      response.write(shard.subarray(0, 8));
      sendRest = () => response.end(shard.subarray(8));
    },
    '/zipped.tar': (_, response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(tarGz)),
  });
  const reports = [];
  const onProgress = (report) => {
    reports.push(report);
    if (report.total - report.loaded === shard.length - 8) sendRest();
  };
  await assertKeras(url('models/keras3'), { onProgress });
  const files = filesOf(fixture('keras3'));
  const total = ['saved_model.pb', 'variables/variables.index', SHARD].reduce(
    (n, name) => n + files.get(name).length,
    0,
  );
  assert.deepEqual(reports.at(-1), { loaded: total, total });
  assert.ok(
    reports.every((report, i) => (report.total ?? total) === total && report.loaded >= (reports[i - 1]?.loaded ?? 1)),
  );
  await assertKeras(url('zipped.tar'), { onProgress: (report) => reports.push(report) });
  assert.deepEqual(reports.at(-1), { loaded: tarGz.length, total: tarGz.length });
});

test('each failure of a server names the file and the cause', async (t) => {
  const breaking = (_, response) =>
    response.writeHead(200, { 'content-length': 999 }).write('a', () => response.destroy());
  const calledHtml = (_, response) =>
    response.writeHead(200, { 'content-type': 'text/html' }).end('<div id=app></div>');
  const failures = [
    ['saved_model.pb', answering(404), 'NOT_FOUND', 'is missing: .*HTTP 404'],
    ['saved_model.pb', answering(401), 'UNAUTHENTICATED', 'cannot be read: .*HTTP 401'],
    ['saved_model.pb', FRONT_PAGE, 'DATA_LOSS', 'is a web page .*index.html'],
    ['saved_model.pb', readFileSync(fixture('tf2/saved_model.pb')).subarray(0, 900), 'DATA_LOSS', 'is truncated'],
    ['variables/variables.index', answering(404), 'NOT_FOUND', 'is missing'],
    ['variables/variables.index', FRONT_PAGE, 'DATA_LOSS', 'is a web page'],
    [SHARD, answering(503), 'UNAVAILABLE', 'cannot be read: .*HTTP 503'],
    [SHARD, breaking, 'UNAVAILABLE', 'broke off'],
    [SHARD, 'short', 'DATA_LOSS', 'is truncated'],
    ['assets/words.txt', answering(404), 'NOT_FOUND', 'is missing'],
    ['assets/words.txt', FRONT_PAGE, 'DATA_LOSS', 'is a web page'],
    ['assets/words.txt', calledHtml, 'DATA_LOSS', 'is a web page'],
  ];
  for (const [name, answer, code, reason] of failures) {
    const url = await host(t, { [`/models/tf2/${name}`]: answer });
    await assert.rejects(
      tf.loadSavedModel(url('models/tf2')),
      status(code, RegExp(`${url(`models/tf2/${name}`)} ${reason}`)),
    );
  }
  const url = await host(t, {}, { otherwise: (request) => request.destroy() });
  await assert.rejects(tf.loadSavedModel(url('gone')), status('UNAVAILABLE', /cannot fetch .*gone\/saved_model\.pb/));
});

test('a model cannot make the loader ask for files outside its folder', async (t) => {
  const url = await host(t, { '/models/tf2/saved_model.pb': withAssetNamed('../../keras3/saved_model.pb') });
  await assert.rejects(tf.loadSavedModel(url('models/tf2')), status('PERMISSION_DENIED', /the asset .* leads out of/));
  assert.deepEqual(url.requests, ['/models/tf2/saved_model.pb']);
});

test('a signal, a timeout and a limit each stop a download', async (t) => {
  const stop = new AbortController();
  const url = await host(t, {
    [`/models/keras3/${SHARD}`]: (_, response) => response.write('a', () => stop.abort()),
    '/silent/saved_model.pb': () => {},
  });
  const { signal } = stop;
  await assert.rejects(tf.loadSavedModel(url('models/keras3'), { signal }), status('CANCELLED'));
  await assert.rejects(tf.loadSavedModel(fixture('keras3'), { signal }), status('CANCELLED'));
  await assert.rejects(tf.loadSavedModel(url('silent'), { limits: { timeoutMs: 20 } }), status('DEADLINE_EXCEEDED'));
  await assert.rejects(
    tf.loadSavedModel(url('models/tf2'), { limits: { fileBytes: 1000 } }),
    status('RESOURCE_EXHAUSTED', /limits\.fileBytes/),
  );
});

test('what is not a URL to fetch is refused', async (t) => {
  const url = (await host(t))('models/tf2');
  await assert.rejects(tf.loadSavedModel(url.href), status('INVALID_ARGUMENT', /new URL/));
  await assert.rejects(tf.loadSavedModel(url, { signal: {} }), status('INVALID_ARGUMENT', /AbortSignal/));
  await assert.rejects(tf.loadSavedModel(new URL('gs://bucket/model')), status('UNIMPLEMENTED', /gs:/));
  url.password = 'secret';
  await assert.rejects(tf.loadSavedModel(url), status('INVALID_ARGUMENT', /password$/));
});

test('picked files load as an archive, with their folders, or without them', async () => {
  await assertKeras(new Blob([tarGz]));
  await assertKeras([new File([tarGz], 'model (1).tar.gz'), new File(['x'], '.DS_Store')]);
  const files = [...filesOf(fixture('tf2'))];
  const flat = () => files.map(([path, bytes]) => new File([bytes], basename(path)));
  await assertLooksUp(flat());
  await assertLooksUp(flat().map((file, i) => Object.assign(file, { webkitRelativePath: `export/${files[i][0]}` })));
  await assert.rejects(tf.loadSavedModel([...flat(), ...flat()]), status('INVALID_ARGUMENT', /two of the files/));
  await assert.rejects(tf.loadSavedModel([]), status('INVALID_ARGUMENT', /no files/));
  await assert.rejects(tf.loadSavedModel(flat(), { limits: { fileBytes: 99 } }), status('RESOURCE_EXHAUSTED'));
});
