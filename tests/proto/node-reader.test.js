import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fromBinary } from '@bufbuild/protobuf';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { concatBytes } from '../../dist/core/text.js';
import { decodeMessage, encodeMessage, schemaOf } from '../../dist/proto/codec.js';
import { fromBinarySharingAttrs } from '../../dist/proto/node-reader.js';
import { fixture } from '../support/model-files.js';
import { seededRandom } from '../support/random.js';

const typed = (type) => ({ T: { value: { case: 'type', value: type } } });
const graphOf = (nodes) =>
  nodes.reduce((writer, node) => writer.tag(1, WireType.LengthDelimited).bytes(node), new BinaryWriter()).finish();

function outcomeOf(decode) {
  try {
    return decode();
  } catch {
    return 'refused';
  }
}

function assertAsLibrary(name, bytes, recursionLimit = 100) {
  const ours = outcomeOf(() => fromBinarySharingAttrs(schemaOf(name), bytes, recursionLimit));
  assert.deepEqual(
    ours,
    outcomeOf(() => fromBinary(schemaOf(name), bytes, { recursionLimit })),
  );
  return ours;
}

test('a SavedModel reads as the library reads it, under every limit on nesting', () => {
  const file = readFileSync(`${fixture('tf2')}/saved_model.pb`);
  const bytes = concatBytes([new Uint8Array(3), file]).subarray(3);
  const outcomes = Array.from({ length: 14 }, (_, i) => assertAsLibrary('SavedModel', bytes, i + 1));
  assert.equal(outcomes[0], 'refused');
  assert.ok(outcomes.at(-1).metaGraphs[0].graphDef.library.function[0].nodeDef[0].name);
});

test('nodes share their attrs just where those are the same', () => {
  const node = [1, 3, 1].map((type, i) => ({ name: `n${i}`, op: 'Neg', input: ['x'], attr: typed(type) }));
  const [a, b, c] = decodeMessage('GraphDef', encodeMessage('GraphDef', { node })).node;
  assert.equal(a.attr, c.attr);
  assert.deepEqual([a.attr.T.value.value, b.attr.T.value.value, c.name], [1, 3, 'n2']);
});

test("a node's fields may come in any order, and twice", () => {
  const random = seededRandom(1);
  const fields = [
    { name: 'a' },
    { name: 'é' },
    { op: 'Add' },
    { input: ['x'] },
    { input: ['y'] },
    { device: '/cpu:0' },
  ];
  const parts = [...fields, { attr: typed(1) }, { attr: typed(3) }].map((part) => encodeMessage('NodeDef', part));
  const someOf = (all) => concatBytes(all.filter(() => random.chance(0.6)));
  const nodes = Array.from({ length: 400 }, (_, i) => someOf(i % 2 ? parts : random.shuffled(parts)));
  assert.equal(assertAsLibrary('GraphDef', graphOf(nodes)).node.length, 400);
});

test('a node that is cut short is refused, and does not run on into the next', () => {
  const whole = encodeMessage('NodeDef', { name: 'abc', op: 'Neg', attr: typed(1) });
  for (const length of [1, 3, 7, whole.length - 1])
    assert.throws(() => decodeMessage('GraphDef', graphOf([whole.subarray(0, length), whole])), /not a valid GraphDef/);
});
