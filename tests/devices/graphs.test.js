import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { tensorDifference } from '../support/compare.js';
import { assertRecorded, fullName, inFreshProcess, RECORDED, status } from '../support/eager.js';

const DEVICE = '/device:TEST:0';
/** The buffers that have not been freed, the ops that have run on the device, and what happens on a download. */
const [live, ran, hooks] = [new Set(), [], { download: async () => {} }];

function allocate(bytes) {
  const buffer = { bytes };
  live.add(buffer);
  return buffer;
}

/** Runs the host's op on the bytes of the device's buffers. */
const borrowed = (op) => (context, inputs) => {
  const operands = inputs.map((input) => {
    assert.ok(live.has(context.buffer(input)), 'a freed buffer was read');
    return tf.Tensor.fromBytes(input.dtype, input.shape, context.buffer(input).bytes);
  });
  ran.push(op);
  return tf.executeOp(op, operands, context.attrs).map((output) => context.wrap(allocate(output.bytes()), output));
};

await tf.loadPlugin(() => ({
  type: 'TEST',
  count: 2,
  upload: (bytes) => allocate(bytes.slice()),
  download: (buffer) => hooks.download().then(() => buffer.bytes),
  free: (buffer) => assert.ok(live.delete(buffer), 'a buffer was freed twice'),
  kernels: {
    ...Object.fromEntries(['AddV2', 'Less', 'MatMul', 'Mul', 'Neg'].map((op) => [op, borrowed(op)])),
    Identity: (_, inputs) => inputs,
  },
}));

/** A session on a graph with the float32 placeholder `x`, and a request for what `build` makes of it. */
function open(build, options) {
  const graph = new tf.Graph();
  const add = (type, inputs, device, attrs) => graph.addOperation(type, inputs, attrs, { device }).outputs[0];
  const [x] = graph.addOperation('Placeholder', [], { dtype: 'float32' }, { name: 'x' }).outputs;
  const fetches = [build(x, add, graph)].flat();
  ran.length = 0;
  return [new tf.Session(graph, options), { feeds: { x: 1 }, fetches }];
}

const values = (tensors) => tensors.map((tensor) => tensor.toJS());

test('soft placement runs a node for an absent device or task on the CPU', () => {
  for (const device of ['/device:GPU:0', '/job:ps/task:3', '/cpu:5']) {
    const [session, request] = open((x, add) => add('Neg', [x], device), { device: '/gpu:0' });
    assertRecorded('soft graph on an absent device', () => session.run(request)[0].toJS());
  }
  const [session, request] = open((x, add) => add('Neg', [x], 'GPU:0'));
  assert.throws(() => session.run(request), status('INVALID_ARGUMENT', /Neg.*'GPU:0' is not a device name/));
  assert.throws(() => new tf.Session(session.graph, { device: 'gpu' }), status('INVALID_ARGUMENT', /'gpu'/));
});

test('strict placement refuses the nodes that a run needs, in functions too', () => {
  const codes = inFreshProcess(`
    tf.configure({ softPlacement: false, cpuDevices: 2 });
    const graph = new tf.Graph();
    const negOn = (device) => graph.addOperation('Neg', [1], {}, { device }).outputs;
    const absent = negOn('/device:GPU:0');
    const f = graph.toFunction('f', { outputs: absent });
    const called = graph.addOperation('PartitionedCall', [], { f, Tout: ['float32'] }).outputs;
    const run = (fetches, options) => {
      try {
        return new tf.Session(graph, options).run({ fetches })[0];
      } catch (error) {
        return error.code;
      }
    };
    const present = negOn('/cpu:1');
    console.log(JSON.stringify([run(absent), run(called), run(present, { device: '/gpu:0' }), run(present)]));`);
  const { error } = RECORDED['strict graph on an absent device'];
  assert.deepEqual(codes, [error, error, error, -1]);
});

test('run leaves a result on its device, and runAsync brings it home', async () => {
  const [session, request] = open((x, add) => add('Neg', [add('Square', [add('AddV2', [x, 2])], DEVICE)], DEVICE));
  const [queued] = session.run(request);
  assert.deepEqual([queued.device, (await queued.toHost()).toJS(), ran], [fullName('TEST:0'), -9, ['Neg']]);
  assert.deepEqual(values(await session.runAsync(request)), [-9]);
});

