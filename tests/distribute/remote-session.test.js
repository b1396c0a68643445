import assert from 'node:assert/strict';
import { test } from 'node:test';
import { defaultLimits } from '../../dist/core/limits.js';
import * as tf from '../../dist/index.js';
import { FAKE_DEVICE, fakeTensorFlow, hang } from '../support/fake-tensorflow.js';
import { counterGraph, eventually, valuesOf } from '../support/remote-graphs.js';
import { runScript } from '../support/run-script.js';
import { readRecords, replay } from '../support/scenarios.js';
import { assertFails } from '../support/status.js';

const SQUARE = { feeds: { x: 3 }, fetches: ['y'] };

async function connect(t, options) {
  const server = await fakeTensorFlow(t);
  const session = new tf.Session(counterGraph(tf), { target: server.target, ...options });
  t.after(() => session.close());
  return { server, session };
}

test('runs, callables and partial runs give their recorded answers', async (t) => {
  const { target } = await fakeTensorFlow(t);
  for (const scenario of readRecords(new URL('../fixtures/sessions/feeds.jsonl.gz', import.meta.url)))
    await replay(scenario, 'runAsync', { target });
});

test('overlapping runs make one session, with the metadata and the default device', async (t) => {
  const { server, session } = await connect(t, { metadata: { Authorization: 'Bearer x\n' }, device: '/job:fake' });
  const runs = [1, 2, 3].map((x) => valuesOf(session.runAsync({ feeds: { x, w: 1 }, fetches: ['z', 'y:0', 'z:0'] })));
  assert.deepEqual(await Promise.all(runs), [
    [2, 1, 2],
    [5, 4, 5],
    [10, 9, 10],
  ]);
  assert.deepEqual(await session.listDevices(), [FAKE_DEVICE]);
  assert.deepEqual(
    server.requests('CreateSession').map(({ graphDef }) => graphDef.node[0].device),
    ['/job:fake'],
  );
  assert.equal(new Set(server.requests('RunStep').map(({ requestId }) => requestId)).size, 3);
  assert.ok(server.calls.every(({ headers }) => headers.authorization === 'Bearer x'));
  await session.closeAsync();
  assert.equal(server.state.size, 0);
  await assert.rejects(session.closeAsync(), { code: 'CANCELLED' });
  assert.deepEqual(await new tf.Session(session.graph, { target: '' }).listDevices(), tf.listDevices());
});

test('only new nodes are sent, when a run needs them', async (t) => {
  const { server, session } = await connect(t);
  await session.runAsync(SQUARE);
  const { outputs } = session.graph.addOperation('Neg', session.graph.operation('y').outputs, {}, { name: 'late' });
  assert.deepEqual(await valuesOf(session.runAsync({ ...SQUARE, fetches: outputs })), [-9]);
  assert.deepEqual(
    server.requests('ExtendSession').map(({ graphDef }) => graphDef.node.map(({ name }) => name)),
    [['late']],
  );
});

test('a handle goes there and back, and errors keep their codes', async (t) => {
  const { server, session } = await connect(t);
  await assert.rejects(session.runAsync({ fetches: ['count'] }), { code: 'FAILED_PRECONDITION', message: /127.0.0.1/ });
  const [handle] = await session.runAsync({ fetches: ['v'], targets: ['zero'] });
  assert.deepEqual(await valuesOf(session.runAsync({ feeds: { v: handle.bytes() }, fetches: ['count'] })), [0]);
  await assert.rejects(session.runAsync({ ...SQUARE, feeds: { x: 'text' } }), { message: /feed 'x:0'/ });
  server.methods.RunStep = () => ({
    statusCode: 13,
    statusErrorMessage: 'The tensor returned for a;1;b;y:0;0:0 was not valid.',
  });
  await assert.rejects(session.runAsync(SQUARE), { code: 'INVALID_ARGUMENT', message: /'y:0'.*not taken/ });
  server.methods.RunStep = () => ({});
  await assert.rejects(session.runAsync(SQUARE), { code: 'INTERNAL', message: /missing/ });
});

