// CRC32C, as TensorFlow's checkpoints and records use it.
import CRC32C from 'crc-32/crc32c.js';

/** `previous` is the checksum of the bytes before these. */
export const crc32c = (bytes: Uint8Array, previous = 0): number => CRC32C.buf(bytes, previous) >>> 0;

/** The form in which a checksum is stored, so that data that holds checksums can be summed in turn. */
export const maskCrc = (crc: number): number => (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
