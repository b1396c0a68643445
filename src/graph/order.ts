// Walks over graphs. Nothing here recurses, so a chain may be of any length.
import { invalidArgument } from '../core/status.js';
import type { BodyNode } from './body.js';
import { isNextIteration } from './control-flow.js';

/** `roots` and all that they lead to. */
export function reachableFrom<T>(roots: Iterable<T>, neighboursOf: (node: T) => Iterable<T>): Set<T> {
  const reached = new Set(roots);
  for (const node of reached) for (const neighbour of neighboursOf(node)) reached.add(neighbour);
  return reached;
}

/** `roots` and all that they lead to, each after its predecessors. Roots that are in order already stay so. */
export function postOrder<T extends { readonly name: string }>(
  roots: Iterable<T>,
  predecessorsOf: (node: T) => readonly T[],
): T[] {
  const order: T[] = [];
  const isPlaced = new Map<T, boolean>();
  const path: { node: T; predecessors: readonly T[]; next: number }[] = [];
  const visit = (node: T): void => {
    const placed = isPlaced.get(node);
    if (placed === false) throw invalidArgument(`node '${node.name}' is part of a cycle that is not a loop`);
    if (placed) return;
    isPlaced.set(node, false);
    path.push({ node, predecessors: predecessorsOf(node), next: 0 });
  };
  for (const root of roots) {
    visit(root);
    while (path.length) {
      const top = path[path.length - 1];
      if (top.next < top.predecessors.length) {
        visit(top.predecessors[top.next++]);
        continue;
      }
      path.pop();
      isPlaced.set(top.node, true);
      order.push(top.node);
    }
  }
  return order;
}

/** The nodes that give `node` its data and control inputs. */
export const sourcesOf = (node: BodyNode): BodyNode[] =>
  node.inputs.map((edge) => edge.node).concat(node.controlInputs);

/**
 * `nodes`, each after its inputs, but for edges from `NextIteration`. Inputs that are not among them are ignored,
 * and nodes that are in order already stay so.
 */
export function sortTopologically<T extends BodyNode>(nodes: readonly T[]): T[] {
  const members = new Set<BodyNode>(nodes);
  const isEarlier = (source: BodyNode): source is T => members.has(source) && !isNextIteration(source.op.type);
  return postOrder(nodes, (node) => sourcesOf(node).filter(isEarlier));
}
