// Dtypes, shapes and tensors, to and from their protobuf messages.
import { arrayClassOf, slotsOf, type DType } from '../core/dtype.js';
import { checkedSize, formatSpec, type PartialShape } from '../core/shape.js';
import { EMPTY_STRING } from '../core/elements.js';
import { invalidArgument, unimplemented } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { concatBytes } from '../core/text.js';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { createMessage } from './codec.js';
import type { TensorProto, TensorShapeProto } from './generated/messages.js';

// prettier-ignore
const DTYPES_BY_NUMBER: readonly (DType | undefined)[] = [
  undefined, 'float32', 'float64', 'int32', 'uint8', 'int16', 'int8', 'string', 'complex64', 'int64', 'bool', 'qint8',
  'quint8', 'qint32', 'bfloat16', 'qint16', 'quint16', 'uint16', 'complex128', 'float16', 'resource', 'variant',
  'uint32', 'uint64',
];
/** A reference type's number is its base type's plus this. */
const REFERENCE_OFFSET = 100;

/** The dtype of a `DataType` number; a reference type gives its base type. */
export function dtypeFromProto(number: number): DType {
  const base = number > REFERENCE_OFFSET ? number - REFERENCE_OFFSET : number;
  const dtype = DTYPES_BY_NUMBER[base];
  if (dtype) return dtype;
  if (base <= 0) throw invalidArgument('a dtype is missing (DT_INVALID)');
  throw unimplemented(`DataType ${base} is not supported (8-bit floats and 4-bit integers are not)`);
}

export const dtypeToProto = (dtype: DType): number => DTYPES_BY_NUMBER.indexOf(dtype);

export function shapeFromProto(proto: TensorShapeProto | undefined): PartialShape {
  if (proto?.unknownRank) return null;
  const shape = proto?.dim.map((dim) => Number(dim.size)) ?? [];
  if (shape.some((size) => size < -1)) throw invalidArgument(`[${shape.join(', ')}] is not a shape`);
  return shape;
}

export function shapeToProto(shape: PartialShape): TensorShapeProto {
  return createMessage(
    'TensorShapeProto',
    shape ? { dim: shape.map((size) => ({ size: BigInt(size) })) } : { unknownRank: true },
  );
}

type ValueField = Exclude<keyof TensorProto & `${string}Val`, 'float8Val'>;

// prettier-ignore
const VALUE_FIELDS: Partial<Record<DType, ValueField>> = {
  float16: 'halfVal', bfloat16: 'halfVal', float32: 'floatVal', float64: 'doubleVal', complex64: 'scomplexVal',
  complex128: 'dcomplexVal', int64: 'int64Val', uint32: 'uint32Val', uint64: 'uint64Val', bool: 'boolVal',
  string: 'stringVal',
};

/** The field in which a `TensorProto` lists values of `dtype`. */
export const valueFieldOf = (dtype: DType): ValueField => VALUE_FIELDS[dtype] ?? 'intVal';

/** Views of one copy take half the heap that a copy of each would. */
function copiesOf(strings: readonly Uint8Array[]): Uint8Array[] {
  const pool = concatBytes(strings);
  let end = 0;
  return strings.map(({ length }) => (length ? pool.subarray(end, (end += length)) : EMPTY_STRING));
}

/** Packed strings are all their lengths, as varints, and then all their bytes. */
function unpackStrings(content: Uint8Array, count: number): Uint8Array[] {
  const reader = new BinaryReader(content);
  const lengths: number[] = [];
  try {
    while (lengths.length < count) lengths.push(reader.uint32());
  } catch {
    throw invalidArgument(`${content.length} bytes do not hold ${count} strings`);
  }
  let end = reader.pos;
  const strings = lengths.map((length) => content.subarray(end, (end += length)));
  if (end !== content.length) throw invalidArgument(`${content.length} bytes do not hold ${count} strings`);
  return strings;
}

export function tensorFromProto(proto: TensorProto): Tensor {
  const dtype = dtypeFromProto(proto.dtype);
  const shape = shapeFromProto(proto.tensorShape);
  if (!shape) throw invalidArgument('a TensorProto needs a known rank');
  const size = checkedSize(shape);
  if (dtype === 'resource' || dtype === 'variant')
    throw unimplemented(`a ${dtype} tensor cannot be read from a TensorProto`);
  const { tensorContent } = proto;
  if (tensorContent.length) {
    return Tensor.fromBytes(dtype, shape, dtype === 'string' ? unpackStrings(tensorContent, size) : tensorContent);
  }
  // A short list repeats its last element; an empty one means zeros.
  const listed = proto[valueFieldOf(dtype)];
  const slots = slotsOf(dtype);
  if (listed.length % slots) throw invalidArgument(`a ${formatSpec({ dtype, shape })} tensor lacks an imaginary part`);
  const tensor = Tensor.allocate(dtype, shape);
  const elements = tensor.elements as unknown[];
  if (!listed.length) return tensor;
  const values = dtype === 'string' ? copiesOf(proto.stringVal.slice(0, size)) : listed;
  for (let i = 0; i < elements.length; i++)
    elements[i] = values[i < values.length ? i : values.length - slots + (i % slots)];
  return tensor;
}

export function tensorToProto(tensor: Tensor): TensorProto {
  const { dtype, shape } = tensor;
  const header = { dtype: dtypeToProto(dtype), tensorShape: shapeToProto(shape) };
  if (dtype === 'string') return createMessage('TensorProto', { ...header, stringVal: tensor.bytes() as Uint8Array[] });
  if (!arrayClassOf(dtype)) throw unimplemented(`a ${dtype} tensor cannot be written to a TensorProto`);
  return createMessage('TensorProto', { ...header, tensorContent: tensor.bytes() as Uint8Array });
}
