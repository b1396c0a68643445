import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import * as tf from '../../dist/index.js';
import { BACKENDS, compiledSession, observedRun, plainOps, plainSession } from '../support/fast-path.js';
import { add, constant, failure, placeholder } from '../support/graphs.js';

const SIDE = 96;
const filled = (value, rows = SIDE) => tf.fill([rows, SIDE], value);
const onlyValue = (tensor) => {
  const values = new Set(tensor.data());
  assert.equal(values.size, 1, `the elements differ: ${[...values].slice(0, 4)}`);
  return [...values][0];
};

/** Each call of a kernel outlasts a slice, so an asynchronous run is left after each. */
function sluggish(backend) {
  const slow = { ...backend, calls: 0, compiles: 0 };
  slow.compile = (code) => (slow.compiles++, backend.compile(code));
  slow.run = (...call) => {
    slow.calls++;
    for (const end = performance.now() + 3; performance.now() < end;);
    return backend.run(...call);
  };
  return slow;
}

/** With `x` all one number, `y` is that number times SIDE³, and `step` adds it to `a` and takes it from `b`. */
function open(backend) {
  const graph = new tf.Graph();
  const named = (name, type, inputs, attrs = {}) => graph.addOperation(type, inputs, attrs, { name });
  const x = placeholder(graph, 'x');
  const ones = constant(graph, filled(1));
  const product = (left) => add(graph, 'MatMul', [left, ones]);
  named('y', 'Identity', [product(product(product(x)))]);
  const [a, b] = ['a', 'b'].map((name) =>
    add(graph, 'VarHandleOp', [], { dtype: 'float32', shape: [SIDE, SIDE], shared_name: name }),
  );
  const read = (handle) => add(graph, 'ReadVariableOp', [handle], { dtype: 'float32' });
  const share = add(graph, 'RealDiv', [product(x), constant(graph, SIDE, 'float32')]);
  named('setA', 'AssignVariableOp', [a, x]);
  named('setB', 'AssignVariableOp', [b, x]);
  named('raise', 'AssignAddVariableOp', [a, share]);
  named('lower', 'AssignSubVariableOp', [b, add(graph, 'RealDiv', [product(share), constant(graph, SIDE, 'float32')])]);
  named('readA', 'Identity', [read(a)]);
  named('readB', 'Identity', [read(b)]);
  named('balance', 'AddV2', [product(product(read(a))), product(product(read(b)))]);
  const session = compiledSession(graph, backend);
  session.run({ feeds: { x: filled(0) }, targets: ['setA', 'setB'] });
  return session;
}

const times = (value, rows, more) => ({ feeds: { x: filled(value, rows) }, fetches: ['y'], ...more });
const step = (value, more) => ({ feeds: { x: filled(value) }, targets: ['raise', 'lower'], ...more });
const stateOf = (session) => session.run({ fetches: ['readA', 'readB'] }).map(onlyValue);

async function afterTurns(count) {
  for (let turn = 0; turn < count; turn++) await setImmediate();
}

function abortedAfter(turns) {
  const controller = new AbortController();
  void afterTurns(turns).then(() => controller.abort());
  return controller.signal;
}

const [best] = BACKENDS;

for (const backend of BACKENDS) {
  test(`${backend.target.name}: runs that are left halfway keep their own values, whatever runs meanwhile`, async () => {
    const aliveBefore = backend.alive.size;
    const session = open(sluggish(backend));
    const runs = [1, 2, 3, 4, 5, 6].map((value) => session.runAsync(times(value, value % 2 ? SIDE : 200)));
    for (let value = 7; value < 10; value++) {
      await afterTurns(8);
      assert.equal(onlyValue(session.run(times(value))[0]), value * SIDE ** 3);
    }
    (await Promise.all(runs)).forEach(([y], i) => assert.equal(onlyValue(y), (i + 1) * SIDE ** 3));
    session.close();
    assert.equal(backend.alive.size, aliveBefore);
  });
}

test('large inputs and outputs are copied in pieces', async () => {
  const graph = new tf.Graph();
  const x = placeholder(graph, 'x', 'int64');
  const doubled = add(graph, 'Mul', [add(graph, 'Cast', [x], { DstT: 'float32' }), constant(graph, 2, 'float32')]);
  const values = BigInt64Array.from({ length: 2 ** 18 + 5 }, (_, i) => BigInt(i));
  const session = compiledSession(graph, best);
  const [y] = await session.runAsync({ feeds: { x: values }, fetches: [doubled] });
  assert.ok(y.data().every((value, i) => value === 2 * i));
  session.close();
});

