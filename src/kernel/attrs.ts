// Checks attr values against their definitions, and puts them in the one form that kernels see.
import { isDType } from '../core/dtype.js';
import { MAX_RANK, type PartialShape } from '../core/shape.js';
import { invalidArgument } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { decodeText } from '../core/text.js';
import { narrowInteger, narrowString } from '../proto/attr-proto.js';
import { attrKindOf, isListAttr, type Attr, type AttrDef, type AttrItem, type FunctionAttr } from '../proto/op-def.js';

const isDimension = (size: unknown): boolean => Number.isSafeInteger(size) && (size as number) >= -1;
const isShape = (item: unknown): item is number[] =>
  Array.isArray(item) && item.length <= MAX_RANK && [...(item as unknown[])].every(isDimension);

/** As a number, the greatest int64 rounds up to 2^63. */
const isInt64 = (item: unknown): boolean =>
  typeof item === 'bigint'
    ? BigInt.asIntN(64, item) === item
    : Number.isInteger(item) && Math.abs(item as number) <= 2 ** 63;

/** Undefined where `item` is not of the attr's kind. */
function canonicalItem(def: AttrDef, item: unknown): AttrItem | undefined {
  switch (attrKindOf(def)) {
    case 'string':
      if (item instanceof Uint8Array) return def.exact ? narrowString(item) : decodeText(item);
      return typeof item === 'string' ? item : undefined;
    case 'int':
      if (!isInt64(item)) return undefined;
      return typeof item === 'bigint' && def.exact ? narrowInteger(item) : Number(item);
    case 'float':
      return typeof item === 'number' || typeof item === 'bigint' ? Math.fround(Number(item)) : undefined;
    case 'bool':
      return typeof item === 'boolean' ? item : undefined;
    case 'type':
      return isDType(item) ? item : undefined;
    case 'shape':
      if (item === null) return null;
      return isShape(item) ? [...item] : undefined;
    case 'tensor':
      return item instanceof Tensor ? item : undefined;
    case 'func': {
      const { name, attrs = {} } = (typeof item === 'string' ? { name: item } : (item ?? {})) as Partial<FunctionAttr>;
      return typeof item !== 'function' && typeof name === 'string' && attrs ? { name, attrs } : undefined;
    }
  }
}

function describe(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(describe).join(', ')}]`;
  if (typeof value === 'string') return `'${value}'`;
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}

export function canonicalAttr(def: AttrDef, value: unknown): Attr {
  const refuse = (wanted: string): never => {
    throw invalidArgument(`attr '${def.name}' must be ${wanted}, but is ${describe(value)}`);
  };
  const check = (given: unknown): AttrItem => {
    const item = canonicalItem(def, given);
    if (item === undefined) return refuse(`of type ${def.type}`);
    if (def.allowed && !def.allowed.includes(item as string)) refuse(`one of ${def.allowed.join(', ')}`);
    return item;
  };
  if (!isListAttr(def)) {
    const item = check(value);
    return def.minimum !== undefined && (item as number) < def.minimum ? refuse(`at least ${def.minimum}`) : item;
  }
  if (!Array.isArray(value)) return refuse(`of type ${def.type}`);
  return value.length < (def.minimum ?? 0)
    ? refuse(`a list of at least ${def.minimum}`)
    : [...(value as unknown[])].map(check);
}

/** A copy of a partial shape that a caller wrote. */
export const checkedShape = (shape: unknown): PartialShape =>
  canonicalAttr({ name: 'shape', type: 'shape' }, shape) as PartialShape;
