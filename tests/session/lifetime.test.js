import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { Graph, Session, Tensor } from '../../dist/index.js';
import { decodeMessage } from '../../dist/proto/codec.js';
import { add, constant, failure, placeholder, valuesOf } from '../support/graphs.js';

function functionOf(name, type, operand) {
  const graph = new Graph();
  const inputs = [placeholder(graph, 'i', 'int32', []), placeholder(graph, 'n', 'int32', [])];
  const result = add(graph, type, [inputs[0], operand ?? inputs[1]]);
  return graph.toFunction(name, { inputs, outputs: operand ? [result, inputs[1]] : [result] });
}

/** `count` counts up to `n`, which for practical purposes never ends if `n` is negative. `v` is a variable. */
function open(options) {
  const graph = new Graph();
  const n = placeholder(graph, 'n', 'int32', []);
  const loop = { cond: functionOf('Differs', 'NotEqual'), body: functionOf('Step', 'AddV2', 1) };
  graph.addOperation('While', [constant(graph, 0, 'int32'), n], loop, { name: 'count' });
  add(graph, 'Neg', [n], {}, { name: 'negated' });
  const v = add(
    graph,
    'VarHandleOp',
    [],
    { dtype: 'int32', shape: [], shared_name: 'v', container: 'c' },
    { name: 'v' },
  );
  graph.addOperation('AssignVariableOp', [v, n], {}, { name: 'assign' });
  add(graph, 'ReadVariableOp', [v], { dtype: 'int32' }, { name: 'read' });
  add(graph, 'ReadVariableOp', [placeholder(graph, 'handle', 'resource')], { dtype: 'int32' }, { name: 'readFed' });
  return new Session(graph, options);
}

const counting = (n, options) => ({ feeds: { n }, fetches: ['count'], ...options });
const COUNT = { feeds: ['n'], fetches: ['count'] };

test('a run past its timeout is DEADLINE_EXCEEDED, and the session stays usable', async () => {
  const session = open();
  const late = failure('DEADLINE_EXCEEDED', /5 ms/);
  assert.throws(() => session.run(counting(-1, { timeoutMs: 5 })), late);
  assert.throws(() => session.makeCallable(COUNT).run([-1], { timeoutMs: 5 }), late);
  assert.throws(() => session.partialRun(COUNT).run(counting(-1, { timeoutMs: 5 })), late);
  await assert.rejects(session.runAsync(counting(-1, { timeoutMs: 5 })), late);
  assert.deepEqual(valuesOf(session.run(counting(3, { timeoutMs: 0 }))), [3]);
});

test("the session's limit bounds every run", () => {
  const session = open({ limits: { timeoutMs: 5 } });
  for (const timeoutMs of [undefined, 0, 1e9])
    assert.throws(() => session.run(counting(-1, { timeoutMs })), failure('DEADLINE_EXCEEDED', /of 5 ms/));
});

test('metadata has a time for each node that ran', async () => {
  const session = open();
  const received = [];
  const request = { feeds: { n: 1 }, fetches: ['v'], targets: ['assign'], onMetadata: (bytes) => received.push(bytes) };
  session.run(request);
  await session.runAsync(request);
  session.makeCallable({ feeds: ['n'], targets: ['assign'] }).run([1], request);
  assert.equal(received.length, 3);
  for (const bytes of received) {
    const [{ device, nodeStats }] = decodeMessage('RunMetadata', bytes).stepStats.devStats;
    assert.match(device, /device:CPU:0$/);
    assert.deepEqual(
      nodeStats.map((stats) => stats.nodeName),
      ['v', 'assign'],
    );
    assert.ok(nodeStats.every((stats) => stats.allEndRelNanos > 0n && stats.allStartMicros > 10n ** 15n));
  }
});

test('asynchronous runs overlap, leave the event loop free, and can be aborted', async () => {
  const session = open();
  const controller = new AbortController();
  const endless = session.runAsync(counting(-1, { signal: controller.signal }));
  const others = await Promise.all([300, 2, 100].map((n) => session.runAsync(counting(n))));
  assert.deepEqual(valuesOf(others.flat()), [300, 2, 100]);
  await setImmediate();
  assert.deepEqual(valuesOf(session.run(counting(4))), [4]);
  controller.abort();
  await assert.rejects(endless, failure('CANCELLED', /aborted/));
});

