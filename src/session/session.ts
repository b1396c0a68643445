import type { TensorLike } from '../core/literal.js';
import { invalidArgument, unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { Graph } from '../graph/graph.js';
import type { Operation, Output } from '../graph/operation.js';
import { findEndpoints, type RunPlan } from '../graph/prune.js';
import type { ResourceStore } from '../kernel/resources.js';
import type { FunctionAttr } from '../proto/op-def.js';
import { Execution } from '../runtime/execution.js';
import { Callable } from './callable.js';
import { closeAllSessions, Engine } from './engine.js';
import type { AsyncRunOptions, RunOptions, SessionOptions } from './options.js';
import { feedNamesOf, PartialRun, type Feeds } from './partial-run.js';
import { PlanCache } from './plan-cache.js';

/** Tensors are named `node:0`, or just `node`. */
export interface RunRequest {
  readonly feeds?: Feeds;
  readonly fetches?: readonly (string | Output)[];
  /** Nodes to run for their effects. */
  readonly targets?: readonly (string | Operation)[];
}

const NONE = Object.freeze([]);
const NO_FEEDS = Object.freeze({});
const NO_ATTRS = Object.freeze({});

function requireLocal({ target }: { target?: unknown }): void {
  if (target) throw unimplemented(`the target '${String(target)}' is remote, and only local sessions are supported`);
}

/** Runs parts of a graph, and holds its variables, tables and random streams. */
export class Session implements Disposable {
  readonly graph: Graph;
  readonly #engine: Engine;
  readonly #plans: PlanCache;
  readonly #limits: SessionOptions['limits'];

  constructor(graph: Graph, options: SessionOptions = {}) {
    if (!(graph instanceof Graph)) throw invalidArgument('a session needs a Graph');
    requireLocal(options as object);
    this.graph = graph;
    this.#engine = new Engine(graph, options);
    this.#limits = { ...options.limits };
    this.#plans = new PlanCache((plan) => this.#engine.prepare(findEndpoints(graph, plan)));
  }

  /** Closes every open session of this process. As each has its own containers, that clears them all. */
  static async reset(options: { readonly containers?: readonly string[] } = {}): Promise<void> {
    requireLocal(options as object);
    const { containers = [] } = options;
    if (!Array.isArray(containers) || containers.some((name) => typeof name !== 'string'))
      throw invalidArgument('containers must be an array of names');
    closeAllSessions();
  }

  /** @internal */
  get resources(): ResourceStore {
    return this.#engine.resources;
  }

  /**
   * The options that give another session the same files and limits.
   * @internal
   */
  get restrictions(): SessionOptions {
    return { files: this.#engine.files, limits: this.#limits };
  }

  /** @internal */
  requireOpen(): void {
    this.#engine.requireOpen();
  }

  /** Runs only what the fetches and targets need, and gives one tensor for each fetch. */
  run(request: RunRequest & RunOptions): Tensor[] {
    const execution = this.#start(request);
    this.#engine.drive(execution, request);
    return execution.results as Tensor[];
  }

  /**
   * As `run`, but on the host alone, so that restoring and initializing never wait for a device.
   * @internal
   */
  runOnHost(request: RunRequest): Tensor[] {
    return this.#engine.program.placer.onHost(() => this.run(request));
  }

  /** As `run`, in short turns that leave the event loop free. Runs may overlap. */
  async runAsync(request: RunRequest & AsyncRunOptions): Promise<Tensor[]> {
    const execution = this.#start(request);
    await this.#engine.driveAsync(execution, request);
    return execution.results as Tensor[];
  }

  #start(request: RunRequest): Execution {
    this.#engine.requireOpen();
    const { feeds = NO_FEEDS as Feeds, fetches = NONE, targets = NONE } = request ?? {};
    const names = feedNamesOf(feeds);
    const values = new Array<TensorLike>(names.length);
    for (let i = 0; i < names.length; i++) values[i] = feeds[names[i]];
    return this.#engine.start(this.#plans.get(names, fetches, targets), values);
  }

  /** Prunes and plans one run now, to be made many times. */
  makeCallable(plan: RunPlan): Callable {
    this.#engine.requireOpen();
    return new Callable(this.#engine, this.#engine.prepare(findEndpoints(this.graph, plan)));
  }

  /** Declares all the feeds, fetches and targets of a run that will be made in several calls. */
  partialRun(plan: RunPlan): PartialRun {
    this.#engine.requireOpen();
    return new PartialRun(this.#engine, this.graph, findEndpoints(this.graph, plan));
  }

  /**
   * Calls a function of the graph's library.
   * @internal
   */
  callFunction(callee: string | FunctionAttr, args: readonly Tensor[], options?: RunOptions): Tensor[] {
    const execution = this.#startCall(callee, args);
    this.#engine.drive(execution, options);
    return execution.results as Tensor[];
  }

  /** @internal */
  async callFunctionAsync(
    callee: string | FunctionAttr,
    args: readonly Tensor[],
    options?: AsyncRunOptions,
  ): Promise<Tensor[]> {
    const execution = this.#startCall(callee, args);
    await this.#engine.driveAsync(execution, options);
    return execution.results as Tensor[];
  }

  #startCall(callee: string | FunctionAttr, args: readonly Tensor[]): Execution {
    this.#engine.requireOpen();
    const execution = new Execution(this.#engine);
    execution.push(
      execution.call({ callee: typeof callee === 'string' ? { name: callee, attrs: NO_ATTRS } : callee, args }),
    );
    return execution;
  }

  /** Frees variables and compiled code. Active and later runs are `CANCELLED`. Closing twice is harmless. */
  close(): void {
    this.#plans.clear();
    this.#engine.close();
  }

  /** Lets active runs finish, refuses new ones, and then closes. On a closed session it is `CANCELLED`. */
  async closeAsync(): Promise<void> {
    await this.#engine.closeWhenIdle();
    this.#plans.clear();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
