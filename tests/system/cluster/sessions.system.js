import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { after, before, test } from 'node:test';
import * as tf from 'millrace';
import { connectToCluster } from 'millrace/distribute';
import { decodeMessage } from '../../../dist/proto/codec.js';
import { counterGraph, eventually, valuesOf } from '../../support/remote-graphs.js';
import { runScript } from '../../support/run-script.js';
import { readRecords, replay } from '../../support/scenarios.js';
import { blockingGraph } from './blocking.js';
import { planCluster } from './tasks.js';

const { ps, worker } = await planCluster();
const { target } = worker;
const PLACES = { state: '/job:ps', compute: '/job:worker' };
const DEVICES = ['ps', 'worker'].map((job) => `/job:${job}/replica:0/task:0/device:CPU:0`);
const TOPICS = [
  'resource_variables',
  'ref_variables',
  'variables_library',
  'control_flow_v1',
  'control_flow_v2',
  'feeds_and_pruning',
];

before(() => Promise.all([ps.start(), worker.start()]));
after(() => Promise.all([ps.kill(), worker.kill()]));

function open(t, graph, options) {
  const session = new tf.Session(graph, { target, ...options });
  t.after(() => session.close());
  return session;
}

for (const topic of process.env.MILLRACE_TEST_TOPICS?.split(',') ?? TOPICS) {
  test(`the recorded scenarios of ${topic} give their answers`, async (t) => {
    const scenarios = readRecords(
      new URL(`../../../../shared/conformance/sessions/${topic}.jsonl.gz`, import.meta.url),
    );
    const faults = [];
    for (const scenario of scenarios) {
      // Each was recorded in a session of its own, and a cluster's sessions share their variables.
      await tf.Session.reset({ target });
      const steps = scenario.steps.map((step) => ({ via: 'run', ...step }));
      await replay({ ...scenario, steps }, 'runAsync', { target }).catch(({ message }) =>
        faults.push(`${scenario.id}: ${message}`),
      );
    }
    assert.deepEqual(faults, []);
    assert.ok(scenarios.length);
    t.diagnostic(`${scenarios.length} scenarios`);
  });
}

test("the project's own scenarios of feeds, callables and partial runs give their answers", async () => {
  for (const scenario of readRecords(new URL('../../fixtures/sessions/feeds.jsonl.gz', import.meta.url))) {
    await tf.Session.reset({ target });
    await replay(scenario, 'runAsync', { target });
  }
});

test('nodes run on the tasks that they are placed on', async (t) => {
  const session = open(t, counterGraph(tf, PLACES));
  assert.deepEqual(await session.listDevices(), DEVICES);
  await session.runAsync({ targets: ['zero'] });
  let stats;
  await session.runAsync({
    fetches: ['negated'],
    onMetadata: (bytes) => ({ stepStats: stats } = decodeMessage('RunMetadata', bytes)),
  });
  const deviceOf = (node) =>
    stats.devStats.find(({ nodeStats }) => nodeStats.some(({ nodeName }) => nodeName === node)).device;
  assert.deepEqual(['count', 'negated'].map(deviceOf), DEVICES);
});

test('variables are shared with Python, both ways', async (t) => {
  const inPython = (statement) =>
    ps.python(`
with tf.Graph().as_default(), tf.device('/job:ps'), tf.compat.v1.Session(target) as session:
    shared = tf.compat.v1.get_variable('shared', [], use_resource=True)
    result = float(session.run(${statement}))`);
  const session = open(t, counterGraph(tf, { name: 'shared', ...PLACES }));
  await inPython('shared.assign(41.5)');
  assert.deepEqual(await valuesOf(session.runAsync({ fetches: ['count'] })), [41.5]);
  await session.runAsync({ targets: ['bump'] });
  await session.closeAsync();
  assert.equal(await inPython('shared'), 42.5);
});

