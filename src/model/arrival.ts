// Brings a model's files within reach, from a disk, a web server or a user's hand.
import type { Meter } from '../core/meter.js';
import { StatusError } from '../core/status.js';
import { Download, type DownloadProgress } from '../platform/download.js';
import { MAX_DELAY_MS } from '../platform/event-loop.js';
import { joinPath } from '../platform/paths.js';
import { isPicked, readPicked } from '../platform/picked-files.js';
import { locationOf, remoteUrlOf, type Location, type Place } from '../platform/place.js';
import { checkSignal, onAbort } from '../platform/signals.js';
import type { SessionOptions } from '../session/options.js';
import { findModelAt, meterOfLoad, SAVED_MODEL_FILE, type FoundModel, type ModelKind } from './find.js';
import { fetchModel } from './remote-model.js';

export interface ReadOptions extends Pick<SessionOptions, 'limits'> {
  /** Stops the load with `CANCELLED`, while its files are being fetched. */
  readonly signal?: AbortSignal;
  /** Called as the bytes of a download arrive. */
  readonly onProgress?: (progress: DownloadProgress) => void;
}

export const READ_OPTIONS = { limits: 'object', signal: 'object', onProgress: 'function' } as const;

/** Files that were picked one by one have lost their folders. */
function withFolders(files: Map<string, Uint8Array>): Map<string, Uint8Array> {
  const names = [...files.keys()];
  if (!names.some((name) => SAVED_MODEL_FILE.test(name))) return files;
  const hasAssets = names.some((name) => name.startsWith('assets/'));
  const pathOf = (name: string): string => {
    if (/^variables\.(index|data-\d+-of-\d+)$/.test(name)) return joinPath('variables', name);
    const isInPlace =
      name.includes('/') || SAVED_MODEL_FILE.test(name) || /^(fingerprint|keras_metadata)\.pb$/.test(name);
    return isInPlace || hasAssets ? name : joinPath('assets', name);
  };
  return new Map([...files].map(([name, bytes]) => [pathOf(name), bytes]));
}

/** `isLast` says that nothing else is opened for this load. */
export type OpenPlace = (place: Place, kind: ModelKind, isLast?: boolean) => Promise<Location>;

/** Runs `gather`, whose downloads share one signal, deadline, limit and count of progress. */
export async function arriving<T>(
  options: ReadOptions,
  gather: (open: OpenPlace, meter: Meter) => Promise<T>,
): Promise<T> {
  const { signal, onProgress, limits } = options;
  checkSignal(signal);
  const meter = meterOfLoad(limits);
  const { fileBytes: maxBytes, timeoutMs } = meter.limits;
  const stop = new AbortController();
  const cancel = (): void =>
    stop.abort(new StatusError('CANCELLED', 'the load was cancelled', { cause: signal?.reason }));
  const expire = (): void =>
    stop.abort(new StatusError('DEADLINE_EXCEEDED', `the download took more than limits.timeoutMs, ${timeoutMs}`));
  const download = new Download({ signal: stop.signal, onProgress, maxBytes, meter });
  let timer: ReturnType<typeof setTimeout> | undefined;

  const open: OpenPlace = async (place, kind, isLast = true) => {
    if (isPicked(place)) return locationOf(withFolders(await readPicked(place, maxBytes)));
    const url = remoteUrlOf(place);
    if (!url) return locationOf(place);
    timer ??= setTimeout(expire, Math.min(timeoutMs, MAX_DELAY_MS));
    return fetchModel(url, kind, download, isLast);
  };

  if (signal?.aborted) cancel();
  const stopListening = signal && onAbort(signal, cancel);
  try {
    stop.signal.throwIfAborted();
    const result = await gather(open, meter);
    download.finish();
    stop.signal.throwIfAborted();
    return result;
  } finally {
    clearTimeout(timer);
    stopListening?.();
  }
}

export const arriveAt = (place: Place, kind: ModelKind, options: ReadOptions): Promise<FoundModel> =>
  arriving(options, async (open, meter) => findModelAt(await open(place, kind), { kind, meter }));
