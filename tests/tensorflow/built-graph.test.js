import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Graph, Session } from '../../dist/index.js';
import { add, placeholder, valuesOf } from '../support/graphs.js';

const python = process.env.TF_PYTHON;
const skip = !python && 'set TF_PYTHON to a Python that has TensorFlow';

function functionOf(name, compute) {
  const graph = new Graph();
  const x = placeholder(graph, 'X');
  return graph.toFunction(name, { inputs: [x], outputs: [compute(graph, x)], appendHash: true });
}

test('TensorFlow imports and runs a graph and functions that we built', { skip }, () => {
  const double = functionOf('Double', (graph, x) => add(graph, 'Mul', [x, 2]));
  const isSmall = functionOf('IsSmall', (graph, x) => add(graph, 'Less', [add(graph, 'Sum', [x, [0, 1]]), 100]));
  const grow = functionOf('Grow', (graph, x) => add(graph, 'While', [x], { cond: isSmall, body: double }));

  const part = new Graph();
  add(
    part,
    'MatMul',
    [
      placeholder(part, 'in'),
      [
        [1, 2],
        [3, 4],
      ],
    ],
    { transpose_b: true },
    { name: 'out' },
  );

  const graph = new Graph();
  const x = placeholder(graph, 'x', 'float32', [-1, 2]);
  const { outputs } = graph.importGraphDef(part.toGraphDef(), {
    prefix: 'p',
    inputMap: { in: x },
    returnOutputs: ['out'],
  });
  graph.addFunction(grow);
  const grown = add(graph, grow.name, outputs);
  const branches = { then_branch: double, else_branch: grow, Tout: ['float32'] };
  const fetches = [grown, add(graph, 'If', [true, grown], branches)].map(String);
  const feeds = { 'x:0': [[1, 0.5]] };

  const script = fileURLToPath(new URL('run_graph.py', import.meta.url));
  const printed = execFileSync(python, [script, JSON.stringify(feeds), ...fetches], {
    input: graph.toGraphDef(),
    stdio: 'pipe',
  });
  assert.deepEqual(JSON.parse(printed), [[[32, 80]], [[64, 160]]]);
  assert.deepEqual(valuesOf(new Session(graph).run({ feeds, fetches })), JSON.parse(printed));
});
