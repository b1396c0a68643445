// Python's nested arguments and results, as a SavedModel records them, and sparse and ragged values as their parts.
import type { DType } from '../core/dtype.js';
import { recordOf, sortedEntries } from '../core/records.js';
import { formatSpec, MAX_RANK, range, type PartialShape, type TensorSpec } from '../core/shape.js';
import { unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { narrowInteger } from '../proto/attr-proto.js';
import type { StructuredValue, TypeSpecProto } from '../proto/generated/messages.js';
import { dtypeFromProto, shapeFromProto } from '../proto/tensor-proto.js';

export type Constant = number | bigint | string | boolean | null | PartialShape;

export type Structure =
  | { readonly kind: 'tensor'; readonly spec: TensorSpec }
  | { readonly kind: 'constant'; readonly value: Constant }
  | { readonly kind: 'list'; readonly items: readonly Structure[] }
  /** Fields are in the order in which TensorFlow flattens them. `composite` marks a sparse or ragged value. */
  | { readonly kind: 'record'; readonly fields: ReadonlyMap<string, Structure>; readonly composite?: boolean };

const [SPARSE_SPEC, RAGGED_SPEC] = [1, 3];

const SPARSE_PARTS = ['indices', 'values', 'dense_shape'] as const;

export function sparseParts(dtype: DType, shape: PartialShape): [string, TensorSpec][] {
  const rank = shape?.length ?? -1;
  const specs: TensorSpec[] = [
    { dtype: 'int64', shape: [-1, rank] },
    { dtype, shape: [-1] },
    { dtype: 'int64', shape: [rank] },
  ];
  return specs.map((spec, i) => [SPARSE_PARTS[i], spec]);
}

/** The tensors that a sparse or ragged value is made of; undefined for other composite values. */
export function partsOf({ typeSpecClass, typeState }: TypeSpecProto): [string, TensorSpec][] | undefined {
  if (typeSpecClass !== SPARSE_SPEC && typeSpecClass !== RAGGED_SPEC) return undefined;
  const state = typeState?.kind.case === 'tupleValue' ? typeState.kind.value.values.map(({ kind }) => kind) : [];
  const [shapeState, dtypeState, rankState, splitsState] = state;
  if (shapeState?.case !== 'tensorShapeValue' || dtypeState?.case !== 'tensorDtypeValue') return undefined;
  const [shape, dtype] = [shapeFromProto(shapeState.value), dtypeFromProto(dtypeState.value)];
  if (typeSpecClass === SPARSE_SPEC) return sparseParts(dtype, shape);
  if (rankState?.case !== 'int64Value' || splitsState?.case !== 'tensorDtypeValue') return undefined;
  const raggedRank = Number(rankState.value);
  if (raggedRank < 1 || raggedRank > MAX_RANK) return undefined;
  const splits = { dtype: dtypeFromProto(splitsState.value), shape: [-1] };
  return [
    ['values', { dtype, shape: shape && [-1, ...shape.slice(raggedRank + 1)] }],
    ...range(raggedRank).map((level): [string, TensorSpec] => [`row_splits_${level}`, splits]),
  ];
}

export function structureOf(proto: StructuredValue | undefined): Structure {
  const kind = proto?.kind;
  const constant = (value: Constant): Structure => ({ kind: 'constant', value });
  const record = (entries: readonly (readonly [string, StructuredValue | undefined])[]): Structure => ({
    kind: 'record',
    fields: new Map(entries.map(([key, value]) => [key, structureOf(value)])),
  });
  switch (kind?.case) {
    case undefined:
    case 'noneValue':
      return constant(null);
    case 'int64Value':
      return constant(narrowInteger(kind.value));
    case 'float64Value':
    case 'stringValue':
    case 'boolValue':
      return constant(kind.value);
    case 'tensorShapeValue':
      return constant(shapeFromProto(kind.value));
    case 'tensorDtypeValue':
      return constant(dtypeFromProto(kind.value));
    case 'tensorSpecValue':
    case 'boundedTensorSpecValue':
      return {
        kind: 'tensor',
        spec: { dtype: dtypeFromProto(kind.value.dtype), shape: shapeFromProto(kind.value.shape) },
      };
    case 'listValue':
    case 'tupleValue':
      return { kind: 'list', items: kind.value.values.map(structureOf) };
    case 'dictValue':
      return record(sortedEntries(kind.value.fields));
    case 'namedTupleValue':
      return record(kind.value.values.map(({ key, value }) => [key, value]));
    case 'typeSpecValue': {
      const parts = partsOf(kind.value);
      if (!parts) throw unimplemented(`a value of type ${kind.value.typeSpecClassName} cannot be passed or returned`);
      return {
        kind: 'record',
        composite: true,
        fields: new Map(parts.map(([name, spec]) => [name, { kind: 'tensor', spec }])),
      };
    }
    default:
      throw unimplemented('a tensor constant cannot be part of a signature');
  }
}

export interface Leaf {
  readonly spec: TensorSpec;
  /** Its name within a sparse or ragged value, and its place among those parts. */
  readonly part?: { readonly name: string; readonly index: number };
}

/** The tensors of a structure, in the order of a function's flat arguments or results. */
export function leavesOf(structure: Structure): Leaf[] {
  if (structure.kind === 'constant') return [];
  if (structure.kind === 'tensor') return [{ spec: structure.spec }];
  if (structure.kind === 'list') return structure.items.flatMap(leavesOf);
  return [...structure.fields].flatMap(([name, field], index) =>
    leavesOf(field).map((leaf) => (structure.composite ? { ...leaf, part: { name, index } } : leaf)),
  );
}

/** Puts tensors, taken from the front of `flat`, into the places that a structure has for them. */
export function pack(structure: Structure, flat: Tensor[]): unknown {
  switch (structure.kind) {
    case 'tensor':
      return flat.shift();
    case 'constant':
      return structure.value;
    case 'list':
      return structure.items.map((item) => pack(item, flat));
    case 'record':
      return recordOf([...structure.fields].map(([key, field]) => [key, pack(field, flat)]));
  }
}

export function formatStructure(structure: Structure): string {
  switch (structure.kind) {
    case 'tensor':
      return formatSpec(structure.spec);
    case 'constant':
      return typeof structure.value === 'string' || Array.isArray(structure.value)
        ? JSON.stringify(structure.value)
        : String(structure.value);
    case 'list':
      return `[${structure.items.map(formatStructure).join(', ')}]`;
    case 'record':
      return `{ ${[...structure.fields].map(([key, field]) => `${key}: ${formatStructure(field)}`).join(', ')} }`;
  }
}
