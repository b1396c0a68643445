// Streams of bytes, as async iterables. Each stage pulls from the one before, so memory stays flat.
import { pipeline, Readable, type Transform } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { dataLoss, messageOf, StatusError } from '../core/status.js';
import { concatBytes } from '../core/text.js';
import { onNextTurn } from './event-loop.js';
import { readRange, type OpenFile } from './file-system.js';

const CHUNK_BYTES = 1 << 16;

export async function* chunksOf(file: OpenFile, onProgress?: (bytes: number) => void): AsyncGenerator<Uint8Array> {
  for (let at = 0; at < file.size; at += CHUNK_BYTES) {
    await new Promise<void>(onNextTurn);
    onProgress?.(at);
    yield readRange(file, at, Math.min(CHUNK_BYTES, file.size - at));
  }
}

/** Joins small parts, to save calls further on. */
export async function* joined(parts: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let held: Uint8Array[] = [];
  let size = 0;
  for await (const part of parts) {
    held.push(part);
    if ((size += part.length) < CHUNK_BYTES) continue;
    yield concatBytes(held);
    [held, size] = [[], 0];
  }
  yield concatBytes(held);
}

/** A failure of either side reaches the reader. */
export const through = <T>(source: AsyncIterable<unknown>, transform: Transform): AsyncIterable<T> =>
  pipeline(Readable.from(source, { highWaterMark: 1 }), transform, () => {});

export async function* gzipped(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield* through<Uint8Array>(chunks, createGzip());
}

export async function* gunzipped(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  try {
    yield* through<Uint8Array>(chunks, createGunzip());
  } catch (error) {
    throw error instanceof StatusError
      ? error
      : dataLoss(`its gzip data is cut short or damaged (${messageOf(error)})`);
  }
}
