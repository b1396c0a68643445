import { withRecordings, type Recording } from './recording.js';
import type { Trace } from './trace.js';

let current: Trace | undefined;

/** The trace to which ops are being added. Where there is none, they are computed. */
export const currentTrace = (): Trace | undefined => current;

export function withTrace<T>(trace: Trace | undefined, recordings: readonly Recording[], action: () => T): T {
  const outer = current;
  current = trace;
  try {
    return withRecordings(recordings, action);
  } finally {
    current = outer;
  }
}

/** For what must be computed now, unseen by tapes, such as a constant that a user's kernel folds. */
export const outsideTrace = <T>(action: () => T): T => withTrace(undefined, [], action);
