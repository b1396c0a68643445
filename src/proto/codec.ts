// TensorFlow's protobuf messages by name. All that takes the library's descriptors goes through here, since the bundle
// for Node reads this module, and parses a descriptor, only on first use.
import { clone, create, createFileRegistry, createRegistry, equals, toBinary } from '@bufbuild/protobuf';
import type { DescFile, MessageInitShape } from '@bufbuild/protobuf';
import type { GenMessage } from '@bufbuild/protobuf/codegenv2';
import { fromText, toText } from '@bufbuild/protobuf/txtpb';
import type { FileDescriptorProto } from '@bufbuild/protobuf/wkt';
import { overLimit } from '../core/limits.js';
import { currentLimits } from '../core/meter.js';
import { messageOf, StatusError, type StatusCode } from '../core/status.js';
import { chargeMessage } from './footprint.js';
import { FILE_DESCRIPTORS, MESSAGE_HOMES } from './generated/descriptors.js';
import type { Messages } from './generated/messages.js';
import { fromBinarySharingAttrs } from './node-reader.js';

export type MessageName = keyof Messages;
export type MessageInit<N extends MessageName> = MessageInitShape<GenMessage<Messages[N]>>;

const files = new Map<string, DescFile>();

function fileNamed(name: string): DescFile {
  let file = files.get(name);
  if (!file) {
    const descriptor = JSON.parse(FILE_DESCRIPTORS[name]) as FileDescriptorProto;
    file = createFileRegistry(descriptor, fileNamed).getFile(name)!;
    files.set(name, file);
  }
  return file;
}

export function schemaOf<N extends MessageName>(name: N): GenMessage<Messages[N]> {
  const [file, typeName] = MESSAGE_HOMES[name];
  return fileNamed(file).messages.find((message) => message.typeName === typeName) as GenMessage<Messages[N]>;
}

export function createMessage<N extends MessageName>(name: N, fields?: MessageInit<N>): Messages[N] {
  return create(schemaOf(name), fields);
}

export function encodeMessage<N extends MessageName>(name: N, fields: MessageInit<N>): Uint8Array {
  return toBinary(schemaOf(name), createMessage(name, fields));
}

export const cloneMessage = <N extends MessageName>(name: N, message: Messages[N]): Messages[N] =>
  clone(schemaOf(name), message);

export const areEqualMessages = <N extends MessageName>(name: N, a: Messages[N], b: Messages[N]): boolean =>
  equals(schemaOf(name), a, b);

/** Throws the library's own errors. */
export const parseText = <N extends MessageName>(name: N, text: string, recursionLimit = 100): Messages[N] =>
  fromText(schemaOf(name), text, { registry: createRegistry(schemaOf('AssetFileDef')), recursionLimit });

export const printText = <N extends MessageName>(name: N, message: Messages[N]): string =>
  toText(schemaOf(name), message);

/** Gives the decoders' own refusal the limit's name. */
export function refuseDeepNesting(error: unknown, name: MessageName): void {
  if (/maximum recursion depth|^recursion limit of \d+ reached/.test(messageOf(error)))
    throw overLimit(`the ${name} nests its messages deeply`, 'nestingDepth', currentLimits());
}

/** Bytes fields of the result are views of `bytes`, often unaligned. */
export function decodeMessage<N extends MessageName>(
  name: N,
  bytes: Uint8Array,
  codeOnFailure: StatusCode = 'INVALID_ARGUMENT',
): Messages[N] {
  chargeMessage(schemaOf(name), bytes);
  try {
    return fromBinarySharingAttrs(schemaOf(name), bytes, currentLimits().nestingDepth) as Messages[N];
  } catch (error) {
    refuseDeepNesting(error, name);
    throw new StatusError(codeOnFailure, `not a valid ${name} (${messageOf(error)})`, { cause: error });
  }
}
