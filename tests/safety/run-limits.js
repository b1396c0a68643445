// Run by refusals.test.js, with a heap of under 200 MB.
import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { conditionsOfNodes } from '../../dist/compiler/clusters/deadness.js';
import { describeMachine } from '../../dist/core/limits.js';
import { findEndpoints, Pruner } from '../../dist/graph/prune.js';
import * as tf from '../../dist/index.js';
import { measureMachine } from '../../dist/platform/machine.js';
import { add, constant, FLOAT, functionDef, graphDef, node, placeholder } from '../support/graphs.js';
import { addLoop, addY, late, modelOf, past, withFastClock, X_TO_Y } from '../support/hostile-files.js';
import { scratch, status } from '../support/model-files.js';

const ints = (values) => tf.tensor(values, { dtype: 'int32' });
const run = (graph, limits, more) => new tf.Session(graph, { limits, ...more }).run({ fetches: ['y'] })[0];
const SMALL = { memoryBytes: 8e6 };

function graphOf(type, inputs, attrs) {
  const graph = new tf.Graph();
  addY(graph, type, inputs, attrs);
  return graph;
}

const filled = (graph, size, value = 1) =>
  add(graph, 'Fill', [ints([size]), value.operation ? value : constant(graph, value, value.dtype ?? 'float32')]);
const emptyList = (graph, element_dtype) => add(graph, 'EmptyTensorList', [ints(-1), ints(-1)], { element_dtype });

test('an output that is too large is refused before it is made, here and in a worker', async () => {
  assert.throws(() => tf.ops.fill(ints([100_000, 100_000]), tf.tensor(1)), past('memoryBytes'));
  assert.throws(() => tf.ops.fill(ints([3e7]), tf.tensor('word')), past('memoryBytes'));
  for (const value of [tf.tensor(1), tf.tensor(1n), tf.tensor(1, { dtype: 'float16' })]) {
    const session = new tf.Session(graphOf('Fill', [ints([1e9]), value]), { limits: SMALL });
    assert.throws(() => session.run({ fetches: ['y'] }), past('memoryBytes'));
    await assert.rejects(session.runAsync({ fetches: ['y'] }), past('memoryBytes'));
  }
});

test("so is a kernel's scratch, and a constant that expands", () => {
  // The input and the output take 2.4 MB, and a transform of a prime length needs several times that.
  const transform = graphOf('RFFT', [tf.ones([300_007]), ints([300_007])]);
  assert.throws(() => run(transform, SMALL), past('memoryBytes'));
  const million = (x) => ({
    tensor: { dtype: 'DT_FLOAT', tensor_shape: { dim: [{ size: '1000000' }] }, float_val: [x] },
  });
  const names = ['a', 'b', 'c'];
  const constants = names.map((name, i) => node(name, 'Const', [], { value: million(i) }));
  const graph = tf.Graph.fromGraphDef(graphDef({ node: [...constants, node('y', 'AddN', names, { N: { i: 3 } })] }));
  assert.throws(() => run(graph, { memoryBytes: 1e7 }), status('RESOURCE_EXHAUSTED', /node '[abc]'.*memoryBytes/));
  assert.equal(run(graph, { memoryBytes: 1e8 }).data()[5], 3);
});

test("a compiled program's memory counts, and the session goes on after a refusal", () => {
  const graph = new tf.Graph();
  const x = placeholder(graph, 'x');
  const square = add(graph, 'MatMul', [x, x], { transpose_b: true });
  addY(graph, 'Sum', [add(graph, 'MatMul', [square, square]), ints([0, 1])]);
  const session = new tf.Session(graph, { limits: SMALL });
  const call = (rows) => session.run({ feeds: { x: tf.ones([rows, 1]) }, fetches: ['y'] })[0].toJS();
  assert.throws(() => call(20_000), past('memoryBytes'));
  assert.equal(call(64), 64 ** 3);
});

test('garbage does not count, and a tensor that is held many times counts once', () => {
  const graph = new tf.Graph();
  const start = filled(graph, 100_000, tf.tensor(1, { dtype: 'float64' }));
  assert.equal(
    run(
      addLoop(graph, start, (g, x) => add(g, 'Neg', [x]), 100),
      SMALL,
    ).toJS(),
    100,
  );
  const shared = new tf.Graph();
  const push = (g, list) => add(g, 'TensorListPushBack', [list, constant(g, tf.ones([100_000], { dtype: 'float64' }))]);
  assert.equal(run(addLoop(shared, emptyList(shared, 'float64'), push, 1000), SMALL).toJS(), 1000);
});

