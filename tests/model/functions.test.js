import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { answers, fixture, status } from '../support/model-files.js';

const json = (value) => JSON.parse(JSON.stringify(value));

test('the trace that fits is chosen, and shares its variables with the signatures', async () => {
  const { functions, signatures } = await tf.loadSavedModel(fixture('tf2'));
  const { x } = answers;
  assert.deepEqual(functions.__call__(x).toJS(), answers.tf2.false);
  assert.deepEqual(functions.__call__(tf.tensor(x), true).toJS(), answers.tf2.true);
  assert.deepEqual(functions.__call__({ x, training: true }).toJS(), answers.tf2.true);
  assert.deepEqual(functions['layer.project']([[1, 2, 3]]).toJS(), [[10, 1]]);
  assert.deepEqual(functions.lookup(['ash']).ids.toJS(), [1n]);
  functions.add(2);
  assert.equal(signatures.add({ by: 3 }).count.toJS(), 5n);
});

test('a model without signatures is called through its functions', async () => {
  const { functions, signatures, variables } = await tf.loadSavedModel(fixture('no_signature'));
  assert.deepEqual(Object.keys(signatures), []);
  assert.deepEqual(Object.keys(functions), ['concrete', 'find', 'nested', 'read', 'rows', 'times']);
  assert.deepEqual(functions.times([2]).toJS(), [6]);
  assert.deepEqual(functions.times([2], { power: 2 }).toJS(), [12]);
  assert.equal(functions.times(Int32Array.of(2)).dtype, 'int32');
  assert.equal(functions.find('oak').toJS(), 7n);
  assert.equal(functions.read().toJS(), 'oak\nash\nelm\n');
  assert.deepEqual(json(functions.nested({ b: [2, 3], a: 10 })), [{ none: null, sum: 12 }, 3]);
  assert.deepEqual(json(functions.rows({ values: [1], row_splits_0: [0, 1] })), {
    values: [2],
    row_splits_0: ['0', '1'],
  });
  variables[0].assign(5);
  assert.equal(functions.concrete(variables[0]).toJS(), 10);
});

test('arguments that no trace takes are refused, with the traces', async () => {
  const { functions } = await tf.loadSavedModel(fixture('no_signature'));
  const refused = status('INVALID_ARGUMENT', /'times' was not saved for .*\(x: float32 \[\?\], \{ power: 2 \}\)/);
  for (const args of [[[2], { power: 3 }], [[2], 2], [[2], { strength: 1 }], [tf.zeros([1, 1])], ['two'], []]) {
    assert.throws(() => functions.times(...args), refused);
  }
  assert.throws(() => functions.nested({ a: 1, b: [2] }), status('INVALID_ARGUMENT'));
});
