// Shares the thread between asynchronous runs and the event loop.
import { onNextTurn } from '../platform/event-loop.js';

/** Works for about `budgetMs`, and answers whether it has finished. */
type Task = (budgetMs: number) => boolean;

/** For all runs together, so that a thousand of them delay the event loop no more than one does. */
const SLICE_MS = 4;

const queue = new Set<Task>();

function runSlice(): void {
  const end = performance.now() + SLICE_MS;
  for (const task of queue) {
    const isFinished = task(end - performance.now());
    queue.delete(task);
    if (!isFinished) queue.add(task);
    if (performance.now() >= end) break;
  }
  if (queue.size) onNextTurn(runSlice);
}

/** Calls `step` in turns with other work, until it answers true or throws. */
export function inSlices(step: Task): Promise<void> {
  return new Promise((resolve, reject) => {
    if (!queue.size) onNextTurn(runSlice);
    queue.add((budgetMs) => {
      try {
        if (!step(budgetMs)) return false;
        resolve();
      } catch (error) {
        reject(error);
      }
      return true;
    });
  });
}