test('a run that is aborted beforehand has no effect', async () => {
  const session = open();
  const request = { feeds: { n: 1 }, targets: ['assign'], signal: AbortSignal.abort() };
  await assert.rejects(session.runAsync(request), failure('CANCELLED'));
  assert.throws(() => session.run({ fetches: ['read'] }), failure('FAILED_PRECONDITION'));
});

test('close cancels active and later runs, and may be repeated', async () => {
  const session = open();
  const [callable, partial] = [session.makeCallable(COUNT), session.partialRun(COUNT)];
  const endless = session.runAsync(counting(-1));
  await setImmediate();
  session.close();
  session[Symbol.dispose]();
  const closed = failure('CANCELLED', /closed/);
  await assert.rejects(endless, closed);
  assert.throws(() => session.run(counting(1)), closed);
  assert.throws(() => callable.run([1]), closed);
  assert.throws(() => partial.run(counting(1)), closed);
  assert.throws(() => session.makeCallable(COUNT), closed);
  callable.close();
});

test('closeAsync lets active runs finish, and is CANCELLED the second time', async () => {
  const session = open();
  session.run({ feeds: { n: 1 }, targets: ['assign'] });
  const events = [];
  const running = session.runAsync(counting(2000)).then(([count]) => events.push(count.toJS()));
  const closing = session.closeAsync();
  assert.throws(() => session.run(counting(1)), failure('CANCELLED'));
  assert.equal(session.resources.containers.size, 1);
  await closing;
  assert.equal(session.resources.containers.size, 0);
  await running;
  assert.deepEqual(events, [2000]);
  await assert.rejects(session.closeAsync(), failure('CANCELLED'));
  await open().closeAsync();
});

test('reset closes every open session, whatever its containers', async () => {
  const [idle, busy] = [open(), open()];
  const endless = busy.runAsync(counting(-1));
  await Session.reset({ containers: ['other'] });
  await assert.rejects(endless, failure('CANCELLED'));
  assert.throws(() => idle.run(counting(1)), failure('CANCELLED'));
  assert.deepEqual(valuesOf(open().run(counting(1))), [1]);
});

test('handles can be fetched and fed, and sessions do not share variables', () => {
  const session = open();
  const [handle] = session.run({ feeds: { n: 7 }, fetches: ['v'], targets: ['assign'] });
  const { container, name } = decodeMessage('ResourceHandleProto', handle.bytes());
  assert.deepEqual([container, name], ['c', 'v']);
  const other = new Session(session.graph);
  const read = (from, fed) => valuesOf(from.run({ feeds: { handle: fed }, fetches: ['readFed'] }));
  for (const fed of [handle, handle.bytes(), Tensor.fromBytes('resource', [], handle.bytes())]) {
    assert.deepEqual(read(session, fed), [7]);
    assert.throws(() => read(other, fed), failure('FAILED_PRECONDITION'));
  }
  assert.throws(() => read(session, Uint8Array.of(255, 255)), failure('INVALID_ARGUMENT', /feed 'handle:0'/));
  assert.throws(() => read(session, handle.reshaped([1])), failure('INVALID_ARGUMENT', /must be a scalar/));
});

test('a seeded random stream advances with each run, and restarts in each session', () => {
  const graph = new Graph();
  const fetches = [add(graph, 'RandomUniform', [[4]], { dtype: 'float32', seed: 1, seed2: 2 })];
  const [one, other] = [new Session(graph), new Session(graph)];
  const first = valuesOf(one.run({ fetches }));
  assert.notDeepEqual(valuesOf(one.run({ fetches })), first);
  assert.deepEqual(valuesOf(other.run({ fetches })), first);
});

test('a callable checks its feeds, and can be closed twice', () => {
  const callable = open().makeCallable(COUNT);
  assert.throws(() => callable.run([]), failure('INVALID_ARGUMENT', /1 feeds \(n:0\), but got 0/));
  assert.throws(() => callable.run([1.5]), failure('INVALID_ARGUMENT', /feed 'n:0'.*whole number/));
  callable.close();
  callable[Symbol.dispose]();
  assert.throws(() => callable.run([1]), failure('INVALID_ARGUMENT', /closed/));
});

