import { checkOptions } from '../core/options.js';
import { invalidArgument, locate } from '../core/status.js';
import { disk, writeStreamed } from '../platform/disk.js';
import { headOf, type OpenFile } from '../platform/file-system.js';
import { diskPathOf } from '../platform/place.js';
import { chunksOf, gunzipped, gzipped, joined } from '../platform/streams.js';
import { isGzip } from './archive.js';
import { refuseFailedDownload } from './identify.js';
import { frameRecord, startsWithRecord, unframeRecords } from './tfrecord.js';

/** A file's content, unpacked if it is gzip. `onProgress` is told how many of the file's bytes have been read. */
export function contentOf(file: OpenFile, onProgress?: (bytes: number) => void): AsyncIterable<Uint8Array> {
  const head = headOf(file);
  const chunks = chunksOf(file, onProgress);
  // The length of a record can look like gzip's first bytes.
  return isGzip(head) && !startsWithRecord(head) ? gunzipped(chunks) : chunks;
}

/** The records of a TFRecord file, plain or gzip, one at a time. A wrong checksum is `DATA_LOSS`. */
export async function* readRecords(file: string | URL): AsyncGenerator<Uint8Array, void> {
  const path = diskPathOf(file);
  const opened = disk.open(path);
  try {
    if (opened.size && !startsWithRecord(headOf(opened))) refuseFailedDownload(headOf(opened), path);
    try {
      yield* unframeRecords(contentOf(opened));
    } catch (error) {
      throw locate(error, path);
    }
  } finally {
    opened.close();
  }
}

/**
 * Writes a TFRecord file, with gzip by default if its name ends in `.gz`. It replaces an older one as a whole, or not
 * at all.
 */
export async function writeRecords(
  file: string | URL,
  records: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  options?: { readonly gzip?: boolean },
): Promise<void> {
  checkOptions('writeRecords', options ?? {}, { gzip: 'boolean' });
  const path = diskPathOf(file);
  if (!(Symbol.iterator in Object(records) || Symbol.asyncIterator in Object(records)))
    throw invalidArgument('writeRecords takes an array, or any iterable, of Uint8Arrays');
  async function* framed(): AsyncGenerator<Uint8Array> {
    let number = 1;
    for await (const record of records) {
      if (!(record instanceof Uint8Array))
        throw invalidArgument(`record ${number} is not a Uint8Array; encodeExample makes one from an object`);
      yield frameRecord(record);
      number++;
    }
  }
  const chunks = joined(framed());
  await writeStreamed(path, (options?.gzip ?? /\.gz$/i.test(path)) ? gzipped(chunks) : chunks);
}
