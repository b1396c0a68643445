// The shapes of a call are those of its function's results, inferred from the caller's inputs.
import type { NodeDef } from '../proto/generated/messages.js';
import type { FunctionAttr } from '../proto/op-def.js';
import type { BodyNode, Edge } from './body.js';
import { instantiate } from './instantiate.js';
import { Operation, type Output } from './operation.js';

/** The function that `operation` calls, whatever its inputs are. */
export function calleeOf({ graph, type, op }: Operation): FunctionAttr | undefined {
  if (graph.library.has(type)) return { name: type, attrs: op!.attrs };
  return type === 'PartitionedCall' || type === 'StatefulPartitionedCall' ? (op!.attrs.f as FunctionAttr) : undefined;
}

/**
 * The results of `callee` as if it were inlined at `caller`, in operations that the graph does not list. Undefined
 * where the caller does not fit the function.
 */
export function inlinedResults(caller: Operation, callee: FunctionAttr): Output[] | undefined {
  const { graph, producer, inputs, outputs } = caller;
  const { parameters, nodes, results } = instantiate(graph.library, callee);
  if (parameters.length !== inputs.length || results.length !== outputs.length) return undefined;
  const definitions = new Map(graph.library.runningNodesOf(callee.name).map((node) => [node.name, node]));
  const args = new Map(parameters.map((parameter, i) => [parameter, inputs[i]]));
  const copies = new Map<BodyNode, Operation>();
  for (const node of nodes) {
    const definition: NodeDef = { ...definitions.get(node.name)!, op: node.op.type };
    copies.set(node, new Operation(graph, definition, -1, producer, node.op));
  }
  const outputOf = ({ node, index }: Edge): Output => args.get(node) ?? copies.get(node)!.output(index);
  for (const [node, copy] of copies) for (const edge of node.inputs) (copy.inputs as Output[]).push(outputOf(edge));
  return results.map(outputOf);
}
