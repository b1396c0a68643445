// From a graph and what a caller feeds and fetches to the body that runs.
import { chargeHeap, currentMeter } from '../core/meter.js';
import { invalidArgument, notFound, outOfRange } from '../core/status.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { asCall, assembleBody, bodyNode, parameterNode } from './binding.js';
import type { Body, BodyNode, Edge } from './body.js';
import { isPlaceholder } from './control-flow.js';
import type { Graph } from './graph.js';
import { missingOpsOf, requireOps, type MissingOps } from './missing-ops.js';
import { CONTROL, parseTensorName } from './names.js';
import type { Operation, Output } from './operation.js';
import { reachableFrom } from './order.js';

/** Tensors are named `node:0`, or just `node`. */
export interface RunPlan {
  readonly feeds?: readonly (string | Output)[];
  readonly fetches?: readonly (string | Output)[];
  /** Nodes to run for their effects. */
  readonly targets?: readonly (string | Operation)[];
}

/** A `RunPlan` whose names have been looked up. */
export interface Endpoints {
  readonly feeds: readonly Output[];
  readonly fetches: readonly Output[];
  readonly targets: readonly Operation[];
}

export function findOutput(graph: Graph, tensor: string | Output, what: string): Output {
  if (typeof tensor !== 'string') {
    graph.requireOutput(tensor, `a ${what} that is not a name`);
    return tensor;
  }
  const { node, index } = parseTensorName(tensor);
  const operation = graph.operation(node);
  if (!operation || index === CONTROL)
    throw invalidArgument(`cannot ${what} '${tensor}': the graph has no such tensor`);
  const count = operation.op?.outputs.length ?? Infinity;
  if (index < count) return operation.output(index);
  const outputs = count === 1 ? 'one output' : count ? `${count} outputs` : 'no outputs, and can only be a target';
  throw outOfRange(`cannot ${what} '${tensor}': ${operation.description} has ${outputs}`);
}

function findTarget(graph: Graph, target: string | Operation): Operation {
  if (typeof target !== 'string') {
    graph.requireOperation(target, 'a target that is not a name');
    return target;
  }
  const operation = graph.operation(parseTensorName(target).node);
  if (!operation) throw notFound(`cannot run '${target}': the graph has no such node`);
  return operation;
}

export function findEndpoints(graph: Graph, plan: RunPlan): Endpoints {
  const { feeds = [], fetches = [], targets = [] } = plan ?? {};
  if (![feeds, fetches, targets].every(Array.isArray))
    throw invalidArgument('feeds, fetches and targets must be arrays of names');
  const endpoints = {
    feeds: feeds.map((feed) => findOutput(graph, feed, 'feed')),
    fetches: fetches.map((fetch) => findOutput(graph, fetch, 'fetch')),
    targets: targets.map((target) => findTarget(graph, target)),
  };
  if (!fetches.length && !targets.length) throw invalidArgument('a run needs at least one fetch or target');
  const fed = new Set<Output>();
  for (const feed of endpoints.feeds) {
    if (fed.has(feed)) throw invalidArgument(`'${feed.name}' is fed more than once`);
    fed.add(feed);
  }
  const both = endpoints.fetches.find((fetch) => fed.has(fetch));
  if (both) throw invalidArgument(`'${both.name}' is both fed and fetched`);
  return endpoints;
}

/** The operations that must run, in the graph's order. */
export function neededOperations({ feeds, fetches, targets }: Endpoints): Operation[] {
  const fed = new Set(feeds);
  const sourcesOf = (outputs: readonly Output[]): Operation[] =>
    outputs.filter((output) => !fed.has(output)).map((output) => output.operation);
  // To a control edge, a placeholder that is fed counts as having run.
  const mustRun = (operation: Operation): boolean => !isPlaceholder(operation.type) || !fed.has(operation.output(0));
  const needed = reachableFrom([...sourcesOf(fetches), ...targets], ({ inputs, controlInputs }) =>
    sourcesOf(inputs).concat(controlInputs.filter(mustRun)),
  );
  return [...needed].sort((a, b) => a.id - b.id);
}

/** The ops that a run of `plan` would need and Millrace lacks, through the functions that it calls too. */
export function missingOps(graph: Graph, plan: RunPlan): MissingOps {
  const named = (tensor: string | Output): Output => findOutput(graph, tensor, 'use');
  const needed = neededOperations({
    feeds: plan.feeds?.map(named) ?? [],
    fetches: plan.fetches?.map(named) ?? [],
    targets: plan.targets?.map((target) => findTarget(graph, target)) ?? [],
  });
  return missingOpsOf(
    graph.library,
    needed.map((operation) => operation.def),
  );
}

/** Makes the bodies of one session. They share their ops, so a random stream goes on whichever body draws from it. */
export class Pruner {
  readonly #ops = new Map<Operation, BoundOp>();

  constructor(private readonly graph: Graph) {}

  prune(endpoints: Endpoints): Body {
    const needed = neededOperations(endpoints);
    const added = needed.filter((operation) => !this.#ops.has(operation));
    const { release } = currentMeter().keep(() => chargeHeap(added.length, 'step'));
    try {
      return this.#bodyOf(needed, endpoints);
    } catch (error) {
      release();
      for (const operation of added) this.#ops.delete(operation);
      throw error;
    }
  }

  #bodyOf(needed: readonly Operation[], endpoints: Endpoints): Body {
    requireOps(
      this.graph.library,
      needed.map((operation) => operation.def),
    );
    // A feed has no dtype only if an unknown op makes it and nothing that can run reads it.
    const parameters = new Map(
      endpoints.feeds.map((feed, i) => [feed, parameterNode(feed.name, feed.knownDType ?? 'variant', i)]),
    );
    const nodes = new Map<Operation, BodyNode>();
    for (const operation of needed) nodes.set(operation, bodyNode(this.#opOf(operation), operation.device));
    const edgeOf = (output: Output): Edge => {
      const parameter = parameters.get(output);
      if (parameter) return { node: parameter, index: 0 };
      if (!output.port) throw invalidArgument(`${output.operation.description} has no output ${output.index}`);
      return { node: nodes.get(output.operation)!, index: output.index };
    };
    for (const [{ inputs, controlInputs }, node] of nodes) {
      for (const input of inputs) node.inputs.push(edgeOf(input));
      for (const source of controlInputs)
        node.controlInputs.push(nodes.get(source) ?? parameters.get(source.output(0))!);
    }
    return assembleBody('graph', [...parameters.values()], [...nodes.values()], endpoints.fetches.map(edgeOf));
  }

  #opOf(operation: Operation): BoundOp {
    let op = this.#ops.get(operation);
    if (!op) {
      const shared = operation.op!;
      op = this.graph.library.has(shared.type) ? asCall(shared) : shared.copy();
      this.#ops.set(operation, op);
    }
    return op;
  }
}
