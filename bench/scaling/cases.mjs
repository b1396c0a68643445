// Models of any size. `write` puts one in a folder; `use` loads it, runs it and checks its answer.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '../../dist/index.js';
import { encodeMessage } from '../../dist/proto/codec.js';

const range = (length) => Array.from({ length }, (_, i) => i);
const add = (graph, ...call) => graph.addOperation(...call).outputs[0];

/** `compute` takes the weights and the input. */
function checkpointCase(weightsOf, input, compute, check) {
  const { dtype, shape } = input;
  return {
    size: 3200,
    unit: 'MB',
    write(folder, size) {
      const weights = weightsOf(size).map((weightShape) => new tf.Variable(tf.ones(weightShape)));
      const serve = tf.trace({ x: { dtype, shape } }, ({ x }) => ({ y: compute(weights, x) }));
      return tf.saveSavedModel(folder, { serving_default: serve });
    },
    async use(folder) {
      const { signatures, variables } = await tf.loadSavedModel(folder);
      for (let run = 0; run < 2; run++) check(signatures.serving_default({ x: input }).y.data(), variables);
    },
  };
}

const wordAt = (i) => `word${i.toString(36)}`;

/** `initialize` adds the node that fills the table. */
function vocabularyCase(initialize) {
  return {
    size: 1_000_000,
    unit: 'words',
    write(folder, size) {
      const graph = new tf.Graph();
      const table = add(graph, 'HashTableV2', [], { key_dtype: 'string', value_dtype: 'int64' });
      initialize(graph, table, range(size).map(wordAt), folder);
      const words = add(graph, 'Placeholder', [], { dtype: 'string' }, { name: 'x' });
      add(graph, 'LookupTableFindV2', [table, words, tf.tensor(-1n)], {}, { name: 'y' });
      writeFileSync(join(folder, 'graph.pb'), graph.toGraphDef());
    },
    async use(folder, size) {
      const session = new tf.Session(await tf.loadGraph(folder), { allow: { read: [folder] } });
      session.run({ targets: ['init'] });
      const feeds = { x: range(size).map(wordAt) };
      for (let run = 0; run < 2; run++) {
        const [ids] = session.run({ feeds, fetches: ['y'] });
        assert.ok(ids.data().every((id, i) => id === BigInt(i)));
      }
    },
  };
}

const FLOAT = { value: { case: 'type', value: 1 } };
const FALSE = {
  dtype: { value: { case: 'type', value: 10 } },
  value: { value: { case: 'tensor', value: { dtype: 10 } } },
};
const node = (name, op, input, attr = {}) => ({ name, op, input, attr: { T: FLOAT, ...attr } });
const count = (n) => ({ N: { value: { case: 'i', value: BigInt(n) } } });

/** The graph takes ones as `x`. Its last node gives `answerOf(size)`. */
function graphCase(nodesOf, answerOf, functionsOf = () => []) {
  return {
    size: 500_000,
    unit: 'nodes',
    write(folder, size) {
      const nodes = [{ name: 'x', op: 'Placeholder', attr: { dtype: FLOAT } }, ...nodesOf(size)];
      nodes.push(node('y', 'Identity', [nodes.at(-1).name]));
      writeFileSync(
        join(folder, 'graph.pb'),
        encodeMessage('GraphDef', { node: nodes, library: { function: functionsOf(size) } }),
      );
    },
    async use(folder, size) {
      const session = new tf.Session(await tf.loadGraph(folder));
      for (let run = 0; run < 2; run++) {
        const [y] = session.run({ feeds: { x: tf.ones([4, 4]) }, fetches: ['y'] });
        assert.equal(y.data()[0], answerOf(size));
      }
    },
  };
}

const before = (i) => (i ? `n${i - 1}` : 'x');

const functionOf = (name, nodeDef, result) => ({
  signature: { name, inputArg: [{ name: 'x', type: 1 }], outputArg: [{ name: 'y', type: 1 }] },
  nodeDef,
  ret: { y: result },
});

