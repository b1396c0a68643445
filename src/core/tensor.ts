import { debugString } from './debug-string.js';
import { arrayClassOf, byteWidthOf, isComplex, isDType, isHalf, slotsOf } from './dtype.js';
import type { DType, Elements, HalfDType, Opaque, TypedArray } from './dtype.js';
import { allocateElements, bytesOf, copyOf, copyOfBytes, SerializedHandle } from './elements.js';
import { widenHalves } from './half.js';
import { checkedSize, formatShape, formatSpec, multiplyDims, sizeOf, type PartialShape, type Shape } from './shape.js';
import { internal, invalidArgument, resourceExhausted, unimplemented } from './status.js';
import { DeviceStorage, HOST_DEVICE, Storage } from './storage.js';
import { decodeText } from './text.js';

export interface Complex {
  readonly re: number;
  readonly im: number;
}

/** The JavaScript value of one element. */
export type Scalar<D extends DType = DType> = D extends 'int64' | 'uint64'
  ? bigint
  : D extends 'bool'
    ? boolean
    : D extends 'string' | 'resource' | 'variant'
      ? string
      : D extends 'complex64' | 'complex128'
        ? Complex
        : number;

export type Nested<T> = T | Nested<T>[];
export type TensorBytes<D extends DType = DType> = D extends 'string' ? Uint8Array[] : Uint8Array;
export type TensorData<D extends DType = DType> = D extends HalfDType
  ? Float32Array
  : D extends 'resource' | 'variant'
    ? Uint8Array[]
    : Elements<D>;

/** An immutable array of one dtype. It needs no disposal. */
export class Tensor<D extends DType = DType> {
  readonly dtype: D;
  readonly shape: Shape;
  /** The number of elements. */
  readonly size: number;
  #storage: Elements | Storage;

  /**
   * Set by the layer that knows the devices.
   * @internal
   */
  static copier: (tensor: Tensor, device: string) => Tensor;

  /** Tensors come from `tf.tensor`, `Tensor.fromBytes` and ops. */
  protected constructor(...none: never);
  /** @internal */
  protected constructor(dtype: D, shape: Shape, size: number, storage: Elements | Storage);
  protected constructor(dtype: D, shape: Shape, size: number, storage: Elements | Storage) {
    this.dtype = dtype;
    this.shape = shape;
    this.size = size;
    this.#storage = storage;
  }

  /**
   * Takes over `storage` and `shape` without a copy.
   * @internal
   */
  static wrap<D extends DType>(dtype: D, shape: Shape, storage: Elements | Storage): Tensor<D> {
    const size = checkedSize(shape);
    if (!(storage instanceof Storage) && storage.length !== size * slotsOf(dtype)) {
      throw internal(`${storage.length} values do not make a ${formatSpec({ dtype, shape })} tensor`);
    }
    return new Tensor(dtype, shape, size, storage);
  }

  /**
   * A tensor made of components whose shapes may differ, so that dimensions or even the rank may be unknown.
   * @internal
   */
  static composite<D extends DType>(
    dtype: D,
    shape: PartialShape,
    storage: DeviceStorage,
    whyNoRank = 'the components of this tensor differ in rank, so it has no shape: unpack it',
  ): Tensor<D> {
    const tensor = new Tensor(dtype, shape ?? [], multiplyDims(shape), storage);
    if (shape) return tensor;
    const late = storage.lateShape?.bind(storage);
    if (late) return Object.defineProperties(tensor, { shape: { get: late }, size: { get: () => sizeOf(late()) } });
    return Object.defineProperty(tensor, 'shape', {
      get() {
        throw unimplemented(whyNoRank);
      },
    });
  }

  /**
   * Zeros or empty strings, for the caller to fill before anyone else sees them.
   * @internal
   */
  static allocate<D extends DType>(dtype: D, shape: Shape): Tensor<D> {
    const size = checkedSize(shape);
    return new Tensor(dtype, shape, size, allocateElements(dtype, size));
  }

  /** Copies little-endian, row-major bytes; for strings, one byte array for each element. */
  static fromBytes<D extends DType>(dtype: D, shape: Shape, bytes: Uint8Array | readonly Uint8Array[]): Tensor<D> {
    if (!isDType(dtype)) throw invalidArgument(`unknown dtype '${String(dtype)}'`);
    if (!Array.isArray(shape)) throw invalidArgument('a shape is an array of numbers');
    const size = checkedSize(shape);
    const spec = formatSpec({ dtype, shape });
    if (dtype === 'string') {
      if (!Array.isArray(bytes) || bytes.length !== size || ![...bytes].every((item) => item instanceof Uint8Array)) {
        throw invalidArgument(`a ${spec} tensor needs an array of ${size} Uint8Arrays`);
      }
      return Tensor.wrap(
        dtype,
        [...shape],
        bytes.map((item) => new Uint8Array(item)),
      );
    }
    if (dtype === 'resource') {
      const [handle, extra] = bytes instanceof Uint8Array ? [bytes] : Array.from(bytes ?? []);
      if (shape.length || extra || !(handle instanceof Uint8Array)) {
        throw invalidArgument(`a resource tensor is a scalar that holds one serialized handle, not ${spec}`);
      }
      return Tensor.wrap(dtype, [], [new SerializedHandle(new Uint8Array(handle))]);
    }
    if (!arrayClassOf(dtype)) throw unimplemented(`a ${dtype} tensor cannot be made from bytes`);
    if (!(bytes instanceof Uint8Array) || bytes.length !== size * byteWidthOf(dtype)) {
      const given = bytes instanceof Uint8Array ? `, not ${bytes.length}` : ' in a Uint8Array';
      throw invalidArgument(`a ${spec} tensor needs ${size * byteWidthOf(dtype)} bytes${given}`);
    }
    const tensor = Tensor.allocate(dtype, [...shape]);
    bytesOf(tensor.elements as TypedArray).set(dtype === 'bool' ? bytes.map((byte) => (byte ? 1 : 0)) : bytes);
    return tensor;
  }