test('a 100 MB tensor goes there and back, while other runs go on', async (t) => {
  const graph = counterGraph(tf, PLACES);
  const [big] = graph.addOperation('Placeholder', [], { dtype: 'uint8' }, { name: 'big' }).outputs;
  const inverted = graph.addOperation('Invert', [big], {}, { device: '/job:ps' }).outputs;
  graph.addOperation('Invert', inverted, {}, { name: 'back', device: '/job:worker' });
  const bytes = randomBytes(1e8);
  const session = open(t, graph);
  const large = session.runAsync({ feeds: { big: tf.Tensor.fromBytes('uint8', [1e8], bytes) }, fetches: ['back'] });
  for (const x of [1, 2, 3])
    assert.deepEqual(await valuesOf(session.runAsync({ feeds: { x }, fetches: ['y'] })), [x * x]);
  assert.ok(bytes.equals((await large)[0].bytes()));
});

test('a graph grows, with functions too, while its session is open', async (t) => {
  const graph = counterGraph(tf, PLACES);
  const session = open(t, graph);
  const [x, y] = ['x', 'y'].map((name) => graph.operation(name).outputs[0]);
  for (const name of ['First', 'Second']) {
    await session.runAsync({ feeds: { x: 1 }, fetches: [y] });
    graph.addFunction(graph.toFunction(name, { inputs: [x], outputs: [y], operations: [y.operation] }));
    assert.deepEqual(
      await valuesOf(session.runAsync({ feeds: { x: 3 }, fetches: graph.addOperation(name, [y]).outputs })),
      [81],
    );
  }
});

test('callables and partial runs span both tasks', async (t) => {
  const session = open(t, counterGraph(tf, { name: 'spanned', ...PLACES }));
  await session.runAsync({ targets: ['zero'] });
  const callable = session.makeCallable({ feeds: ['w', 'x'], fetches: ['z', 'y', 'z'], targets: ['bump'] });
  assert.deepEqual(await valuesOf(callable.runAsync([1, 3])), [10, 9, 10]);
  callable.close();
  const partial = session.partialRun({ feeds: ['x', 'w'], fetches: ['y', 'z', 'negated'] });
  assert.deepEqual(await partial.runAsync({ feeds: { x: 4 } }), []);
  assert.deepEqual(await valuesOf(partial.runAsync({ fetches: ['y', 'negated'] })), [16, -1]);
  assert.deepEqual(await valuesOf(partial.runAsync({ feeds: { w: 1 }, fetches: ['z'] })), [17]);
  await session.partialRun({ feeds: ['x', 'w'], fetches: ['z'] }).runAsync({ feeds: { x: 1 } });
  await session.closeAsync();
});

test('a fetched handle can be fed', async (t) => {
  const session = open(t, counterGraph(tf, { name: 'handled', ...PLACES }));
  const [handle] = await session.runAsync({ fetches: ['v'], targets: ['zero'] });
  assert.equal(decodeMessage('ResourceHandleProto', handle.bytes()).name, 'handled');
  assert.deepEqual(await valuesOf(session.runAsync({ feeds: { v: handle }, fetches: ['count'] })), [0]);
});

test('a reset clears the named containers alone, and ends the sessions', async (t) => {
  const graphs = ['cleared', 'kept'].map((container) => counterGraph(tf, { container, ...PLACES }));
  const earlier = graphs.map((graph) => open(t, graph));
  for (const session of earlier) await session.runAsync({ targets: ['zero'] });
  await tf.Session.reset({ target, containers: ['cleared'] });
  await assert.rejects(earlier[1].runAsync({ fetches: ['count'] }), { code: 'ABORTED' });
  await assert.rejects(open(t, graphs[0]).runAsync({ fetches: ['count'] }), { code: 'FAILED_PRECONDITION' });
  assert.deepEqual(await valuesOf(open(t, graphs[1]).runAsync({ fetches: ['count'] })), [0]);
});

