import { failedPrecondition, invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { Graph } from '../../graph/graph.js';
import type { Output } from '../../graph/operation.js';
import { neededOperations, type Endpoints } from '../../graph/prune.js';
import type { AsyncRunOptions } from '../../session/options.js';
import { feedNamesOf, Ledger, type PartialRunStep } from '../../session/partial-run.js';
import { feedTensor, type Runner } from './runner.js';

/** A partial run that the server sets up at its first call. Calls are checked here, so a refused one changes nothing. */
export class RemotePartialRun implements Disposable {
  readonly #feeds: Ledger;
  readonly #fetches: Ledger;
  #handle: string | undefined;
  #state: 'open' | 'running' | 'over' = 'open';

  constructor(
    private readonly runner: Runner,
    graph: Graph,
    private readonly endpoints: Endpoints,
  ) {
    this.#feeds = new Ledger(graph, endpoints.feeds, 'feed');
    this.#fetches = new Ledger(graph, endpoints.fetches, 'fetch');
  }

  run(): never {
    return this.runner.refuseToWait();
  }

  async runAsync(step: PartialRunStep & AsyncRunOptions = {}): Promise<Tensor[]> {
    const { runner, endpoints } = this;
    const { feeds: given = {}, fetches: wanted = [], onMetadata } = step;
    runner.requireOpen();
    if (this.#state === 'over') throw invalidArgument('the partial run is over');
    if (this.#state === 'running') throw failedPrecondition("the partial run's previous call has not finished");
    if (!Array.isArray(wanted)) throw invalidArgument('fetches must be an array of names');
    const names = feedNamesOf(given);
    const fed = names.map((name) => this.#feeds.positionOf(name));
    const repeated = names.find((_, i) => fed.indexOf(fed[i]) < i);
    if (repeated) throw invalidArgument(`'${repeated}' is fed more than once`);
    const fetched = wanted.map((fetch: string | Output) => this.#fetches.positionOf(fetch));
    const [feeds, fetches] = [fed.map((at) => endpoints.feeds[at]), fetched.map((at) => endpoints.fetches[at])];
    const values = feeds.map((feed, i) => feedTensor(feed, given[names[i]]));
    const unfed = [...this.#feeds.unused].filter((at) => !fed.includes(at)).map((at) => endpoints.feeds[at]);
    if (unfed.length) for (const fetch of fetches) this.#requireFeeds(fetch, unfed);

    const run = runner.run(step, async (master, signal) => {
      await master.prepare(endpoints);
      const partialRunHandle = (this.#handle ??= await master.setUpPartialRun(endpoints, signal));
      return master.runStep({ feeds, values, fetches, targets: [], partialRunHandle, onMetadata }, signal);
    });
    for (const at of fed) this.#feeds.unused.delete(at);
    for (const at of fetched) this.#fetches.unused.delete(at);
    this.#state = 'running';
    try {
      const results = await run;
      if (this.#state === 'running' && this.#feeds.unused.size + this.#fetches.unused.size) this.#state = 'open';
      return results;
    } finally {
      if (this.#state === 'running') this.close();
    }
  }

  #requireFeeds(fetch: Output, unfed: readonly Output[]): void {
    const needed = neededOperations({ feeds: this.endpoints.feeds, fetches: [fetch], targets: [] });
    const lacking = unfed.filter((feed) =>
      needed.some(({ inputs, controlInputs }) => inputs.includes(feed) || controlInputs.includes(feed.operation)),
    );
    const names = lacking.map(({ name }) => `'${name}'`).join(', ');
    if (names) throw invalidArgument(`'${fetch.name}' cannot be computed before you feed ${names}`);
  }

  /** The service has no call to end one early, so the server holds its values until the session closes. */
  close(): void {
    this.#state = 'over';
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
