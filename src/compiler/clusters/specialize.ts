// Compiles a cluster for the inputs at hand, or finds the nodes that stand in the way.
import { StatusError } from '../../core/status.js';
import { isTask, type Task } from '../../core/task.js';
import { Tensor } from '../../core/tensor.js';
import type { Body, BodyNode, Edge } from '../../graph/body.js';
import type { Environment } from '../../kernel/context.js';
import type { FunctionResolver } from '../../runtime/body-call.js';
import { Evaluator } from '../lowering/evaluator.js';
import { crossesEdge, Pending, PendingList, PendingPair, type Operand } from '../lowering/operand.js';
import { Uninitialized, type Volatile } from '../lowering/variables.js';
import type { ConstantCache } from '../primitives/constants.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { indexed } from '../primitives/view.js';
import type { Accelerator } from '../program/accelerator.js';
import { INT64_INPUT_BOUND } from '../program/lanes.js';
import type { Workspace } from '../program/workspace.js';
import { leavePlain, whyRefused } from './plain-reasons.js';
import { Specialization } from './specialization.js';

/** What the clusters of one graph or function share. */
export interface Compilation<W = Workspace | Accelerator> {
  readonly workspace: W;
  readonly constants: ConstantCache;
  readonly resolve: FunctionResolver;
  /** A function cannot tell from its body that an argument is a weight, as those of a frozen graph's loop are. */
  readonly takesWeights?: boolean;
  /** How many times the usual room a cluster has for unrolling. */
  readonly unrolling?: number;
  /** In place of the evaluator's own, for the nodes of a cluster whose parameters are `args`. */
  readonly evaluate?: (
    evaluator: Evaluator,
    node: BodyNode,
    inputs: readonly Operand[],
    args: readonly Operand[],
  ) => ReturnType<Evaluator['evaluate']>;
}

export interface Refused {
  readonly nodes: ReadonlySet<BodyNode>;
  /** The next run may do better. */
  readonly isTemporary: boolean;
}

const ENDS_THE_RUN = new Set(['ABORTED', 'CANCELLED', 'DEADLINE_EXCEEDED', 'DATA_LOSS']);

/** Any other fault leaves the node to its plain kernel, which either copes or reports it properly. */
function rethrowIfFinal(error: unknown): void {
  if (error instanceof StatusError && ENDS_THE_RUN.has(error.code)) throw error;
}

function standInFor(graph: PrimitiveGraph, { dtype, shape, size }: Tensor): Operand {
  if (dtype !== 'complex64' || !graph.isForHost || !size)
    return new Pending(dtype, graph.input(shape), INT64_INPUT_BOUND);
  const floats = graph.input([...shape, 2]);
  return new PendingPair(dtype, [indexed(floats, shape.length, 0), indexed(floats, shape.length, 1)]);
}

/** Adds to `narrowed` the nodes whose values are assumed to lie in some range. */
function* evaluateBody(
  evaluator: Evaluator,
  body: Body,
  args: readonly Operand[],
  narrowed: Set<BodyNode>,
  evaluate: Compilation['evaluate'] = (_, node, inputs) => evaluator.evaluate(node, inputs),
): Task<Operand[] | Refused> {
  const values = new Map<BodyNode, readonly Operand[]>(body.parameters.map((node, i) => [node, [args[i]]]));
  const valueAt = ({ node, index }: Edge): Operand => values.get(node)![index];
  const nodes = new Set<BodyNode>();
  const refuse = (node: BodyNode, reason: string): void => {
    leavePlain([node], () => reason);
    nodes.add(node);
  };
  for (const node of body.nodes) {
    if (!node.inputs.every((edge) => values.has(edge.node))) continue;
    try {
      const { narrowings } = evaluator;
      const outputs = evaluate(evaluator, node, node.inputs.map(valueAt), args);
      values.set(node, isTask(outputs) ? yield* outputs : outputs);
      if (evaluator.narrowings > narrowings) narrowed.add(node);
    } catch (error) {
      rethrowIfFinal(error);
      if (error instanceof Uninitialized) return { nodes, isTemporary: true };
      refuse(node, whyRefused(error));
    }
  }
  for (const edge of body.results) {
    const result = values.get(edge.node)?.[edge.index];
    if (result instanceof PendingList) refuse(edge.node, 'its list is needed outside the cluster');
    if (result instanceof PendingPair && !crossesEdge(result.dtype, evaluator.graph.isForHost))
      refuse(edge.node, `its ${result.dtype} result is needed outside the cluster`);
  }
  return nodes.size ? { nodes, isTemporary: false } : body.results.map(valueAt);
}

/** `isKnown` says which inputs are folded in. Variables that the cluster writes are added to `volatile`. */
export function* specialize(
  { workspace, constants, resolve, evaluate, unrolling = 1 }: Compilation,
  body: Body,
  inputs: readonly Tensor[],
  isKnown: readonly boolean[],
  volatile: Volatile,
  environment: Environment,
): Task<Specialization | Refused> {
  const host = 'programOf' in workspace ? undefined : workspace.backend;
  for (;;) {
    const evaluator = new Evaluator(constants, resolve, environment, volatile, host, unrolling);
    const args = inputs.map((input, i) => (isKnown[i] ? input : standInFor(evaluator.graph, input)));
    const narrowed = new Set<BodyNode>();
    const results = yield* evaluateBody(evaluator, body, args, narrowed, evaluate);
    const foldedWrongly = [...evaluator.variables.uses.values()].filter(
      (use) => use.initial instanceof Tensor && use.current !== use.initial,
    );
    for (const { cell } of foldedWrongly) volatile.set(cell, true);
    if (foldedWrongly.length) continue;
    if (!Array.isArray(results)) return results;
    try {
      const specialization = new Specialization(workspace, evaluator, args, results, narrowed);
      yield* specialization.build();
      return specialization;
    } catch (error) {
      rethrowIfFinal(error);
      leavePlain(body.nodes, () => whyRefused(error, 'its cluster did not compile: '));
      return { nodes: new Set(body.nodes), isTemporary: false };
    }
  }
}
