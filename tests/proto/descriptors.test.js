import { createFileRegistry, fromBinary } from '@bufbuild/protobuf';
import { nestedTypes } from '@bufbuild/protobuf/reflect';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { schemaOf } from '../../dist/proto/codec.js';
import { MESSAGE_HOMES } from '../../dist/proto/generated/descriptors.js';

const WHOLE = new URL('../../../shared/conformance/tensorflow.binpb', import.meta.url);
const skip = !existsSync(WHOLE) && "TensorFlow's descriptors are not in ../shared/conformance";
// Not `longAsString`: one field asks for that, and here every 64-bit integer is a bigint.
const TRAITS = `name localName number fieldKind listKind mapKind mapKey scalar presence packed delimitedEncoding
  utf8Validation`.split(/\s+/);

const outlineOfField = (field) => [
  ...TRAITS.map((trait) => field[trait]),
  field.oneof?.name,
  field.message?.typeName,
  field.enum?.open,
  field.enum?.values.map(({ name, number }) => [name, number]),
  field.getDefaultValue?.(),
];

const outlineOf = (schema) =>
  [schema, ...nestedTypes(schema)]
    .filter(({ kind }) => kind === 'message')
    .map(({ typeName, fields, proto }) => [typeName, proto.reservedName, fields.map(outlineOfField)]);

test("the shortened descriptors describe the same messages as TensorFlow's own", { skip }, () => {
  const whole = createFileRegistry(fromBinary(FileDescriptorSetSchema, readFileSync(WHOLE)));
  for (const [name, [, typeName]] of Object.entries(MESSAGE_HOMES))
    assert.deepEqual(outlineOf(schemaOf(name)), outlineOf(whole.getMessage(typeName)), name);
});
