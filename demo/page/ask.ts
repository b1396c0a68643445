import type { DownloadProgress } from 'millrace';
import type { Jobs, Reply, Source } from '../jobs.js';

/** Has a fresh worker do a job. Once `signal` aborts, the worker is gone and the promise never settles. */
export function ask<Kind extends keyof Jobs>(
  job: { kind: Kind; source: Source; given: Jobs[Kind]['given'] },
  signal: AbortSignal,
  onProgress?: (progress: DownloadProgress) => void,
): Promise<Jobs[Kind]['result']> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) return;
    const worker = new Worker('worker.js', { type: 'module' });
    signal.addEventListener('abort', () => worker.terminate());
    worker.onerror = ({ message }) => reject(new Error(message || "The demo's worker did not start."));
    worker.onmessage = ({ data }: MessageEvent<Reply>) => {
      if ('progress' in data) return onProgress?.(data.progress);
      worker.terminate();
      return 'error' in data ? reject(new Error(data.error)) : resolve(data.result as Jobs[Kind]['result']);
    };
    worker.postMessage(job);
  });
}

/** Each call gives a new signal, and aborts the one before. */
export function latestOnly(): () => AbortSignal {
  let controller: AbortController | undefined;
  return () => {
    controller?.abort();
    return (controller = new AbortController()).signal;
  };
}
