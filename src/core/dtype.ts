/** The value of a `resource` or `variant` element. */
export interface Opaque {
  /** A few words for debug strings and errors. */
  describe(): string;
  /**
   * The bytes that stand for this value outside the runtime, where there are any.
   * @internal
   */
  serialize?(): Uint8Array;
}

/** How each dtype is stored. Half types hold their bits; complex types interleave their two parts. */
export interface ElementsByDType {
  float16: Uint16Array;
  bfloat16: Uint16Array;
  float32: Float32Array;
  float64: Float64Array;
  complex64: Float32Array;
  complex128: Float64Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  qint8: Int8Array;
  qint16: Int16Array;
  qint32: Int32Array;
  quint8: Uint8Array;
  quint16: Uint16Array;
  bool: Uint8Array;
  string: Uint8Array[];
  resource: Opaque[];
  variant: Opaque[];
}

// Spelt out, since `keyof` would put a name that users cannot import into their hovers and declarations.
/** Element types, named as in Python. */
export type DType =
  | 'float16'
  | 'bfloat16'
  | 'float32'
  | 'float64'
  | 'complex64'
  | 'complex128'
  | 'int8'
  | 'int16'
  | 'int32'
  | 'int64'
  | 'uint8'
  | 'uint16'
  | 'uint32'
  | 'uint64'
  | 'qint8'
  | 'qint16'
  | 'qint32'
  | 'quint8'
  | 'quint16'
  | 'bool'
  | 'string'
  | 'resource'
  | 'variant';
export type HalfDType = 'float16' | 'bfloat16';
export type Elements<D extends DType = DType> = ElementsByDType[D];
export type BigIntArray = BigInt64Array | BigUint64Array;
export type FloatArray = Float32Array | Float64Array;
export type TypedArray = Exclude<Elements, unknown[]>;
export type NumberArray = Exclude<TypedArray, BigIntArray>;

export type DTypeKind = 'float' | 'complex' | 'int' | 'uint' | 'quantized' | 'bool' | 'string' | 'opaque';

export interface TypedArrayClass {
  new (length: number): TypedArray;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
}

const TRAITS: Readonly<Record<DType, readonly [DTypeKind, TypedArrayClass?]>> = {
  float16: ['float', Uint16Array],
  bfloat16: ['float', Uint16Array],
  float32: ['float', Float32Array],
  float64: ['float', Float64Array],
  complex64: ['complex', Float32Array],
  complex128: ['complex', Float64Array],
  int8: ['int', Int8Array],
  int16: ['int', Int16Array],
  int32: ['int', Int32Array],
  int64: ['int', BigInt64Array],
  uint8: ['uint', Uint8Array],
  uint16: ['uint', Uint16Array],
  uint32: ['uint', Uint32Array],
  uint64: ['uint', BigUint64Array],
  qint8: ['quantized', Int8Array],
  qint16: ['quantized', Int16Array],
  qint32: ['quantized', Int32Array],
  quint8: ['quantized', Uint8Array],
  quint16: ['quantized', Uint16Array],
  bool: ['bool', Uint8Array],
  string: ['string'],
  resource: ['opaque'],
  variant: ['opaque'],
};

export const DTYPES = Object.keys(TRAITS) as readonly DType[];

export const isDType = (name: unknown): name is DType => typeof name === 'string' && Object.hasOwn(TRAITS, name);
export const kindOf = (dtype: DType): DTypeKind => TRAITS[dtype][0];
export const isFloat = (dtype: DType): boolean => kindOf(dtype) === 'float';
export const isInteger = (dtype: DType): boolean => kindOf(dtype) === 'int' || kindOf(dtype) === 'uint';
export const isComplex = (dtype: DType): boolean => dtype === 'complex64' || dtype === 'complex128';
export const isHalf = (dtype: DType): dtype is HalfDType => dtype === 'float16' || dtype === 'bfloat16';
export const isBigInt = (dtype: DType): boolean => dtype === 'int64' || dtype === 'uint64';

/** The typed array that stores `dtype`; undefined for strings, resources and variants. */
export const arrayClassOf = (dtype: DType): TypedArrayClass | undefined => TRAITS[dtype][1];

/** How many array slots one element takes. */
export const slotsOf = (dtype: DType): 1 | 2 => (isComplex(dtype) ? 2 : 1);

/** Bytes in one element; 0 where that varies. */
export const byteWidthOf = (dtype: DType): number => (arrayClassOf(dtype)?.BYTES_PER_ELEMENT ?? 0) * slotsOf(dtype);

/** The greatest finite value of each float dtype. */
export const GREATEST_FINITE: Partial<Record<DType, number>> = {
  float16: 65504,
  bfloat16: (2 - 2 ** -7) * 2 ** 127,
  float32: (2 - 2 ** -23) * 2 ** 127,
  float64: Number.MAX_VALUE,
};

/** The least and greatest value of an integer or quantized dtype. */
export function integerRange(dtype: DType): readonly [bigint, bigint] {
  const count = 1n << BigInt(8 * byteWidthOf(dtype));
  return dtype.includes('uint') ? [0n, count - 1n] : [-count / 2n, count / 2n - 1n];
}
