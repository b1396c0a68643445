import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { defineOp } from '../../dist/kernel.js';
import { findImplementation, findOpDef } from '../../dist/kernel/registry.js';
import { decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import { assertClose } from '../support/compare.js';
import { assertFails } from '../support/status.js';

const gradient = (_, [dy]) => [tf.ops.mul(dy, 2)];
defineOp('Twice', {
  inputs: ['x: T'],
  outputs: ['y: T'],
  attrs: ['T: {float, int32}'],
  shape: ({ inputs: [x] }) => [x.shape],
  gradient,
  kernel: (_, [x]) => [tf.ops.add(x, x)],
});

let defined = 0;
function define(definition) {
  const name = `Op${defined++}`;
  defineOp(name, { kernel: () => [], ...definition });
  return name;
}

test('an op runs eagerly, with its dtypes checked', () => {
  assert.deepEqual(tf.executeOp('Twice', [[1, 2.5]])[0].toJS(), [2, 5]);
  assert.deepEqual(tf.inferShapes('Twice', [{ dtype: 'int32', shape: [-1, 2] }]), [[-1, 2]]);
  assertFails(() => tf.executeOp('Twice', [tf.tensor(1n)]), 'INVALID_ARGUMENT', /Twice.*float32, int32/);
  assert.equal(findImplementation('Twice').gradient, gradient);
});

test('an op runs in a graph, and in that graph read back from bytes', async () => {
  const graph = new tf.Graph();
  const [x] = graph.addOperation('Placeholder', [], { dtype: 'int32', shape: [-1] }, { name: 'x' }).outputs;
  assert.deepEqual(graph.addOperation('Twice', [x], {}, { name: 'y' }).outputs[0].shape, [-1]);
  const request = { feeds: { 'x:0': [3, 4] }, fetches: ['y:0'] };
  assert.deepEqual(new tf.Session(graph).run(request)[0].toJS(), [6, 8]);
  const [y] = await new tf.Session(tf.Graph.fromGraphDef(graph.toGraphDef())).runAsync(request);
  assert.deepEqual(y.toJS(), [6, 8]);
});

test('a SavedModel with a custom op runs once the op is defined', async () => {
  const folder = new URL('../fixtures/models/keras3/', import.meta.url);
  const names = readdirSync(folder, { recursive: true }).filter((name) => statSync(new URL(name, folder)).isFile());
  const files = new Map(names.map((name) => [name, readFileSync(new URL(name, folder))]));
  const saved = decodeMessage('SavedModel', files.get('saved_model.pb'));
  const nodes = saved.metaGraphs[0].graphDef.library.function.flatMap((each) => each.nodeDef);
  for (const node of nodes) if (node.op === 'Relu') node.op = 'Custom>Rectify';
  files.set('saved_model.pb', encodeMessage('SavedModel', saved));
  const x = [
    [1, 2, 3],
    [-4, 5, 0.5],
  ];
  const before = await tf.loadSavedModel(files);
  assertFails(() => before.signatures.serving_default({ x }), 'UNIMPLEMENTED', /Custom>Rectify/);

  defineOp('Custom>Rectify', {
    inputs: ['features: T'],
    outputs: ['activations: T'],
    attrs: ['T: realnumbertype', 'floor: float = 0'],
    kernel(context, [features]) {
      const result = context.allocate(features.dtype, features.shape);
      context.view(result).set(context.view(features).map((value) => Math.max(value, context.attrs.floor)));
      return [result];
    },
  });
  const { keras3 } = JSON.parse(readFileSync(new URL('../answers.json', folder), 'utf8'));
  for (const model of [before, await tf.loadSavedModel(files)]) {
    assertClose(model.signatures.serving_default({ x }).y, tf.tensor(keras3));
  }
});

test("an op may supply one of TensorFlow's that is lacking, but not replace one", () => {
  assertFails(() => defineOp('Add', { kernel: () => [] }), 'ALREADY_EXISTS');
  assertFails(() => defineOp('Twice', { kernel: () => [] }), 'ALREADY_EXISTS');
  assertFails(() => defineOp('Fact', { inputs: ['x: float'], kernel: () => [] }), 'ALREADY_EXISTS');
  assertFails(() => tf.executeOp('Fact', []), 'UNIMPLEMENTED');
  defineOp('Fact', { kernel: () => ['water is wet'] });
  assert.equal(tf.executeOp('Fact', [])[0].toJS(), 'water is wet');
});

test('attrs have their types, bounds and defaults', () => {
  let seen;
  const op = define({
    attrs: [
      "mode: {'a,b', \"c}\"} = 'c}'",
      'count: int >= -1 = 9007199254740993',
      'rate:float=-inf',
      'flag: bool = true',
      'T: {half, quantizedtype} = DT_HALF',
      'sizes: list(int) >= 1 = [1, 2]',
      'types: list({float, double}) = []',
      'window: shape = { dim { size: -1 } dim { size: 3 } }',
      'table: tensor = { dtype: DT_INT32 int_val: 5 }',
    ],
    kernel: ({ attrs }) => void (seen = { ...attrs, table: attrs.table.toJS() }),
  });
  tf.executeOp(op, []);
  assert.deepEqual(seen, {
    mode: 'c}',
    count: 9007199254740993n,
    rate: -Infinity,
    flag: true,
    T: 'float16',
    sizes: [1, 2],
    types: [],
    window: [-1, 3],
    table: 5,
  });
  tf.executeOp(op, [], { mode: 'a,b', T: 'qint8' });
  assert.deepEqual([seen.mode, seen.T], ['a,b', 'qint8']);
  for (const attrs of [{ mode: 'a' }, { count: -2 }, { T: 'float32' }, { sizes: [] }, { types: ['int32'] }]) {
    assertFails(() => tf.executeOp(op, [], attrs), 'INVALID_ARGUMENT', new RegExp(Object.keys(attrs)[0]));
  }
});

test('inputs and outputs may be lists', () => {
  const reverse = define({
    inputs: ['parts: Ts'],
    outputs: ['count: int64', 'copies: N * float'],
    attrs: ['Ts: list(type)', 'N: int'],
    kernel: ({ attrs }, parts) => [parts.length, new Array(attrs.N).fill(parts[0])],
  });
  const results = tf.executeOp(reverse, [tf.tensor(7), tf.tensor('a')], { N: 2 });
  assert.deepEqual(
    results.map((result) => result.toJS()),
    [2n, 7, 7],
  );
  assertFails(() => tf.executeOp(reverse, [tf.tensor(7)], { N: 0 }), 'INVALID_ARGUMENT', /at least 1/);
  assert.equal(findOpDef(reverse).stateful, false);
  assert.equal(findOpDef(define({ inputs: ['handle: resource'] })).stateful, true);
});

test('a bad definition is refused, and names its fault', () => {
  for (const [definition, message] of [
    [{ inputs: ['X: float'] }, /input 'X: float'.*lower-case/],
    [{ inputs: ['x: T'] }, /'T' is neither/],
    [{ inputs: 'x: float' }, /array of strings/],
    [{ outputs: ['y: N * float'] }, /'N' is not an int attr/],
    [{ inputs: ['x: N * Ts'], attrs: ['N: int', 'Ts: list(type)'] }, /list already/],
    [{ inputs: ['x: N * float'], attrs: ['N: int >= -1'] }, /negative minimum/],
    [{ inputs: ['x: float'], outputs: ['x: float'] }, /'x' is used twice/],
    [{ attrs: ['T'] }, /name: type/],
    [{ attrs: ['T: {flaot}'] }, /'flaot' is not a type/],
    [{ attrs: ['T: int32'] }, /\{int32\}/],
    [{ attrs: ['rate: float >= 0'] }, /minimum/],
    [{ attrs: ['n: int = one'] }, /attr 'n: int = one'/],
    [{ attrs: ['n: int >= 2 = 1'] }, /at least 2/],
    [{ kernel: undefined }, /kernel/],
    [{ shape: [[]] }, /'shape' must be a function/],
    [{ stateful: 'yes' }, /boolean/],
    [{ ouputs: [] }, /no field 'ouputs'/],
  ]) {
    assertFails(() => defineOp('Bad', { kernel: () => [], ...definition }), 'INVALID_ARGUMENT', message);
  }
  assertFails(() => defineOp('lower', { kernel: () => [] }), 'INVALID_ARGUMENT', /capital/);
  assertFails(() => tf.executeOp('Bad', []), 'NOT_FOUND');
});

test("a kernel's mistakes are errors, and its own errors keep their codes", () => {
  const run = (kernel) => () => tf.executeOp(define({ outputs: ['y: int32'], kernel }), []);
  for (const [kernel, message] of [
    [() => tf.tensor(1), /array/],
    [async () => [1], /promise/],
    [() => [], /1 outputs.*gave 0/],
    [() => [tf.tensor(1)], /int32.*float32/],
    [() => [0.5], /output 'y'/],
    [() => JSON.parse('{'), /Op\d+.*JSON/],
  ]) {
    assertFails(run(kernel), 'INTERNAL', message);
  }
  const refuse = () => {
    throw new tf.StatusError('OUT_OF_RANGE', 'too far');
  };
  assertFails(run(refuse), 'OUT_OF_RANGE', /too far/);
  const shapeless = define({ outputs: ['y: int32'], shape: () => [2, 3] });
  assertFails(() => tf.inferShapes(shapeless, []), 'INTERNAL', /array of shapes/);
  assert.deepEqual(tf.inferShapes(define({ outputs: ['y: int32'] }), []), [null]);
});
