// How one tensor lies in a shard of a V2 checkpoint.
import { BinaryReader, BinaryWriter } from '@bufbuild/protobuf/wire';
import { arrayClassOf, byteWidthOf, type DType, type TypedArray } from '../../core/dtype.js';
import { bytesOf } from '../../core/elements.js';
import { allocateArray } from '../../core/meter.js';
import { checkedSize, formatSpec, type Shape } from '../../core/shape.js';
import { dataLoss, unimplemented, type StatusError } from '../../core/status.js';
import type { Task } from '../../core/task.js';
import { Tensor } from '../../core/tensor.js';
import { concatBytes } from '../../core/text.js';
import { stringsOf } from '../../core/values.js';
import { readRange, type OpenFile } from '../../platform/file-system.js';
import type { BundleEntryProto } from '../../proto/generated/messages.js';
import { swapBytes, uint32Bytes } from '../bytes.js';
import { crc32c, maskCrc } from '../checksum.js';

const mismatch = (): StatusError => dataLoss('the checksum does not match: the file is damaged');

/** Strings are their lengths as varints, a checksum of those, then their bytes. Lengths are summed as uint32s. */
function readStrings(file: OpenFile, entry: BundleEntryProto, shape: Shape): Tensor {
  const count = checkedSize(shape);
  if (count + 4 > entry.size) throw dataLoss(`${entry.size} bytes do not hold ${count} strings`);
  const bytes = readRange(file, Number(entry.offset), Number(entry.size));
  const reader = new BinaryReader(bytes);
  const lengths = allocateArray(Uint32Array, count);
  try {
    for (let i = 0; i < count; i++) lengths[i] = reader.uint32();
  } catch {
    throw mismatch();
  }
  if (maskCrc(crc32c(bytes.subarray(reader.pos), crc32c(bytesOf(lengths)))) !== entry.crc32c) throw mismatch();
  const tensor = Tensor.allocate('string', shape);
  let end = reader.pos + 4;
  lengths.forEach((length, i) => (tensor.elements[i] = bytes.subarray(end, (end += length))));
  if (end !== bytes.length) throw dataLoss(`${entry.size} bytes do not hold ${count} strings`);
  return tensor;
}

/** Reads numbers straight into their typed array. */
export function readData(
  file: OpenFile,
  entry: BundleEntryProto,
  dtype: DType,
  shape: Shape,
  bigEndian: boolean,
  room?: Float32Array,
): Tensor {
  if (dtype === 'string' && !bigEndian) return readStrings(file, entry, shape);
  if (!arrayClassOf(dtype))
    throw unimplemented(`a ${dtype} tensor cannot be read from a ${bigEndian ? 'big-endian ' : ''}checkpoint`);
  if (checkedSize(shape) * byteWidthOf(dtype) !== Number(entry.size))
    throw dataLoss(`${entry.size} bytes do not make a ${formatSpec({ dtype, shape })} tensor`);
  const fits = dtype === 'float32' && room?.byteLength === Number(entry.size);
  const tensor = fits ? Tensor.wrap(dtype, shape, room) : Tensor.allocate(dtype, shape);
  const elements = tensor.elements as TypedArray;
  const bytes = bytesOf(elements);
  file.readInto(bytes, Number(entry.offset));
  if (maskCrc(crc32c(bytes)) !== entry.crc32c) throw mismatch();
  if (bigEndian) swapBytes(bytes, elements.BYTES_PER_ELEMENT);
  if (dtype === 'bool') bytes.forEach((byte, i) => (bytes[i] = byte && 1));
  return tensor;
}

const PIECE_BYTES = 1 << 18;

/** Fills `room` with an entry's bytes as they lie, and says whether their length and checksum are right. */
export function* readDataInPieces(file: OpenFile, entry: BundleEntryProto, room: Float32Array): Task<boolean> {
  if (room.byteLength !== Number(entry.size)) return false;
  let checksum = 0;
  for (let start = 0; start < room.byteLength; start += PIECE_BYTES) {
    const piece = bytesOf(room).subarray(start, start + PIECE_BYTES);
    file.readInto(piece, Number(entry.offset) + start);
    checksum = crc32c(piece, checksum);
    yield;
  }
  return maskCrc(checksum) === entry.crc32c;
}

/** The bytes of a tensor, which may be its own storage, and their checksum as it is stored. */
export function encodeData(tensor: Tensor): { bytes: Uint8Array; checksum: number } {
  if (arrayClassOf(tensor.dtype)) {
    const bytes = bytesOf(tensor.elements as TypedArray);
    return { bytes, checksum: maskCrc(crc32c(bytes)) };
  }
  if (tensor.dtype !== 'string') throw unimplemented(`a ${tensor.dtype} tensor cannot be written to a checkpoint`);
  const strings = stringsOf(tensor);
  const lengths = Uint32Array.from(strings, (string) => string.length);
  const varints = lengths.reduce((writer, length) => writer.uint32(length), new BinaryWriter()).finish();
  const ofLengths = crc32c(bytesOf(lengths));
  const bytes = concatBytes([varints, uint32Bytes(maskCrc(ofLengths)), ...strings]);
  return { bytes, checksum: maskCrc(crc32c(bytes.subarray(varints.length), ofLengths)) };
}
