// What the recordings cannot show: our own conveniences, and arguments that C's types rule out.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { diffAttrValues, diffGraphDefs, Graph, Session } from '../../dist/index.js';
import { decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import { add, constant, failure, functionDef, graphDef, node, placeholder, valuesOf } from '../support/graphs.js';

test('operations get names, defaults, and constants for their literals', () => {
  const graph = new Graph();
  const x = placeholder(graph, 'x', 'int64', [2, 2]);
  const sums = [0, 1].map((axis) => graph.addOperation('Sum', [x, axis], { _class: ['loc:@x'], _rank: 1 }));
  assert.deepEqual(graph.operations.map(String), ['x', 'Sum/input1', 'Sum', 'Sum_1/input1', 'Sum_1']);
  assert.deepEqual({ ...sums[0].attrs }, { T: 'int64', Tidx: 'int32', keep_dims: false });
  assert.equal(decodeMessage('GraphDef', graph.toGraphDef()).node[2].attr._rank.value.value, 1n);
  assert.equal(graph.operation('absent'), null);
  const results = new Session(graph).run({
    feeds: {
      x: [
        [1, 2],
        [3, 4],
      ],
    },
    fetches: ['Sum', 'Sum_1'],
  });
  assert.deepEqual(valuesOf(results), [
    [4n, 6n],
    [3n, 7n],
  ]);
});

test('a refused call leaves the graph as it was', () => {
  const graph = new Graph();
  const [x, foreign] = [graph, new Graph()].map((owner) => placeholder(owner, 'x', 'float32', [2]));
  const identity = graph.toFunction('F', { inputs: [x], outputs: [x] });
  const bytes = graphDef({ node: [node('y', 'Placeholder')], library: { function: [functionDef('G', [], 'x')] } });
  const before = graph.toGraphDef();
  const calls = [
    () => graph.addOperation('Neg', [foreign]),
    () => graph.addOperation('Neg', x),
    () => graph.addOperation('Neg', [x], null),
    () => graph.addOperation('Neg', [x], { misspelt: 1 }),
    () => graph.addOperation('Neg', [x], {}, { name: 'a:0' }),
    () => graph.addOperation('Neg', [x], {}, { device: 0 }),
    () => graph.addOperation('Neg', [x], {}, { controlInputs: [foreign.operation] }),
    () => graph.addOperation('AddV2', [x, 'text']),
    () => graph.addOperation('AddV2', [x, [1, 2, 3]]),
    () => graph.addOperation('PartitionedCall', [x], { f: identity }),
    () => graph.addOperation('PartitionedCall', [x], { f: { name: 'Neg', attrs: { T: 1 } }, Tout: [] }),
    () => graph.setShape(foreign, [2]),
    () => graph.setShape(x, [2.5]),
    () => graph.setHandleData(x, [{ dtype: 'real', shape: [] }]),
    () => graph.evaluateConstant('x'),
    () => graph.importGraphDef('text'),
    () => graph.importGraphDef(bytes, null),
    () => graph.importGraphDef(bytes, { prefix: 1 }),
    () => graph.importGraphDef(bytes, { returnOutputs: 'y' }),
    () => graph.importGraphDef(bytes, { returnOutputs: ['^y'] }),
    () => graph.importGraphDef(bytes, { inputMap: { '^y': x } }),
    () => graph.importGraphDef(bytes, { inputMap: { y: x, 'y:0': x } }),
    () => graph.toFunction('not a name', {}),
    () => graph.toFunction('F'),
    () => graph.toFunction('F', { inputs: x }),
    () => graph.toFunction('F', { inputs: [x], outputs: [x], outputNames: ['a', 'b'] }),
    () => graph.toFunction('F', { inputs: [x], outputs: [x], outputNames: ['a:b'] }),
    () => graph.addFunction(identity.toFunctionDef()),
  ];
  for (const call of calls) assert.throws(call, failure('INVALID_ARGUMENT'), String(call));
  assert.deepEqual(graph.toGraphDef(), before);
  assert.deepEqual(x.consumers, []);
});

test('a function brings those that it calls, and its hash follows its body', () => {
  const wrap = (type, inner) => {
    const graph = new Graph();
    if (inner) graph.addFunction(inner);
    const x = placeholder(graph, 'x');
    return graph.toFunction('F', { inputs: [x], outputs: [add(graph, type, [x])], appendHash: true });
  };
  const negate = wrap('Neg');
  assert.match(negate.name, /^F_\w+$/);
  assert.equal(wrap('Neg').name, negate.name);
  assert.notEqual(wrap('Abs').name, negate.name);
  const graph = new Graph();
  const outer = wrap(negate.name, negate);
  graph.addFunction(outer);
  const y = add(graph, outer.name, [[1, 2]]);
  assert.deepEqual(y.shape, [2]);
  assert.deepEqual(valuesOf(new Session(graph).run({ fetches: [y] })), [[-1, -2]]);
});

test('a loaded graph writes back what it read, and does not depend on the bytes afterwards', () => {
  const source = new Graph();
  constant(source, [1, 2], 'int32', { name: '__proto__' });
  const bytes = source.toGraphDef();
  const graph = Graph.fromGraphDef(bytes);
  assert.deepEqual(graph.toGraphDef(), bytes);
  bytes.fill(0);
  assert.deepEqual(valuesOf(new Session(graph).run({ fetches: ['__proto__'] })), [[1, 2]]);
});

test('loading refuses a broken structure, and leaves other faults to the run', () => {
  const load = (...nodes) => Graph.fromGraphDef(graphDef({ node: [node('x', 'Placeholder'), ...nodes] }));
  assert.throws(() => load(node('x', 'NoOp')), failure('INVALID_ARGUMENT', /already has a node named 'x'/));
  assert.throws(() => load(node('y', 'Neg', ['z'])), failure('INVALID_ARGUMENT', /input 'z'/));
  assert.throws(() => load(node('y', 'Neg', ['y'])), failure('INVALID_ARGUMENT', /cycle/));
  for (const faulty of [
    node('y', 'Neg', ['x:1']),
    node('y', 'Neg'),
    node('y', 'Neg', ['x'], { T: { type: 'DT_INT32' } }),
  ]) {
    const graph = load(faulty);
    assert.equal(graph.operation('y').outputs[0].shape, null);
    assert.throws(
      () => new Session(graph).run({ feeds: { x: 1 }, fetches: ['y'] }),
      failure('INVALID_ARGUMENT', /node '/),
    );
  }
});

test('the shape of a huge constant is known without computing it', () => {
  const graph = new Graph();
  const huge = add(graph, 'Fill', [[2 ** 20, 2 ** 20], 1]);
  assert.deepEqual(graph.evaluateConstant(add(graph, 'Shape', [huge])).toJS(), [2 ** 20, 2 ** 20]);
  assert.equal(graph.evaluateConstant(add(graph, 'Size', [huge])), null);
});

test('a difference says where it is', () => {
  const [neg, abs] = ['Neg', 'Abs'].map((op) => graphDef({ node: [node('y', op, ['x'])] }));
  assert.equal(diffGraphDefs(neg, abs), "node 'y' has op 'Neg', but 'Abs' was expected");
  assert.match(diffGraphDefs(neg, Uint8Array.of(255)), /not a valid GraphDef/);
  const [zero, minusZero] = [0, -0].map((value) => encodeMessage('AttrValue', { value: { case: 'f', value } }));
  assert.equal(diffAttrValues(zero, minusZero), 'the value is float 0, but float -0 was expected');
});

test("a function's attr must allow a list of values, and have a default of its own type", () => {
  const call = (attr) => {
    const definition = functionDef('F', [], 'x');
    definition.signature.attr = [{ name: 'N', type: 'int', ...attr }];
    const nodes = [node('x', 'Placeholder'), { name: 'y', op: 'F', input: ['x'] }];
    const graph = new Graph();
    graph.importGraphDef(graphDef({ node: nodes, library: { function: [definition] } }));
    return new Session(graph).run({ feeds: { x: 2 }, fetches: ['y'] });
  };
  assert.deepEqual(valuesOf(call({ default_value: { i: 1 }, allowed_values: { list: { i: [1] } } })), [2]);
  assert.throws(
    () => call({ default_value: { i: 1 }, allowed_values: { i: 1 } }),
    failure('INVALID_ARGUMENT', /allowed values of attr 'N' are not a list/),
  );
  assert.throws(() => call({ default_value: { b: true } }), failure('INVALID_ARGUMENT', /'N' must be of type int/));
});