const rowOf = (graph, i) => filled(graph, 10_000, i);
const GROWING = {
  list: [(g) => emptyList(g, 'int32'), (g, list, i) => add(g, 'TensorListPushBack', [list, rowOf(g, i)])],
  string: [(g) => constant(g, 'ab', 'string'), (g, text) => add(g, 'StringJoin', [text, text])],
  vector: [(g) => constant(g, [1], 'float32'), (g, x) => add(g, 'ConcatV2', [x, x, ints(0)])],
  'vector of strings': [(g) => constant(g, ['ab'], 'string'), (g, x) => add(g, 'ConcatV2', [x, x, ints(0)])],
  table: [
    (g) =>
      add(g, 'MutableHashTableOfTensorsV2', [], { key_dtype: 'int32', value_dtype: 'int32', value_shape: [10_000] }),
    (g, table, i) => after(g, table, 'LookupTableInsertV2', [table, i, rowOf(g, i)]),
  ],
  stack: [
    (g) => add(g, 'StackV2', [ints(-1)], { elem_type: 'int32' }),
    (g, stack, i) => after(g, stack, 'StackPushV2', [stack, rowOf(g, i)]),
  ],
  'tensor array': [
    (g) => add(g, 'TensorArrayV3', [ints(0)], { dtype: 'int32', dynamic_size: true }),
    (g, array, i) => after(g, array, 'TensorArrayWriteV3', [array, i, rowOf(g, i), tf.tensor(0)]),
  ],
};

/** `value`, once the op has run. */
const after = (graph, value, ...op) =>
  add(graph, 'Identity', [value], {}, { controlInputs: [graph.addOperation(...op)] });

for (const [name, [start, step]] of Object.entries(GROWING)) {
  test(`a ${name} that grows in a loop is stopped`, () => {
    const graph = new tf.Graph();
    assert.throws(() => run(addLoop(graph, start(graph), step), SMALL), past('memoryBytes'));
  });
}

test("by default, small objects are stopped before they fill the engine's heap", () => {
  const graph = new tf.Graph();
  const list = add(graph, 'TensorListFromTensor', [filled(graph, 4e6), ints([])]);
  addY(graph, 'TensorListLength', [list]);
  assert.throws(() => run(graph), status('RESOURCE_EXHAUSTED', /memoryBytes.*max-old-space-size/));
});

test('the plan of a large graph counts, and shares the heap with the graph', (t) => {
  const chain = Array.from({ length: 1000 }, (_, i) => node(`n${i}`, 'Neg', [i ? `n${i - 1}` : 'x'], { T: FLOAT }));
  const x = node('x', 'Const', [], { value: { tensor: { dtype: FLOAT.type } } });
  const graph = tf.Graph.fromGraphDef(graphDef({ node: [x, ...chain, node('y', 'Neg', ['n999'], { T: FLOAT })] }));
  assert.throws(() => run(graph, { memoryBytes: 1e6 }), past('memoryBytes'));
  run(graph, { memoryBytes: 2e6 });
  t.after(() => describeMachine(measureMachine));
  describeMachine(() => ({ heapBytes: 2e6 / 0.6 }));
  assert.throws(() => run(graph), status('RESOURCE_EXHAUSTED', /max-old-space-size/));
});

test('switches within switches are planned in linear memory', () => {
  const graph = new tf.Graph();
  let value = constant(graph, 7, 'float32');
  for (let i = 0; i < 100; i++) value = add(graph, 'Switch', [value, constant(graph, false, 'bool')]);
  addY(graph, 'Neg', [value]);
  assert.equal(run(graph).toJS(), -7);
  const body = new Pruner(graph).prune(findEndpoints(graph, { fetches: ['y'] }));
  assert.ok(body.nodes.map(conditionsOfNodes(body)).every(({ length }) => length <= 16));
});

