import type { TensorLike } from '../core/literal.js';
import { failedPrecondition, invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { Body, BodyNode } from '../graph/body.js';
import type { Graph } from '../graph/graph.js';
import type { Output } from '../graph/operation.js';
import { reachableFrom, sourcesOf } from '../graph/order.js';
import { findOutput, type Endpoints } from '../graph/prune.js';
import { DataflowPlan, type DataflowFrame } from '../runtime/dataflow-plan.js';
import { Execution } from '../runtime/execution.js';
import type { Engine } from './engine.js';
import type { AsyncRunOptions, RunOptions } from './options.js';

/** Tensors, or literals that stand for them, by name. */
export type Feeds = Readonly<Record<string, TensorLike>>;

export interface PartialRunStep {
  readonly feeds?: Feeds;
  readonly fetches?: readonly (string | Output)[];
}

export function feedNamesOf(feeds: Feeds): string[] {
  if (typeof feeds !== 'object' || feeds === null || Symbol.iterator in feeds)
    throw invalidArgument("feeds must be an object, such as { 'x:0': tensor }");
  return Object.keys(feeds);
}

/**
 * The declared feeds or fetches, each of which may be used once.
 * @internal
 */
export class Ledger {
  readonly #positions: Map<Output, number>;
  readonly unused: Set<number>;

  constructor(
    private readonly graph: Graph,
    declared: readonly Output[],
    private readonly verb: 'feed' | 'fetch',
  ) {
    this.#positions = new Map(declared.map((output, position) => [output, position]));
    this.unused = new Set(this.#positions.values());
  }

  positionOf(tensor: string | Output): number {
    const output = findOutput(this.graph, tensor, this.verb);
    const position = this.#positions.get(output);
    if (position === undefined) throw invalidArgument(`'${output.name}' was not declared as a ${this.verb}`);
    if (!this.unused.has(position))
      throw invalidArgument(`'${output.name}' has already been ${this.verb === 'feed' ? 'fed' : 'fetched'}`);
    return position;
  }
}

interface OpenRun {
  readonly execution: Execution;
  readonly frame: DataflowFrame;
}

/** One call of a partial run, ready to be driven. */
interface Call {
  readonly execution: Execution;
  readonly collect: () => Tensor[];
  /** Without its results collected, the call has failed, and the partial run is over. */
  readonly end: () => void;
}

/** One run that is fed and fetched in several calls, and keeps its values between them. */
export class PartialRun implements Disposable {
  readonly #engine: Engine;
  readonly #endpoints: Endpoints;
  readonly #body: Body;
  readonly #feeds: Ledger;
  readonly #fetches: Ledger;
  #open: OpenRun | undefined;
  #isRunning = false;

  /** @internal */
  constructor(engine: Engine, graph: Graph, endpoints: Endpoints) {
    this.#engine = engine;
    this.#endpoints = endpoints;
    this.#feeds = new Ledger(graph, endpoints.feeds, 'feed');
    this.#fetches = new Ledger(graph, endpoints.fetches, 'fetch');
    // Not optimized: a cluster would wait for the feeds of all its nodes.
    this.#body = engine.program.placer.place(engine.pruner.prune(endpoints), false);
    this.#open = { execution: new Execution(engine), frame: new DataflowPlan(this.#body).open() };
    this.#open.execution.push(this.#open.frame);
  }

  /** Runs all that the feeds so far allow. A refused call changes nothing; a failed op ends the partial run. */
  run(step: PartialRunStep & RunOptions = {}): Tensor[] {
    const { execution, collect, end } = this.#begin(step);
    try {
      this.#engine.drive(execution, step);
      return collect();
    } finally {
      end();
    }
  }

  async runAsync(step: PartialRunStep & AsyncRunOptions = {}): Promise<Tensor[]> {
    const { execution, collect, end } = this.#begin(step);
    return this.#engine.driveAsync(execution, step).then(collect).finally(end);
  }

  #begin({ feeds = {}, fetches = [] }: PartialRunStep): Call {
    this.#engine.requireOpen();
    const open = this.#open;
    if (!open) throw invalidArgument('the partial run is over');
    if (this.#isRunning) throw failedPrecondition("the partial run's previous call has not finished");
    if (!Array.isArray(fetches)) throw invalidArgument('fetches must be an array of names');
    const fed = new Map<number, Tensor>();
    for (const name of feedNamesOf(feeds)) {
      const position = this.#feeds.positionOf(name);
      if (fed.has(position)) throw invalidArgument(`'${name}' is fed more than once`);
      fed.set(position, this.#engine.feedTensor(this.#endpoints.feeds[position], feeds[name]));
    }
    const positions = fetches.map((fetch: string | Output) => this.#fetches.positionOf(fetch));
    const unfed = [...this.#feeds.unused].filter((position) => !fed.has(position));
    if (unfed.length) for (const position of positions) this.#requireFeeds(position, unfed);

    for (const [position, tensor] of fed) {
      this.#feeds.unused.delete(position);
      open.frame.supply(position, tensor);
    }
    this.#isRunning = true;
    let results: Tensor[] | undefined;
    return {
      execution: open.execution,
      collect: () => (results = this.#collect(open, positions)),
      end: () => {
        this.#isRunning = false;
        if (!results) this.#open = undefined;
        if (!this.#open) open.execution.abandon();
      },
    };
  }

  #requireFeeds(fetch: number, unfed: readonly number[]): void {
    const { parameters, results } = this.#body;
    const needed = reachableFrom<BodyNode>([results[fetch].node], sourcesOf);
    const lacking = unfed.map((position) => parameters[position]).filter((parameter) => needed.has(parameter));
    if (!lacking.length) return;
    const names = lacking.map(({ name }) => `'${name}'`).join(', ');
    throw invalidArgument(`'${this.#endpoints.fetches[fetch].name}' cannot be computed before you feed ${names}`);
  }

  #collect({ frame }: OpenRun, fetches: readonly number[]): Tensor[] {
    const results = fetches.map((position) => frame.result(position));
    for (const position of fetches) this.#fetches.unused.delete(position);
    if (!this.#feeds.unused.size && !this.#fetches.unused.size) this.close();
    return results;
  }

  /** Drops the values that it holds. It closes by itself once everything is fed and fetched. */
  close(): void {
    if (!this.#isRunning) this.#open?.execution.abandon();
    this.#open = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