test('a callable is made once, traces on request, and is released after its runs', async (t) => {
  const { server, session } = await connect(t);
  const callable = session.makeCallable({ feeds: ['x'], fetches: ['y', 'y'] });
  const traces = [];
  const runs = [
    callable.runAsync([2]),
    callable.runAsync([3]),
    callable.runAsync([4], { onMetadata: (bytes) => traces.push(bytes) }),
  ];
  await assert.rejects(callable.runAsync([]), { code: 'INVALID_ARGUMENT', message: /1 feeds/ });
  callable[Symbol.dispose]();
  assert.deepEqual(await Promise.all(runs.map(valuesOf)), [
    [4, 4],
    [9, 9],
    [16, 16],
  ]);
  assert.deepEqual([traces.length, server.requests('MakeCallable').length], [1, 1]);
  await eventually(() => server.state.size === 1, 'the callable is released');
  await assert.rejects(callable.runAsync([2]), { code: 'INVALID_ARGUMENT', message: /closed/ });
});

test('a refused call leaves a partial run usable', async (t) => {
  const { session } = await connect(t);
  const partial = session.partialRun({ feeds: ['x', 'w'], fetches: ['y', 'z'] });
  await assert.rejects(partial.runAsync({ feeds: { x: 1 }, fetches: ['z'] }), { message: /before you feed 'w:0'/ });
  await assert.rejects(partial.runAsync({ feeds: { x: 1, 'x:0': 1 } }), { message: /more than once/ });
  const first = partial.runAsync(SQUARE);
  await assert.rejects(partial.runAsync({}), { code: 'FAILED_PRECONDITION' });
  assert.deepEqual(await valuesOf(first), [9]);
  assert.deepEqual(await valuesOf(partial.runAsync({ feeds: { w: 1 }, fetches: ['z'] })), [10]);
  await assert.rejects(partial.runAsync({}), { message: /is over/ });
});

test('a synchronous run fails before anything is sent', async (t) => {
  const { server, session } = await connect(t);
  const plan = { targets: ['zero'] };
  for (const run of [
    () => session.run(plan),
    () => session.makeCallable(plan).run(),
    () => session.partialRun(plan).run(),
  ])
    assertFails(run, 'FAILED_PRECONDITION', /use runAsync/);
  await assert.rejects(session.runAsync({ ...plan, signal: AbortSignal.abort() }), { code: 'CANCELLED' });
  await assert.rejects(session.runAsync({ ...plan, signal: {} }), { code: 'INVALID_ARGUMENT' });
  await session.closeAsync();
  assert.deepEqual(server.calls, []);
});

test('a signal, a deadline and closing each cancel the call', async (t) => {
  const { server, session } = await connect(t);
  await session.runAsync(SQUARE);
  const controller = new AbortController();
  t.mock.timers.enable({ apis: ['setTimeout'] });
  for (const [options, end, code] of [
    [{ signal: controller.signal }, () => controller.abort(), 'CANCELLED'],
    [{ timeoutMs: 50 }, () => t.mock.timers.tick(50), 'DEADLINE_EXCEEDED'],
    [{}, () => t.mock.timers.tick(defaultLimits().timeoutMs), 'DEADLINE_EXCEEDED'],
    [{}, () => session.close(), 'CANCELLED'],
  ]) {
    const { reached, cancelled } = hang(server, 'RunStep');
    await Promise.all([
      assert.rejects(session.runAsync({ ...SQUARE, ...options }), { code }),
      reached.then(end),
      cancelled,
    ]);
  }
});

test('a lost step is not sent again, and a restarted server is ABORTED', async (t) => {
  const { server, session } = await connect(t);
  hang(server, 'RunStep').reached.then(server.hangUp);
  await assert.rejects(session.runAsync({ targets: ['bump'] }), { code: 'UNAVAILABLE', message: /127.0.0.1/ });
  assert.deepEqual(await valuesOf(session.runAsync(SQUARE)), [9]);
  assert.equal(server.requests('RunStep').length, 2);
  await tf.Session.reset({ target: server.target, containers: ['c'] });
  assert.deepEqual(server.requests('Reset')[0].container, ['c']);
  await assert.rejects(session.runAsync(SQUARE), { code: 'ABORTED' });
  assert.equal(server.requests('CreateSession').length, 1);
});