test('variables count from one run to the next, and so does a run that waits', () => {
  const graph = new tf.Graph();
  for (const name of ['a', 'b']) {
    const handle = add(graph, 'VarHandleOp', [], { dtype: 'float64', shape: null, shared_name: name });
    const value = add(graph, 'RandomUniform', [ints([600_000])], { dtype: 'float64' }, { name: `${name}_value` });
    graph.addOperation('AssignVariableOp', [handle, value], {}, { name });
  }
  addY(graph, 'Mul', [graph.operation('a_value').outputs[0], placeholder(graph, 'x', 'float64')]);
  const [first, second] = [0, 1].map(() => new tf.Session(graph, { limits: SMALL }));
  first.run({ targets: ['a'] });
  assert.throws(() => first.run({ targets: ['b'] }), past('memoryBytes'));
  const waiting = second.partialRun({ feeds: ['x'], fetches: ['a_value', 'y'] });
  waiting.run({ fetches: ['a_value'] });
  assert.throws(() => second.run({ targets: ['b'] }), past('memoryBytes'));
  assert.ok(waiting);
});

const call = (name, input, callee) =>
  node(name, 'PartitionedCall', [input], {
    Tin: { list: { type: [FLOAT.type] } },
    Tout: { list: { type: [FLOAT.type] } },
    f: { func: { name: callee } },
  });

/** Calls `F0` on `x`. */
const graphWith = (functions) =>
  tf.Graph.fromGraphDef(
    graphDef({
      node: [node('x', 'Const', [], { value: { tensor: { dtype: FLOAT.type } } }), call('y', 'x', 'F0')],
      library: { function: functions },
    }),
  );

/** Makes 2^40 calls of a function with these nodes. */
function doubling(nodes, result) {
  const twice = (i) =>
    functionDef(`F${i}`, [call('a', 'x', `F${i + 1}`), call('b', 'a:output:0', `F${i + 1}`)], 'b:output:0');
  return graphWith([...Array.from({ length: 40 }, (_, i) => twice(i)), functionDef('F40', nodes, result)]);
}

test('calls that multiply are run without being inlined, and endless ones are stopped', () => {
  assert.throws(() => run(doubling([], 'x'), { ...SMALL, timeoutMs: 300 }), late);
  const endless = graphWith([functionDef('F0', [call('a', 'x', 'F0')], 'a:output:0')]);
  assert.throws(() => run(endless), past('callDepth'));
  assert.throws(() => run(endless, { ...SMALL, callDepth: Infinity }), past('memoryBytes'));
});

test("a trace, which does inline them, is held to the model's limits", async () => {
  const trace = ({ signatures }) => tf.trace({ x: { dtype: 'float32', shape: [] } }, signatures.f)({ x: 1 });
  const negating = doubling([node('n', 'Neg', ['x'], { T: FLOAT })], 'n:y:0');
  const large = await tf.loadSavedModel(modelOf(negating, X_TO_Y), { limits: { memoryBytes: 1e6 } });
  assert.throws(() => trace(large), past('memoryBytes'));
  const long = await tf.loadSavedModel(modelOf(doubling([], 'x'), X_TO_Y), { limits: { timeoutMs: 1e6 } });
  withFastClock(() => assert.throws(() => trace(long), status('DEADLINE_EXCEEDED', /tracing.*limits\.timeoutMs/)));
});

test('one op whose time is quadratic in its input is stopped halfway', () => {
  const graphs = [
    graphOf('StringSplitV2', [['a'.repeat(1e6)], `${'a'.repeat(5e5)}b`]),
    graphOf('LRN', [tf.ones([1, 1, 1, 1e6], { dtype: 'float16' })], { depth_radius: 1e6 }),
    graphOf('StaticRegexReplace', ['a'.repeat(1e5)], { pattern: `${'(a?)'.repeat(300)}[bc]?$`, rewrite: '\\1' }),
  ];
  for (const graph of graphs) assert.throws(() => run(graph, { timeoutMs: 100 }), late);
});

test('a short regular expression that takes much memory is refused, and many of them do not fill the heap', () => {
  const replacing = (pattern) => graphOf('StaticRegexReplace', ['abc'], { pattern, rewrite: '\\1' });
  const costly = [`(a)${'|(b)'.repeat(12_000)}`, 'a{1000}'.repeat(1300), `(${'[)]b'.repeat(600)}){1,1000}`];
  for (const pattern of [...costly, '[\\pL1]'.repeat(20_000)])
    assert.throws(() => run(replacing(pattern), { memoryBytes: 1e8 }), past('memoryBytes'));
  const sessions = Array.from(
    { length: 30 },
    (_, i) => new tf.Session(replacing(`(b)|${i}${'[xy]{1000}'.repeat(99)}`)),
  );
  for (const session of sessions) assert.equal(session.run({ fetches: ['y'] })[0].toJS(), 'abc');
});

