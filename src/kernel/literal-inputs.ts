// Gives each literal among an op's inputs the dtype that its place demands.
import { isDType, isInteger, type DType } from '../core/dtype.js';
import { defaultDTypeOf, fixedDTypeOf } from '../core/literal.js';
import { Tensor } from '../core/tensor.js';
import type { ArgDef, AttrDef, OpDef } from '../proto/op-def.js';
import { ResourceHandle } from './resources.js';

/** One of an op's flat inputs: its argument, and its position in that argument's list. */
export interface Place {
  readonly arg: ArgDef;
  readonly index: number;
}

/** The places of `count` flat inputs, of which argument `i` takes `lengths[i]`. Inputs past the last have none. */
export function placesOf(def: OpDef, lengths: readonly number[], count: number): Place[] {
  const places: Place[] = [];
  def.inputs.forEach((arg, i) => {
    for (let index = 0; index < lengths[i] && places.length < count; index++) places.push({ arg, index });
  });
  return places;
}

const isWhole = (value: unknown): boolean =>
  Array.isArray(value) ? value.every(isWhole) : typeof value !== 'number' || Number.isInteger(value);

/** For a type attr whose inputs are all literals. Plain numbers take its default, as an axis or a shape must. */
function dtypeOfLiterals(attr: AttrDef, literals: readonly unknown[]): DType {
  const isAllowed = (dtype: DType): boolean => attr.allowed?.includes(dtype) ?? true;
  const natural = literals.map(defaultDTypeOf).find((dtype) => dtype !== 'float32');
  if (natural && isAllowed(natural)) return natural;
  const preferred = attr.default as DType | undefined;
  const fits = preferred && preferred !== 'bool' && preferred !== 'string';
  if (fits && (!isInteger(preferred) || literals.every(isWhole))) return preferred;
  return (['float32', 'int32'] as const).find(isAllowed) ?? (attr.allowed![0] as DType);
}

/** The dtype that a variable's handle was declared with. */
function declaredDTypeOf(input: unknown): DType | undefined {
  const handle = input instanceof Tensor && Array.isArray(input.storage) ? input.storage[0] : undefined;
  return handle instanceof ResourceHandle && handle.kind === 'variable' ? handle.specs[0]?.dtype : undefined;
}

/**
 * The dtype that each input's place demands: that of its argument, of an attr, or of the other operands. Undefined where
 * any dtype will do. `dtypeOf` gives the dtype of an input that has one already.
 */
export function demandedDTypes(
  def: OpDef,
  places: readonly Place[],
  inputs: readonly unknown[],
  attrs: Readonly<Record<string, unknown>>,
  dtypeOf: (input: unknown) => DType | undefined,
): (DType | undefined)[] {
  const shared = new Map<string, DType>();
  const infer = (name: string): DType => {
    const operands = inputs.filter((_, i) => places[i]?.arg.typeAttr === name);
    const attr = def.attrs.find((candidate) => candidate.name === name)!;
    const given = attrs[name];
    if (isDType(given)) return given;
    const fixed = operands.map(dtypeOf).find(Boolean) ?? operands.map(fixedDTypeOf).find(Boolean);
    return fixed ?? heldDType(name) ?? dtypeOfLiterals(attr, operands);
  };
  // Ops on a variable take it first, and have one of two names for the dtype of its values.
  const heldDType = (name: string): DType | undefined => {
    if (def.inputs[0].type !== 'resource' || (name !== 'dtype' && name !== 'T')) return undefined;
    const dtype = dtypeOf(inputs[0]);
    return dtype === 'resource' ? declaredDTypeOf(inputs[0]) : dtype;
  };
  return places.map(({ arg: { type, typeAttr, typeListAttr }, index }) => {
    if (typeListAttr) return [(attrs[typeListAttr] as unknown[] | undefined)?.[index]].find(isDType);
    if (type) return type;
    if (!shared.has(typeAttr!)) shared.set(typeAttr!, infer(typeAttr!));
    return shared.get(typeAttr!);
  });
}
