// Tensors to and from DLPack, the format in which array libraries lend each other memory.
import { byteWidthOf, DTYPES, kindOf, type DType, type DTypeKind, type TypedArray } from '../../core/dtype.js';
import { bytesOf } from '../../core/elements.js';
import { checkedSize, formatShape, stridesOf } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { Lender, readManagedTensor, type DLLayout, type DLDataType, type ForeignTensor } from './managed-tensor.js';

/** A DLPack tensor in JavaScript. Whoever takes it calls `deleter`, once. */
export interface DLPackTensor extends DLLayout {
  readonly data: ArrayBufferLike | ArrayBufferView;
  readonly byteOffset?: number;
  deleter?(): void;
}

/** A tensor's own memory, on loan. It must not be written to. */
export interface DLPackExport extends DLPackTensor {
  readonly data: ArrayBufferLike;
  readonly byteOffset: number;
  readonly strides: readonly number[];
  deleter(): void;
  /** Of a `DLManagedTensor` for C. Once this has been read, the memory stays until either deleter is called. */
  readonly address: bigint;
}

const TYPE_CODES: Partial<Record<DTypeKind, number>> = { int: 0, uint: 1, float: 2, complex: 5, bool: 6 };
const BFLOAT_CODE = 4;

/** By deleter, which a copy of the object shares. */
const lenders = new WeakMap<object, Lender>();
const consumed = new WeakSet<object>();

function dataTypeOf(dtype: DType): DLDataType | undefined {
  const code = dtype === 'bfloat16' ? BFLOAT_CODE : TYPE_CODES[kindOf(dtype)];
  return code === undefined ? undefined : { code, bits: 8 * byteWidthOf(dtype), lanes: 1 };
}

function dtypeOf(given: DLDataType): DType {
  const { code, bits, lanes } = given ?? {};
  const dtype = DTYPES.find((name) => {
    const type = dataTypeOf(name);
    return type && type.code === code && type.bits === bits && type.lanes === lanes;
  });
  if (!dtype) throw invalidArgument(`no dtype has DLPack's code ${code} with ${bits} bits and ${lanes} lanes`);
  return dtype;
}

/** Lends a host tensor's memory, without a copy. */
export function toDLPack(tensor: Tensor): DLPackExport {
  if (!(tensor instanceof Tensor)) throw invalidArgument('toDLPack takes a tensor');
  const dtype = dataTypeOf(tensor.dtype);
  if (!dtype) throw invalidArgument(`DLPack has no type for ${tensor.dtype}`);
  const bytes = bytesOf(tensor.elements as TypedArray);
  const describe = (): DLLayout & { strides: number[] } => ({
    dtype: { ...dtype },
    shape: [...tensor.shape],
    strides: stridesOf(tensor.shape),
  });
  const lender = new Lender(describe(), bytes);
  const deleter = (): void => lender.release();
  lenders.set(deleter, lender);
  const exported: Omit<DLPackExport, 'address'> = {
    data: bytes.buffer,
    byteOffset: bytes.byteOffset,
    ...describe(),
    deleter,
  };
  // Not enumerable, so that copying or printing the object does not pin the memory.
  return Object.defineProperty(exported, 'address', { get: () => lender.address }) as DLPackExport;
}

function borrow(source: DLPackTensor): ForeignTensor {
  const { data, byteOffset = 0, dtype, shape, strides, deleter } = source ?? {};
  const isBuffer = /^\[object (Shared)?ArrayBuffer]$/.test(Object.prototype.toString.call(data));
  if (!isBuffer && !ArrayBuffer.isView(data)) {
    throw invalidArgument('fromDLPack takes { data, dtype, shape } with a buffer for data, or a bigint address');
  }
  if (consumed.has(source)) throw invalidArgument('this DLPack tensor has already been consumed');
  if (deleter !== undefined && deleter !== null && typeof deleter !== 'function') {
    throw invalidArgument('the deleter of a DLPack tensor must be a function');
  }
  if (deleter) lenders.get(deleter)?.requireData();
  return {
    dtype,
    shape,
    strides,
    bytes(length) {
      if (!Number.isSafeInteger(byteOffset) || byteOffset < 0 || byteOffset + length > data.byteLength) {
        throw invalidArgument(`the data has ${data.byteLength} bytes, but ${length} are needed from ${byteOffset} on`);
      }
      if (!length) return new Uint8Array(0);
      return ArrayBuffer.isView(data)
        ? new Uint8Array(data.buffer, data.byteOffset + byteOffset, length)
        : new Uint8Array(data, byteOffset, length);
    },
    release() {
      consumed.add(source);
      source.deleter?.();
    },
  };
}

function checkRowMajor({ shape, strides }: DLLayout): void {
  if (strides === undefined || strides === null) return;
  const isRowMajor = (stride: number, axis: number): boolean =>
    strides[axis] === stride || shape[axis] === 1 || shape.includes(0);
  if (Array.isArray(strides) && strides.length === shape.length && stridesOf(shape).every(isRowMajor)) return;
  throw invalidArgument(`strides [${String(strides)}] are not row-major for shape ${formatShape(shape)}`);
}

/**
 * Takes a DLPack tensor, or the address of a `DLManagedTensor`: copies it, since its owner could change it, and calls
 * its deleter. One that is refused stays the caller's.
 */
export function fromDLPack(source: DLPackTensor | bigint): Tensor {
  const foreign = typeof source === 'bigint' ? readManagedTensor(source) : borrow(source);
  const dtype = dtypeOf(foreign.dtype);
  if (!Array.isArray(foreign.shape)) throw invalidArgument('the shape of a DLPack tensor is an array of numbers');
  const size = checkedSize(foreign.shape);
  checkRowMajor(foreign);
  const tensor = Tensor.fromBytes(dtype, foreign.shape, foreign.bytes(size * byteWidthOf(dtype)));
  foreign.release();
  return tensor;
}
