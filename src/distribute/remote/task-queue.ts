// Sends one task its work in order, one request at a time. Only work without effects shares a request or is repeated.
import { StatusError, type StatusCode } from '../../core/status.js';
import type { Eager_QueueResponse } from '../../proto/generated/messages.js';
import type { EagerContext, QueueItem } from './eager-context.js';

/** What a tensor is called on its server. */
export interface HandleId {
  readonly opId: bigint;
  readonly outputNum: number;
}

export interface Job {
  readonly hasEffects: boolean;
  /** How many tensors it leaves on the server. */
  readonly outputCount: number;
  /** About how large its request is. */
  readonly bytes: number;
  /** Settles once the inputs from other devices are here. */
  readonly ready?: Promise<unknown>;
  /** What to send, ending with its op. Throws if an input has failed. */
  items(opId: bigint): QueueItem[];
  succeed(response: Eager_QueueResponse): void;
  fail(error: unknown): void;
}

interface Attempt {
  readonly job: Job;
  readonly opId: bigint;
  readonly items: QueueItem[];
}

const MAX_JOBS_IN_REQUEST = 256;
const MAX_SHARED_BYTES = 2 ** 22;
/** These are no fault of one op: the server is gone, restarted or stuck. */
const LOSSES: readonly StatusCode[] = ['UNAVAILABLE', 'ABORTED', 'DEADLINE_EXCEEDED', 'CANCELLED'];

export class TaskQueue {
  /** Settles when all the work so far is done. */
  drained: Promise<void> = Promise.resolve();
  readonly #jobs = new Set<Job>();
  readonly #dropped: HandleId[] = [];
  #lastOpId = 0n;
  #isDraining = false;

  constructor(private readonly context: EagerContext) {}

  add(job: Job): void {
    this.#jobs.add(job);
    this.#wake();
  }

  /** Frees a tensor that the server has, and that no job will read. */
  release(handle: HandleId): void {
    this.#dropped.push(handle);
    this.#wake();
  }

  #wake(): void {
    if (this.#isDraining) return;
    this.#isDraining = true;
    // Later, so that the ops of one synchronous stretch share requests.
    this.drained = this.drained.then(() => this.#drain());
  }

  async #drain(): Promise<void> {
    while (this.#jobs.size || this.#dropped.length) {
      if (this.#dropped.length) await this.#free(this.#dropped.splice(0));
      const jobs = this.#take();
      await jobs[0]?.ready;
      await this.#send(jobs);
    }
    this.#isDraining = false;
  }

  /** A job that waits for another task comes first in its request, as that task may need the jobs before it. */
  #take(): Job[] {
    const taken: Job[] = [];
    let bytes = 0;
    for (const job of this.#jobs) {
      bytes += job.bytes;
      const isFull = taken.length === MAX_JOBS_IN_REQUEST || bytes > MAX_SHARED_BYTES;
      if (taken.length && (isFull || job.ready || job.hasEffects || taken[0].hasEffects)) break;
      this.#jobs.delete(job);
      taken.push(job);
    }
    return taken;
  }

  async #send(jobs: readonly Job[]): Promise<void> {
    const attempts = jobs.flatMap((job): Attempt[] => {
      const opId = ++this.#lastOpId;
      try {
        return [{ job, opId, items: job.items(opId) }];
      } catch (error) {
        job.fail(error);
        return [];
      }
    });
    if (!attempts.length) return;
    let responses: Eager_QueueResponse[];
    try {
      responses = await this.context.enqueue(attempts.flatMap(({ items }) => items));
    } catch (error) {
      return this.#recover(attempts, error);
    }
    let end = 0;
    for (const { job, items } of attempts) {
      try {
        job.succeed(responses[(end += items.length) - 1]);
      } catch (error) {
        job.fail(error);
      }
    }
  }

  async #recover(attempts: readonly Attempt[], error: unknown): Promise<void> {
    const jobs = attempts.map(({ job }) => job);
    if (error instanceof StatusError && LOSSES.includes(error.code)) {
      for (const job of [...jobs, ...this.#jobs]) job.fail(error);
      return this.#jobs.clear();
    }
    if (jobs.length === 1) return jobs[0].fail(error);
    // To learn which one failed, free what those before it made, and send each alone.
    for (const { job, opId } of attempts) {
      const handles = Array.from({ length: job.outputCount }, (_, outputNum) => ({ opId, outputNum }));
      if (handles.length && !(await this.#free(handles))) break;
    }
    for (const job of jobs) await this.#send([job]);
  }

  /** What cannot be freed now is freed with the context. */
  #free(handles: readonly HandleId[]): Promise<boolean> {
    return this.context.enqueue(handles.map((value) => ({ item: { case: 'handleToDecref', value } }))).then(
      () => true,
      () => false,
    );
  }
}
