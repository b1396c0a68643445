// Reads a signature that is written as for TensorFlow's REGISTER_OP.
import { DTYPES, isComplex, isDType, isFloat, isInteger, kindOf, type DType } from '../core/dtype.js';
import { invalidArgument, locate } from '../core/status.js';
import { ATTR_FIELDS, attrFromProto } from '../proto/attr-proto.js';
import { parseText } from '../proto/codec.js';
import { attrKindOf, isListAttr, type ArgDef, type AttrDef, type AttrKind, type OpDef } from '../proto/op-def.js';
import { canonicalAttr } from './attrs.js';

export interface OpSignature {
  /** Such as `'x: T'`, `'values: N * float'` or `'ref: Ref(T)'`. */
  readonly inputs?: readonly string[];
  readonly outputs?: readonly string[];
  /** Such as `'T: {float, double} = DT_FLOAT'`, `'N: int >= 2'` or `"mode: {'sum', 'mean'} = 'sum'"`. */
  readonly attrs?: readonly string[];
  /** Whether two calls with the same inputs may differ, or a call has effects. Resources and references imply it. */
  readonly stateful?: boolean;
}

const C_NAMES = new Map<string, DType>([
  ['half', 'float16'],
  ['float', 'float32'],
  ['double', 'float64'],
]);

const dtypeNamed = (name: string): DType | undefined => C_NAMES.get(name) ?? (isDType(name) ? name : undefined);
const isReal = (dtype: DType): boolean => isFloat(dtype) || isInteger(dtype);
const isQuantized = (dtype: DType): boolean => kindOf(dtype) === 'quantized';

const DTYPE_GROUPS = new Map([
  ['realnumbertype', DTYPES.filter(isReal)],
  ['quantizedtype', DTYPES.filter(isQuantized)],
  ['numbertype', DTYPES.filter((dtype) => isReal(dtype) || isComplex(dtype) || isQuantized(dtype))],
]);

function dtypesNamed(word: string): DType[] {
  const dtype = dtypeNamed(word);
  const dtypes = dtype ? [dtype] : DTYPE_GROUPS.get(word.replace('numeric', 'number'));
  if (!dtypes) throw invalidArgument(`'${word}' is not a type`);
  return dtypes;
}

const parseValue = (text: string): unknown => attrFromProto(parseText('AttrValue', text));

