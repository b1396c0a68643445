// The C struct `DLManagedTensor` of dlpack.h, as 64-bit little-endian machines lay it out.
import { MAX_RANK } from '../../core/shape.js';
import { invalidArgument, resourceExhausted, unimplemented } from '../../core/status.js';
import { loadKoffi, MAX_VIEW_BYTES, type Koffi } from '../../platform/koffi.js';

/** `code` is 0 for int, 1 uint, 2 float, 4 bfloat, 5 complex and 6 bool. */
export interface DLDataType {
  readonly code: number;
  readonly bits: number;
  readonly lanes: number;
}

/** What a struct says of its tensor. */
export interface DLLayout {
  readonly dtype: DLDataType;
  readonly shape: readonly number[];
  /** In elements. Null stands for row-major. */
  readonly strides?: readonly number[] | null;
}

export interface ForeignTensor extends DLLayout {
  /** A view of the owner's memory, valid until `release`. */
  bytes(length: number): Uint8Array;
  release(): void;
}

// prettier-ignore
const OFFSET = {
  data: 0, deviceType: 8, rank: 16, code: 20, bits: 21, lanes: 22, shape: 24, strides: 32, byteOffset: 40, deleter: 56,
};
const STRUCT_BYTES = 64;
const CPU = 1;
/** `kDLCPU`, and the pinned host memory of CUDA and ROCm. */
const HOST_DEVICE_TYPES = [CPU, 3, 11];
/** The rank of a struct of ours once it has been released. */
const RELEASED = -1;

/** What each exported struct points to, by its address. This keeps all of it from being collected. */
const lent = new Map<bigint, { readonly owner: Lender; readonly data: Uint8Array }>();
let native: { readonly koffi: Koffi; readonly deleterType: unknown; deleter?: bigint } | undefined;

function nativeSide(): NonNullable<typeof native> {
  if (native) return native;
  const koffi = loadKoffi();
  if (koffi.sizeof('void *') !== 8) throw unimplemented('DLPack addresses need a 64-bit machine');
  return (native = { koffi, deleterType: koffi.proto('void', ['void *']) });
}

/** Lends bytes to C until either side calls the deleter. The struct is written only if its address is asked for. */
export class Lender {
  #data: Uint8Array | undefined;
  #struct: DataView | undefined;
  #address: bigint | undefined;

  constructor(
    readonly description: Required<DLLayout>,
    data: Uint8Array,
  ) {
    this.#data = data;
  }

  requireData(): Uint8Array {
    if (!this.#data) throw invalidArgument('this DLPack tensor has already been consumed or deleted');
    return this.#data;
  }

  get address(): bigint {
    return (this.#address ??= this.#writeStruct(this.requireData()));
  }

  release(): void {
    this.#data = undefined;
    this.#struct?.setInt32(OFFSET.rank, RELEASED, true);
    if (this.#address !== undefined) lent.delete(this.#address);
  }

  #writeStruct(data: Uint8Array): bigint {
    const side = nativeSide();
    const { koffi } = side;
    // Callbacks are few, so one serves every export.
    side.deleter ??= koffi.register((self: bigint) => lent.get(self)?.owner.release(), koffi.pointer(side.deleterType));
    const { dtype, shape, strides } = this.description;
    const sizes = [...shape, ...strides!];
    const struct = (this.#struct = new DataView(new ArrayBuffer(STRUCT_BYTES + 8 * sizes.length)));
    const address = koffi.address(new Uint8Array(struct.buffer));
    struct.setBigUint64(OFFSET.data, data.length ? koffi.address(data) : 0n, true);
    struct.setInt32(OFFSET.deviceType, CPU, true);
    struct.setInt32(OFFSET.rank, shape.length, true);
    struct.setUint8(OFFSET.code, dtype.code);
    struct.setUint8(OFFSET.bits, dtype.bits);
    struct.setUint16(OFFSET.lanes, dtype.lanes, true);
    struct.setBigUint64(OFFSET.shape, address + BigInt(STRUCT_BYTES), true);
    struct.setBigUint64(OFFSET.strides, address + BigInt(STRUCT_BYTES + 8 * shape.length), true);
    struct.setBigUint64(OFFSET.deleter, side.deleter, true);
    sizes.forEach((size, i) => struct.setBigInt64(STRUCT_BYTES + 8 * i, BigInt(size), true));
    lent.set(address, { owner: this, data });
    return address;
  }
}

/** Reads the struct at `address`. Nothing can check that there is one. */
export function readManagedTensor(address: bigint): ForeignTensor {
  if (address <= 0n || address >= 2n ** 64n || address % 8n) {
    throw invalidArgument(`${address} is not the address of a DLManagedTensor`);
  }
  const { koffi, deleterType } = nativeSide();
  const struct = new DataView(koffi.view(address, STRUCT_BYTES));
  const pointer = (offset: number): bigint => struct.getBigUint64(offset, true);
  const rank = struct.getInt32(OFFSET.rank, true);
  if (rank === RELEASED) throw invalidArgument('this DLPack tensor has already been consumed or deleted');
  if (rank < 0 || rank > MAX_RANK) throw invalidArgument(`a DLPack tensor cannot have ${rank} dimensions`);
  const deviceType = struct.getInt32(OFFSET.deviceType, true);
  if (!HOST_DEVICE_TYPES.includes(deviceType)) {
    throw unimplemented(`the DLPack tensor is not in host memory: its device type is ${deviceType}`);
  }
  const sizesAt = (offset: number): number[] | null => {
    if (!rank) return [];
    return pointer(offset) ? Array.from(new BigInt64Array(koffi.view(pointer(offset), 8 * rank)), Number) : null;
  };
  const shape = sizesAt(OFFSET.shape);
  if (!shape) throw invalidArgument('the shape of the DLPack tensor is a null pointer');
  return {
    dtype: {
      code: struct.getUint8(OFFSET.code),
      bits: struct.getUint8(OFFSET.bits),
      lanes: struct.getUint16(OFFSET.lanes, true),
    },
    shape,
    strides: sizesAt(OFFSET.strides),
    bytes(length) {
      if (!length) return new Uint8Array(0);
      if (!pointer(OFFSET.data)) throw invalidArgument('the data of the DLPack tensor is a null pointer');
      if (length > MAX_VIEW_BYTES) throw resourceExhausted(`a DLPack tensor of ${length} bytes is too large`);
      return new Uint8Array(koffi.view(pointer(OFFSET.data) + pointer(OFFSET.byteOffset), length));
    },
    release() {
      const deleter = pointer(OFFSET.deleter);
      if (deleter) koffi.decode<(self: bigint) => void>(deleter, deleterType)(address);
    },
  };
}