test('only runAsync can wait for a device, and run fails before any effect', async () => {
  const [session, request] = open((x, add, graph) => {
    const counter = add('VariableV2', [], '', { dtype: 'float32', shape: [] });
    graph.addOperation('IsVariableInitialized', [counter], {}, { name: 'touched' });
    return [add('Assign', [counter, x]), add('Square', [add('Neg', [add('Neg', [x], DEVICE)], '/device:TEST:1')])];
  });
  assert.throws(() => session.run(request), status('FAILED_PRECONDITION', /runAsync/));
  assert.deepEqual([values(session.run({ fetches: ['touched'] })), ran], [[false], []]);
  assert.deepEqual(
    [values(await session.runAsync(request)), ran],
    [
      [1, 1],
      ['Neg', 'Neg'],
    ],
  );
});

test('a run frees its intermediates itself, each after its last use', async () => {
  const fed = tf.tensor(2).copyTo(DEVICE);
  const [session, request] = open(
    (x, add) => {
      const square = add('Identity', [add('Mul', [add('Identity', [x], DEVICE), x])]);
      return add('Sqrt', [add('Mul', [add('Neg', [square]), add('Neg', [square])])]);
    },
    { device: DEVICE },
  );
  const before = new Set(live);
  for (let run = 0; run < 2; run++)
    assert.deepEqual(values(await session.runAsync({ ...request, feeds: { x: fed } })), [4]);
  assert.deepEqual(
    [...live].filter((buffer) => !before.has(buffer)),
    [],
  );
  assert.equal((await fed.toHost()).toJS(), 2);
});

test('branches, loops and partial runs wait for what they must read', async () => {
  const functionOf = (type, operand) => {
    const [{ graph }, { fetches }] = open((x, add) => add(type, [x, operand]));
    return graph.toFunction(`My${type}`, { inputs: graph.operation('x').outputs, outputs: fetches });
  };
  const [cond, body] = [functionOf('Less', 10), functionOf('Mul', 3)];
  const [session, request] = open(
    (x, add, graph) => {
      const [no, yes] = graph.addOperation('Switch', [add('Neg', [x]), add('Less', [x, 5])]).outputs;
      return [add('Merge', [add('Mul', [no, 2]), add('Mul', [yes, 7])]), add('While', [x], '', { cond, body })];
    },
    { device: DEVICE },
  );
  assert.deepEqual(values(await session.runAsync(request)), [-7, 27]);
  assert.equal(ran.filter((op) => op === 'Mul').length, 4);
  const partial = session.partialRun({ feeds: ['x'], fetches: request.fetches });
  assert.deepEqual(values(await partial.runAsync({ ...request, feeds: { x: 6 } })), [-12, 18]);
});

test('a wait ends with a timeout, an abort or an error of the device', async (t) => {
  t.after(() => (hooks.download = async () => {}));
  const [session, request] = open((x, add) => add('Neg', [x], DEVICE));
  hooks.download = () => new Promise(() => {});
  await assert.rejects(session.runAsync({ ...request, timeoutMs: 30 }), status('DEADLINE_EXCEEDED'));
  const controller = new AbortController();
  hooks.download = () => new Promise(() => setTimeout(() => controller.abort()));
  await assert.rejects(session.runAsync({ ...request, signal: controller.signal }), status('CANCELLED'));
  hooks.download = () => Promise.reject(new tf.StatusError('UNAVAILABLE', 'the device is lost'));
  await assert.rejects(session.runAsync(request), status('UNAVAILABLE', /TEST:0: the device is lost/));
});

test("a kernel's error names its node", () => {
  const [session, request] = open((x, add) => add('MatMul', [x, x], DEVICE));
  assert.throws(() => session.run(request), status('INVALID_ARGUMENT', /^node 'MatMul'/));
});

test('a model loads on the host, and runs on the device of its option', async () => {
  const path = new URL('../fixtures/models/keras3', import.meta.url);
  const [plain, placed] = [await tf.loadSavedModel(path), await tf.loadSavedModel(path, { device: DEVICE })];
  const { inputs } = plain.signatures.serving_default;
  const feeds = Object.fromEntries(
    Object.entries(inputs).map(([name, { dtype, shape }]) => [name, tf.ones(shape.map(Math.abs), { dtype })]),
  );
  ran.length = 0;
  const expected = plain.signatures.serving_default(feeds);
  assert.deepEqual(ran, []);
  const outputs = await placed.signatures.serving_default.runAsync(feeds);
  assert.ok(ran.includes('MatMul'));
  for (const name of Object.keys(expected)) assert.equal(tensorDifference(outputs[name], expected[name]), null);
});
