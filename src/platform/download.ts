// Fetches the files of one model, and keeps count of their bytes.
import { charge, type Meter } from '../core/meter.js';
import { dataLoss, messageOf, resourceExhausted, StatusError, type StatusCode } from '../core/status.js';
import { concatBytes, decodeText } from '../core/text.js';

export interface DownloadProgress {
  /** Bytes that have arrived, over all of the model's files. */
  readonly loaded: number;
  /** Undefined until the size of every file is known. The last report has it, equal to `loaded`. */
  readonly total: number | undefined;
}

export interface DownloadOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: DownloadProgress) => void;
  /** For all the files together. */
  readonly maxBytes: number;
  /** The files stay in memory for as long as the model does. */
  readonly meter: Meter;
}

/** A file to fetch, with its least size if another file has told that. */
export interface Wanted {
  readonly url: URL;
  readonly size?: number;
  /** Its absence is left for the reader to report. */
  readonly isOptional?: boolean;
}

interface Tally {
  loaded: number;
  size: number | undefined;
}

/** As many connections as a browser opens to one host. */
const MAX_AT_ONCE = 6;

const HTTP_CODES: Readonly<Record<number, StatusCode>> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  410: 'NOT_FOUND',
  429: 'UNAVAILABLE',
};

export const isHttp = (url: URL): boolean => /^https?:$/.test(url.protocol);

/** For messages and as a path. A query is left out, since it may hold a secret. */
export const nameOfUrl = (url: URL): string => (isHttp(url) ? url.origin + url.pathname : `<${url.protocol} URL>`);

const absences = new WeakSet<StatusError>();
const asAbsence = (error: StatusError): StatusError => (absences.add(error), error);

/** Hosts say in many ways that a file is not there. An answer that lacks CORS headers looks like no answer at all. */
export const mayBeAbsence = (error: unknown): boolean => absences.has(error as StatusError);

function httpFailure(url: URL, { status, statusText }: Response): StatusError {
  const code = HTTP_CODES[status] ?? (status >= 500 ? 'UNAVAILABLE' : 'FAILED_PRECONDITION');
  const answer = `the server answered HTTP ${status} ${statusText}`.trim();
  const error = new StatusError(
    code,
    `${nameOfUrl(url)} ${code === 'NOT_FOUND' ? 'is missing' : 'cannot be read'}: ${answer}`,
  );
  return code === 'UNAVAILABLE' ? error : asAbsence(error);
}

/** Node's `fetch` has the reason in a cause, and a browser's gives none. */
function networkFailure(what: string, error: unknown): StatusError {
  const { cause } = error as Error;
  const reason = cause ? messageOf(cause) : `${messageOf(error)}. Check the network, CORS and the page's connect-src`;
  return new StatusError('UNAVAILABLE', `${what}: ${reason}`, { cause: error });
}

/** A site that answers every path with its front page would otherwise have that read as a vocabulary. */
function refuseWebPage(url: URL, isCalledHtml: boolean, bytes: Uint8Array): void {
  const start = decodeText(bytes.subarray(0, 1024)).trimStart();
  if (/\/assets\/.*\.html?$/i.test(url.pathname) || !(isCalledHtml ? /^</ : /^<!doctype html/i).test(start)) return;
  throw asAbsence(
    dataLoss(
      `${nameOfUrl(url)} is a web page (HTML), not the file itself. ` +
        'The file may be missing from a site that answers with its index.html, or need a sign-in',
    ),
  );
}

export class Download {
  readonly #tallies = new Set<Tally>();
  readonly #failed = new AbortController();
  readonly #signal: AbortSignal;
  #loaded = 0;
  /** Whether files may yet be asked for, so that the total is unknown. */
  expectsMore = true;

  constructor(private readonly options: DownloadOptions) {
    this.#signal = options.signal ? AbortSignal.any([options.signal, this.#failed.signal]) : this.#failed.signal;
  }

  fetch(url: URL): Promise<Uint8Array> {
    return this.#fetch(url, this.#expect(undefined));
  }

  /** The first failure stops the others. */
  async fetchAll(files: readonly Wanted[]): Promise<(Uint8Array | undefined)[]> {
    const results: (Uint8Array | undefined)[] = [];
    const queue = files.map((file, index) => ({ ...file, index, tally: this.#expect(file.size) })).values();
    const work = async (): Promise<void> => {
      for (const { url, isOptional, index, tally } of queue) {
        try {
          results[index] = await this.#fetch(url, tally);
        } catch (error) {
          if (isOptional && (error as StatusError).code === 'NOT_FOUND') continue;
          this.#failed.abort(error);
          throw error;
        }
      }
    };
    await Promise.all(Array.from({ length: MAX_AT_ONCE }, work));
    return results;
  }

  finish(): void {
    if (this.#loaded) this.options.onProgress?.({ loaded: this.#loaded, total: this.#loaded });
  }

  #expect(size: number | undefined): Tally {
    const tally = { loaded: 0, size };
    this.#tallies.add(tally);
    return tally;
  }

  async #fetch(url: URL, tally: Tally): Promise<Uint8Array> {
    let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
    try {
      const response = await fetch(url, { signal: this.#signal }).catch((error: unknown) => {
        throw asAbsence(networkFailure(`cannot fetch ${nameOfUrl(url)}`, error));
      });
      reader = response.body?.getReader();
      if (!response.ok) throw httpFailure(url, response);
      const { headers } = response;
      const isCalledHtml = /^text\/html/i.test(headers.get('content-type') ?? '');
      // The length of a compressed answer says little of the file's.
      if (!headers.has('content-encoding')) tally.size = Number(headers.get('content-length')) || tally.size;
      this.#checkRoom(url, tally.size ?? 0);
      const parts: Uint8Array[] = [];
      while (reader) {
        const { value } = await reader.read().catch((error: unknown) => {
          throw networkFailure(`the download of ${nameOfUrl(url)} broke off`, error);
        });
        if (!value) break;
        if (parts.push(value) === 1) refuseWebPage(url, isCalledHtml, value);
        this.#checkRoom(url, value.length);
        this.options.meter.retaining(() => charge(value.length, 0));
        this.#count(tally, value.length);
      }
      const bytes = concatBytes(parts);
      refuseWebPage(url, isCalledHtml, bytes);
      tally.size = bytes.length;
      return bytes;
    } catch (error) {
      tally.size = tally.loaded;
      reader?.cancel().catch(() => {});
      throw this.#signal.aborted ? this.#signal.reason : error;
    }
  }

  #checkRoom(url: URL, bytes: number): void {
    const { maxBytes } = this.options;
    if (this.#loaded + bytes > maxBytes)
      throw resourceExhausted(`${nameOfUrl(url)} takes the download past limits.fileBytes, which is ${maxBytes}`);
  }

  #count(tally: Tally, bytes: number): void {
    tally.loaded += bytes;
    this.#loaded += bytes;
    if (!this.options.onProgress) return;
    let total = this.expectsMore ? NaN : 0;
    for (const { loaded, size = NaN } of this.#tallies) total += Math.max(loaded, size);
    this.options.onProgress({ loaded: this.#loaded, total: Number.isNaN(total) ? undefined : total });
  }
}
