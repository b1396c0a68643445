import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { DTYPES } from '../../dist/core/dtype.js';
import { Tensor } from '../../dist/core/tensor.js';
import { createMessage, decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import * as protos from '../../dist/proto/tensor-proto.js';
import { status } from '../support/eager.js';

const CASES = JSON.parse(readFileSync(new URL('../fixtures/tensor-protos.json', import.meta.url), 'utf8'));
const base64 = (bytes) => (Array.isArray(bytes) ? bytes.map(base64) : Buffer.from(bytes).toString('base64'));
const recordOf = (tensor) => ({ dtype: tensor.dtype, shape: tensor.shape, data: base64(tensor.bytes()) });
const parse = (bytes) => protos.tensorFromProto(decodeMessage('TensorProto', bytes));

for (const [name, { proto, value, error }] of Object.entries(CASES)) {
  test(`a TensorProto is read as TensorFlow does: ${name}`, () => {
    const bytes = Buffer.from(proto, 'base64');
    if (error) return assert.throws(() => parse(bytes), status(error));
    const tensor = parse(bytes);
    bytes.fill(0);
    assert.deepEqual(recordOf(tensor), value);
    assert.deepEqual(recordOf(parse(encodeMessage('TensorProto', protos.tensorToProto(tensor)))), value);
  });
}

test('dtypes have numbers, and a reference type is its base type', () => {
  assert.deepEqual(DTYPES.map(protos.dtypeToProto).map(protos.dtypeFromProto), DTYPES);
  assert.equal(protos.dtypeFromProto(109), 'int64');
  assert.throws(() => protos.dtypeFromProto(0), status('INVALID_ARGUMENT'));
  assert.throws(() => protos.dtypeFromProto(24), status('UNIMPLEMENTED'));
});

test('partial shapes go there and back', () => {
  for (const shape of [null, [], [-1, 0, 2 ** 40]])
    assert.deepEqual(protos.shapeFromProto(protos.shapeToProto(shape)), shape);
});

test('what has no tensor, or no proto, is refused', () => {
  const read = (fields) => protos.tensorFromProto(createMessage('TensorProto', fields));
  assert.throws(() => read({ dtype: 1, tensorShape: { unknownRank: true } }), status('INVALID_ARGUMENT'));
  assert.throws(() => read({ dtype: 8, scomplexVal: [1] }), status('INVALID_ARGUMENT', /imaginary/));
  assert.throws(() => read({ dtype: 21 }), status('UNIMPLEMENTED'));
  assert.throws(() => protos.tensorToProto(Tensor.allocate('variant', [])), status('UNIMPLEMENTED'));
});

test("bytes that are not the message fail with the caller's code", () => {
  const cut = Uint8Array.of(0x12, 0x05, 0x00);
  assert.throws(() => decodeMessage('TensorProto', cut), status('INVALID_ARGUMENT', /not a valid TensorProto/));
  assert.throws(() => decodeMessage('TensorProto', cut, 'DATA_LOSS'), status('DATA_LOSS'));
});