for (const how of ['signal', 'deadline', 'callable', 'close']) {
  test(`the server stops a step that is ended by its ${how}`, async (t) => {
    const graph = blockingGraph(how, { state: '/job:ps', device: '/job:ps' });
    const [session, watcher, controller] = [open(t, graph), open(t, graph), new AbortController()];
    const read = async (name) => (await valuesOf(watcher.runAsync({ fetches: [name] })))[0];
    await session.runAsync({ targets: ['zero'] });
    const [plan, options] = [
      { fetches: ['wait'] },
      { signal: controller.signal, timeoutMs: how === 'deadline' ? 3000 : 0 },
    ];
    const run =
      how === 'callable' ? session.makeCallable(plan).runAsync([], options) : session.runAsync({ ...plan, ...options });
    const ended = assert.rejects(run, { code: how === 'deadline' ? 'DEADLINE_EXCEEDED' : 'CANCELLED' });
    await eventually(async () => (await read('count')) === 1, 'the step has begun');
    if (how === 'close') session.close();
    else if (how !== 'deadline') controller.abort();
    await ended;
    // A step that still waited would take this element. Closing, which waits for steps, shows that it has gone.
    if (how === 'close') await new Promise((resolve) => setTimeout(resolve, 3000));
    else await session.closeAsync();
    await watcher.runAsync({ targets: ['push'] });
    assert.deepEqual([await read('size'), await read('count')], [1, 1]);
  });
}

test("the guide's examples run, and their processes end", () => {
  const guide = readFileSync(new URL('../../../docs/clusters.md', import.meta.url), 'utf8');
  const examples = [...guide.matchAll(/^```js\n([^]*?)^```/gm)].map((match) => match[1]);
  assert.equal(examples.length, 2);
  for (const example of examples) {
    const { status, stdout, stderr } = runScript(
      example.replaceAll('ps0:2222', ps.address).replaceAll('worker0:2222', worker.address),
    );
    assert.equal(status, 0, stderr);
    assert.deepEqual(
      stdout.trim().split('\n'),
      [...example.matchAll(/console\.log.*\/\/ (.*)/g)].map((match) => match[1]),
    );
  }
});

test('TLS and metadata get through a proxy that demands them', async (t) => {
  const request = 'req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=tf.test -addext subjectAltName=DNS:tf.test';
  const pem = execFileSync('openssl', request.split(' '), { encoding: 'utf8', stdio: 'pipe' });
  const upstream = connect(`http://${worker.address}`);
  const proxy = createSecureServer({ key: pem, cert: pem, ca: pem, requestCert: true, rejectUnauthorized: true });
  proxy.on('stream', (stream, headers) => {
    if (headers.authorization !== 'Bearer open') return stream.respond({ ':status': 401 }, { endStream: true });
    const inner = stream.pipe(upstream.request({ ...headers, ':scheme': 'http' }));
    let trailers = {};
    inner.on('trailers', (given) => (trailers = given));
    inner.on('response', (given) => {
      stream.respond(given, { waitForTrailers: true });
      inner.pipe(stream).on('wantTrailers', () => stream.sendTrailers(trailers));
    });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.after(() => [proxy.close(), upstream.destroy()]);
  const address = `127.0.0.1:${proxy.address().port}`;
  const tls = { ca: pem, cert: pem, key: Buffer.from(pem), servername: 'tf.test' };
  const metadata = { Authorization: 'Bearer open' };
  async function square(options) {
    const session = new tf.Session(counterGraph(tf, PLACES), { target: `grpc://${address}`, ...options });
    return valuesOf(session.runAsync({ feeds: { x: 3 }, fetches: ['y'] })).finally(() => session.closeAsync());
  }
  assert.deepEqual(await square({ tls, metadata }), [9]);
  await assert.rejects(square({ tls }), { code: 'UNAUTHENTICATED' });
  await assert.rejects(square({ tls: true, metadata }), { code: 'UNAVAILABLE', message: /self.signed/ });
  await assert.rejects(square({ tls: { ...tls, servername: 'other.test' }, metadata }), {
    code: 'UNAVAILABLE',
    message: /altnames/,
  });
  await assert.rejects(square({ tls: { ca: pem, servername: 'tf.test' }, metadata }), { code: 'UNAVAILABLE' });
  await assert.rejects(square({ metadata }), { code: 'UNAVAILABLE' });

  const cluster = await connectToCluster({ worker: [address] }, { tls, metadata });
  assert.equal((await tf.withDevice('/job:worker', () => tf.ops.neg(2)).toHost()).toJS(), -2);
  await cluster.closeAsync();
});