  /**
   * The storage itself. Only the code that allocated it may write to it.
   * @internal
   */
  get elements(): Elements<D> {
    const storage = this.#storage;
    if (!(storage instanceof Storage)) return storage as Elements<D>;
    const elements = storage.read();
    if (!(storage instanceof DeviceStorage)) this.#storage = elements;
    return elements as Elements<D>;
  }

  /**
   * Where the elements are, without fetching them.
   * @internal
   */
  get storage(): Elements | Storage {
    return this.#storage;
  }

  /** @internal */
  held(): unknown {
    return this.#storage;
  }

  /**
   * The same elements in another shape of the same size.
   * @internal
   */
  reshaped(shape: Shape): Tensor<D> {
    return Tensor.wrap(this.dtype, shape, this.elements);
  }

  /**
   * Another object for the same value. Tapes tell tensors apart by their identity.
   * @internal
   */
  alias(): Tensor<D> {
    const storage = this.#storage instanceof DeviceStorage ? this.#storage : this.elements;
    // A shape that is a getter stands for an unknown rank.
    const shape = Object.getOwnPropertyDescriptor(this, 'shape')!.value as Shape | undefined;
    if (!shape) return Tensor.composite(this.dtype, null, storage as DeviceStorage);
    return new Tensor(this.dtype, shape, this.size, storage);
  }

  /** The full name of the device that produced this tensor. */
  get device(): string {
    return this.#storage instanceof DeviceStorage ? this.#storage.device.name : HOST_DEVICE;
  }

  /** The full name of the device whose memory holds the elements. */
  get backingDevice(): string {
    return this.#storage instanceof DeviceStorage ? this.#storage.backingDevice : HOST_DEVICE;
  }

  /** The same values on another device, which must exist. */
  copyTo(device: string): Tensor<D> {
    return Tensor.copier(this, device) as Tensor<D>;
  }

  /** The same values on `CPU:0`, once the device that holds them has computed them. */
  async toHost(): Promise<Tensor<D>> {
    const storage = this.#storage;
    if (!(storage instanceof DeviceStorage)) return this;
    const elements = await storage.download();
    return Tensor.wrap(this.dtype, this.shape, elements);
  }

  /** A copy of the little-endian, row-major bytes; for strings, one byte array for each element. */
  bytes(): TensorBytes<D> {
    const { elements } = this as Tensor;
    if (!Array.isArray(elements)) return copyOfBytes(this.dtype, elements) as TensorBytes<D>;
    const items = this.data() as Uint8Array[];
    if (this.dtype === 'string') return items as TensorBytes<D>;
    if (this.shape.length) throw invalidArgument(`only a scalar ${this.dtype} tensor has bytes`);
    return items[0] as TensorBytes<D>;
  }

  /** A flat copy of the values. Half types widen to float32, complex types interleave, and strings are bytes. */
  data(): TensorData<D> {
    const { dtype, elements } = this as Tensor;
    if (isHalf(dtype)) return widenHalves(dtype, elements as Uint16Array) as TensorData<D>;
    if (!Array.isArray(elements)) return copyOf(elements) as TensorData<D>;
    return elements.map((item) =>
      item instanceof Uint8Array ? new Uint8Array(item) : serialize(item),
    ) as TensorData<D>;
  }

  /** The values as nested arrays of numbers, bigints, booleans, UTF-8 text or `{ re, im }`. */
  toJS(): Nested<Scalar<D>> {
    return nest(this.shape, scalarReader(this)) as Nested<Scalar<D>>;
  }

  /** As `toJS`, with 64-bit integers in quotes so that they keep every digit. */
  toJSON(): unknown {
    const read = scalarReader(this);
    return nest(this.shape, (i) => (typeof read(i) === 'bigint' ? String(read(i)) : read(i)));
  }

  /** TensorFlow's debug string, which abbreviates the values and never throws. */
  toString(): string {
    return debugString(this);
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }
}

function serialize(value: Opaque): Uint8Array {
  if (!value.serialize) throw unimplemented(`${value.describe()} has no bytes`);
  return value.serialize();
}

/** Reads single elements of `tensor` by their flat index. */
export function scalarReader(tensor: Tensor): (index: number) => Scalar {
  const { dtype, elements } = tensor;
  if (Array.isArray(elements)) {
    return (i) => (elements[i] instanceof Uint8Array ? decodeText(elements[i]) : elements[i].describe());
  }
  if (dtype === 'bool') return (i) => elements[i] !== 0;
  if (isComplex(dtype)) return (i) => ({ re: Number(elements[2 * i]), im: Number(elements[2 * i + 1]) });
  const values = isHalf(dtype) ? widenHalves(dtype, elements as Uint16Array) : elements;
  return (i) => values[i];
}

/** Past this many values, plain arrays can fill the engine's heap, which ends the process. */
const MAX_NESTED_VALUES = 2 ** 26;

export function nest<T>(shape: Shape, read: (index: number) => T): Nested<T> {
  if (sizeOf(shape, 0, shape.includes(0) ? shape.indexOf(0) : shape.length) > MAX_NESTED_VALUES) {
    throw resourceExhausted(`shape ${formatShape(shape)} is too large for nested arrays: use data()`);
  }
  let next = 0;
  const level = (axis: number): Nested<T> =>
    axis === shape.length ? read(next++) : Array.from({ length: shape[axis] }, () => level(axis + 1));
  return level(0);
}
