// Ends waits, for a time limit or a signal.
import { StatusError } from '../../core/status.js';
import { MAX_TIMER_MS } from './address.js';

export interface Bounds {
  readonly timeoutMs?: number;
  /** The error for a wait that took too long. */
  late(): StatusError;
  readonly signals?: readonly (AbortSignal | undefined)[];
}

const cancellation = ({ reason }: AbortSignal): StatusError =>
  reason instanceof StatusError ? reason : new StatusError('CANCELLED', 'the run was aborted', { cause: reason });

const watchers = new WeakMap<AbortSignal, Set<(error: StatusError) => void>>();

/** One listener serves all the runs that share a signal, since Node warns of a leak at ten. */
function watchersOf(signal: AbortSignal): Set<(error: StatusError) => void> {
  if (!watchers.has(signal)) {
    watchers.set(signal, new Set());
    signal.addEventListener('abort', () => watchersOf(signal).forEach((cancel) => cancel(cancellation(signal))));
  }
  return watchers.get(signal)!;
}

/** Gives `action` a signal whose reason is a `StatusError`. */
export async function within<T>(bounds: Bounds, action: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { timeoutMs = Infinity, signals = [] } = bounds;
  const controller = new AbortController();
  const aborted = signals.find((signal) => signal?.aborted);
  if (aborted) throw cancellation(aborted);
  const cancel = (error: StatusError): void => controller.abort(error);
  for (const signal of signals) if (signal) watchersOf(signal).add(cancel);
  const timer = timeoutMs <= MAX_TIMER_MS ? setTimeout(() => controller.abort(bounds.late()), timeoutMs) : undefined;
  try {
    return await action(controller.signal);
  } finally {
    clearTimeout(timer);
    for (const signal of signals) if (signal) watchersOf(signal).delete(cancel);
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
