import assert from 'node:assert/strict';
import { Meter } from '../../dist/core/meter.js';
import { test } from 'node:test';
import { toTensor } from '../../dist/core/literal.js';
import { findEndpoints, Pruner } from '../../dist/graph/prune.js';
import { Graph, Session } from '../../dist/index.js';
import { ResourceStore } from '../../dist/kernel/resources.js';
import { Execution } from '../../dist/runtime/execution.js';
import { ListPlan } from '../../dist/runtime/list-plan.js';
import { Program } from '../../dist/runtime/program.js';
import { tensorDifference } from '../support/compare.js';
import { add, failure, functionDef, graphDef, node, placeholder, valuesOf } from '../support/graphs.js';
import { decodeTensor } from '../support/op-cases.js';
import { readRecords } from '../support/scenarios.js';

const bodyOf = (graph, plan) => new Pruner(graph).prune(findEndpoints(graph, plan));

function start(graph, body, args, createOptimizer = () => undefined) {
  const program = new Program(graph.library, createOptimizer);
  const execution = new Execution({ program, resources: new ResourceStore(), meter: new Meter() });
  execution.push(program.optimizedPlanOf(body).start(args));
  return execution;
}

test('a run can be left after any step, and taken up again', () => {
  const scenarios = readRecords(new URL('../fixtures/sessions/control_flow.jsonl.gz', import.meta.url));
  const looping = scenarios.filter(({ id }) => id.startsWith('loops_and_branches'));
  assert.equal(looping.length, 2);
  for (const { graph: bytes, steps } of looping) {
    const graph = Graph.fromGraphDef(Buffer.from(bytes, 'base64'));
    const [{ feeds, fetches, outputs }] = steps;
    const body = bodyOf(graph, { feeds: Object.keys(feeds), fetches });
    const execution = start(graph, body, Object.values(feeds).map(decodeTensor));
    let pauses = 0;
    while (execution.advance(0) === 'yielded') pauses++;
    assert.ok(pauses > 1000);
    assert.equal(tensorDifference(execution.results[0], decodeTensor(outputs[0])), null);
  }
});

test('a long chain needs no deep stack, and holds one value at a time', () => {
  const length = 20_000;
  const nodes = Array.from({ length }, (_, i) => node(`n${i}`, i ? 'Neg' : 'Placeholder', i ? [`n${i - 1}`] : []));
  const graph = Graph.fromGraphDef(graphDef({ node: nodes.reverse() }));
  const [first, last] = ['n0', `n${length - 1}`].map((name) => graph.operation(name).outputs[0]);
  graph.setShape(first, [1]);
  assert.equal(graph.evaluateConstant(last), null);
  assert.equal(last.shape, null);
  const body = bodyOf(graph, { feeds: [first], fetches: [last] });
  assert.equal(new ListPlan(body).slotCount, 1);
  const execution = start(graph, body, [toTensor([3])]);
  assert.equal(execution.advance(), 'done');
  assert.deepEqual(valuesOf(execution.results), [[-3]]);
});

test('endless recursion ends at the limit of calls', () => {
  const library = { function: [functionDef('Again', [node('call', 'Again', ['x'])], 'call:y:0')] };
  const graph = Graph.fromGraphDef(graphDef({ node: [node('x', 'Placeholder'), node('y', 'Again', ['x'])], library }));
  assert.equal(graph.operation('y').outputs[0].shape, null);
  for (const [limits, message] of [
    [undefined, /10000 calls/],
    [{ callDepth: 7 }, /'Again'.* 7 calls/],
  ]) {
    const session = new Session(graph, { limits });
    assert.throws(() => session.run({ feeds: { x: 1 }, fetches: ['y'] }), failure('RESOURCE_EXHAUSTED', message));
  }
});

