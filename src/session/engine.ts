// What a session, its callables and its partial runs share: state, lifetime, and the two ways to drive a run.
import { createOptimizer } from '../compiler/index.js';
import { chosenLimits, completeLimits } from '../core/limits.js';
import type { TensorLike } from '../core/literal.js';
import { Meter } from '../core/meter.js';
import { StatusError } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { opaquesOf } from '../core/values.js';
import type { Graph } from '../graph/graph.js';
import type { Output } from '../graph/operation.js';
import { Pruner, type Endpoints } from '../graph/prune.js';
import { ResourceHandle, ResourceStore } from '../kernel/resources.js';
import type { FileSystem } from '../platform/file-system.js';
import { Sandbox } from '../platform/sandbox.js';
import type { StepRecord } from '../runtime/body-call.js';
import { deviceOf, host } from '../runtime/devices/device.js';
import { Placer } from '../runtime/devices/placer.js';
import { Execution, type Host } from '../runtime/execution.js';
import type { Plan } from '../runtime/frame.js';
import { Program } from '../runtime/program.js';
import { WaitFrame } from '../runtime/wait-frame.js';
import { AsyncRun } from './async-run.js';
import { feedTensor } from './feeds.js';
import { checkRunOptions, type AsyncRunOptions, type RunOptions, type SessionOptions } from './options.js';
import { encodeRunMetadata } from './run-metadata.js';

/** The stores of all sessions, as opposed to those of eager code. */
const sessionStores = new WeakSet<ResourceStore>();

/** A session that was opened before the latest reset closes when it is next touched, so nothing has to list them. */
let resetCount = 0;
const allAsyncRuns = new Set<AsyncRun>();

export function closeAllSessions(): void {
  resetCount++;
  for (const run of allAsyncRuns) run.wake();
}

/** A pruned and planned graph, with what it is to be fed. */
export interface PreparedRun {
  readonly feeds: readonly Output[];
  readonly plan: Plan;
}

export class Engine implements Host {
  readonly program: Program;
  readonly resources = new ResourceStore();
  readonly files: FileSystem;
  readonly meter: Meter;
  pruner: Pruner;
  readonly #graph: Graph;
  readonly #timeoutMs: number | undefined;
  readonly #resetCount = resetCount;
  /** A draining session finishes its runs, and starts no more. */
  #state: 'open' | 'draining' | 'closed' = 'open';
  #activeRuns = 0;
  readonly #asyncRuns = new Set<AsyncRun>();
  readonly #onIdle: (() => void)[] = [];

  constructor(graph: Graph, { files, allow, limits, meter, device, optimizer = createOptimizer }: SessionOptions) {
    this.#graph = graph;
    this.program = new Program(graph.library, optimizer, new Placer(device));
    this.pruner = new Pruner(graph);
    this.files = files ?? new Sandbox(allow);
    this.meter = meter ?? new Meter(completeLimits(limits));
    if (!meter) this.meter.spareHeap(graph.heapBytes);
    this.meter.state = this.resources;
    this.#timeoutMs = chosenLimits(limits).timeoutMs || undefined;
    sessionStores.add(this.resources);
  }

  requireOpen(): void {
    this.#requireNotClosed();
    if (this.#state === 'draining') throw new StatusError('CANCELLED', 'the session is closing');
  }

  #requireNotClosed(): void {
    if (this.#resetCount !== resetCount) this.close();
    if (this.#state === 'closed') throw new StatusError('CANCELLED', 'the session is closed');
  }

  prepare(endpoints: Endpoints): PreparedRun {
    const plan = this.meter.during(() => this.program.optimizedPlanOf(this.pruner.prune(endpoints)));
    return { feeds: endpoints.feeds, plan };
  }

  feedTensor(feed: Output, value: TensorLike): Tensor {
    return feedTensor(feed, value, this.#ownHandle);
  }

  /** Sessions share nothing: another session's handle names this one's resource of that name. */
  readonly #ownHandle = (fed: Tensor): Tensor => {
    const tensor = this.resources.bind(fed);
    const [handle] = opaquesOf(tensor);
    if (!(handle instanceof ResourceHandle) || handle.store === this.resources) return tensor;
    const { store, container, name, kind, specs } = handle;
    return sessionStores.has(store) ? this.resources.handle(container, name, kind, specs).toTensor() : tensor;
  };

  /** A run that is ready for its first step. */
  start({ feeds, plan }: PreparedRun, values: readonly TensorLike[]): Execution {
    const args = new Array<Tensor>(feeds.length);
    for (let i = 0; i < args.length; i++) args[i] = this.feedTensor(feeds[i], values[i]);
    const execution = new Execution(this);
    execution.push(plan.start(args));
    return execution;
  }

  /** Advances `execution` until it is done, or waits for feeds. */
  drive(execution: Execution, options: RunOptions | undefined): void {
    const records = this.#configure(execution, options);
    this.#activeRuns++;
    try {
      execution.advance();
    } finally {
      this.#leave();
    }
    if (records) options!.onMetadata!(encodeRunMetadata(records));
  }

  async driveAsync(execution: Execution, options: AsyncRunOptions | undefined): Promise<void> {
    const records = this.#configure(execution, options);
    execution.signal = options?.signal;
    execution.canWait = true;
    const run = new AsyncRun(execution, () => this.#requireNotClosed());
    this.#activeRuns++;
    this.#asyncRuns.add(run);
    allAsyncRuns.add(run);
    try {
      await run.advance();
      const { results } = execution;
      if (results?.some((result) => deviceOf(result) !== host)) {
        execution.push(new WaitFrame('the results', () => Promise.all(results.map((result) => result.toHost()))));
        await run.advance();
      }
    } finally {
      execution.signal = undefined;
      execution.canWait = false;
      this.#asyncRuns.delete(run);
      allAsyncRuns.delete(run);
      this.#leave();
    }
    if (records) options!.onMetadata!(encodeRunMetadata(records));
  }

  /** Gives the list that will hold the run's steps, if metadata is wanted. */
  #configure(execution: Execution, options: RunOptions | undefined): StepRecord[] | undefined {
    if (options) checkRunOptions(options);
    const timeoutMs = options?.timeoutMs;
    if (timeoutMs && timeoutMs <= (this.#timeoutMs ?? Infinity)) execution.setTimeout(timeoutMs, 'timeoutMs');
    else execution.setTimeout(this.#timeoutMs);
    execution.observe = options?.observe;
    if (options?.onMetadata === undefined) return undefined;
    const records: StepRecord[] = [];
    execution.observe = (record) => {
      records.push(record);
      options.observe?.(record);
    };
    return records;
  }

  #leave(): void {
    if (!--this.#activeRuns && this.#state !== 'open') this.close();
  }

  /** Active runs are cancelled. What they use is freed when the last of them has left. */
  close(): void {
    if (this.#state !== 'closed') for (const run of this.#asyncRuns) run.wake();
    this.#state = 'closed';
    if (this.#activeRuns) return;
    this.program.close();
    this.resources.clear();
    this.pruner = new Pruner(this.#graph);
    for (const resolve of this.#onIdle.splice(0)) resolve();
  }

  async closeWhenIdle(): Promise<void> {
    this.requireOpen();
    this.#state = 'draining';
    if (this.#activeRuns) await new Promise<void>((resolve) => this.#onIdle.push(resolve));
    else this.close();
  }
}
