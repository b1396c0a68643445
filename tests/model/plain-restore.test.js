import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { ResourceStore } from '../../dist/kernel/resources.js';
import { restorePlainly } from '../../dist/model/plain-restore.js';
import { createMessage, decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import { filesOf, fixture, status } from '../support/model-files.js';

/** The Keras model, after `edit` has had the nodes of its restore function. */
function loadEdited(edit) {
  const files = filesOf(fixture('keras3'));
  const path = [...files.keys()].find((name) => name.endsWith('saved_model.pb'));
  const saved = decodeMessage('SavedModel', files.get(path));
  const { function: functions } = saved.metaGraphs[0].graphDef.library;
  const { nodeDef } = functions.find(({ signature }) => signature.name.includes('traced_restore'));
  edit(
    nodeDef,
    nodeDef.filter(({ op }) => op === 'AssignVariableOp'),
  );
  return tf.loadSavedModel(files.set(path, encodeMessage('SavedModel', saved)));
}

const isPlain = (model, store = new ResourceStore()) => restorePlainly(model.source, model.checkpoint, store);
const stateOf = (store) =>
  [...store.containers.get('localhost')].map(([name, cell]) => [name, cell.read().toJS()]).sort();
const attr = { T: { value: { case: 'type', value: 1 } } };

function insertBefore(nodes, assign, op) {
  nodes.push(createMessage('NodeDef', { name: 'inserted', op, input: [assign.input[1]], attr }));
  assign.input[1] = `inserted:${op === 'Neg' ? 'y' : 'output'}:0`;
}

test('a plain restore leaves what the restore op leaves', async () => {
  const [plain, run] = [
    await loadEdited(() => {}),
    await loadEdited((nodes, [first]) => insertBefore(nodes, first, 'Identity')),
  ];
  assert.deepEqual([isPlain(plain), isPlain(run)], [true, false]);
  assert.deepEqual(stateOf(plain.session.resources), stateOf(run.session.resources));
});

test('a restore function that computes is run', async () => {
  const plain = await loadEdited(() => {});
  const negated = await loadEdited((nodes, [first]) => insertBefore(nodes, first, 'Neg'));
  const store = new ResourceStore();
  assert.deepEqual([isPlain(negated, store), store.containers.size], [false, 0]);
  assert.notDeepEqual(stateOf(negated.session.resources), stateOf(plain.session.resources));
});

test('each variable gets the tensor that its node is given, whatever the order', async () => {
  const swap = (_, [a, b]) => ([a.input[1], b.input[1]] = [b.input[1], a.input[1]]);
  const plain = await loadEdited(swap);
  const run = await loadEdited((nodes, assigns) => swap(nodes, assigns) && insertBefore(nodes, assigns[0], 'Identity'));
  assert.ok(isPlain(plain));
  assert.deepEqual(stateOf(plain.session.resources), stateOf(run.session.resources));
});

test('a key that the checkpoint lacks is reported by the restore op', async () => {
  const misspell = (nodes) => {
    const { stringVal } = nodes.find(({ name }) => name.endsWith('tensor_names')).attr.value.value.value;
    stringVal[stringVal.length - 1] = new TextEncoder().encode('absent');
  };
  await assert.rejects(loadEdited(misspell), status('NOT_FOUND', /cannot restore.*RestoreV2.*'absent'/));
});
