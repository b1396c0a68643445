// Shares the thread between asynchronous runs and the event loop.
import { onNextTurn } from '../platform/event-loop.js';

/** Works for about `budgetMs`, and answers whether it wants another turn. It never throws. */
export type Turn = (budgetMs: number) => boolean;

/** For all runs together, so that a thousand of them delay the event loop no more than one does. */
const SLICE_MS = 3;

const queue = new Set<Turn>();
const urgent = new Set<Turn>();
let isScheduled = false;

function serve(turns: Set<Turn>, end: number): void {
  for (const turn of turns) {
    const budgetMs = end - performance.now();
    if (budgetMs <= 0) return;
    urgent.delete(turn);
    queue.delete(turn);
    if (turn(budgetMs)) queue.add(turn);
  }
}

function runSlice(): void {
  const end = performance.now() + SLICE_MS;
  serve(urgent, end);
  serve(queue, end);
  isScheduled = queue.size + urgent.size > 0;
  if (isScheduled) onNextTurn(runSlice);
}

/** An urgent turn comes before all others. That is for ending a run. */
export function schedule(turn: Turn, isUrgent = false): void {
  (isUrgent ? urgent : queue).add(turn);
  if (!isScheduled) onNextTurn(runSlice);
  isScheduled = true;
}