test('an error names its node, op and function', () => {
  const library = { function: [functionDef('F', [node('stop', 'Abort'), node('a', 'Neg', ['x', '^stop'])], 'a:y:0')] };
  const graph = Graph.fromGraphDef(graphDef({ node: [node('x', 'Placeholder'), node('y', 'F', ['x'])], library }));
  const execution = start(graph, bodyOf(graph, { feeds: ['x'], fetches: ['y'] }), [toTensor(1)]);
  assert.throws(() => execution.advance(), failure('ABORTED', /^node 'stop' \(Abort\) in function 'F': /));
});

test('malformed loops are refused, and never hang', () => {
  const graph = new Graph();
  const x = placeholder(graph, 'x');
  const enter = (input) => add(graph, 'Enter', [input], { frame_name: 'loop' });
  const inside = enter(x);
  const faults = [
    [inside, /cannot be a result/],
    [add(graph, 'Exit', [x]), /outside any loop/],
    [add(graph, 'Exit', [add(graph, 'AddV2', [inside, x])]), /different frames/],
    [add(graph, 'Exit', [add(graph, 'AddV2', [inside, add(graph, 'NextIteration', [inside])])]), /./],
  ];
  for (const [fetch, message] of faults)
    assert.throws(
      () => new Session(graph).run({ feeds: { x: 1 }, fetches: [fetch] }),
      failure('INVALID_ARGUMENT', message),
    );
});

test('two imports of one loop can follow each other', () => {
  const scenarios = readRecords(new URL('../fixtures/sessions/control_flow.jsonl.gz', import.meta.url));
  const { graph: bytes, steps } = scenarios.find(({ id }) => id === 'loops_and_branches_inside_each_other v1');
  const [[input], returnOutputs] = [Object.keys(steps[0].feeds), steps[0].fetches];
  const graph = new Graph();
  let last = placeholder(graph, 'n', 'int32', []);
  for (const prefix of ['a', 'b'])
    [last] = graph.importGraphDef(Buffer.from(bytes, 'base64'), {
      prefix,
      inputMap: { [input]: last },
      returnOutputs,
    }).outputs;
  // Collatz takes 8 steps from 6, and 3 from 8.
  assert.deepEqual(valuesOf(new Session(graph).run({ feeds: { n: 6 }, fetches: [last] })), [3]);
});

test('a cluster gets tensors, may be dead, and may answer with a body', () => {
  const graph = new Graph();
  const [x, p] = [placeholder(graph, 'x'), placeholder(graph, 'p', 'bool')];
  const [no, yes] = graph.addOperation('Switch', [x, add(graph, 'LogicalOr', [p, p])]).outputs;
  const variable = add(graph, 'Assign', [add(graph, 'VariableV2', [], { dtype: 'float32', shape: [] }), x]);
  const merged = add(graph, 'Merge', [no, add(graph, 'Mul', [yes, variable], {}, { name: 'product' })]);
  const fallback = bodyOf(graph, { feeds: [yes, variable], fetches: ['product'] });
  const run = (predicate, answer) => {
    const optimized = [];
    const optimize = (body) => {
      optimized.push(body);
      body.nodes.find(({ name }) => name === 'product').run = answer;
      return body;
    };
    const body = bodyOf(graph, { feeds: [x, p], fetches: [merged] });
    const execution = start(graph, body, [toTensor(3), toTensor(predicate)], () => ({ optimize }));
    execution.advance();
    assert.deepEqual(optimized, [body]);
    return valuesOf(execution.results);
  };
  assert.deepEqual(
    run(true, ([a, b]) => [toTensor(a.toJS() + b.toJS())]),
    [6],
  );
  assert.deepEqual(
    run(true, () => fallback),
    [9],
  );
  assert.deepEqual(run(false, assert.fail), [3]);
});

test('a function that the optimizer cannot have does not stop the run', () => {
  const graph = new Graph();
  const body = bodyOf(graph, { fetches: [add(graph, 'Neg', [2])] });
  const execution = start(graph, body, [], (resolve) => ({ optimize: () => resolve({ name: 'Absent', attrs: {} }) }));
  execution.advance();
  assert.deepEqual(valuesOf(execution.results), [-2]);
});
