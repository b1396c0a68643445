// Attr values, to and from their protobuf messages.
import type { DType } from '../core/dtype.js';
import type { PartialShape } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { compareBytes, decodeText, encodeText } from '../core/text.js';
import { createMessage } from './codec.js';
import type {
  AttrValue,
  AttrValue_ListValue,
  NameAttrList,
  TensorProto,
  TensorShapeProto,
} from './generated/messages.js';
import { attrKindOf, isListAttr } from './op-def.js';
import type { Attr, AttrDef, AttrItem, AttrKind, Attrs, FunctionAttr } from './op-def.js';
import {
  dtypeFromProto,
  dtypeToProto,
  shapeFromProto,
  shapeToProto,
  tensorFromProto,
  tensorToProto,
} from './tensor-proto.js';

type Field = Exclude<keyof AttrValue_ListValue, `$${string}`>;

/** The field of an `AttrValue` that holds each kind. */
export const ATTR_FIELDS: Readonly<Record<AttrKind, Field>> = {
  string: 's',
  int: 'i',
  float: 'f',
  bool: 'b',
  type: 'type',
  shape: 'shape',
  tensor: 'tensor',
  func: 'func',
};

/** A number where that loses nothing. */
export const narrowInteger = (value: bigint): number | bigint =>
  Number.isSafeInteger(Number(value)) ? Number(value) : value;

/** Text where that loses nothing. */
export function narrowString(bytes: Uint8Array): string | Uint8Array {
  const text = decodeText(bytes);
  return !text.includes('\ufffd') || compareBytes(encodeText(text), bytes) === 0 ? text : new Uint8Array(bytes);
}

function itemFromProto(field: Field, value: unknown, placeholders?: Attrs): AttrItem {
  switch (field) {
    case 's':
      return narrowString(value as Uint8Array);
    case 'i':
      return narrowInteger(value as bigint);
    case 'type':
      return dtypeFromProto(value as number);
    case 'shape':
      return shapeFromProto(value as TensorShapeProto);
    case 'tensor':
      return tensorFromProto(value as TensorProto);
    case 'func':
      return { name: (value as NameAttrList).name, attrs: attrsFromProto((value as NameAttrList).attr, placeholders) };
    default:
      return value as number | boolean;
  }
}

/** `placeholders` are the attrs of the enclosing function, which `$T` and the like stand for. */
export function attrFromProto({ value }: AttrValue, placeholders?: Attrs): Attr {
  if (value.case === 'placeholder') {
    if (!placeholders || !Object.hasOwn(placeholders, value.value))
      throw invalidArgument(`$${value.value} has no value`);
    return placeholders[value.value];
  }
  // Old writers leave an empty list out altogether.
  if (value.case === undefined) return [];
  if (value.case !== 'list') return itemFromProto(value.case, value.value, placeholders);
  const list = value.value;
  const field = Object.values(ATTR_FIELDS).find((name) => list[name].length);
  return field ? list[field].map((item) => itemFromProto(field, item, placeholders)) : [];
}

/** Leaves out TensorFlow's own annotations, whose names start with an underscore. */
export function attrsFromProto(attrs: Readonly<Record<string, AttrValue>>, placeholders?: Attrs): Attrs {
  const values = Object.create(null) as Record<string, Attr>;
  for (const name of Object.keys(attrs)) {
    try {
      if (!name.startsWith('_')) values[name] = attrFromProto(attrs[name], placeholders);
    } catch (error) {
      throw locate(error, `attr '${name}'`);
    }
  }
  return values;
}

/** Gives the attrs of a function that an attr names, which say how its own attrs are to be written. */
export type FunctionAttrDefs = (functionName: string) => readonly AttrDef[];

function itemToProto(kind: AttrKind, item: AttrItem, attrDefsOf: FunctionAttrDefs): unknown {
  switch (kind) {
    case 'string':
      return encodeText(item as string | Uint8Array);
    case 'int':
      // As a number, the greatest int64 rounds up.
      return item === 2 ** 63 ? 2n ** 63n - 1n : BigInt(item as number | bigint);
    case 'type':
      return dtypeToProto(item as DType);
    case 'shape':
      return shapeToProto(item as PartialShape);
    case 'tensor':
      return tensorToProto(item as Tensor);
    case 'func': {
      const { name, attrs } = item as FunctionAttr;
      return { name, attr: attrsToProto(attrs, attrDefsOf(name), attrDefsOf) };
    }
    default:
      return item;
  }
}

/** Writes those of `attrs` that `defs` declare. */
export function attrsToProto(
  attrs: Attrs,
  defs: readonly AttrDef[],
  attrDefsOf: FunctionAttrDefs = () => [],
): Record<string, AttrValue> {
  const entries = defs
    .filter((def) => attrs[def.name] !== undefined)
    .map((def) => {
      const kind = attrKindOf(def);
      const write = (item: AttrItem): unknown => itemToProto(kind, item, attrDefsOf);
      const value = isListAttr(def)
        ? { case: 'list', value: { [ATTR_FIELDS[kind]]: (attrs[def.name] as AttrItem[]).map(write) } }
        : { case: ATTR_FIELDS[kind], value: write(attrs[def.name] as AttrItem) };
      return [def.name, createMessage('AttrValue', { value: value as AttrValue['value'] })] as const;
    });
  return Object.fromEntries(entries);
}
