// Applies an op's signature to one use of it: its attrs, and the dtypes of its flat inputs and outputs.
import type { DType } from '../core/dtype.js';
import { chargeHeap } from '../core/meter.js';
import { ownValue } from '../core/records.js';
import { invalidArgument } from '../core/status.js';
import type { ArgDef, Attr, Attrs, OpDef } from '../proto/op-def.js';
import { canonicalAttr } from './attrs.js';

/** One tensor of an op's flat inputs or outputs. */
export interface Port {
  readonly arg: ArgDef;
  readonly dtype: DType;
}

/** More tensors in one list than any real graph has; it keeps a bad attr from exhausting memory. */
const MAX_LIST_LENGTH = 2 ** 20;

function knownLength(arg: ArgDef, attrs: Readonly<Record<string, unknown>>): number | undefined {
  if (arg.numberAttr) return attrs[arg.numberAttr] as number | undefined;
  return arg.typeListAttr ? (attrs[arg.typeListAttr] as unknown[] | undefined)?.length : 1;
}

/** How many tensors an argument stands for. */
export const lengthOf = (arg: ArgDef, attrs: Attrs): number => knownLength(arg, attrs)!;

export function portsOf(args: readonly ArgDef[], attrs: Attrs): Port[] {
  const ports: Port[] = [];
  for (const arg of args) {
    const length = lengthOf(arg, attrs);
    if (length > MAX_LIST_LENGTH) throw invalidArgument(`'${arg.name}' cannot be a list of ${length} tensors`);
    if (length > 1) chargeHeap(length, 'object');
    for (let i = 0; i < length; i++) {
      const dtype = arg.typeListAttr
        ? (attrs[arg.typeListAttr] as DType[])[i]
        : (arg.type ?? (attrs[arg.typeAttr!] as DType));
      ports.push({ arg, dtype });
    }
  }
  // An array that grew has room to spare, and a large graph holds many.
  return ports.slice();
}

/** How many of `count` flat inputs each argument takes. */
export function inputLengths(def: OpDef, attrs: Readonly<Record<string, unknown>>, count: number): number[] {
  const lengths = def.inputs.map((arg) => knownLength(arg, attrs));
  const open = def.inputs.filter((_, i) => lengths[i] === undefined).map((arg) => arg.numberAttr ?? arg.typeListAttr);
  if (new Set(open).size > 1) throw invalidArgument(`the inputs are several lists: give the attrs ${open.join(', ')}`);
  const spare = count - lengths.reduce((sum: number, length) => sum + (length ?? 0), 0);
  return lengths.map((length) => length ?? Math.max(0, Math.floor(spare / open.length)));
}

/** Sets the type and length attrs that the inputs imply and the caller left out. */
function inferAttrs(def: OpDef, attrs: Record<string, Attr>, inputTypes: readonly DType[]): void {
  const lengths = inputLengths(def, attrs, inputTypes.length);
  const set = (name: string, value: unknown): void => {
    attrs[name] ??= canonicalAttr(
      def.attrs.find((attr) => attr.name === name)!,
      value,
    );
  };
  let at = 0;
  def.inputs.forEach((arg, i) => {
    const length = lengths[i];
    if (arg.numberAttr) set(arg.numberAttr, length);
    if (arg.typeListAttr) set(arg.typeListAttr, inputTypes.slice(at, at + length));
    if (arg.typeAttr && length) {
      if (at >= inputTypes.length) throw invalidArgument(`input '${arg.name}' is missing`);
      set(arg.typeAttr, inputTypes[at]);
    }
    at += length;
  });
}

/**
 * Every attr of `def`, checked: those given, then those that `inputTypes` imply, then defaults. Names that `def`
 * lacks are dropped.
 */
export function completeAttrs(
  def: OpDef,
  given: Readonly<Record<string, unknown>>,
  inputTypes?: readonly DType[],
): Attrs {
  const attrs = Object.create(null) as Record<string, Attr>;
  for (const attr of def.attrs) {
    const value = ownValue(given, attr.name);
    if (value !== undefined) attrs[attr.name] = canonicalAttr(attr, value);
  }
  if (inputTypes) inferAttrs(def, attrs, inputTypes);
  for (const attr of def.attrs) {
    if (attrs[attr.name] !== undefined) continue;
    if (attr.default === undefined) throw invalidArgument(`attr '${attr.name}' (${attr.type}) is missing`);
    attrs[attr.name] = attr.default;
  }
  return attrs;
}

/** Refuses misspelt attrs, where a person wrote them. */
export function checkAttrNames(def: OpDef, given: Readonly<Record<string, unknown>>): void {
  for (const name of Object.keys(given)) {
    if (name.startsWith('_') || def.attrs.some((attr) => attr.name === name)) continue;
    throw invalidArgument(
      `there is no attr '${name}'; the attrs are: ${def.attrs.map((attr) => attr.name).join(', ') || 'none'}`,
    );
  }
}

export function checkInputTypes(ports: readonly Port[], inputTypes: readonly DType[]): void {
  if (ports.length !== inputTypes.length)
    throw invalidArgument(`expected ${ports.length} inputs, but got ${inputTypes.length}`);
  for (let i = 0; i < ports.length; i++) {
    if (ports[i].dtype !== inputTypes[i]) {
      throw invalidArgument(`input ${i} ('${ports[i].arg.name}') must be ${ports[i].dtype}, but is ${inputTypes[i]}`);
    }
  }
}
