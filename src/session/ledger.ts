// Which of a partial run's feeds and fetches are still to come. Each may be used once.
import type { TensorLike } from '../core/literal.js';
import { invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { Graph } from '../graph/graph.js';
import type { Output } from '../graph/operation.js';
import { findOutput, type Endpoints } from '../graph/prune.js';
import { feedNamesOf, type Feeds } from './feeds.js';

export interface PartialRunStep {
  readonly feeds?: Feeds;
  readonly fetches?: readonly (string | Output)[];
}

/** A step, by the positions of its feeds and fetches among the declared ones. */
export interface CheckedStep {
  readonly fed: ReadonlyMap<number, Tensor>;
  readonly fetched: readonly number[];
}

/** What differs between a local partial run and a remote one. */
interface Rules {
  feedTensor(feed: Output, value: TensorLike): Tensor;
  /** Those of `feeds` that a fetch depends on. */
  feedsNeededBy(fetch: number, feeds: readonly number[]): number[];
}

class Declared {
  readonly #positions: Map<Output, number>;
  readonly unused: Set<number>;

  constructor(
    private readonly graph: Graph,
    outputs: readonly Output[],
    private readonly verb: 'feed' | 'fetch',
  ) {
    this.#positions = new Map(outputs.map((output, position) => [output, position]));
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

export class Ledger {
  readonly #feeds: Declared;
  readonly #fetches: Declared;

  constructor(
    graph: Graph,
    private readonly endpoints: Endpoints,
    private readonly rules: Rules,
  ) {
    this.#feeds = new Declared(graph, endpoints.feeds, 'feed');
    this.#fetches = new Declared(graph, endpoints.fetches, 'fetch');
  }

  get isSpent(): boolean {
    return !this.#feeds.unused.size && !this.#fetches.unused.size;
  }

  /** Marks a step's feeds and fetches as used. One that is refused changes nothing. */
  enter({ feeds = {}, fetches = [] }: PartialRunStep): CheckedStep {
    if (!Array.isArray(fetches)) throw invalidArgument('fetches must be an array of names');
    const fed = new Map<number, Tensor>();
    for (const name of feedNamesOf(feeds)) {
      const position = this.#feeds.positionOf(name);
      if (fed.has(position)) throw invalidArgument(`'${name}' is fed more than once`);
      fed.set(position, this.rules.feedTensor(this.endpoints.feeds[position], feeds[name]));
    }
    const fetched = fetches.map((fetch: string | Output) => this.#fetches.positionOf(fetch));
    const unfed = [...this.#feeds.unused].filter((position) => !fed.has(position));
    if (unfed.length) for (const position of fetched) this.#requireFeeds(position, unfed);

    for (const position of fed.keys()) this.#feeds.unused.delete(position);
    for (const position of fetched) this.#fetches.unused.delete(position);
    return { fed, fetched };
  }

  #requireFeeds(fetch: number, unfed: readonly number[]): void {
    const { feeds, fetches } = this.endpoints;
    const names = this.rules.feedsNeededBy(fetch, unfed).map((position) => `'${feeds[position].name}'`);
    if (names.length)
      throw invalidArgument(`'${fetches[fetch].name}' cannot be computed before you feed ${names.join(', ')}`);
  }
}
