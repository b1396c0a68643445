import { failedPrecondition, invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { BodyNode } from '../graph/body.js';
import type { Graph } from '../graph/graph.js';
import { reachableFrom, sourcesOf } from '../graph/order.js';
import type { Endpoints } from '../graph/prune.js';
import { DataflowPlan, type DataflowFrame } from '../runtime/dataflow-plan.js';
import { Execution } from '../runtime/execution.js';
import type { Engine } from './engine.js';
import { Ledger, type PartialRunStep } from './ledger.js';
import { checkRunOptions, type AsyncRunOptions, type RunOptions } from './options.js';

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
  readonly #ledger: Ledger;
  #open: OpenRun | undefined;
  #isRunning = false;

  /** @internal */
  constructor(engine: Engine, graph: Graph, endpoints: Endpoints) {
    this.#engine = engine;
    // Not optimized: a cluster would wait for the feeds of all its nodes.
    const body = engine.program.placer.place(engine.pruner.prune(endpoints), false);
    this.#ledger = new Ledger(graph, endpoints, {
      feedTensor: (feed, value) => engine.feedTensor(feed, value),
      feedsNeededBy(fetch, feeds) {
        const needed = reachableFrom<BodyNode>([body.results[fetch].node], sourcesOf);
        return feeds.filter((position) => needed.has(body.parameters[position]));
      },
    });
    this.#open = { execution: new Execution(engine), frame: new DataflowPlan(body).open() };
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

  #begin(step: PartialRunStep & AsyncRunOptions): Call {
    this.#engine.requireOpen();
    const open = this.#open;
    if (!open) throw invalidArgument('the partial run is over');
    if (this.#isRunning) throw failedPrecondition("the partial run's previous call has not finished");
    checkRunOptions(step);
    const { fed, fetched } = this.#ledger.enter(step);
    for (const [position, tensor] of fed) open.frame.supply(position, tensor);
    this.#isRunning = true;
    let results: Tensor[] | undefined;
    return {
      execution: open.execution,
      collect: () => (results = this.#collect(open, fetched)),
      end: () => {
        this.#isRunning = false;
        if (!results) this.#open = undefined;
        if (!this.#open) open.execution.abandon();
      },
    };
  }

  #collect({ frame }: OpenRun, fetches: readonly number[]): Tensor[] {
    const results = fetches.map((position) => frame.result(position));
    if (this.#ledger.isSpent) this.close();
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
