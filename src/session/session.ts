import type { TensorLike } from '../core/literal.js';
import { invalidArgument } from '../core/status.js';
import { LOCAL_TASK } from '../core/storage.js';
import type { Tensor } from '../core/tensor.js';
import { Graph } from '../graph/graph.js';
import type { Operation, Output } from '../graph/operation.js';
import { findEndpoints, type RunPlan } from '../graph/prune.js';
import type { ResourceStore } from '../kernel/resources.js';
import type { FunctionAttr } from '../proto/op-def.js';
import { listDevices } from '../runtime/devices/placement.js';
import { Execution } from '../runtime/execution.js';
import { Callable } from './callable.js';
import { closeAllSessions, Engine } from './engine.js';
import { feedNamesOf, type Feeds } from './feeds.js';
import { checkLocalOptions, type AsyncRunOptions, type RunOptions, type SessionOptions } from './options.js';
import { PartialRun } from './partial-run.js';
import { PlanCache } from './plan-cache.js';
import { isRemote, remoteTargets, type RemoteSession, type ResetOptions } from './target.js';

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

/** Runs parts of a graph, and holds its variables, tables and random streams. */
export class Session implements Disposable {
  readonly graph: Graph;
  readonly #engine: Engine;
  readonly #plans: PlanCache;
  readonly #limits: SessionOptions['limits'];
  readonly #remote: RemoteSession | undefined;

  constructor(graph: Graph, options: SessionOptions = {}) {
    if (!(graph instanceof Graph)) throw invalidArgument('a session needs a Graph');
    this.graph = graph;
    this.#remote = isRemote(options) ? remoteTargets.open(graph, options) : undefined;
    if (!this.#remote) checkLocalOptions(options);
    this.#engine = new Engine(graph, this.#remote ? {} : options);
    this.#limits = { ...options.limits };
    this.#plans = new PlanCache((plan) => this.#engine.prepare(findEndpoints(graph, plan)));
  }

  /**
   * Closes every local session of this process; as each has its own containers, that clears them all. With a `target`,
   * it clears the containers on all the cluster's tasks instead, and ends the sessions of that server.
   */
  static async reset(options: ResetOptions = {}): Promise<void> {
    const { containers = [] } = options;
    if (!Array.isArray(containers) || containers.some((name) => typeof name !== 'string'))
      throw invalidArgument('containers must be an array of names');
    if (isRemote(options)) await remoteTargets.reset(options);
    else closeAllSessions();
  }

  /** The full names of the devices that nodes can be placed on: with a `target`, those of its cluster. */
  async listDevices(): Promise<string[]> {
    if (this.#remote) return this.#remote.listDevices();
    this.#engine.requireOpen();
    return listDevices().filter((name) => name.startsWith(LOCAL_TASK));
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
    if (this.#remote) return this.#remote.run(request);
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
    if (this.#remote) return this.#remote.runAsync(request);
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
    if (this.#remote) return this.#remote.makeCallable(plan) as Callable;
    this.#engine.requireOpen();
    return new Callable(this.#engine, this.#engine.prepare(findEndpoints(this.graph, plan)));
  }

  /** Declares all the feeds, fetches and targets of a run that will be made in several calls. */
  partialRun(plan: RunPlan): PartialRun {
    if (this.#remote) return this.#remote.partialRun(plan) as PartialRun;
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
    this.#remote?.close();
    this.#plans.clear();
    this.#engine.close();
  }

  /** Lets active runs finish, refuses new ones, and then closes. On a closed session it is `CANCELLED`. */
  async closeAsync(): Promise<void> {
    if (this.#remote) return this.#remote.closeAsync();
    await this.#engine.closeWhenIdle();
    this.#plans.clear();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
