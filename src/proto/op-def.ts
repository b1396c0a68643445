import { base64Decode } from '@bufbuild/protobuf/wire';
import type { DType } from '../core/dtype.js';
import type { PartialShape } from '../core/shape.js';
import type { Tensor } from '../core/tensor.js';
import { decodeMessage } from './codec.js';
import { OP_PARTS, OP_TABLE } from './generated/op-table.js';
import { tensorFromProto } from './tensor-proto.js';

/** A function of the graph's library, with the attrs to instantiate it with. */
export interface FunctionAttr {
  readonly name: string;
  readonly attrs: Attrs;
}

export type AttrItem = number | bigint | boolean | string | Uint8Array | PartialShape | Tensor | FunctionAttr;
export type Attr = AttrItem | readonly AttrItem[];
export type Attrs = Readonly<Record<string, Attr>>;

export type AttrKind = 'string' | 'int' | 'float' | 'bool' | 'type' | 'shape' | 'tensor' | 'func';

export interface AttrDef {
  readonly name: string;
  readonly type: AttrKind | `list(${AttrKind})`;
  readonly default?: Attr;
  /** The strings or dtypes that it may be. */
  readonly allowed?: readonly string[];
  /** The least value of an int, or the least length of a list. */
  readonly minimum?: number;
  /** Integers past 2^53 stay bigints, and strings that are not UTF-8 stay bytes. */
  readonly exact?: boolean;
}

export interface ArgDef {
  readonly name: string;
  readonly type?: DType;
  readonly typeAttr?: string;
  readonly numberAttr?: string;
  readonly typeListAttr?: string;
  readonly isRef?: boolean;
}

/** An op's signature. */
export interface OpDef {
  readonly name: string;
  readonly inputs: readonly ArgDef[];
  readonly outputs: readonly ArgDef[];
  readonly attrs: readonly AttrDef[];
  readonly stateful?: boolean;
}

export const isListAttr = (def: AttrDef): boolean => def.type.startsWith('list(');
export const attrKindOf = (def: AttrDef): AttrKind => (isListAttr(def) ? def.type.slice(5, -1) : def.type) as AttrKind;

/** JSON has no tensors and no infinities: the table holds those as strings. */
function reviveDefault(def: AttrDef): AttrDef {
  const kind = attrKindOf(def);
  if (def.default === undefined || (kind !== 'float' && kind !== 'tensor')) return def;
  const revive = (item: unknown): AttrItem =>
    kind === 'float' ? Number(item) : tensorFromProto(decodeMessage('TensorProto', base64Decode(item as string)));
  return { ...def, default: Array.isArray(def.default) ? def.default.map(revive) : revive(def.default) };
}

let lines: ReadonlyMap<string, string> | undefined;
let parts: readonly string[] | undefined;

/** Each op's line of the table, by its name. */
export function tableLines(): ReadonlyMap<string, string> {
  return (lines ??= new Map(OP_TABLE.split('\n').map((line) => [line.slice(0, line.indexOf(' ')), line])));
}

function partsAt<Part>(numbers: string): Part[] {
  const all = (parts ??= OP_PARTS.split('\n'));
  const nameStart = (line: string): number => line.lastIndexOf('}') + 1;
  return (numbers ? numbers.split(',') : []).map((number) => {
    const own = parseInt(number, 36);
    let described = own;
    while (all[described][0] !== '{') described--;
    const json = all[described].slice(0, nameStart(all[described]));
    return { name: all[own].slice(nameStart(all[own])), ...JSON.parse(json) } as Part;
  });
}

/** The table's own form of a signature, which is plain JSON. */
export function parseTableLine(line: string): OpDef {
  const [name, inputs, outputs, attrs, stateful] = line.split(' ');
  const def: OpDef = { name, inputs: partsAt(inputs), outputs: partsAt(outputs), attrs: partsAt(attrs) };
  return stateful ? { ...def, stateful: true } : def;
}

const parsed = new Map<string, OpDef>();

/** The signature of one of TensorFlow's own ops, whether or not Millrace implements it. */
export function builtInOpDef(name: string): OpDef | undefined {
  if (!parsed.has(name) && hasBuiltInOp(name)) {
    const def = parseTableLine(tableLines().get(name)!);
    parsed.set(name, { ...def, attrs: def.attrs.map(reviveDefault) });
  }
  return parsed.get(name);
}

/** As `builtInOpDef`, without the cost of parsing the signature. */
export const hasBuiltInOp = (name: string): boolean => tableLines().has(name);
