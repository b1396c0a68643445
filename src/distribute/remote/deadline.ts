// Ends waits, for a time limit or a signal.
import { StatusError } from '../../core/status.js';
import { MAX_DELAY_MS } from '../../platform/event-loop.js';
import { onAbort } from '../../platform/signals.js';

export interface Bounds {
  readonly timeoutMs?: number;
  /** The error for a wait that took too long. */
  late(): StatusError;
  readonly signals?: readonly (AbortSignal | undefined)[];
}

const cancellation = ({ reason }: AbortSignal): StatusError =>
  reason instanceof StatusError ? reason : new StatusError('CANCELLED', 'the run was aborted', { cause: reason });

/** Gives `action` a signal whose reason is a `StatusError`. */
export async function within<T>(bounds: Bounds, action: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { timeoutMs = Infinity, signals = [] } = bounds;
  const controller = new AbortController();
  const aborted = signals.find((signal) => signal?.aborted);
  if (aborted) throw cancellation(aborted);
  const stops = signals.map((signal) => signal && onAbort(signal, () => controller.abort(cancellation(signal))));
  const timer = timeoutMs <= MAX_DELAY_MS ? setTimeout(() => controller.abort(bounds.late()), timeoutMs) : undefined;
  try {
    return await action(controller.signal);
  } finally {
    clearTimeout(timer);
    for (const stopListening of stops) stopListening?.();
  }
}

/** Stops waiting for work that others may still need, and leaves it running. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(signal.reason);
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}

export const silence = (address: string, timeoutMs: number): StatusError =>
  new StatusError('UNAVAILABLE', `${address}, or a task of its cluster, did not answer within ${timeoutMs} ms`);