test('a partial run performs its targets, and takes one call at a time', async () => {
  const session = open();
  const partial = session.partialRun({ feeds: ['n'], fetches: ['count', 'negated'], targets: ['assign'] });
  assert.throws(() => partial.run({ feeds: { n: 1, 'n:0': 1 } }), failure('INVALID_ARGUMENT', /more than once/));
  for (const options of [{ timeoutMs: -1 }, { onMetadata: 1 }, { signal: {} }])
    await assert.rejects(partial.runAsync(counting(5, options)), failure('INVALID_ARGUMENT', /must be/));
  const first = partial.runAsync(counting(5));
  assert.throws(() => partial.run({ fetches: ['negated'] }), failure('FAILED_PRECONDITION'));
  assert.deepEqual(valuesOf(await first), [5]);
  assert.throws(() => partial.run({ feeds: { n: 1 } }), failure('INVALID_ARGUMENT', /has already been fed/));
  assert.deepEqual(valuesOf(session.run({ fetches: ['read'] })), [5]);
  partial[Symbol.dispose]();
  assert.throws(() => partial.run({ fetches: ['negated'] }), failure('INVALID_ARGUMENT', /is over/));
});

test('a graph may grow under a session, through more plans than are kept', () => {
  const session = open();
  const { graph } = session;
  const sums = [];
  for (let i = 0; i < 70; i++) {
    sums.push(add(graph, 'AddV2', [graph.operation('n').outputs[0], i]));
    for (const at of [i, 0, i >> 1])
      assert.deepEqual(valuesOf(session.run({ feeds: { n: 1 }, fetches: [sums[at]] })), [at + 1]);
  }
  assert.deepEqual(
    valuesOf(session.run({ feeds: { n: 1 }, fetches: [sums[1]], targets: [graph.operation('assign')] })),
    [2],
  );
});

test('a function of the library can be called by name', async () => {
  const session = open();
  const args = session.run({ feeds: { n: 4 }, fetches: ['count', 'negated'] });
  assert.deepEqual(valuesOf(session.callFunction('Step', args)), [5, -4]);
  assert.deepEqual(valuesOf(await session.callFunctionAsync('Differs', args)), [true]);
  assert.throws(() => session.callFunction('Step', []), failure('INVALID_ARGUMENT', /takes \(int32, int32\)/));
  assert.throws(() => session.callFunction('Absent', []), failure('NOT_FOUND', /Absent/));
});

test('malformed arguments are refused', async () => {
  const session = open();
  const calls = [
    () => new Session(new Uint8Array()),
    () => new Session(session.graph, { limits: { callDepth: -1 } }),
    () => session.run(),
    () => session.run({ fetches: 'count' }),
    () => session.run({ fetches: [1] }),
    () => session.run({ fetches: ['^count'] }),
    () => session.run({ fetches: [placeholder(new Graph(), 'n')] }),
    () => session.run({ feeds: new Map([['n', 1]]), fetches: ['count'] }),
    () => session.run(counting(1, { timeoutMs: -1 })),
    () => session.run(counting(1, { onMetadata: true })),
    () => session.partialRun(COUNT).run({ fetches: 'count' }),
  ];
  for (const call of calls) assert.throws(call, failure('INVALID_ARGUMENT'), String(call));
  await assert.rejects(session.runAsync(counting(1, { signal: {} })), failure('INVALID_ARGUMENT'));
  await assert.rejects(Session.reset({ containers: 'c' }), failure('INVALID_ARGUMENT'));
  assert.throws(() => session.run({ fetches: ['assign'] }), failure('OUT_OF_RANGE', /can only be a target/));
  assert.throws(() => new Session(session.graph, { target: 'remote' }), failure('INVALID_ARGUMENT', /grpc:/));
});

test('a limit that would not be enforced is refused', () => {
  assert.throws(() => new Session(new Graph(), { limits: { memory: 1e9 } }), { code: 'INVALID_ARGUMENT' });
});

test('a misspelt option is refused, and not taken for no limit', () => {
  assert.throws(() => new Session(new Graph(), { limit: { memoryBytes: 1 } }), {
    code: 'INVALID_ARGUMENT',
    message: /no option 'limit'/,
  });
});
