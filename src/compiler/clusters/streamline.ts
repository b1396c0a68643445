// In a large body, much of what is left for the executor does nothing. That costs a step each all the same.
import type { Tensor } from '../../core/tensor.js';
import type { Body, BodyNode, Edge } from '../../graph/body.js';
import { isConstant, passesOn } from '../lowering/script.js';
import { hasDeadness } from './deadness.js';
import { clusterNode, unconnected } from './rebuild.js';

/** A smaller body keeps all its nodes, and so has a time for each in a run's metadata. */
export const LEAST_NODES = 64;

/**
 * Drops `Identity` and `NoOp`, and makes one node of all the constants. A body without dead tensors runs in the
 * order of its list, so it needs no control edges.
 */
export function streamline(body: Body): Body {
  if (body.nodes.length < LEAST_NODES || hasDeadness(body)) return body;
  const constants = body.nodes.filter(isConstant);
  const values = constants.map(({ op }) => op.attrs.value as Tensor);
  const dtypes = values.map((value) => value.dtype);
  const pool = clusterNode(`${body.name}/(constants)`, [], dtypes, () => values);
  const aliases = new Map<BodyNode, Edge>(constants.map((node, index) => [node, { node: pool, index }]));
  const copies = new Map<BodyNode, BodyNode>();
  const edgeFor = ({ node, index }: Edge): Edge => aliases.get(node) ?? { node: copies.get(node) ?? node, index };
  for (const node of body.nodes) {
    if (passesOn(node)) aliases.set(node, edgeFor(node.inputs[0]));
    else if (!aliases.has(node) && node.op.type !== 'NoOp')
      copies.set(node, { ...unconnected(node), inputs: node.inputs.map(edgeFor) });
  }
  return { ...body, nodes: [pool, ...copies.values()], results: body.results.map(edgeFor) };
}