test('no update is lost or half made, though runs overlap, are aborted, and meet synchronous ones', async () => {
  const session = open(sluggish(best));
  session.run(step(1));
  const updates = Array.from({ length: 16 }, (_, i) =>
    session.runAsync(step(1, { signal: i % 3 ? undefined : abortedAfter(2 * i) })),
  );
  const balances = Array.from({ length: 4 }, () => session.runAsync({ fetches: ['balance'] }));
  const settled = Promise.allSettled(updates);
  for (let i = 0; i < 5; i++) {
    await afterTurns(5);
    session.run(step(100));
    const [a, b] = stateOf(session);
    assert.equal(a, -b);
  }
  const outcomes = await settled;
  for (const { reason } of outcomes) assert.equal(reason?.code ?? 'CANCELLED', 'CANCELLED');
  const total = 501 + outcomes.filter(({ status }) => status === 'fulfilled').length;
  assert.deepEqual(stateOf(session), [total, -total]);
  for (const [balance] of await Promise.all(balances)) assert.equal(onlyValue(balance), 0);
  session.close();
});

test('an update that is aborted at any moment has all of its effect or none', async () => {
  const session = open(sluggish(best));
  session.run(step(1));
  let total = 1;
  for (let turns = 0, isDone = false; !isDone; turns++) {
    isDone = await session.runAsync(step(1, { signal: abortedAfter(turns) })).then(
      () => true,
      () => false,
    );
    if (isDone) total++;
    assert.deepEqual(stateOf(session), [total, -total]);
  }
  session.close();
});

test('a run that is disturbed again and again still ends', async () => {
  const session = open(sluggish(best));
  let total = 1;
  let isDone = false;
  const run = session.runAsync(step(1)).finally(() => (isDone = true));
  for (; !isDone; total++) {
    session.run(step(1));
    await setImmediate();
  }
  await run;
  assert.deepEqual(stateOf(session), [total, -total]);
  session.close();
});

test('compiling goes on where an aborted run left it', async () => {
  const [whole, interrupted] = [sluggish(best), sluggish(best)];
  const sessions = [open(whole), open(interrupted)];
  await sessions[0].runAsync(times(1));
  while (interrupted.compiles < whole.compiles)
    await assert.rejects(sessions[1].runAsync(times(1, SIDE, { signal: abortedAfter(2) })), failure('CANCELLED'));
  assert.equal(onlyValue((await sessions[1].runAsync(times(2)))[0]), 2 * SIDE ** 3);
  assert.equal(interrupted.compiles, whole.compiles);
  for (const session of sessions) session.close();
});

test('closing at any moment cancels the runs, and frees all that they held', async () => {
  for (const turns of [1, 3, 6, 12]) {
    const aliveBefore = best.alive.size;
    const session = open(sluggish(best));
    const runs = Promise.allSettled(Array.from({ length: 8 }, (_, i) => session.runAsync(i % 2 ? times(1) : step(1))));
    await afterTurns(turns);
    session.close();
    assert.ok((await runs).some(({ reason }) => reason?.code === 'CANCELLED'));
    assert.equal(best.alive.size, aliveBefore);
  }
});

test('closing frees the weights that an aborted run had half packed', async () => {
  const graph = new tf.Graph();
  const product = add(graph, 'MatMul', [placeholder(graph, 'x'), constant(graph, tf.ones([1024, 512]))]);
  const controller = new AbortController();
  const aliveBefore = best.alive.size;
  const session = compiledSession(graph, { ...best, compile: (code) => (controller.abort(), best.compile(code)) });
  const run = session.runAsync({ feeds: { x: tf.ones([64, 1024]) }, fetches: [product], signal: controller.signal });
  await assert.rejects(run, failure('CANCELLED'));
  session.close();
  assert.equal(best.alive.size, aliveBefore);
});

test('a timeout stops a synchronous run between the tiles of one step', () => {
  const graph = new tf.Graph();
  const x = placeholder(graph, 'x');
  const ones = tf.ones([800, 800]);
  const request = { feeds: { x: ones }, fetches: [add(graph, 'MatMul', [x, constant(graph, ones)])] };
  const pieces = [];
  const run = (kernel, args, tiles, first) => {
    pieces.push(tiles);
    for (const end = performance.now() + delayMs; performance.now() < end;);
    return best.run(kernel, args, tiles, first);
  };
  let delayMs = 0;
  const session = compiledSession(graph, { ...best, run });
  session.run(request);
  const whole = pieces.splice(0).at(-1);
  delayMs = 250;
  assert.throws(() => session.run({ ...request, timeoutMs: 200 }), failure('DEADLINE_EXCEEDED'));
  assert.ok(pieces.length <= 1 && pieces.every((tiles) => tiles < whole), `${pieces} of ${whole} tiles ran`);
  session.close();
});

