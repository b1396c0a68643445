import { failedPrecondition, invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { Graph } from '../../graph/graph.js';
import type { Output } from '../../graph/operation.js';
import { neededOperations, type Endpoints } from '../../graph/prune.js';
import { feedTensor } from '../../session/feeds.js';
import { Ledger, type PartialRunStep } from '../../session/ledger.js';
import { checkRunOptions, type AsyncRunOptions } from '../../session/options.js';
import type { Runner } from './runner.js';

/** A partial run that the server sets up at its first call. Calls are checked here, so a refused one changes nothing. */
export class RemotePartialRun implements Disposable {
  readonly #ledger: Ledger;
  #handle: string | undefined;
  #state: 'open' | 'running' | 'over' = 'open';

  constructor(
    private readonly runner: Runner,
    graph: Graph,
    private readonly endpoints: Endpoints,
  ) {
    this.#ledger = new Ledger(graph, endpoints, {
      feedTensor,
      feedsNeededBy(fetch, feeds) {
        const needed = neededOperations({ feeds: endpoints.feeds, fetches: [endpoints.fetches[fetch]], targets: [] });
        const isRead = (feed: Output): boolean =>
          needed.some(({ inputs, controlInputs }) => inputs.includes(feed) || controlInputs.includes(feed.operation));
        return feeds.filter((position) => isRead(endpoints.feeds[position]));
      },
    });
  }

  run(): never {
    return this.runner.refuseToWait();
  }

  async runAsync(step: PartialRunStep & AsyncRunOptions = {}): Promise<Tensor[]> {
    const { runner, endpoints } = this;
    const { onMetadata } = step;
    runner.requireOpen();
    if (this.#state === 'over') throw invalidArgument('the partial run is over');
    if (this.#state === 'running') throw failedPrecondition("the partial run's previous call has not finished");
    checkRunOptions(step);
    const { fed, fetched } = this.#ledger.enter(step);
    const [feeds, values] = [[...fed.keys()].map((position) => endpoints.feeds[position]), [...fed.values()]];
    const fetches = fetched.map((position) => endpoints.fetches[position]);

    const run = runner.run(step, async (master, signal) => {
      await master.prepare(endpoints);
      const partialRunHandle = (this.#handle ??= await master.setUpPartialRun(endpoints, signal));
      return master.runStep({ feeds, values, fetches, targets: [], partialRunHandle, onMetadata }, signal);
    });
    this.#state = 'running';
    try {
      const results = await run;
      if (this.#state === 'running' && !this.#ledger.isSpent) this.#state = 'open';
      return results;
    } finally {
      if (this.#state === 'running') this.close();
    }
  }

  /** The service has no call to end one early, so the server holds its values until the session closes. */
  close(): void {
    this.#state = 'over';
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
