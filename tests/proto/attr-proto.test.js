import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toTensor } from '../../dist/core/literal.js';
import { canonicalAttr } from '../../dist/kernel/attrs.js';
import { attrsFromProto, attrsToProto } from '../../dist/proto/attr-proto.js';
import { createMessage, decodeMessage, encodeMessage, schemaOf } from '../../dist/proto/codec.js';
import { MESSAGE_HOMES } from '../../dist/proto/generated/descriptors.js';
import { builtInOpDef, tableLines } from '../../dist/proto/op-def.js';
import { status } from '../support/eager.js';

function throughBytes(type, value, attrDefsOf) {
  const attr = attrsToProto(
    { a: value, undeclared: 1 },
    [
      { name: 'a', type },
      { name: 'absent', type },
    ],
    attrDefsOf,
  );
  assert.deepEqual(Object.keys(attr), ['a']);
  return attrsFromProto(decodeMessage('NodeDef', encodeMessage('NodeDef', { attr })).attr).a;
}

const read = (attr, placeholders) => ({ ...attrsFromProto(createMessage('NodeDef', { attr }).attr, placeholders) });

test('every kind of attr goes there and back, alone and in lists', () => {
  const samples = {
    string: ['', 'é\ufffd', Uint8Array.of(255)],
    int: [0, -1, 2n ** 63n - 1n],
    float: [0, -0, 0.5, NaN, -Infinity],
    bool: [false, true],
    type: ['float16', 'resource'],
    shape: [[], null, [-1, 2]],
  };
  for (const [kind, values] of Object.entries(samples)) {
    for (const value of values) assert.deepEqual(throughBytes(kind, value), value);
    assert.deepEqual(throughBytes(`list(${kind})`, values), values);
    assert.deepEqual(throughBytes(`list(${kind})`, []), []);
  }
  assert.equal(throughBytes('int', Number(2n ** 63n - 1n)), 2n ** 63n - 1n);
  assert.deepEqual(throughBytes('tensor', toTensor([[1n]])).toJS(), [[1n]]);
  const { name, attrs } = throughBytes('func', { name: 'f', attrs: { T: 'int8' } }, () => [
    { name: 'T', type: 'type' },
  ]);
  assert.deepEqual([name, { ...attrs }], ['f', { T: 'int8' }]);
});

test("placeholders are filled in, and TensorFlow's annotations left out", () => {
  const placeholder = (value) => ({ value: { case: 'placeholder', value } });
  assert.deepEqual(read({ a: placeholder('T'), b: {}, _class: placeholder('U') }, { T: 'bool' }), { a: 'bool', b: [] });
  assert.throws(
    () => read({ a: placeholder('toString') }, {}),
    status('INVALID_ARGUMENT', /attr 'a': \$toString has no value/),
  );
});

test('every message has a schema', () => {
  for (const [name, [, typeName]] of Object.entries(MESSAGE_HOMES)) assert.equal(schemaOf(name).typeName, typeName);
});

test('every signature names attrs that it has, and has defaults of their types', () => {
  assert.equal(builtInOpDef('constructor'), undefined);
  for (const op of tableLines().keys()) {
    const { inputs, outputs, attrs } = builtInOpDef(op);
    const typeOf = (name) => attrs.find((attr) => attr.name === name)?.type;
    for (const { type, typeAttr, numberAttr, typeListAttr } of [...inputs, ...outputs]) {
      assert.ok(type || typeOf(typeAttr) === 'type' || typeOf(typeListAttr) === 'list(type)', op);
      assert.ok(!numberAttr || typeOf(numberAttr) === 'int', op);
    }
    for (const { name, type, exact, default: value } of attrs.filter((attr) => attr.default !== undefined)) {
      const canonical = canonicalAttr({ name, type, exact }, value);
      if (type !== 'func') assert.deepEqual(canonical, value, `${op}.${name}`);
    }
  }
});