/** A kind, a group of dtypes, or a set of dtypes or strings in braces. */
function parseAttrType(text: string): { kind: AttrKind; allowed?: string[] } {
  if (Object.hasOwn(ATTR_FIELDS, text)) return { kind: text as AttrKind };
  if (!text.startsWith('{')) {
    if (dtypeNamed(text)) throw invalidArgument(`an attr that must be that dtype is written '{${text}}'`);
    return { kind: 'type', allowed: dtypesNamed(text) };
  }
  const members = text.slice(1, -1).trim().replace(/,$/, '');
  if (/^['"]/.test(members)) return { kind: 'string', allowed: parseValue(`list { s: [${members}] }`) as string[] };
  return { kind: 'type', allowed: members.split(',').flatMap((word) => dtypesNamed(word.trim())) };
}

const ITEM = String.raw`\w+|\{(?:'[^']*'|"[^"]*"|[^}'"])*\}`;
const ATTR = new RegExp(
  String.raw`^([a-zA-Z]\w*)\s*:\s*(?:list\s*\(\s*(${ITEM})\s*\)|(${ITEM}))\s*(?:>=\s*(-?\d+))?\s*(?:=(.*))?$`,
  's',
);

function parseAttr(text: string): AttrDef {
  const [, name, listed, single, minimum, fallback] = ATTR.exec(text) ?? [];
  if (!name) throw invalidArgument("expected 'name: type', and then perhaps '>= minimum' and '= default'");
  const { kind, allowed } = parseAttrType(listed ?? single);
  if (minimum && !listed && kind !== 'int') throw invalidArgument('only an int or a list can have a minimum');
  const def: AttrDef = {
    name,
    type: listed ? `list(${kind})` : kind,
    allowed,
    minimum: minimum ? Number(minimum) : undefined,
    exact: true,
  };
  if (fallback === undefined) return def;
  const field = `${ATTR_FIELDS[kind]}: ${fallback}`;
  return { ...def, default: canonicalAttr(def, parseValue(listed ? `list { ${field} }` : field)) };
}

const TYPES = String.raw`(?:(\w+)\s*\*\s*)?(\w+)`;
const ARG = new RegExp(String.raw`^([a-z][a-z0-9_]*)\s*:\s*(?:(Ref)\s*\(\s*${TYPES}\s*\)|${TYPES})$`);

function parseArg(text: string, attrs: readonly AttrDef[]): ArgDef {
  const [, name, ref, ...parts] = ARG.exec(text) ?? [];
  if (!name)
    throw invalidArgument("expected 'name: type', 'name: N * type' or 'name: Ref(type)', with a lower-case name");
  const [numberAttr, typeName] = ref ? parts : parts.slice(2);
  const attrNamed = (wanted: string): AttrDef | undefined => attrs.find((attr) => attr.name === wanted);
  if (numberAttr && attrNamed(numberAttr)?.type !== 'int') throw invalidArgument(`'${numberAttr}' is not an int attr`);
  const arg = { name, numberAttr, isRef: ref ? true : undefined };
  const [type, attr] = [dtypeNamed(typeName), attrNamed(typeName)];
  if (type) return { ...arg, type };
  if (!attr || attrKindOf(attr) !== 'type') throw invalidArgument(`'${typeName}' is neither a dtype nor a type attr`);
  if (!isListAttr(attr)) return { ...arg, typeAttr: typeName };
  if (numberAttr) throw invalidArgument(`'${typeName}' is a list already, and takes no length`);
  return { ...arg, typeListAttr: typeName };
}

function parseAll<T>(what: string, texts: readonly string[] = [], parse: (text: string) => T): T[] {
  if (!Array.isArray(texts) || texts.some((text) => typeof text !== 'string')) {
    throw invalidArgument(`${what}s must be an array of strings`);
  }
  return texts.map((text: string) => {
    try {
      return parse(text.trim());
    } catch (error) {
      throw locate(error, `${what} '${text}'`, 'INVALID_ARGUMENT');
    }
  });
}

export function parseOpDef(name: string, signature: OpSignature): OpDef {
  if (!/^_?[A-Z]\w*(>[A-Z]\w*)*$/.test(name)) {
    throw invalidArgument("an op's name starts with a capital, as in 'Twice' or 'Addons>Twice'");
  }
  const attrs = parseAll('attr', signature.attrs, parseAttr);
  const inputs = parseAll('input', signature.inputs, (text) => parseArg(text, attrs));
  const outputs = parseAll('output', signature.outputs, (text) => parseArg(text, attrs));
  const args = [...inputs, ...outputs];
  const repeated = [...attrs, ...args].map((part) => part.name).find((part, i, names) => names.indexOf(part) < i);
  if (repeated) throw invalidArgument(`the name '${repeated}' is used twice`);
  // A list of tensors has at least one, unless its attr says otherwise.
  const isLength = ({ name }: AttrDef): boolean => args.some((arg) => (arg.numberAttr ?? arg.typeListAttr) === name);
  if (attrs.some((attr) => isLength(attr) && (attr.minimum ?? 0) < 0)) {
    throw invalidArgument("a list's length cannot have a negative minimum");
  }
  return {
    name,
    inputs,
    outputs,
    attrs: attrs.map((attr) => (isLength(attr) ? { ...attr, minimum: attr.minimum ?? 1 } : attr)),
    stateful: signature.stateful || args.some((arg) => arg.isRef || arg.type === 'resource'),
  };
}