test('lists within lists are stopped before they fill the stack', () => {
  const graph = new tf.Graph();
  const wrap = (g, list) => add(g, 'TensorListPushBack', [emptyList(g, 'variant'), list]);
  const [, nested] = addLoop(graph, emptyList(graph, 'float32'), wrap, 200).operation('y').outputs;
  for (const sum of [add(graph, 'AddN', [nested, nested]), add(graph, 'ZerosLike', [nested])]) {
    assert.throws(() => new tf.Session(graph).run({ fetches: [sum] }), past('nestingDepth'));
    new tf.Session(graph, { limits: { nestingDepth: 500 } }).run({ fetches: [sum] });
  }
});

test('compressed data and images are held to their limits', () => {
  const inflating = graphOf('DecodeCompressed', [tf.tensor(gzipSync(Buffer.alloc(2e6)), { dtype: 'string' })], {
    compression_type: 'GZIP',
  });
  assert.throws(() => run(inflating, { decompressedBytes: 1e6 }), past('decompressedBytes'));
  assert.throws(() => run(inflating, { memoryBytes: 1e6 }), past('memoryBytes'));
  assert.equal(run(inflating, { decompressedBytes: 2e6 }).bytes()[0].length, 2e6);

  const pixels = tf.zeros([20, 30, 3], { dtype: 'uint8' });
  for (const file of [tf.ops.encodePng(pixels), tf.ops.encodeJpeg(pixels)]) {
    assert.throws(() => run(graphOf('DecodeImage', [file]), { imagePixels: 599 }), past('imagePixels'));
    assert.deepEqual(run(graphOf('DecodeImage', [file]), { imagePixels: 600 }).shape, [20, 30, 3]);
  }
  const [jpeg] = tf.ops.encodeJpeg(tf.zeros([8, 8, 1], { dtype: 'uint8' })).bytes();
  jpeg.fill(0x50, ...[5, 9].map((offset) => Buffer.from(jpeg).indexOf(Buffer.of(0xff, 0xc0)) + offset));
  assert.throws(() => tf.ops.decodeJpeg(jpeg), past('imagePixels'));
  const frame = '2c00000000010001000002024401' + '00';
  const gif = Buffer.from(`47494638396101000100800000000000ffffff${frame.repeat(5)}3b`, 'hex');
  assert.throws(
    () => run(graphOf('DecodeGif', [tf.tensor(gif, { dtype: 'string' })]), { imagePixels: 4 }),
    past('imagePixels'),
  );
});

test('the files that ops read, write and list are held to the limits', () => {
  const folder = scratch();
  const within = { allow: { write: [folder] } };
  const path = join(folder, 'log');
  writeFileSync(path, 'x'.repeat(100));
  for (const graph of [
    graphOf('ReadFile', [path]),
    graphOf('WriteFile', [path, 'x'.repeat(100)]),
    graphOf('PrintV2', ['x'], { output_stream: `file://${path}` }),
  ]) {
    const session = new tf.Session(graph, { limits: { fileBytes: 99 }, ...within });
    assert.throws(() => session.run({ targets: ['y'] }), past('fileBytes'));
  }
  mkdirSync(join(folder, 'maze'));
  for (const name of 'abcd') symlinkSync('.', join(folder, 'maze', name));
  const listing = graphOf('MatchingFiles', [`${folder}/maze${'/*'.repeat(30)}`]);
  assert.throws(() => run(listing, { timeoutMs: 50 }, within), late);
  assert.throws(() => run(listing, { memoryBytes: 1e5 }, within), past('memoryBytes'));
});

test('a limit that is misspelt, or is no number, is refused', () => {
  for (const limits of [{ memory: 1 }, { memoryBytes: '1 GB' }, { imagePixels: NaN }, { nestingDepth: 501 }, 5])
    assert.throws(() => new tf.Session(new tf.Graph(), { limits }), status('INVALID_ARGUMENT', /limits/));
});
