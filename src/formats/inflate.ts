// gzip and zlib, synchronously and in pieces, with the checksums that fflate does not check.
import CRC32 from 'crc-32';
import { Gunzip, Inflate, Unzlib } from 'fflate';
import { checkDeadline } from '../core/meter.js';
import { dataLoss, messageOf, StatusError } from '../core/status.js';
import { viewOf } from './bytes.js';

/** The most that deflate can expand. */
export const MAX_DEFLATE_RATIO = 1032;
/** With that ratio, this bounds each piece of the output. */
const STEP = 16 * 1024;

/** Takes each piece of the output. It may throw a `StatusError` to stop. */
type Sink = (piece: Uint8Array) => void;

function feed(stream: Gunzip | Inflate | Unzlib, bytes: Uint8Array, end = (): number => bytes.length): void {
  for (let at = 0; at < end(); at += STEP) stream.push(bytes.subarray(at, at + STEP), at + STEP >= bytes.length);
}

/** Gives only the first of several members, as TensorFlow does. */
function gunzip(bytes: Uint8Array, sink: Sink): void {
  let [checksum, size, end] = [0, 0, bytes.length];
  const stream = new Gunzip((piece) => {
    if (end < bytes.length) return;
    checksum = CRC32.buf(piece, checksum);
    size = (size + piece.length) | 0;
    sink(piece);
  });
  stream.onmember = (start) => (end = Math.min(end, start));
  feed(stream, bytes, () => end);
  const trailer = viewOf(bytes.subarray(end - 8, end));
  if (trailer.getInt32(0, true) !== checksum || trailer.getInt32(4, true) !== size) throw new Error('wrong checksum');
}

function unzlib(bytes: Uint8Array, sink: Sink): void {
  let [sum, sumOfSums] = [1, 0];
  const stream = new Unzlib((piece) => {
    for (let i = 0; i < piece.length; i++) {
      sum = (sum + piece[i]) % 65521;
      sumOfSums = (sumOfSums + sum) % 65521;
    }
    sink(piece);
  });
  feed(stream, bytes);
  if (viewOf(bytes).getInt32(bytes.length - 4) !== ((sumOfSums << 16) | sum)) throw new Error('wrong checksum');
}

export function inflate(format: 'gzip' | 'zlib', bytes: Uint8Array, sink: Sink): void {
  try {
    if (bytes.length < 8) throw new Error('too short');
    (format === 'gzip' ? gunzip : unzlib)(bytes, sink);
  } catch (error) {
    throw error instanceof StatusError
      ? error
      : dataLoss(`the data is not ${format}, or is damaged (${messageOf(error)})`);
  }
}

/**
 * Fills `out`, and gives the length of the output. Unlike fflate, it stops soon after that is more than `out` holds.
 * It checks no checksum, and throws fflate's errors.
 */
export function inflateInto(format: 'raw' | 'zlib', bytes: Uint8Array, out: Uint8Array): number {
  let length = 0;
  const stream = new (format === 'raw' ? Inflate : Unzlib)((piece) => {
    checkDeadline();
    if (length < out.length) out.set(piece.subarray(0, out.length - length), length);
    length += piece.length;
  });
  feed(stream, bytes, () => (length > out.length ? 0 : bytes.length));
  return length;
}
