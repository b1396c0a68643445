// Small pieces for making new bodies out of old ones.
import type { DType } from '../../core/dtype.js';
import { dtypeOfEdge, type BodyNode, type Edge } from '../../graph/body.js';
import { BoundOp } from '../../kernel/bound-op.js';
import type { ClusterNode } from '../../runtime/body-call.js';

/** The same op under `name`, with its edges still to be added. */
export const unconnected = (node: BodyNode, name = node.name): BodyNode => ({
  ...node,
  name,
  inputs: [],
  controlInputs: [],
});

export const noOpNode = (name: string, controlInputs: BodyNode[]): BodyNode => ({
  name,
  op: BoundOp.of('NoOp', []),
  device: '',
  inputs: [],
  controlInputs,
});

export const identityNode = (name: string, input: Edge, controlInputs: BodyNode[]): BodyNode => ({
  name,
  op: BoundOp.of('Identity', [dtypeOfEdge(input)]),
  device: '',
  inputs: [input],
  controlInputs,
});

export function clusterNode(
  name: string,
  inputTypes: readonly DType[],
  outputTypes: readonly DType[],
  run: ClusterNode['run'],
): ClusterNode {
  const [inputs, outputs] = [inputTypes, outputTypes].map((types) => types.map((type, i) => ({ name: `${i}`, type })));
  const op = new BoundOp({ name: '_Cluster', inputs, outputs, attrs: [], stateful: true }, {}, name);
  return { name, op, device: '', inputs: [], controlInputs: [], run };
}

/** A map whose keys are edges, which are equal when their node and index are. */
export class EdgeMap<T> {
  readonly #byNode = new Map<BodyNode, T[]>();

  get({ node, index }: Edge): T | undefined {
    return this.#byNode.get(node)?.[index];
  }

  getOrAdd(edge: Edge, create: () => T): T {
    if (!this.#byNode.has(edge.node)) this.#byNode.set(edge.node, []);
    return (this.#byNode.get(edge.node)![edge.index] ??= create());
  }
}
