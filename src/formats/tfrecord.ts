// TFRecord framing, which TensorBoard's event files use too: a length, its checksum, the data, and its checksum.
import { dataLoss, resourceExhausted } from '../core/status.js';
import { concatBytes } from '../core/text.js';
import { viewOf } from './bytes.js';
import { crc32c, maskCrc } from './checksum.js';

const [LENGTH_BYTES, HEADER_BYTES, FOOTER_BYTES] = [8, 12, 4];
/** No protobuf message is longer. */
const MAX_RECORD_BYTES = 2 ** 31;

const checksumOf = (bytes: Uint8Array): number => maskCrc(crc32c(bytes));

export const startsWithRecord = (bytes: Uint8Array): boolean =>
  bytes.length >= HEADER_BYTES &&
  checksumOf(bytes.subarray(0, LENGTH_BYTES)) === viewOf(bytes).getUint32(LENGTH_BYTES, true);

export function frameRecord(data: Uint8Array): Uint8Array {
  const framed = new Uint8Array(HEADER_BYTES + data.length + FOOTER_BYTES);
  const view = viewOf(framed);
  view.setBigUint64(0, BigInt(data.length), true);
  view.setUint32(LENGTH_BYTES, checksumOf(framed.subarray(0, LENGTH_BYTES)), true);
  framed.set(data, HEADER_BYTES);
  view.setUint32(HEADER_BYTES + data.length, checksumOf(data), true);
  return framed;
}

/** The records in a stream of bytes. Memory is taken for the bytes that arrive, never for a stated length. */
export async function* unframeRecords(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let parts: Uint8Array[] = [];
  let [held, needed, number] = [0, HEADER_BYTES, 1];
  for await (const chunk of chunks) {
    parts.push(chunk);
    if ((held += chunk.length) < needed) continue;
    let rest = concatBytes(parts);
    for (; rest.length >= (needed = HEADER_BYTES); rest = rest.subarray(needed), number++) {
      if (!startsWithRecord(rest))
        throw dataLoss(number > 1 ? `the length of record ${number} is damaged` : 'it is not a TFRecord file');
      const length = Number(viewOf(rest).getBigUint64(0, true));
      if (length > MAX_RECORD_BYTES) throw resourceExhausted(`record ${number} is too long, at ${length} bytes`);
      if (rest.length < (needed = HEADER_BYTES + length + FOOTER_BYTES)) break;
      const data = rest.slice(HEADER_BYTES, HEADER_BYTES + length);
      if (checksumOf(data) !== viewOf(rest).getUint32(HEADER_BYTES + length, true))
        throw dataLoss(`record ${number} is damaged: its checksum is wrong`);
      yield data;
    }
    [parts, held] = [[rest], rest.length];
  }
  if (held) throw dataLoss(`it is cut short within record ${number}`);
}
