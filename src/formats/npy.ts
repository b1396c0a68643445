// NumPy's format for one array.
import { arrayClassOf, byteWidthOf, type DType, type TypedArray } from '../core/dtype.js';
import { bytesOf } from '../core/elements.js';
import { transposed } from '../core/movement.js';
import { checkedSize, range, type Shape } from '../core/shape.js';
import { dataLoss, invalidArgument, unimplemented } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { concatBytes, decodeText, encodeText, fromByteString } from '../core/text.js';
import { fromNumbers, numbersOf, stringsOf } from '../core/values.js';
import { hasMagic, swapBytes, viewOf } from './bytes.js';

const MAGIC = '\x93NUMPY';
const ALIGNMENT = 64;

// prettier-ignore
const TYPE_CODES: readonly (readonly [DType, string])[] = [
  ['bool', 'b1'], ['float16', 'f2'], ['float32', 'f4'], ['float64', 'f8'], ['complex64', 'c8'], ['complex128', 'c16'],
  ['int8', 'i1'], ['int16', 'i2'], ['int32', 'i4'], ['int64', 'i8'],
  ['uint8', 'u1'], ['uint16', 'u2'], ['uint32', 'u4'], ['uint64', 'u8'],
  ['qint8', 'i1'], ['qint16', 'i2'], ['qint32', 'i4'], ['quint8', 'u1'], ['quint16', 'u2'],
];

export const isNpy = (bytes: Uint8Array): boolean => hasMagic(bytes, MAGIC);

interface Header {
  readonly code: string;
  readonly bigEndian: boolean;
  readonly columnMajor: boolean;
  readonly shape: Shape;
  readonly data: Uint8Array;
}

function readHeader(bytes: Uint8Array): Header {
  if (!isNpy(bytes)) throw invalidArgument('not a NumPy .npy array');
  if (bytes.length < 12) throw dataLoss('the array is truncated');
  const [start, length] =
    bytes[6] === 1 ? [10, viewOf(bytes).getUint16(8, true)] : [12, viewOf(bytes).getUint32(8, true)];
  if (start + length > bytes.length) throw dataLoss('the array is truncated');
  const text = decodeText(bytes.subarray(start, start + length)).replaceAll('"', "'");
  if (/'descr'\s*:\s*\[/.test(text))
    throw unimplemented('structured arrays are not supported: save each field by itself');
  const type = /'descr'\s*:\s*'([<>|=]?)([^']+)'/.exec(text);
  const order = /'fortran_order'\s*:\s*(True|False)/.exec(text);
  const shape = /'shape'\s*:\s*\(([\dL,\s]*)\)/.exec(text);
  if (!type || !order || !shape) throw dataLoss("the array's header is damaged");
  return {
    code: type[2],
    bigEndian: type[1] === '>',
    columnMajor: order[1] === 'True',
    shape: (shape[1].match(/\d+/g) ?? []).map(Number),
    data: bytes.subarray(start + length),
  };
}

function requireLength(data: Uint8Array, length: number): void {
  if (data.length < length) throw dataLoss(`the array is truncated: it has ${data.length} bytes of ${length}`);
  if (data.length > length) throw dataLoss(`the array has ${data.length} bytes, but its header says ${length}`);
}

function fromUtf32(bytes: Uint8Array, bigEndian: boolean): Uint8Array {
  const view = viewOf(bytes);
  const points = range(bytes.length / 4).map((i) => view.getUint32(4 * i, !bigEndian));
  if (points.some((point) => point > 0x10ffff)) throw dataLoss('a string holds what is not a Unicode character');
  return encodeText(points.map((point) => String.fromCodePoint(point)).join(''));
}

/** Strings have one width, and are padded with zeros. Unicode ones become UTF-8. */
function readStrings({ code, bigEndian, data }: Header, shape: Shape): Tensor {
  const width = Number(code.slice(1)) * (code[0] === 'U' ? 4 : 1);
  requireLength(data, checkedSize(shape) * width);
  const tensor = Tensor.allocate('string', shape);
  for (let i = 0; i < tensor.size; i++) {
    const stored = data.subarray(i * width, (i + 1) * width);
    const padded = code[0] === 'U' ? fromUtf32(stored, bigEndian) : stored;
    tensor.elements[i] = new Uint8Array(padded.subarray(0, padded.findLastIndex(Boolean) + 1));
  }
  return tensor;
}

function readNumbers({ code, bigEndian, data }: Header, shape: Shape): Tensor {
  if (code.startsWith('O'))
    throw unimplemented(
      "an array of Python objects is a pickle, which is not read: convert it with astype('S') or astype('U')",
    );
  const dtype = TYPE_CODES.find((entry) => entry[1] === code)?.[0];
  if (!dtype) throw unimplemented(`NumPy's type '${code}' is not supported`);
  requireLength(data, checkedSize(shape) * byteWidthOf(dtype));
  const tensor = Tensor.fromBytes(dtype, shape, data);
  if (bigEndian) swapBytes(bytesOf(tensor.elements as TypedArray), arrayClassOf(dtype)!.BYTES_PER_ELEMENT);
  return tensor;
}

export function decodeNpy(bytes: Uint8Array): Tensor {
  const header = readHeader(bytes);
  const { code, columnMajor, shape } = header;
  const read = /^[SU]\d+$/.test(code) ? readStrings : readNumbers;
  return columnMajor
    ? transposed(read(header, shape.toReversed()), range(shape.length).reverse())
    : read(header, shape);
}

function padStrings(strings: readonly Uint8Array[]): readonly [string, Uint8Array] {
  if (strings.some((string) => string.at(-1) === 0))
    throw invalidArgument("a string ends in a zero byte, which NumPy's format would lose");
  const width = strings.reduce((widest, string) => Math.max(widest, string.length), 1);
  const data = Tensor.allocate('uint8', [strings.length, width]).elements;
  strings.forEach((string, i) => data.set(string, i * width));
  return [`|S${width}`, data];
}

function typeAndData(tensor: Tensor): readonly [string, Uint8Array] {
  if (tensor.dtype === 'string') return padStrings(stringsOf(tensor));
  if (tensor.dtype === 'bfloat16') return typeAndData(fromNumbers('float32', tensor.shape, numbersOf(tensor)));
  const code = TYPE_CODES.find(([dtype]) => dtype === tensor.dtype)?.[1];
  if (!code) throw unimplemented(`NumPy's format cannot hold a ${tensor.dtype} tensor`);
  return [(byteWidthOf(tensor.dtype) === 1 ? '|' : '<') + code, bytesOf(tensor.elements as TypedArray)];
}

/** NumPy has no bfloat16 and no quantized types: they are written as float32 and as integers. */
export function encodeNpy(tensor: Tensor): Uint8Array {
  const [type, data] = typeAndData(tensor);
  const shape = tensor.shape.join(', ') + (tensor.shape.length === 1 ? ',' : '');
  const fields = `{'descr': '${type}', 'fortran_order': False, 'shape': (${shape}), }`;
  const length = Math.ceil((10 + fields.length + 1) / ALIGNMENT) * ALIGNMENT - 10;
  const start = `${MAGIC}\x01\0${String.fromCharCode(length & 255, length >> 8)}`;
  return concatBytes([fromByteString(`${start}${fields.padEnd(length - 1)}\n`), data]);
}
