import assert from 'node:assert/strict';
import { test } from 'node:test';
import { missingOps } from '../../dist/graph/prune.js';
import { Graph, Session } from '../../dist/index.js';
import { failure, FLOAT, functionDef, graphDef, node, valuesOf } from '../support/graphs.js';

const FLOATS = { list: { type: ['DT_FLOAT'] } };
const callAttrs = (functions) => ({
  Tin: FLOATS,
  Tout: FLOATS,
  ...Object.fromEntries(Object.entries(functions).map(([attr, name]) => [attr, { func: { name } }])),
});
const BOOL = { type: 'DT_BOOL' };

const graph = Graph.fromGraphDef(
  graphDef({
    node: [
      node('x', 'Placeholder'),
      node('p', 'Placeholder', [], { dtype: BOOL }),
      node('odd', 'Unheard', ['x'], { size: { i: 3 } }),
      node('after', 'Neg', ['odd:1']),
      node('fine', 'Neg', ['x']),
      node('tiny', 'Placeholder', [], { dtype: { type: 'DT_FLOAT8_E5M2' } }),
      node('call', 'PartitionedCall', ['after'], callAttrs({ f: 'Outer' })),
      node('if', 'If', ['p', 'x'], { ...callAttrs({ then_branch: 'Outer', else_branch: 'Tidy' }), Tcond: BOOL }),
      node('switch', 'Switch', ['x', 'p']),
      node('python', 'PyFunc', ['switch:1'], { ...callAttrs({}), token: { s: '' } }),
      node('merge', 'Merge', ['switch', 'python'], { N: { i: 2 } }),
      node('later', 'PyFuncStateless', ['merge'], { ...callAttrs({}), token: { s: '' } }),
      node('v', 'VariableV2', [], { shape: { shape: {} } }),
      node('assign', 'Assign', ['v', 'x']),
      node('untidy', 'Untidy', ['x']),
      ...['XlaCallModule', 'CudnnRNNV3', 'IteratorGetNext', 'TFText>FastWordpieceTokenizeWithOffsets'].map((op) =>
        node(op, op),
      ),
    ],
    library: {
      function: [
        functionDef('Outer', [node('a', 'Inner', ['x']), node('b', 'Alien', ['a:y:0'])], 'b:y:0'),
        functionDef('Inner', [node('a', 'Bizarre', ['x'])], 'a:y:0'),
        functionDef('Tidy', [node('unused', 'Dangling', ['x']), node('a', 'Neg', ['x'])], 'a:y:0'),
        functionDef('Untidy', [node('effect', 'Dangling', ['x'])], 'x', { isStateful: true }),
      ],
    },
  }),
);
const session = new Session(graph);
const run = (fetch, feeds) => valuesOf(session.run({ feeds: { x: 2, ...feeds }, fetches: [fetch] }))[0];

test('nodes that cannot be understood are kept, and fail only the runs that need them', () => {
  assert.equal(run('fine'), -2);
  assert.equal(run('after', { 'odd:1': 5 }), -5);
  assert.throws(() => run('after'), failure('UNIMPLEMENTED', /Unheard/));
  assert.throws(() => run('tiny'), failure('UNIMPLEMENTED', /node 'tiny'.*attr 'dtype'/));
  const { outputs, attrs } = graph.operation('odd');
  assert.deepEqual([outputs.length, outputs[1].dtype, outputs[1].shape, attrs.size], [2, 'float32', null, 3]);
  assert.throws(() => outputs[0].dtype, failure('UNIMPLEMENTED'));
  assert.equal(graph.evaluateConstant(graph.operation('after').outputs[0]), null);
});

test('all missing ops are listed at once, before any effect', () => {
  const request = { feeds: { x: 1 }, fetches: ['call'], targets: ['assign'] };
  assert.throws(() => session.run(request), failure('UNIMPLEMENTED', /: Alien, Bizarre, Unheard\.$/));
  assert.throws(() => run('v'), failure('FAILED_PRECONDITION'));
});

test('a branch that is not taken may hold missing ops', () => {
  assert.equal(run('if', { p: false }), -2);
  assert.throws(() => run('if', { p: true }), failure('UNIMPLEMENTED', /Alien, Bizarre/));
  assert.equal(run('merge', { p: false }), 2);
  assert.throws(() => run('merge', { p: true }), failure('UNIMPLEMENTED', /PyFunc/));
});

test('missing ops can be listed without a run', () => {
  assert.deepEqual(missingOps(graph, { fetches: ['if', 'later'] }), {
    required: ['PyFuncStateless'],
    conditional: ['Alien', 'Bizarre', 'PyFunc'],
  });
  assert.deepEqual(missingOps(graph, { feeds: ['odd:1'], targets: ['after'] }), { required: [], conditional: [] });
  assert.deepEqual(missingOps(graph, { fetches: ['untidy'] }).required, ['Dangling']);
});

test('ops that are out of reach say what to ask for instead', () => {
  const advice = {
    XlaCallModule: /JAX.*Ask for/,
    CudnnRNNV3: /Ask for an export made with no GPU/,
    IteratorGetNext: /tf\.data.*Ask for/,
    'TFText>FastWordpieceTokenizeWithOffsets': /TensorFlow Text.*token ids/,
  };
  for (const [op, pattern] of Object.entries(advice))
    assert.throws(() => session.run({ targets: [op] }), failure('UNIMPLEMENTED', pattern));
});

test('a malformed function is named', () => {
  const faults = [
    [functionDef('F', [], 'z'), /no tensor 'z'/],
    [functionDef('F', [node('a', 'Neg', ['x'])], 'a:y:1'), /no tensor 'a:y:1'/],
    [functionDef('F', [node('a', 'Neg', ['x', '^b'])], 'a:y:0'), /no node 'b'/],
    [functionDef('F', [node('a', 'Neg', ['a:y:0'])], 'a:y:0'), /cycle/],
    [functionDef('F', [node('a', 'Neg', ['x'], { T: { placeholder: 'U' } })], 'a:y:0'), /\$U/],
    [functionDef('F', [node('a', 'Shape', ['x'])], 'a:output:0'), /must be float32/],
    [functionDef('F', [node('a', 'NoOp'), node('a', 'NoOp')], 'x'), /repeats/],
    [functionDef('F', [], 'x', { ret: {} }), /nothing gives/],
    [{ signature: { name: 'F', input_arg: [{ name: 'x', type_attr: 'T' }] } }, /not declared/],
    [{ signature: { name: 'F', input_arg: [{ name: 'x', ...FLOAT }] } }, /the function gave \[\]/],
  ];
  for (const [definition, message] of faults) {
    const nodes = [node('x', 'Placeholder'), node('call', 'PartitionedCall', ['x'], callAttrs({ f: 'F' }))];
    const faulty = Graph.fromGraphDef(graphDef({ node: nodes, library: { function: [definition] } }));
    assert.throws(
      () => new Session(faulty).run({ feeds: { x: 1 }, fetches: ['call'] }),
      failure('INVALID_ARGUMENT', message),
    );
  }
});