export const CASES = {
  'checkpoint of many layers': checkpointCase(
    (megabytes) => range(Math.ceil(megabytes / 16)).map(() => [2000, 2000]),
    tf.ones([1, 2000]),
    (weights, x) => weights.map((weight) => tf.ops.matMul(x, weight)).reduce((a, b) => tf.ops.add(a, b)),
    (y, weights) => assert.equal(y[0], 2000 * weights.length),
  ),
  'checkpoint of one table': checkpointCase(
    (megabytes) => [[250 * megabytes, 1000]],
    tf.tensor([0, 99], { dtype: 'int32' }),
    ([table], x) => tf.executeOp('ResourceGather', [table.handle, x], { dtype: 'float32' })[0],
    (y) => assert.ok(y.length === 2000 && y.every((value) => value === 1)),
  ),
  'checkpoint of many variables': {
    ...checkpointCase(
      (size) => range(size).map(() => [4]),
      tf.ones([4]),
      (weights, x) => weights.reduce((sum, weight) => tf.ops.add(sum, weight), x),
      (y, weights) => assert.equal(y[0], weights.length + 1),
    ),
    size: 20_000,
    unit: 'variables',
  },
  'vocabulary in a file': vocabularyCase((graph, table, words, folder) => {
    const path = join(folder, 'words.txt');
    writeFileSync(path, words.join('\n'));
    const attrs = { key_index: -2, value_index: -1 };
    graph.addOperation('InitializeTableFromTextFileV2', [table, tf.tensor(path)], attrs, { name: 'init' });
  }),
  'vocabulary in the graph': vocabularyCase((graph, table, words) => {
    const ids = tf.tensor(range(words.length), { dtype: 'int64' });
    graph.addOperation('LookupTableImportV2', [table, tf.tensor(words), ids], {}, { name: 'init' });
  }),
  'graph: chain': graphCase(
    (size) => range(size).map((i) => node(`n${i}`, 'AddV2', [before(i), 'x'])),
    (size) => size + 1,
  ),
  'graph: chain, half compiled': graphCase(
    (size) =>
      range(size).map((i) => node(`n${i}`, i % 2 ? 'Abs' : 'Lgamma', [i % 2 ? before(i) : 'x', `^${before(i)}`])),
    () => 0,
  ),
  'graph: wide': graphCase(
    (size) => {
      const leaves = range(size).map((i) => node(`n${i}`, 'Abs', ['x']));
      const names = leaves.map(({ name }) => name);
      return [...leaves, node('sum', 'AddN', names, count(size))];
    },
    (size) => size,
  ),
  'graph: tree': graphCase(
    (size) =>
      range(size)
        .reverse()
        .map((i) =>
          node(
            `n${i}`,
            'AddV2',
            [2 * i + 1, 2 * i + 2].map((child) => (child < size ? `n${child}` : 'x')),
          ),
        ),
    (size) => size + 1,
  ),
  'graph: chain of merges': graphCase(
    (size) =>
      range(size).map((i) =>
        i % 2 ? node(`n${i}`, 'Abs', [before(i)]) : node(`n${i}`, 'Merge', [before(i)], count(1)),
      ),
    () => 1,
  ),
  'graph: switches within switches': graphCase(
    (size) =>
      range(size / 2).flatMap((i) => [
        { name: `p${i}`, op: 'Const', attr: FALSE },
        node(`n${i}`, 'Switch', [before(i), `p${i}`]),
      ]),
    () => 1,
  ),
  'library of many functions': {
    ...graphCase(
      (size) => range(size).map((i) => ({ name: `n${i}`, op: `F${i}`, input: [before(i)] })),
      (size) => (size % 2 ? -1 : 1),
      (size) => range(size).map((i) => functionOf(`F${i}`, [node('neg', 'Neg', ['x'])], 'neg:y:0')),
    ),
    size: 50_000,
    unit: 'functions',
  },
};
