import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeExample, encodeExample } from '../../dist/formats/example.js';
import { StatusError, tensor } from '../../dist/index.js';
import { decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import { seededRandom } from '../support/random.js';

const features = new Map([
  ['ids', tensor([0n, -1n, 2n ** 63n - 1n, -(2n ** 63n), 2n ** 32n], { dtype: 'int64' })],
  ['größe', tensor([1.5, -0, Infinity], { dtype: 'float32' })],
  ['__proto__', tensor(['', 'é', 'x'.repeat(300)], { dtype: 'string' })],
  ['no ids', tensor([], { dtype: 'int64' })],
  ['no floats', tensor([], { dtype: 'float32' })],
]);
const plain = (map) => [...map].map(([key, values]) => [key, values.dtype, values.toJS()]);

test('an example reads back as it was written', () => {
  assert.deepEqual(plain(decodeExample(encodeExample(features))), plain(features));
  assert.equal(decodeExample(encodeExample([])).size, 0);
});

test('the protobuf library reads what is written, and writes what is read', () => {
  const ordinary = new Map([...features].filter(([key]) => key !== '__proto__'));
  const message = decodeMessage('Example', encodeExample(ordinary));
  assert.deepEqual(message.features.feature.ids.kind.value.value.map(BigInt), features.get('ids').toJS());
  assert.deepEqual(plain(decodeExample(encodeMessage('Example', message))), plain(ordinary));
});

test('the last of two values counts, and a feature without a type is left out', () => {
  const untyped = encodeMessage('Example', { features: { feature: { a: {} } } });
  const first = encodeExample([
    ['a', features.get('ids')],
    ['b', features.get('ids')],
  ]);
  const second = encodeExample([['b', features.get('größe')]]);
  assert.deepEqual(plain(decodeExample(Buffer.concat([first, untyped, second]))), [
    ['b', 'float32', [1.5, -0, Infinity]],
  ]);
});

test('a truncated example is refused, and a damaged one fails only with a status', () => {
  const bytes = encodeExample(features);
  for (let length = 1; length < bytes.length; length++) {
    assert.throws(() => decodeExample(bytes.subarray(0, length)), { code: 'INVALID_ARGUMENT' });
  }
  const random = seededRandom(2);
  for (let i = 0; i < 2000; i++) {
    try {
      decodeExample(bytes.with(random.int(0, 120), random.int(0, 255)));
    } catch (error) {
      assert.ok(error instanceof StatusError, error);
    }
  }
});
