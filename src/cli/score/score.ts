// `millrace run` over a whole file of rows.
import { createReadStream, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { invalidArgument, locate } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { encodeText } from '../../core/text.js';
import { isGzip } from '../../formats/archive.js';
import { refuseFailedDownload } from '../../formats/identify.js';
import { contentOf } from '../../formats/record-file.js';
import { startsWithRecord } from '../../formats/tfrecord.js';
import type { Signature } from '../../model/signature.js';
import { disk, writeStreamed } from '../../platform/disk.js';
import { headOf, withOpenFile } from '../../platform/file-system.js';
import { count, printable } from '../text.js';
import { Batcher } from './batches.js';
import { csvRows } from './csv-rows.js';
import { Fields, type ColumnOptions, type Row } from './fields.js';
import { jsonRows, recordRows } from './object-rows.js';
import { Progress } from './progress.js';
import { csvWriter, jsonWriter } from './writers.js';

export interface ScoreOptions extends ColumnOptions {
  readonly output?: string;
  readonly batchSize?: number;
  readonly decimalComma?: boolean;
}

export interface RowFile {
  readonly path: string;
  readonly read: (content: AsyncIterable<Uint8Array>, fields: Fields, decimalComma: boolean) => AsyncIterable<Row>;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

function readerFor(path: string): RowFile['read'] | undefined {
  const head = withOpenFile(disk, path, headOf);
  if (startsWithRecord(head)) return recordRows;
  refuseFailedDownload(head, path);
  if (/\.(jsonl|ndjson)(\.gz)?$/i.test(path)) return jsonRows;
  if (/\.[ct]sv(\.gz)?$/i.test(path)) return csvRows;
  // TFRecord files go by many names.
  return /\.tfrec[^/\\]*$/i.test(path) || (isGzip(head) && !/\.(json|np[yz])\.gz$/i.test(path))
    ? recordRows
    : undefined;
}

/** Undefined where `path` holds the inputs of a single call. It checks the options before the model loads. */
export function rowFileOf(path: string | undefined, options: ScoreOptions): RowFile | undefined {
  const { output, batchSize, decimalComma, keep, ignore, column } = options;
  const read = path === undefined ? undefined : readerFor(path);
  if (!read || path === undefined) {
    if (!(batchSize ?? decimalComma ?? keep ?? ignore ?? column) && !/\.(jsonl|ndjson|csv)$/i.test(output ?? ''))
      return undefined;
    throw invalidArgument('to score rows, --inputs must be a .jsonl, .csv, .tsv or TFRecord file');
  }
  if (output === undefined) return { path, read };
  if (!/\.(jsonl|ndjson|csv)$/i.test(output))
    throw invalidArgument(`cannot write rows to ${output}: for a file of rows, --output must end in .jsonl or .csv`);
  if (disk.realPath(output) === disk.realPath(path))
    throw invalidArgument(`--output would replace the inputs, ${path}`);
  return { path, read };
}

/** Prints nothing unless all of `content` arrives. */
async function printWhole(content: AsyncIterable<Uint8Array>): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-'));
  try {
    await writeStreamed(join(folder, 'rows'), content);
    // The command has its own handler for errors of the standard output.
    await pipeline(createReadStream(join(folder, 'rows')), process.stdout, { end: false }).catch(() => {});
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Gives the summary. Every call is also given `constants`. */
export async function score(
  signature: Signature,
  { path, read }: RowFile,
  constants: ReadonlyMap<string, Tensor>,
  options: ScoreOptions,
): Promise<string> {
  const { output, batchSize, decimalComma = false } = options;
  const fields = new Fields(signature, [...constants.keys()], options);
  const clash = fields.keep.find((name) => name in signature.outputs);
  if (clash !== undefined) throw invalidArgument(`cannot keep '${clash}': the model has an output of that name`);
  const write = (/\.csv$/i.test(output ?? '') ? csvWriter : jsonWriter)(fields.keep);
  const interruption = new AbortController();
  const batcher = new Batcher(signature, fields, constants, interruption.signal, batchSize);
  const progress = new Progress(process.stderr);
  const file = disk.open(path);

  async function* scored(): AsyncGenerator<Uint8Array> {
    try {
      const content = contentOf(file, (bytes) => (progress.share = bytes / file.size));
      for await (const batch of batcher.score(read(content, fields, decimalComma))) {
        yield encodeText(batch.map(write).join(''));
        progress.advance(batch.length);
      }
      if (!progress.rows) throw invalidArgument('it has no rows');
    } catch (error) {
      throw locate(error, path);
    } finally {
      progress.clear();
    }
  }

  // An interrupted run ends as a failed one does, which removes its draft.
  const interrupt = (): void => interruption.abort();
  for (const signal of SIGNALS) process.once(signal, interrupt);
  try {
    await (output === undefined ? printWhole(scored()) : writeStreamed(output, scored()));
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
    file.close();
  }
  for (const note of fields.notes) process.stderr.write(`millrace: ${printable(`${path}: ${note}`)}\n`);
  return output === undefined ? '' : `Wrote ${count(progress.rows, 'row')} to ${printable(output)}`;
}
