// To keep the bundle small, nodes share no attrs in a browser.
import { fromBinary, type DescMessage, type Message } from '@bufbuild/protobuf';

export const fromBinarySharingAttrs = (schema: DescMessage, bytes: Uint8Array, recursionLimit: number): Message =>
  fromBinary(schema, bytes, { recursionLimit });
