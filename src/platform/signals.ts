// The abort signals that callers pass.
import { invalidArgument } from '../core/status.js';

const listenersBySignal = new WeakMap<AbortSignal, Set<() => void>>();

export function checkSignal(signal: AbortSignal | undefined): void {
  if (signal !== undefined && (typeof signal?.aborted !== 'boolean' || typeof signal.addEventListener !== 'function'))
    throw invalidArgument('signal must be an AbortSignal');
}

/**
 * Calls `listener` if the signal aborts from now on, and gives the function that ends this. Many runs and loads may
 * share a signal, and Node warns of a leak past ten listeners, so one serves them all.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const listeners = listenersBySignal.get(signal) ?? new Set();
  if (!listenersBySignal.has(signal)) listenFor(signal, listeners);
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

// Apart from `onAbort`, so that the signal does not keep its first listener alive.
function listenFor(signal: AbortSignal, listeners: Set<() => void>): void {
  listenersBySignal.set(signal, listeners);
  signal.addEventListener('abort', () => listeners.forEach((listener) => listener()), { once: true });
}