test('10,000 overlapping requests, some aborted, all get their own answers', async () => {
  const graph = new tf.Graph();
  const x = placeholder(graph, 'x');
  const y = add(graph, 'MatMul', [x, constant(graph, filled(1))]);
  const session = new tf.Session(graph);
  const signals = [0, 1, 5, 25].map(abortedAfter);
  const inputs = (i) =>
    tf.Tensor.fromBytes(
      'float32',
      [1 + (i % 3), SIDE],
      new Uint8Array(new Float32Array((1 + (i % 3)) * SIDE).fill(i).buffer),
    );
  const outcomes = await Promise.allSettled(
    Array.from({ length: 10_000 }, (_, i) =>
      session.runAsync({ feeds: { x: inputs(i) }, fetches: [y], signal: signals[i % 16] }),
    ),
  );
  outcomes.forEach(({ value, reason }, i) => {
    if (reason) assert.ok(signals[i % 16] && reason.code === 'CANCELLED', reason.stack);
    else assert.deepEqual([value[0].shape[0], onlyValue(value[0])], [1 + (i % 3), i * SIDE]);
  });
  assert.ok(outcomes.filter(({ reason }) => reason).length >= 625);
  session.close();
});

test('a large weight is read in pieces, and damage to it is still found', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-pieces-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const weights = new tf.Variable(tf.ops.statelessRandomUniform([1100, 600], [1, 2]));
  const layer = tf.trace({ x: { dtype: 'float32', shape: [2, 1100] } }, ({ x }) => ({ y: tf.ops.matMul(x, weights) }));
  await tf.saveSavedModel(folder, { layer });
  const x = tf.ops.oneHot([0, 1099], 1100, tf.tensor(1), tf.tensor(0));
  async function firstAnswer() {
    const model = await tf.loadSavedModel(folder);
    return model.signatures.layer.runAsync({ x }).finally(() => model.close());
  }
  const rows = weights.read().toJS();
  assert.deepEqual((await firstAnswer()).y.toJS(), [rows[0], rows[1099]]);

  const shard = join(folder, 'variables/variables.data-00000-of-00001');
  const bytes = readFileSync(shard);
  bytes[bytes.length >> 1] ^= 1;
  writeFileSync(shard, bytes);
  await assert.rejects(firstAnswer(), failure('DATA_LOSS', /checksum/));
});

/** Its call number `failAt` loses a thread, and so leaves its first tile out. */
function mortal(backend) {
  const dying = { ...backend, failAt: -1 };
  dying.run = (kernel, args, tiles, first = 0) => {
    if (dying.failAt-- !== 0) return backend.run(kernel, args, tiles, first);
    backend.run(kernel, args, tiles - 1, first + 1);
    throw new tf.StatusError('ABORTED', 'a worker thread stopped');
  };
  return dying;
}

for (const method of ['run', 'runAsync']) {
  test(`${method}: a thread that dies at any moment fails that run, and the next is compiled and right`, async () => {
    const graph = new tf.Graph();
    const convolve = (image) =>
      add(graph, 'Conv2D', [image, constant(graph, tf.ones([3, 3, 8, 8]))], { strides: [1, 1, 1, 1], padding: 'SAME' });
    const request = { feeds: { x: tf.ones([1, 9, 9, 8]) }, fetches: [convolve(convolve(placeholder(graph, 'x')))] };
    const [expected] = plainSession(graph).run(request);
    const backend = mortal(best);
    for (let call = 0; ; call++) {
      const session = compiledSession(graph, backend);
      backend.failAt = call;
      const [{ reason }] = await Promise.allSettled([(async () => session[method](request))()]);
      const hasDied = backend.failAt < 0;
      assert.equal(reason?.code, hasDied ? 'ABORTED' : undefined);
      backend.failAt = -1;
      const { steps, results } = observedRun(session, request);
      assert.deepEqual([results[0].data(), plainOps(steps)], [expected.data(), []]);
      session.close();
      if (!hasDied) return assert.ok(call > 2);
    }
  });

  test(`${method}: after a thread has died in an update, runs see the variables as reads do`, async () => {
    const backend = mortal(best);
    const session = open(backend);
    session.run(step(1));
    for (let call = 0, hasDied = true; hasDied; call++) {
      session.run({ feeds: { x: filled(0) }, targets: ['setA', 'setB'] });
      backend.failAt = call;
      await Promise.allSettled([(async () => session[method](step(1)))()]);
      hasDied = backend.failAt < 0;
      backend.failAt = -1;
      const read = () => session.run({ fetches: ['readA', 'readB'] }).map((tensor) => tensor.data());
      const [a, b] = read();
      session.run(step(1));
      assert.deepEqual(read(), [a.map((value) => value + 1), b.map((value) => value - 1)]);
    }
    session.close();
  });
}