test('a server that is silent, or does not speak TLS, is UNAVAILABLE; one that refuses says so', async (t) => {
  const server = await fakeTensorFlow(t);
  async function run(options, timeoutMs) {
    const session = new tf.Session(counterGraph(tf), { target: server.target, ...options });
    await session.runAsync({ ...SQUARE, timeoutMs }).finally(() => session.close());
  }
  await assert.rejects(run({ tls: true }), { code: 'UNAVAILABLE' });
  await assert.rejects(run({ tls: { key: new Uint8Array(3) } }), { code: 'INVALID_ARGUMENT', message: /'tls'/ });
  server.methods.ListDevices = () => new Promise(() => {});
  await assert.rejects(run({}, 20), { code: 'UNAVAILABLE', message: /within 20 ms/ });
  await assert.rejects(run({ connectTimeoutMs: 20 }), { code: 'UNAVAILABLE', message: /within 20 ms/ });
  server.methods.ListDevices = (_, stream) => stream.respond({ ':status': 401 }, { endStream: true });
  await assert.rejects(run({}), { code: 'UNAUTHENTICATED' });
});

test('a MetaGraph loads onto a server, and what needs local files is refused', async (t) => {
  const { target, requests } = await fakeTensorFlow(t);
  const meta = new URL('../fixtures/models/meta/model.ckpt-7.meta', import.meta.url);
  const session = await tf.loadMetaGraph(meta, { target, limits: { fileBytes: 1e6 } });
  await session.runAsync({ targets: [session.graph.operations.find(({ type }) => type === 'Const')] });
  await session.closeAsync();
  assert.equal(requests('CreateSession')[0].graphDef.node.length, session.graph.operations.length);
  await assert.rejects(tf.loadMetaGraph(meta, { target, checkpoint: 'model.ckpt-7' }), { code: 'UNIMPLEMENTED' });
  await assert.rejects(tf.loadSavedModel('anywhere', { target }), { code: 'UNIMPLEMENTED' });
});

test('bad options are refused at once', () => {
  const open = (options) => () => new tf.Session(new tf.Graph(), { target: 'grpc://127.0.0.1:1', ...options });
  for (const target of ['grpc://host', 'http://host:1', 'host:0', 'host:99999', 'host:1/path', null, 5])
    assertFails(open({ target }), 'INVALID_ARGUMENT');
  for (const [options, message] of [
    [{ tsl: true }, /no option 'tsl'/],
    [{ tls: { ca: 'ca.pem' } }, /PEM text/],
    [{ metadata: new Map() }, /must be an object/],
    [{ metadata: { 'a b': '' } }, /'a b'/],
    [{ metadata: { token: 'a\nsecret' } }, /^metadata 'token' must be a string of printable ASCII$/],
    [{ connectTimeoutMs: 0 }, /above 0/],
    [{ device: 'GPU' }, /not a device name/],
  ])
    assertFails(open(options), 'INVALID_ARGUMENT', message);
  assertFails(open({ allow: { read: [] } }), 'UNIMPLEMENTED', /allow/);
  assertFails(open({ limits: { callDepth: 3 } }), 'UNIMPLEMENTED', /callDepth/);
});

test('the package loads no networking until a session runs', () => {
  const { stdout, stderr } = runScript(`
    import * as tf from 'millrace';
    import 'millrace/distribute';
    new tf.Session(new tf.Graph(), { target: 'grpc://127.0.0.1:1' }).close();
    process.on('exit', () => console.log(JSON.stringify(process.moduleLoadList.filter((name) => /NativeModule (http2|tls)$/.test(name)))));`);
  assert.equal(stdout.trim(), '[]', stderr);
});
