import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { decodeExample, encodeExample, readRecords } from '../../dist/io.js';
import { fixture, status } from '../support/model-files.js';

const { signatures } = await tf.loadSavedModel(fixture('../scoring/model'));
const { features } = signatures.serving_default;

test("features come from the parser that the signature's input reaches", () => {
  assert.deepEqual(
    { ...features },
    { city: 'string', fare: 'float32', rider: 'int64', stops: 'string', tolls: 'float32' },
  );
  assert.deepEqual({ ...signatures.mapped.features }, { fare: 'float32' });
  assert.deepEqual({ ...signatures.single.features }, { fare: 'float32' });
  assert.deepEqual({ ...signatures.text.features }, {});
});

test("an object becomes TensorFlow's own bytes", async () => {
  const records = readRecords(fixture('../scoring/trips.tfrecord'));
  const { value: record } = await records.next();
  await records.return();
  const trip = { city: 'Zürich', fare: 12.5, rider: '9007199254740993', stops: ['a', 'b'], tolls: [1.5, 2] };
  assert.deepEqual(encodeExample(trip, features), record);
  assert.deepEqual(
    { ...decodeExample(record, features) },
    { ...trip, city: ['Zürich'], fare: [12.5], rider: [9007199254740993n] },
  );
});

test('null is left out, and without features a value has its own type', () => {
  assert.deepEqual({ ...decodeExample(encodeExample({ rider: 5, city: null }, features)) }, { rider: [5n] });
  const values = { a: [1], b: [2n], c: [Uint8Array.of(255), 'text'], ['__proto__']: ['p'] };
  assert.deepEqual({ ...decodeExample(encodeExample(values)) }, values);
});

test('wrong names and values are refused', () => {
  for (const [action, message] of [
    [() => encodeExample({ Fare: 1 }, features), /no feature 'Fare': the features are city, fare/],
    [() => encodeExample({ toString: 1 }, features), /no feature 'toString'/],
    [() => encodeExample({ fare: 1 }, signatures.text.features), /parses none/],
    [() => encodeExample({ rider: 1.5 }, features), /feature 'rider'.*whole number/],
    [() => encodeExample({ rider: 2 ** 60 }, features), /lost digits/],
    [() => encodeExample({ flag: true }), /not bool/],
    [() => encodeExample([{ fare: 1 }], features), /one object/],
    [() => decodeExample(encodeExample({ rider: 1 }), features), /'rider' holds float32 values, not int64/],
    [() => decodeExample('text'), /Uint8Array/],
  ])
    assert.throws(action, status('INVALID_ARGUMENT', message));
});
