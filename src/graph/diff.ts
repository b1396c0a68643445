// Compares graphs and attr values by what they mean, not by how they are written.
import { formatShape, formatSpec } from '../core/shape.js';
import { messageOf, StatusError } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { byteString, compareBytes } from '../core/text.js';
import { attrFromProto } from '../proto/attr-proto.js';
import { areEqualMessages, decodeMessage, encodeMessage } from '../proto/codec.js';
import type { AttrValue, FunctionDef, NameAttrList, NodeDef, TensorProto } from '../proto/generated/messages.js';
import type { Attr, FunctionAttr } from '../proto/op-def.js';
import { tensorFromProto, tensorToProto } from '../proto/tensor-proto.js';
import { formatTensorName, parseTensorName } from './names.js';

type AttrMap = Readonly<Record<string, AttrValue>>;

const MAX_SHOWN = 10;

const sameLists = <T>(a: readonly T[], b: readonly T[], same: (x: T, y: T) => boolean): boolean =>
  a.length === b.length && a.every((item, i) => same(item, b[i]));

function sameMaps<T>(a: Record<string, T>, b: Record<string, T>, same: (x: T, y: T) => boolean): boolean {
  const names = Object.keys(a);
  return names.length === Object.keys(b).length && names.every((n) => Object.hasOwn(b, n) && same(a[n], b[n]));
}

/** One encoding for each value. A tensor that cannot be read keeps the one that it has. */
function canonicalBytes(proto: TensorProto): Uint8Array {
  try {
    return encodeMessage('TensorProto', tensorToProto(tensorFromProto(proto)));
  } catch {
    return encodeMessage('TensorProto', proto);
  }
}

const sameTensors = (a: TensorProto, b: TensorProto): boolean => !compareBytes(canonicalBytes(a), canonicalBytes(b));

const sameCallees = (a: NameAttrList, b: NameAttrList): boolean =>
  a.name === b.name && sameMaps(a.attr, b.attr, sameAttrValues);

function sameAttrValues(a: AttrValue, b: AttrValue): boolean {
  const [x, y] = [a.value, b.value];
  if (x.case === 'tensor' && y.case === 'tensor') return sameTensors(x.value, y.value);
  if (x.case === 'func' && y.case === 'func') return sameCallees(x.value, y.value);
  if (x.case === 'list' && y.case === 'list') {
    if (x.value.tensor.length) return sameLists(x.value.tensor, y.value.tensor, sameTensors);
    if (x.value.func.length) return sameLists(x.value.func, y.value.func, sameCallees);
  }
  return !compareBytes(encodeMessage('AttrValue', a), encodeMessage('AttrValue', b));
}

function formatAttr(attr: Attr): string {
  if (attr instanceof Tensor) {
    const values = attr.size <= MAX_SHOWN ? ` ${JSON.stringify(attr)}` : '';
    return `a ${formatSpec(attr)} tensor${values}`;
  }
  if (attr instanceof Uint8Array) return JSON.stringify(byteString(attr));
  if (Array.isArray(attr)) return `[${attr.map(formatAttr).join(', ')}]`;
  if (attr === null) return formatShape(attr);
  if (typeof attr === 'string') return JSON.stringify(attr);
  if (typeof attr !== 'object') return Object.is(attr, -0) ? '-0' : String(attr);
  const { name, attrs } = attr as FunctionAttr;
  const entries = Object.entries(attrs).map(([key, value]) => `${key}=${formatAttr(value)}`);
  return `function ${name}(${entries.join(', ')})`;
}

function describeAttrValue(attr: AttrValue): string {
  const { value } = attr;
  if (value.case === 'placeholder') return `$${value.value}`;
  if (value.case === undefined) return 'no value';
  try {
    return (value.case === 'f' ? 'float ' : '') + formatAttr(attrFromProto(attr));
  } catch (error) {
    return `an unreadable value (${messageOf(error)})`;
  }
}

function attrDifference(actual: AttrValue, expected: AttrValue): string {
  if (sameAttrValues(actual, expected)) return '';
  const [found, wanted] = [actual, expected].map(describeAttrValue);
  return found === wanted ? `is ${found} in both, with other contents` : `is ${found}, but ${wanted} was expected`;
}

function attrsDifference(actual: AttrMap, expected: AttrMap): string {
  for (const name of new Set([...Object.keys(actual), ...Object.keys(expected)].sort())) {
    if (name.startsWith('_')) continue;
    if (!Object.hasOwn(expected, name)) return `has the unexpected attr '${name}'`;
    if (!Object.hasOwn(actual, name)) return `lacks the attr '${name}'`;
    const difference = attrDifference(actual[name], expected[name]);
    if (difference) return `has an attr '${name}' that ${difference}`;
  }
  return '';
}

function inputsOf({ input }: NodeDef): string {
  const data = input.filter((name) => !name.startsWith('^')).map((name) => formatTensorName(parseTensorName(name)));
  return JSON.stringify([...data, ...input.filter((name) => name.startsWith('^')).sort()]);
}

function nodeDifference(actual: NodeDef, expected: NodeDef): string {
  if (actual.op !== expected.op) return `has op '${actual.op}', but '${expected.op}' was expected`;
  if (actual.device !== expected.device) return `has device '${actual.device}', but '${expected.device}' was expected`;
  const [found, wanted] = [actual, expected].map(inputsOf);
  if (found !== wanted) return `has inputs ${found}, but ${wanted} were expected`;
  return attrsDifference(actual.attr, expected.attr);
}

/** The first difference between two lists of nodes in any order; empty if there is none. */
export function diffNodes(actual: readonly NodeDef[], expected: readonly NodeDef[]): string {
  const unmatched = new Map(actual.map((node) => [node.name, node]));
  for (const node of expected) {
    const match = unmatched.get(node.name);
    if (!match) return `node '${node.name}' is missing`;
    const difference = nodeDifference(match, node);
    if (difference) return `node '${node.name}' ${difference}`;
    unmatched.delete(node.name);
  }
  const [extra] = unmatched.keys();
  return extra === undefined ? '' : `node '${extra}' is unexpected`;
}

export function isSameFunction(a: FunctionDef, b: FunctionDef): boolean {
  return (
    areEqualMessages('OpDef', a.signature!, b.signature!) &&
    sameMaps(a.attr, b.attr, sameAttrValues) &&
    sameMaps(a.ret, b.ret, Object.is) &&
    sameMaps(a.controlRet, b.controlRet, Object.is) &&
    !diffNodes(a.nodeDef, b.nodeDef)
  );
}

/** Bytes that do not parse are a difference, not a failure. */
function orParseError(compare: () => string): string {
  try {
    return compare();
  } catch (error) {
    if (error instanceof StatusError) return error.message;
    throw error;
  }
}

/**
 * The first difference between two binary GraphDefs, or `''`. The order of nodes and control inputs, attrs that
 * start with `_`, versions and the function library do not count.
 */
export function diffGraphDefs(actual: Uint8Array, expected: Uint8Array): string {
  return orParseError(() =>
    diffNodes(decodeMessage('GraphDef', actual).node, decodeMessage('GraphDef', expected).node),
  );
}

/** How two binary AttrValues differ, or `''`. Tensors compare by content; NaN equals NaN, and 0 differs from -0. */
export function diffAttrValues(actual: Uint8Array, expected: Uint8Array): string {
  return orParseError(() => {
    const difference = attrDifference(decodeMessage('AttrValue', actual), decodeMessage('AttrValue', expected));
    return difference && `the value ${difference}`;
  });
}
